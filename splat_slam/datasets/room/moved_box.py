"""A box that stands in the first view, and jumps to another place in it."""

import math
from itertools import product

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.datasets.room.materials import checked
from splat_slam.datasets.room.palette import BRICK, MUSTARD
from splat_slam.datasets.room.scene import Figure, Scene, loose_piece
from splat_slam.datasets.room.solids import box, upright_poses
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import invert, transform

SIZE_M, JUMP_M = 0.45, 0.8
AHEAD_M, ACROSS_M = np.arange(1.6, 3.6, 0.08), np.arange(-1.2, 1.21, 0.08)
CLEARANCE_M = 0.07
PROBES = np.array(list(product(*[np.linspace(-0.5, 0.5, 4)] * 2, (0.25, 0.6, 1)))) * SIZE_M
SIGHT_STEPS = np.linspace(0.4, 0.95, 16)
# What counts against a place, in the units of a metre's error in the jump.
BLOCKED_COST, HIDDEN_COST, OFF_AXIS_COST, DISTANCE_COST = 10.0, 3.0, 0.1, 0.03


class MovedBox:
    size_m = SIZE_M

    def __init__(self, move_at_s: float, scene: Scene, camera: Camera, T_world_start: Pose) -> None:
        self._move_at_s = move_at_s
        self.piece = loose_piece([box((0, 0, 0), (SIZE_M, SIZE_M, SIZE_M), checked(MUSTARD, BRICK, 0.15))])
        self._places = _choose_places(scene, camera, T_world_start)
        self.centres_m: Array = np.column_stack([self._places, [SIZE_M / 2] * 2])
        """[2, 3]: before the jump, and after it. The box's sides are parallel to the world's axes."""

    def figure(self, times_s: Array) -> Figure:
        places = self._places[(times_s >= self._move_at_s).astype(int)]
        return Figure(self.piece, self.piece.table, upright_poses(places, np.zeros(len(places))))


def _choose_places(scene: Scene, camera: Camera, T_world_camera: Pose) -> Array:
    """The two spots of floor [2, 2], a jump apart, that are most free and best seen."""
    eye, heading = T_world_camera[:3, 3], math.atan2(T_world_camera[1, 2], T_world_camera[0, 2])
    offsets = (AHEAD_M[:, None] + 1j * ACROSS_M).ravel()
    turned = offsets * np.exp(1j * heading)
    spots = np.column_stack([eye[0] + turned.real, eye[1] + turned.imag, np.zeros(len(offsets))])
    probes = spots[:, None] + PROBES
    blocked = (scene.signed_distance(probes) < CLEARANCE_M).reshape(len(spots), -1).any(axis=1)

    feet = (probes - (0, 0, PROBES[:, 2].min())).reshape(-1, 3)
    pixels = camera.project(transform(invert(T_world_camera), feet))
    outside = ((pixels < 0) | (pixels > (camera.pinhole.width, camera.pinhole.height))).reshape(len(spots), -1)
    sight_lines = eye + SIGHT_STEPS[:, None, None] * (spots + np.array([0, 0, SIZE_M / 2]) - eye)
    covered = (scene.signed_distance(sight_lines) < SIZE_M / 3).reshape(len(SIGHT_STEPS), -1)

    costs = BLOCKED_COST * blocked + HIDDEN_COST * (outside.mean(axis=1) + covered.mean(axis=0))
    costs += OFF_AXIS_COST * abs(np.angle(offsets)) + DISTANCE_COST * abs(offsets)
    jumps = offsets[:, None] - offsets
    # A sideways jump keeps one place from hiding the other.
    pair_costs = costs[:, None] + costs + abs(abs(jumps) - JUMP_M) + OFF_AXIS_COST * abs(jumps.real)
    return spots[list(np.unravel_index(pair_costs.argmin(), pair_costs.shape)), :2]
