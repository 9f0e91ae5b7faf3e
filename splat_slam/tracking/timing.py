"""Estimates the camera's timing from the frames themselves.

A wrong readout time leaves a skew between a frame and the map, and a wrong depth offset a shift between its colour and
its depth: the error, times the camera's velocity. But the map came from keyframes with the same flaw, so only the
difference from the recent velocity shows. Each frame gives one estimate by regressing its skew and shift on that
difference, and the result is their weighted mean.
"""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.sensor.motion import Timing
from splat_slam.tracking.residuals import COLUMNS, DEPTH, RESIDUAL, SKEW, TERMS, TWIST

RECENT_S = 0.3
PRIOR_SIGMA_S = 0.015
FLAW_NOISE = 0.002  # metres and radians: what flaws of the map leave in any frame
MAX_S = 0.05
SIGNIFICANCE = 2.5  # in standard deviations
MEMORY_S = 20.0  # early frames see a map made with a wrong timing

# The unknowns of one frame: pose and exposure, then a twist for each field of `Timing`.
FREE, FLAWS = slice(0, SKEW.start), slice(SKEW.start, SKEW.start + 6 * len(Timing._fields))
_SELECTION = np.zeros((TERMS, COLUMNS, FLAWS.stop + 1))
_SELECTION[:, :RESIDUAL, :RESIDUAL], _SELECTION[:, RESIDUAL, -1] = np.eye(RESIDUAL), 1
_SELECTION[DEPTH:, TWIST, SKEW.stop : FLAWS.stop] = np.eye(6)


class TimingEstimate:
    def __init__(self, sensor: SensorSettings) -> None:
        known = sensor.readout_s, sensor.depth_offset_s
        self.timing = self._known = Timing(*(value or 0.0 for value in known))
        self._unknown = np.eye(len(known))[:, [value is None for value in known]]
        self._information = self._prior = np.eye(self._unknown.shape[1]) / PRIOR_SIGMA_S**2
        self._mean = np.zeros(len(self._prior))
        self._recent_velocity: Array | None = None

    def update(self, equations: Array, velocity: Array, elapsed_s: float) -> None:
        """Takes in one frame's `Alignment.equations`."""
        surprise = np.zeros(6) if self._recent_velocity is None else velocity - self._recent_velocity
        self._recent_velocity = velocity - surprise * math.exp(-elapsed_s / RECENT_S)

        # Pose and exposure may adapt, and a little skew or shift means nothing.
        system = (_SELECTION.transpose(0, 2, 1) @ equations @ _SELECTION).sum(axis=0)
        system -= system[:, FREE] @ np.linalg.solve(system[FREE, FREE] + np.eye(FREE.stop), system[FREE])
        flaws = (self._unknown[:, None] * surprise[:, None]).reshape(FLAWS.stop - FLAWS.start, -1)
        heard = np.linalg.solve(np.eye(len(flaws)) + FLAW_NOISE**2 * system[FLAWS, FLAWS], flaws).T
        remembered = self._prior + (self._information - self._prior) * math.exp(-elapsed_s / MEMORY_S)
        evidence, in_use = heard @ system[FLAWS, FLAWS] @ flaws, self._unknown.T @ self.timing
        self._information = remembered + evidence
        covariance = np.linalg.inv(self._information)
        self._mean += covariance @ (evidence @ (in_use - self._mean) - heard @ system[FLAWS, -1])
        self._mean = self._mean.clip(-MAX_S, MAX_S)

        # Most cameras have neither flaw, and must lose nothing. So an estimate counts only once it stands out.
        credit = np.maximum(1 - (SIGNIFICANCE**2 * covariance.diagonal() / (self._mean**2 + 1e-12)) ** 2, 0)
        self.timing = Timing(*(self._known + self._unknown @ (credit * self._mean)).tolist())
