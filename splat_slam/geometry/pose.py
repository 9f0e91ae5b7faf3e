"""Rigid transforms. A twist is (x, y, z, rx, ry, rz): a translation, then a rotation vector."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.arrays import Array, Pose
from splat_slam.errors import InputError
from splat_slam.kernels.compiler import brief

MAX_QUATERNION_ERROR = 0.05
T_BODY_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], float)
"""A body has x forward, y left and z up. An optical frame has z forward, x right and y down."""


@brief(1)
def from_twist(twist: Array) -> Pose:
    angle = math.sqrt(twist[3] ** 2 + twist[4] ** 2 + twist[5] ** 2)
    w, share = math.cos(angle / 2), math.sin(angle / 2) / angle if angle > 0 else 0.5
    x, y, z = twist[3] * share, twist[4] * share, twist[5] * share
    return np.array(
        (
            (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y), twist[0]),
            (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x), twist[1]),
            (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y), twist[2]),
            (0.0, 0.0, 0.0, 1.0),
        )
    )


@brief(2)
def to_twist(T: Pose) -> Array:
    """The inverse of `from_twist`."""
    # Each row is the quaternion, times one of its own components. The longest is the most exact.
    wx, wy, wz = T[2, 1] - T[1, 2], T[0, 2] - T[2, 0], T[1, 0] - T[0, 1]
    xy, xz, yz, trace = T[0, 1] + T[1, 0], T[0, 2] + T[2, 0], T[1, 2] + T[2, 1], T[0, 0] + T[1, 1] + T[2, 2]
    rows = (
        (1 + trace, wx, wy, wz),
        (wx, 1 + 2 * T[0, 0] - trace, xy, xz),
        (wy, xy, 1 + 2 * T[1, 1] - trace, yz),
        (wz, xz, yz, 1 + 2 * T[2, 2] - trace),
    )
    longest = 0
    for row in range(1, 4):
        longest = row if rows[row][row] > rows[longest][longest] else longest
    w, x, y, z = rows[longest]
    sine = math.sqrt(x * x + y * y + z * z)
    share = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w) if sine > 0 else 0.0
    return np.array((T[0, 3], T[1, 3], T[2, 3], x * share, y * share, z * share))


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


@brief(2)
def invert(T_a_b: Pose) -> Pose:
    T_b_a = np.eye(4)
    for row in range(3):
        for column in range(3):
            T_b_a[row, column] = T_a_b[column, row]
            T_b_a[row, 3] -= T_a_b[column, row] * T_a_b[column, 3]
    return T_b_a


def normalize(T: Pose) -> Pose:
    """Removes the rounding error that builds up over a long chain of products."""
    return from_twist(to_twist(T))


def transform(T_a_b: Pose, points_b: Array) -> Array:
    """Maps points [..., 3] from b into a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


@brief(2)
def adjoint(T_a_b: Pose) -> Array:
    """The 6x6 matrix that maps small twists from b into a: [R, t × R; 0, R]."""
    matrix = np.zeros((6, 6))
    for row in range(3):
        after, last = (row + 1) % 3, (row + 2) % 3
        for column in range(3):
            matrix[row, column] = matrix[row + 3, column + 3] = T_a_b[row, column]
            matrix[row, column + 3] = T_a_b[after, 3] * T_a_b[last, column] - T_a_b[last, 3] * T_a_b[after, column]
    return matrix


def view_change(T_a_b: Pose, depth_m: float) -> float:
    """How far the picture moves between two cameras, in radians, for a scene `depth_m` away."""
    twist = to_twist(T_a_b).tolist()
    return math.hypot(*twist[:3]) / depth_m + math.hypot(*twist[3:])


def view_changes(T_world_a: Pose, T_world_b: Sequence[Pose], depth_m: float) -> Array:
    """`view_change` from one camera to each of many."""
    poses = np.reshape(T_world_b, (-1, 4, 4))
    angles = np.arccos((((poses[:, :3, :3] * T_world_a[:3, :3]).sum(axis=(1, 2)) - 1) / 2).clip(-1, 1))
    return angles + np.linalg.norm(poses[:, :3, 3] - T_world_a[:3, 3], axis=1) / depth_m
