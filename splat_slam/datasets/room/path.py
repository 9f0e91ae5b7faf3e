"""A hand-held walk round the clear part of the floor, looking across the room."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array

CENTRE_M = (0.0, -0.33, 1.47)
RADII_M = (1.08, 0.48)
TURN_RATE = math.radians(20.5)  # per second
PITCH = math.radians(-15)
SOFA_HEADING = math.pi / 2
LEAD_IN = (math.radians(70), math.radians(110))  # how far before the sofa the sweep starts
# The wobble is one sine for each band and axis: x, y, z in metres, then heading, pitch and roll in radians.
WOBBLE_HZ = np.array([0.09, 0.33, 0.95])
WOBBLE_SIZES = np.array(
    [
        [0.040, 0.030, 0.040, 0.110, 0.060, 0.025],
        [0.012, 0.012, 0.010, 0.025, 0.020, 0.014],
        [0.003, 0.003, 0.005, 0.005, 0.005, 0.004],
    ]
)
WOBBLE_HZ_SPREAD = (0.8, 1.2)
TABLE_Y_M, EASE_M = 0.1, 0.05  # beyond this, a person would walk into the coffee table
R_BODY_CAMERA = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # the body's x is forward, and its z is up


class Wobble:
    """What a hand adds to a path. It is bounded, so the camera stays clear of things however long it goes on."""

    def __init__(self, sizes: Array, rng: np.random.Generator) -> None:
        self._sizes = sizes
        self._hz = WOBBLE_HZ[:, None] * rng.uniform(*WOBBLE_HZ_SPREAD, sizes.shape)
        self._phase = rng.random(sizes.shape)

    def at(self, times_s: Array) -> Array:
        """[N, 6], in the order of the sizes."""
        return (self._sizes * np.sin(math.tau * (times_s[:, None, None] * self._hz + self._phase))).sum(axis=1)


def camera_poses(positions: Array, headings: Array, pitch: float, wobble: Array) -> Array:
    """T_world_camera [N, 4, 4]."""
    angles = np.column_stack([headings + wobble[:, 3], wobble[:, 4] - pitch, wobble[:, 5]])
    T_world_camera = np.tile(np.eye(4), (len(headings), 1, 1))
    T_world_camera[:, :3, :3] = Rotation.from_euler("ZYX", angles).as_matrix() @ R_BODY_CAMERA
    T_world_camera[:, :3, 3] = positions + wobble[:, :3]
    return T_world_camera


class Walk:
    """An ellipse and a wobble."""

    duration_s = 10.0

    def __init__(self, rng: np.random.Generator) -> None:
        direction = rng.choice([-1, 1])
        self._turn_rate = direction * TURN_RATE
        self._first_heading = SOFA_HEADING - direction * rng.uniform(*LEAD_IN)
        self._wobble = Wobble(WOBBLE_SIZES, rng)

    def poses(self, times_s: Array) -> Array:
        """T_world_camera [N, 4, 4] at times [N] since the start."""
        heading = self._first_heading + self._turn_rate * times_s
        T_world_camera = camera_poses(np.array(CENTRE_M), heading, PITCH, self._wobble.at(times_s))
        T_world_camera[:, :2, 3] -= np.column_stack([np.cos(heading), np.sin(heading)]) * RADII_M
        return T_world_camera

    def keep_clear(self, places: Array) -> Array:
        """Places [N, 2] near the camera, moved to where a person can stand."""
        return np.column_stack([places[:, 0], -np.logaddexp(-places[:, 1] / EASE_M, -TABLE_Y_M / EASE_M) * EASE_M])

    def look_alike_times(self, times_s: Array) -> Array:
        """The room has no two places that look alike."""
        return np.empty((0, 2))
