"""What every input offers."""

from collections.abc import Sequence
from typing import Protocol

from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.sensor.frame import Frame


def is_held_out(index: int) -> bool:
    return index % 10 == 5


class Recording(Protocol):
    name: str
    camera: Camera
    stamps_ns: Sequence[int]
    """The colour stamp of each pair of images, rising."""
    dropped_frames: int
    """Colour images that had a bad stamp, could not be read, or had no depth image near."""
    notes: dict[str, None]
    """What was chosen or left out on opening it, in order, for the user to check."""

    def read(self, index: int) -> Frame:
        """One pair. Any thread may call this, in any order."""

    def ground_truth(self) -> Trajectory | None:
        """True poses, where they are known. For scoring only."""
