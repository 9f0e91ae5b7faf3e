"""Turns wheel odometry and a gyroscope into a measured step from frame to frame, while they agree with the images."""

import math
from collections import Counter

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import invert, to_twist
from splat_slam.sensor.frame import Priors
from splat_slam.tracking.state import VELOCITY, State, Step

# Loose, so that they decide only where the images do not. For each step: metres or radians, and a share of the motion.
WHEEL_SIGMA, WHEEL_SHARE, GYRO_SIGMA, GYRO_SHARE = np.repeat([0.003, 0.005], 3), 0.05, 0.003, 0.03
MAX_SPEED_CHANGE, MAX_ACCELERATION = np.repeat([1.0, 2.5], 3), np.repeat([5.0, 20.0], 3)  # beyond, it jumped
MAX_ERROR, MAX_ERROR_SHARE, MEMORY = 0.03, 0.25, 0.7  # over about the last MEMORY metres and radians of motion
BIAS_MEMORY_S, MAX_BIAS = 2.0, 0.1
MAX_JUMPS = 3
WHEELS, GYRO = "odometry", "IMU"


class _Record:
    """Of one source. Noise cancels in the sum of its errors, and a wrong scale, sign or mount does not."""

    def __init__(self) -> None:
        self._error, self._motion = np.zeros(6), 0.0

    @property
    def is_trusted(self) -> bool:
        return bool(np.linalg.norm(self._error) < MAX_ERROR + MAX_ERROR_SHARE * self._motion)

    def add(self, measured: Array, true: Array) -> None:
        motion = max(math.hypot(*true), math.hypot(*measured))
        kept = math.exp(-motion / MEMORY)
        self._error, self._motion = kept * self._error + measured - true, kept * self._motion + math.hypot(*true)


class MotionPriors:
    def __init__(self) -> None:
        self.gated: Counter[str] = Counter()
        """Steps that were left out, by source."""
        self._last, self._bias, self._records = Priors(), np.zeros(3), {WHEELS: _Record(), GYRO: _Record()}
        self._jumps, self._T_odom_last = 0, np.eye(4)
        self._measured: dict[str, Array] = {}

    @property
    def has_just_jumped(self) -> bool:
        """The wheels, in the last step and hardly before."""
        return 0 < self._jumps <= MAX_JUMPS

    def step(self, priors: Priors, state: State, elapsed_s: float | None) -> Step | None:
        """Since the frame that `remember` had last."""
        self._measured, jumps, self._jumps = {}, self._jumps, 0
        if elapsed_s is None or not any(each is not None for each in priors):
            return None
        speed_sigmas = np.sqrt(state.covariance.diagonal()[VELOCITY])
        limits = (MAX_SPEED_CHANGE + MAX_ACCELERATION * elapsed_s + 3 * speed_sigmas) * elapsed_s
        twist, sigmas = np.zeros(6), np.full(6, np.inf)
        for name, before, now in zip((WHEELS, GYRO), self._last, priors):
            if before is None or now is None:
                continue
            measured, axes = to_twist(invert(before) @ now), slice(0, 6) if name == WHEELS else slice(3, 6)
            if name == GYRO:
                measured[:3], measured[3:] = 0, measured[3:] - self._bias * elapsed_s
            if is_smooth := (np.abs(measured - state.velocity * elapsed_s) < limits)[axes].all():
                self._measured[name] = measured
            elif name == WHEELS:
                self._jumps = jumps + 1
            if is_smooth and self._records[name].is_trusted:
                floor, share = (WHEEL_SIGMA, WHEEL_SHARE) if name == WHEELS else (GYRO_SIGMA, GYRO_SHARE)
                twist[axes], sigmas[axes] = measured[axes], floor + share * math.hypot(*measured)
            else:
                self.gated[name] += 1
        return Step(twist, sigmas) if np.isfinite(sigmas).any() else None

    def learn(self, T_before_now: Pose) -> None:
        """From a step that the images were sure of."""
        for name, measured in self._measured.items():
            true = to_twist(T_before_now)
            if name == GYRO:
                true[:3], self._bias = 0, (self._bias + (measured - true)[3:] / BIAS_MEMORY_S).clip(-MAX_BIAS, MAX_BIAS)
            self._records[name].add(measured, true)

    def remember(self, priors: Priors, T_odom_camera: Pose) -> None:
        """Odometry that is missing from one frame is taken to have moved as the tracker did."""
        last, self._last = self._last.T_wheels_camera, priors
        if priors.T_wheels_camera is None and last is not None:
            self._last = priors._replace(T_wheels_camera=last @ invert(self._T_odom_last) @ T_odom_camera)
        self._T_odom_last = T_odom_camera
