"""Poses over time."""

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Array, Pose

NS_PER_S = 1_000_000_000


@dataclass(frozen=True)
class Trajectory:
    stamps_ns: Array
    """int64 [N]"""
    T_world_camera: Array
    """float64 [N, 4, 4]"""

    @staticmethod
    def of(poses: dict[int, Pose]) -> "Trajectory":
        return Trajectory(np.array(list(poses), np.int64), np.array(list(poses.values())).reshape(-1, 4, 4))

    def __len__(self) -> int:
        return len(self.stamps_ns)


def nearest_stamps(wanted_ns: Array, available_ns: Array) -> tuple[Array, Array]:
    """For each wanted stamp, the index of the nearest available one, and the gap to it."""
    order = np.argsort(available_ns, kind="stable")
    after = np.searchsorted(available_ns, wanted_ns, sorter=order)
    before, after = order[np.maximum(after - 1, 0)], order[np.minimum(after, len(order) - 1)]
    gap_before, gap_after = np.abs(available_ns[before] - wanted_ns), np.abs(available_ns[after] - wanted_ns)
    return np.where(gap_before <= gap_after, before, after), np.minimum(gap_before, gap_after)
