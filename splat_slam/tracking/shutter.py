"""Estimates the rolling shutter's readout time from the frames themselves.

A wrong readout time leaves a skew between a frame and the map: the error, times the camera's velocity. But the map
came from keyframes that were skewed the same way, so only the difference from the recent velocity shows. Each frame
gives one estimate by regressing its skew on that difference, and the result is their weighted mean.
"""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.tracking.residuals import RESIDUAL, SKEW

RECENT_S = 0.3
PRIOR_SIGMA_S = 0.005
SKEW_NOISE = 0.002  # metres and radians: what flaws of the map leave in any frame
MAX_READOUT_S = 0.05
MEMORY_S = 20.0  # early frames see a map made with a wrong readout time


class ShutterEstimate:
    def __init__(self, known_readout_s: float | None) -> None:
        self.readout_s, self._is_known = known_readout_s or 0.0, known_readout_s is not None
        self._weight = PRIOR_SIGMA_S**-2
        self._recent_velocity: Array | None = None

    def update(self, equations: Array, velocity: Array, elapsed_s: float) -> None:
        """Takes in one frame's `Alignment.equations`."""
        if self._is_known:
            return
        surprise = np.zeros(6) if self._recent_velocity is None else velocity - self._recent_velocity
        self._recent_velocity = velocity - surprise * math.exp(-elapsed_s / RECENT_S)

        # Pose and exposure may adapt, and a little skew means nothing.
        system, free = equations.sum(axis=0), slice(0, SKEW.start)
        system -= system[:, free] @ np.linalg.solve(system[free, free] + np.eye(free.stop), system[free])
        heard = np.linalg.solve(np.eye(6) + SKEW_NOISE**2 * system[SKEW, SKEW], surprise)
        remembered = max(self._weight * math.exp(-elapsed_s / MEMORY_S), PRIOR_SIGMA_S**-2)
        self._weight = remembered + heard @ system[SKEW, SKEW] @ surprise
        readout_s = self.readout_s - heard @ system[SKEW, RESIDUAL] / self._weight
        self.readout_s = float(np.clip(readout_s, -MAX_READOUT_S, MAX_READOUT_S))
