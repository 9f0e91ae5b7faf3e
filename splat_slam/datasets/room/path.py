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
R_BODY_CAMERA = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # the body's x is forward, and its z is up


class Walk:
    """An ellipse and a bounded wobble, so that the camera stays clear of the furniture however long it goes on."""

    def __init__(self, rng: np.random.Generator) -> None:
        direction = rng.choice([-1, 1])
        self._turn_rate = direction * TURN_RATE
        self._first_heading = SOFA_HEADING - direction * rng.uniform(*LEAD_IN)
        self._wobble_hz = WOBBLE_HZ[:, None] * rng.uniform(*WOBBLE_HZ_SPREAD, WOBBLE_SIZES.shape)
        self._wobble_phase = rng.random(WOBBLE_SIZES.shape)

    def poses(self, times_s: Array) -> Array:
        """T_world_camera [N, 4, 4] at times [N] since the start."""
        cycles = times_s[:, None, None] * self._wobble_hz + self._wobble_phase
        wobble = (WOBBLE_SIZES * np.sin(math.tau * cycles)).sum(axis=1)
        heading = self._first_heading + self._turn_rate * times_s
        angles = np.column_stack([heading + wobble[:, 3], wobble[:, 4] - PITCH, wobble[:, 5]])
        T_world_camera = np.tile(np.eye(4), (len(times_s), 1, 1))
        T_world_camera[:, :3, :3] = Rotation.from_euler("ZYX", angles).as_matrix() @ R_BODY_CAMERA
        T_world_camera[:, :3, 3] = CENTRE_M + wobble[:, :3]
        T_world_camera[:, :2, 3] -= np.column_stack([np.cos(heading), np.sin(heading)]) * RADII_M
        return T_world_camera
