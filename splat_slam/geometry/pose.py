"""Rigid transforms. A twist is (x, y, z, rx, ry, rz): a translation, then a rotation vector."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array, Pose
from splat_slam.errors import InputError

MAX_QUATERNION_ERROR = 0.05
T_BODY_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], float)
"""A body has x forward, y left and z up. An optical frame has z forward, x right and y down."""


def from_twist(twist: Array) -> Pose:
    T = np.eye(4)
    T[:3, :3] = cv2.Rodrigues(twist[3:])[0]
    T[:3, 3] = twist[:3]
    return T


def to_twist(T: Pose) -> Array:
    """The inverse of `from_twist`."""
    R = T[:3, :3]
    axis_sine = 0.5 * np.array([R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]])
    cosine = 0.5 * (R[0, 0] + R[1, 1] + R[2, 2] - 1)
    if cosine < 0:  # the closed form loses the axis near half a turn; scipy is exact there, and ten times slower
        return np.concatenate([T[:3, 3], Rotation.from_matrix(R).as_rotvec()])
    sine = np.sqrt(axis_sine @ axis_sine)
    return np.concatenate([T[:3, 3], axis_sine * (np.arctan2(sine, cosine) / sine if sine > 0 else 1.0)])


def check_position_quaternion(values: Sequence[float]) -> None:
    if not all(map(math.isfinite, values)):
        raise InputError("a number of the pose is not finite")
    if abs((length := math.hypot(*values[3:])) - 1) > MAX_QUATERNION_ERROR:
        raise InputError(f"the quaternion qx qy qz qw has length {length:.3g}, not 1")


def from_position_quaternion(values: Sequence[float]) -> Pose:
    """From x y z qx qy qz qw, the order of TUM files and ROS messages."""
    check_position_quaternion(values)
    T = np.eye(4)
    T[:3, 3], T[:3, :3] = values[:3], Rotation.from_quat(values[3:]).as_matrix()
    return T


def to_position_quaternion(T: Pose) -> list[float]:
    return [*T[:3, 3].tolist(), *Rotation.from_matrix(T[:3, :3]).as_quat().tolist()]


def level_frame(T_a_b: Pose, up: Array, forward: Array) -> Pose:
    """T_a_level: at b's origin, with z along `up` and x as near `forward` as that allows. Both are given in a."""
    left = np.cross(up, forward)
    if np.linalg.norm(left) < 1e-3:  # looking straight down or up, any heading will do
        left = np.cross(up, np.eye(3)[np.abs(up).argmin()])
    T, left = T_a_b.copy(), left / np.linalg.norm(left)
    T[:3, :3] = np.column_stack([np.cross(left, up), left, up])
    return T


def invert(T_a_b: Pose) -> Pose:
    T_b_a = np.eye(4)
    T_b_a[:3, :3] = T_a_b[:3, :3].T
    T_b_a[:3, 3] = -T_a_b[:3, 3] @ T_a_b[:3, :3]
    return T_b_a


def normalize(T: Pose) -> Pose:
    """Removes the rounding error that builds up over a long chain of products."""
    return from_twist(to_twist(T))


def transform(T_a_b: Pose, points_b: Array) -> Array:
    """Maps points [..., 3] from b into a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def adjoint(T_a_b: Pose) -> Array:
    """The 6x6 matrix that maps small twists from b into a."""
    R, (x, y, z) = T_a_b[:3, :3], T_a_b[:3, 3]
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = matrix[3:, 3:] = R
    matrix[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ R
    return matrix


def view_change(T_a_b: Pose, depth_m: float) -> float:
    """How far the picture moves between two cameras, in radians, for a scene `depth_m` away."""
    twist = to_twist(T_a_b)
    return float(np.linalg.norm(twist[:3]) / depth_m + np.linalg.norm(twist[3:]))


def view_changes(T_world_a: Pose, T_world_b: Sequence[Pose], depth_m: float) -> Array:
    """`view_change` from one camera to each of many."""
    poses = np.reshape(T_world_b, (-1, 4, 4))
    angles = np.arccos((((poses[:, :3, :3] * T_world_a[:3, :3]).sum(axis=(1, 2)) - 1) / 2).clip(-1, 1))
    return angles + np.linalg.norm(poses[:, :3, 3] - T_world_a[:3, 3], axis=1) / depth_m
