"""Estimates the rolling shutter's readout time from the frames themselves.

A wrong readout time leaves a skew between a frame and the map: the error, times the camera's velocity. But the map
came from keyframes that were skewed the same way, so only the difference from the recent velocity shows. Each frame
gives one estimate by regressing its skew on that difference, and the result is their weighted mean.
"""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.tracking.residuals import COLOR, DEPTH, RESIDUAL, SKEW

RECENT_S = 0.3
PRIOR_SIGMA_S = 0.005
MAX_READOUT_S = 0.05
SHARED=True

class ShutterEstimate:
    def __init__(self, known_readout_s: float | None) -> None:
        self._is_known = known_readout_s is not None
        self.readouts_s = np.full(2, known_readout_s or 0.0)
        self._weights = np.full(2, PRIOR_SIGMA_S**-2)
        self._recent_velocity: Array | None = None

    def update(self, equations: Array, velocity: Array, elapsed_s: float) -> None:
        if self._is_known:
            return
        if self._recent_velocity is None:
            self._recent_velocity = velocity
        surprise = velocity - self._recent_velocity
        self._recent_velocity = velocity - surprise * math.exp(-elapsed_s / RECENT_S)
        w=[];g=[]
        for E in (equations[COLOR]*1, equations[DEPTH]*1):
            free = slice(0, SKEW.start)
            E = E - E[:, free] @ np.linalg.solve(E[free, free] + 1e2 * np.eye(8), E[free])
            w.append(surprise @ E[SKEW, SKEW] @ surprise); g.append(-surprise @ E[SKEW, RESIDUAL])
        w,g=np.array(w),np.array(g)
        if SHARED: w,g=w.sum(),g.sum()
        self._weights = self._weights*math.exp(-elapsed_s/FORGET) + w
        self.readouts_s = (self.readouts_s + g / self._weights).clip(-MAX_READOUT_S, MAX_READOUT_S)
FORGET=10
