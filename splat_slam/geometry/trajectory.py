"""Poses over time."""

from dataclasses import dataclass

from splat_slam.arrays import Array

NS_PER_S = 1_000_000_000


@dataclass(frozen=True)
class Trajectory:
    stamps_ns: Array
    """int64 [N]"""
    T_world_camera: Array
    """float64 [N, 4, 4]"""

    def __len__(self) -> int:
        return len(self.stamps_ns)
