"""How the camera moved while it took one frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array


class Timing(NamedTuple):
    readout_s: float = 0.0
    """From an image's first row to its last; 0 for a global shutter."""
    depth_offset_s: float = 0.0
    """How much later than its stamp says a depth image is taken, by the colour's clock."""


@dataclass(frozen=True)
class Motion:
    velocity: Array
    """A twist each second, in the camera's frame."""
    timing: Timing

    def packed(self, depth_delay_s: float) -> Array:
        """As `kernels.imaging` reads it."""
        readout_s, depth_offset_s = self.timing
        return np.array([*self.velocity, readout_s, depth_delay_s + depth_offset_s], np.float32)


STILL = Motion(np.zeros(6), Timing())
