"""Stamps and trajectories in the TUM text format: `seconds tx ty tz qx qy qz qw`, camera to world."""

import math
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from splat_slam.errors import InputError
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.io.files import blaming, read_rows, write_atomically

MAX_STAMP_S = 9 * 10**9  # the most that 64 bits of nanoseconds hold
MAX_QUATERNION_ERROR = 0.05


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


def read_trajectory(path: Path) -> Trajectory:
    stamps_ns, rows = [], []
    for place, (stamp, *fields) in read_rows(path, 8):
        with blaming(place):
            stamps_ns.append(parse_stamp(stamp))
            rows.append(_parse_pose(fields))
    if not rows:
        raise InputError(f"{path}: holds no poses")
    table, poses = np.array(rows), np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, 3], poses[:, :3, :3] = table[:, :3], Rotation.from_quat(table[:, 3:]).as_matrix()
    return Trajectory(np.array(stamps_ns, np.int64), poses)


def write_trajectory(path: Path, trajectory: Trajectory) -> None:
    lines = ["# timestamp tx ty tz qx qy qz qw\n"]
    for stamp_ns, T in zip(trajectory.stamps_ns, trajectory.T_world_camera):
        numbers = " ".join(f"{number:.9f}" for number in (*T[:3, 3], *Rotation.from_matrix(T[:3, :3]).as_quat()))
        lines.append(f"{format_stamp(stamp_ns)} {numbers}\n")
    write_atomically(path, "".join(lines).encode())


def _parse_pose(fields: list[str]) -> list[float]:
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        raise InputError(f"expected the 7 numbers tx ty tz qx qy qz qw, not {' '.join(fields)!r:.100}") from None
    if not all(map(math.isfinite, numbers)):
        raise InputError("a number is not finite")
    if abs((length := math.hypot(*numbers[3:])) - 1) > MAX_QUATERNION_ERROR:
        raise InputError(f"the quaternion qx qy qz qw has length {length:.3g}, not 1")
    return numbers
