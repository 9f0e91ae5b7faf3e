"""How close a trajectory is to the truth, and a view to the real frame."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory, nearest_stamps
from splat_slam.map.view import View
from splat_slam.sensor.frame import Frame

MAX_TRUTH_GAP_S = 0.02
MIN_POSES = 3
MAX_PSNR_DB = 100


class TrajectoryError(NamedTuple):
    stamps_ns: Array
    estimated: Array
    """Positions [N, 3], moved onto the true ones by the best rigid transform."""
    true: Array

    @property
    def errors_cm(self) -> Array:
        return 100 * np.linalg.norm(self.estimated - self.true, axis=1)

    @property
    def ate_cm(self) -> float:
        return float(np.sqrt(np.mean(self.errors_cm**2)))


class ViewScores(NamedTuple):
    """A pixel that the map leaves empty counts against every score."""

    psnr_db: float
    """Over pixels with a depth reading, after fitting one gain and one offset, because exposure varies."""
    psnr_raw_db: float
    """Over the whole image, with no fit."""
    depth_median_cm: float
    depth_within_2pc: float


def compare_trajectories(estimate: Trajectory, truth: Trajectory) -> TrajectoryError | None:
    """None if too few poses have a true one close in time."""
    nearest, gaps_ns = nearest_stamps(estimate.stamps_ns, truth.stamps_ns)
    close = gaps_ns <= MAX_TRUTH_GAP_S * NS_PER_S
    if close.sum() < MIN_POSES:
        return None
    estimated, true = estimate.T_world_camera[close, :3, 3], truth.T_world_camera[nearest[close], :3, 3]
    centred, centre = estimated - estimated.mean(axis=0), true.mean(axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # along a straight line the best rotation is not unique, but the error is
        rotation = Rotation.align_vectors(true - centre, centred)[0]
    return TrajectoryError(estimate.stamps_ns[close], rotation.apply(centred) + centre, true)


def score_view(view: View, frame: Frame, has_depth: bool = True) -> ViewScores | None:
    """None if the frame has no depth, though it should. A photograph is scored all over, with NaN for depth."""
    seen = np.flatnonzero(frame.depth) if has_depth else np.arange(frame.depth.size)
    if len(seen) == 0:
        return None
    rendered, real = (image.reshape(-1, 3) * np.float32(1 / 255) for image in (view.color, frame.color))
    x, y = rendered.take(seen, axis=0).ravel(), real.take(seen, axis=0).ravel()
    x -= x.mean()
    fitted = (x * (np.mean(x * y) / max(np.mean(x * x), 1e-12)) + y.mean()).clip(0, 1)
    psnrs = _psnr(fitted, y), _psnr(rendered, real)
    if not has_depth:
        return ViewScores(*psnrs, np.nan, np.nan)
    depth_m = frame.depth.take(seen) * np.float32(frame.depth_unit_m)
    errors_m = np.abs(np.nan_to_num(view.depth_m.take(seen)) - depth_m)
    within = float(np.mean(errors_m < 0.02 * depth_m))
    return ViewScores(*psnrs, 100 * float(np.median(errors_m)), within)


def _psnr(a: Array, b: Array) -> float:
    return -10 * float(np.log10(max(np.mean((a - b) ** 2), 10 ** (-MAX_PSNR_DB / 10))))
