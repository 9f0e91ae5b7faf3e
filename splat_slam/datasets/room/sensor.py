"""The flaws of a real RGB-D camera."""

import itertools
import math

import cv2
import numpy as np
from scipy.special import ndtri

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import from_twist, invert, to_twist

COLOR_NOISE = 2.0  # grey levels
DEPTH_NOISE_PER_M = 0.0015  # σ = this × depth²
EDGE_STEP = 0.04  # of the depth
GRAZING_SLOPE = math.tan(math.radians(80))
DARK_LEVEL = 32
WHEEL_SCALE_ERROR, WHEEL_DRIFT_PER_M, WHEEL_NOISE = 0.02, 0.01, 0.001  # the last in metres and radians, for each frame
DRIFT, DRIFT_PERIOD_S = 0.10, 7.0
STEP, STEP_INTERVAL_S = (0.03, 0.08), 1.5


def _normal_quantiles(bits: int) -> Array:
    return ndtri((np.arange(2**bits) + 0.5) / 2**bits)


# Looking random bits up in a table is several times faster than drawing normal numbers.
_COLOR_STEPS = np.rint(COLOR_NOISE * _normal_quantiles(8)).astype(np.int8)
_DEPTH_STEPS = (DEPTH_NOISE_PER_M * _normal_quantiles(16)).astype(np.float32)


def _random_bits(like: Array, kind: type, rng: np.random.Generator) -> Array:
    words = rng.bit_generator.random_raw(like.size * np.dtype(kind).itemsize // 8 + 1)
    return words.view(kind)[: like.size].reshape(like.shape)


def noisy_color(color: Array, rng: np.random.Generator) -> Array:
    return cv2.add(color, cv2.LUT(_random_bits(color, np.uint8, rng), _COLOR_STEPS), dtype=cv2.CV_8U)


def noisy_depth(depth_m: Array, rng: np.random.Generator) -> Array:
    return depth_m + depth_m**2 * _DEPTH_STEPS.take(_random_bits(depth_m, np.uint16, rng))


def holes(depth_m: Array, color: Array, pinhole: Pinhole) -> Array:
    """True [H, W] where the sensor gets no reading: at edges, at grazing angles and on dark surfaces."""
    log_depth = np.log(depth_m)
    # Inverse depth is linear across a plane, so its second derivative finds steps and ignores slopes.
    at_edge = abs(cv2.Laplacian(1 / depth_m, -1, borderType=cv2.BORDER_REPLICATE)) * depth_m > EDGE_STEP
    per_row, per_column = np.gradient(log_depth)
    grazing = (pinhole.fx * per_column) ** 2 + (pinhole.fy * per_row) ** 2 > GRAZING_SLOPE**2
    return at_edge | grazing | (cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) < DARK_LEVEL)


class Exposure:
    """A slow drift, with steps up and down in turn on top of it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._phase = rng.random()
        self._step = rng.uniform(*STEP)

    def apply(self, color: Array, time_s: float) -> Array:
        drift = DRIFT * math.sin(math.tau * (time_s / DRIFT_PERIOD_S + self._phase))
        step = self._step * (-1) ** math.floor(time_s / STEP_INTERVAL_S)
        return cv2.convertScaleAbs(color, alpha=math.exp(drift + step))


def wheel_odometry(T_world_cameras: Array, rng: np.random.Generator) -> list[Pose]:
    """What the wheels make of a path, step by step. They err along the floor and about the vertical."""
    scale, turn_scale = 1 + WHEEL_SCALE_ERROR * rng.choice([-1, 1], 2)
    drift, poses = WHEEL_DRIFT_PER_M * rng.choice([-1, 1]), [np.eye(4)]
    for before, now in itertools.pairwise(T_world_cameras):
        up, twist = before[2, :3], to_twist(invert(before) @ now)
        slip = np.cross(up, rng.normal(0, WHEEL_NOISE, 3))
        turn = (turn_scale - 1) * (twist[3:] @ up) + drift * np.linalg.norm(twist[:3]) + rng.normal(0, WHEEL_NOISE)
        poses.append(poses[-1] @ from_twist(np.concatenate([scale * twist[:3] + slip, twist[3:] + turn * up])))
    return poses
