"""Stamps and trajectories in the TUM text format: `seconds tx ty tz qx qy qz qw`, camera to world."""

from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.pose import from_position_quaternion, to_position_quaternion
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.io.files import read_rows, write_atomically

MAX_STAMP_S = 9 * 10**9  # the most that 64 bits of nanoseconds hold
MAX_POSITION_M, MAX_ROTATION_ERROR = 1e8, 0.02  # room for a place on the Earth, and for numbers with two decimals


def parse_stamp(seconds: str) -> int:
    """Exact nanoseconds, which a float cannot hold."""
    try:
        if 0 <= (value := Decimal(seconds)) < MAX_STAMP_S:
            return round(value * NS_PER_S)
    except InvalidOperation:
        pass
    raise InputError(f"{seconds!r:.60} is not a time in seconds")


def format_stamp(stamp_ns: int) -> str:
    return f"{Decimal(int(stamp_ns)) / NS_PER_S:.6f}"


def are_rigid(T: Array) -> bool:
    """Whether all of the matrices [..., 4, 4] are poses."""
    if not (np.abs(T) < MAX_POSITION_M).all():
        return False
    R = T[..., :3, :3]
    errors = R @ R.swapaxes(-1, -2) - np.eye(3), T[..., 3, :] - (0, 0, 0, 1)
    return all((np.abs(each) < MAX_ROTATION_ERROR).all() for each in errors) and bool((np.linalg.det(R) > 0).all())


def read_trajectory(path: Path) -> Trajectory:
    stamps_ns, poses = [], []
    for place, (stamp, *fields) in read_rows(path, 8):
        with blaming(place):
            stamps_ns.append(parse_stamp(stamp))
            poses.append(_parse_pose(fields))
    if not poses:
        raise InputError(f"{path}: holds no poses")
    return Trajectory(np.array(stamps_ns, np.int64), np.array(poses))


def write_trajectory(path: Path, trajectory: Trajectory) -> None:
    lines = ["# timestamp tx ty tz qx qy qz qw\n"]
    for stamp_ns, T in zip(trajectory.stamps_ns, trajectory.T_world_camera):
        numbers = " ".join(f"{number:.9f}" for number in to_position_quaternion(T))
        lines.append(f"{format_stamp(stamp_ns)} {numbers}\n")
    write_atomically(path, "".join(lines).encode())


def _parse_pose(fields: list[str]) -> Pose:
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        raise InputError(f"expected the 7 numbers tx ty tz qx qy qz qw, not {' '.join(fields)!r:.100}") from None
    T = from_position_quaternion(numbers)
    if max(map(abs, numbers)) >= MAX_POSITION_M:
        raise InputError(f"the position is past the limit of {MAX_POSITION_M:g} m")
    return T
