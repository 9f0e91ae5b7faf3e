"""How the camera moved while it took one frame."""

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Array


@dataclass(frozen=True)
class Motion:
    velocity: Array
    """A twist each second, in the camera's frame."""
    readout_s: float
    """From an image's first row to its last; 0 for a global shutter."""

    def packed(self, depth_delay_s: float) -> Array:
        """As `kernels.imaging` reads it."""
        return np.array([*self.velocity, self.readout_s, depth_delay_s], np.float32)


STILL = Motion(np.zeros(6), 0.0)
