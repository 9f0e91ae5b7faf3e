"""The report's figures, as image files in memory."""

import io

import cv2
import numpy as np
from matplotlib.figure import Figure

from splat_slam.arrays import Array
from splat_slam.evaluation.scores import TrajectoryError
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory

ESTIMATE, TRUTH, SECOND = "#1f6feb", "#8c959f", "#d9730d"


def plot_trajectory(trajectory: Trajectory, error: TrajectoryError | None) -> bytes:
    figure = _figure()
    plan, over_time = figure.subplots(1, 2)
    positions = error.estimated if error else trajectory.T_world_camera[:, :3, 3]
    across, up = sorted(np.argsort(np.ptp(positions, axis=0))[1:])  # the plane that the camera moved in most
    if error:
        plan.plot(error.true[:, across], error.true[:, up], color=TRUTH, linewidth=2.5, label="ground truth")
        over_time.plot(_seconds(error.stamps_ns), error.errors_cm, color=ESTIMATE)
        over_time.set(ylabel="position error, cm", ylim=0)
    else:
        over_time.plot(_seconds(trajectory.stamps_ns), positions, label=list("xyz"))
        over_time.set(ylabel="position, m")
        over_time.legend()
    plan.plot(positions[:, across], positions[:, up], color=ESTIMATE, linewidth=1, label="estimate")
    plan.plot(positions[0, across], positions[0, up], "o", color=ESTIMATE, label="start")
    plan.set(xlabel=f"{'xyz'[across]}, m", ylabel=f"{'xyz'[up]}, m")
    plan.set_aspect("equal", "datalim")
    plan.legend()
    over_time.set(xlabel="time, s")
    return _svg(figure)


def plot_timings(tracking_s: list[float], mapping_s: list[float]) -> bytes:
    figure = _figure(height=3)
    tracking, mapping = figure.subplots(1, 2)
    tracking.plot(1000 * np.array(tracking_s), color=ESTIMATE, linewidth=0.8)
    tracking.set(xlabel="frame", ylabel="tracking, ms", ylim=0)
    mapping.plot(1000 * np.array(mapping_s[:-1]), color=SECOND, linewidth=0.8)  # the last holds the final steps
    mapping.set(xlabel="map update", ylabel="mapping, ms", ylim=0)
    return _svg(figure)


def plot_losses(losses: list[float]) -> bytes:
    figure, parts = _figure(height=3), np.array_split(losses, min(len(losses), 200))
    axes = figure.subplots()
    axes.plot(np.cumsum([len(part) for part in parts]), [part.mean() for part in parts], color=ESTIMATE)
    axes.set(xlabel="step", ylabel="loss, a pixel", ylim=0)
    return _svg(figure)


def paint_depth(depth_m: Array, near_m: float, far_m: float) -> Array:
    """RGB, from red when near to blue when far, and black where unknown."""
    known = depth_m > 0
    shade = np.interp(np.where(known, depth_m, 0), [near_m, far_m], [245, 15]).astype(np.uint8)
    return cv2.applyColorMap(shade, cv2.COLORMAP_TURBO)[..., ::-1] * known[..., None]


def _figure(height: float = 4) -> Figure:
    return Figure(figsize=(11, height), layout="constrained")


def _seconds(stamps_ns: Array) -> Array:
    return (stamps_ns - stamps_ns[0]) / NS_PER_S


def _svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return file.getvalue()
