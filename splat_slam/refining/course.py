"""The camera's state at every frame, of which training saw only the keyframes."""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.refining.alignment import POSE, Shot

MAX_GAP_S = 0.25  # frames that are further apart say nothing about the speed at either


class Course(NamedTuple):
    trajectory: Trajectory
    velocities: Array
    gains: Array


def velocities(trajectory: Trajectory) -> Array:
    """[N, 6], each from the frames on either side. The tracker could only look back."""
    poses, gaps_s = trajectory.T_world_camera, np.diff(trajectory.stamps_ns) / NS_PER_S
    twists = np.reshape([to_twist(invert(a) @ b) for a, b in zip(poses, poses[1:])], (-1, 6))
    steps = np.pad(np.column_stack([twists, gaps_s]) * (gaps_s < MAX_GAP_S)[:, None], ((1, 1), (0, 0)))
    around = steps[1:] + steps[:-1]
    return around[:, :6] / np.maximum(around[:, 6:], 1e-9)


def corrected(trajectory: Trajectory, shots: list[Shot]) -> Course:
    """Each frame takes the correction and the exposure of the shots before and after it."""
    first_ns = shots[0].photo.stamp_ns
    times, known = trajectory.stamps_ns - first_ns, [shot.photo.stamp_ns - first_ns for shot in shots]
    columns = np.array([(*shot.correction[POSE], *shot.gain) for shot in shots]).T
    twists, gains = np.split(np.array([np.interp(times, known, column) for column in columns]).T, [6], axis=1)
    poses = trajectory.T_world_camera @ np.array(list(map(from_twist, twists)))
    moved = Trajectory(trajectory.stamps_ns, poses)
    return Course(moved, velocities(moved), gains)
