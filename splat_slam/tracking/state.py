"""What the tracker believes about the camera, and how that belief ages between frames."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import adjoint, from_twist, invert, normalize, to_twist

# The parts of a small change to the state. A pose changes by a twist in the camera's own frame.
POSE, VELOCITY, EXPOSURE, SIZE = slice(0, 6), slice(6, 12), slice(12, 14), 14

# Loose enough for a camera in the hand. Noise densities are per √s.
ACCELERATION_NOISE = np.repeat([0.5, 1.5], 3)  # m/s and rad/s
START_SPEED_SIGMA = np.repeat([0.5, 1.0], 3)
VELOCITY_MEMORY_S = 2.0  # a velocity that nothing confirms fades
STAMP_JITTER_S = 0.005
EXPOSURE_SIGMA = np.array([0.1, 0.02])  # gain and offset, from one frame to the next
DOUBT_SIGMA, RULED_OUT_SIGMAS = 0.05, 8.0
MAX_CERTAIN_SIGMA = 0.02  # metres or radians


class Step(NamedTuple):
    """The motion since the last frame, as other sensors measured it."""

    twist: Array
    sigmas: Array
    """Infinite where they say nothing."""

    @property
    def is_whole(self) -> bool:
        return bool(np.isfinite(self.sigmas).all())


@dataclass(frozen=True)
class State:
    T_keyframe_camera: Pose
    values: Array
    """[SIZE], with nothing in the pose's part. Exposure is the gain and offset from the keyframe's."""
    covariance: Array

    @staticmethod
    def at_start() -> State:
        values, sigmas = np.zeros(SIZE), np.full(SIZE, 1e-6)
        values[EXPOSURE], sigmas[VELOCITY] = (1, 0), START_SPEED_SIGMA
        return State(np.eye(4), values, np.diag(sigmas**2))

    @property
    def velocity(self) -> Array:
        return self.values[VELOCITY]

    @property
    def is_certain(self) -> bool:
        return bool(self.covariance.diagonal()[POSE].max() < MAX_CERTAIN_SIGMA**2)

    def rules_out(self, other: State) -> bool:
        change = other.change_from(self)[POSE]
        return bool(change @ np.linalg.solve(self.covariance[POSE, POSE], change) > RULED_OUT_SIGMAS**2)

    def changed(self, change: Array) -> State:
        values = self.values + change
        values[POSE] = 0
        return State(self.T_keyframe_camera @ from_twist(change[POSE]), values, self.covariance)

    def change_from(self, other: State) -> Array:
        change = self.values - other.values
        change[POSE] = to_twist(invert(other.T_keyframe_camera) @ self.T_keyframe_camera)
        return change

    def predicted(self, elapsed_s: float, measured: Step | None = None) -> State:
        """At constant velocity, with white noise for the acceleration, and corrected by what was measured."""
        kept = math.exp(-elapsed_s / VELOCITY_MEMORY_S)
        coasted_s, velocity = VELOCITY_MEMORY_S * (1 - kept), self.values[VELOCITY]
        transition, noise, unit = np.eye(SIZE), np.zeros((SIZE, SIZE)), np.eye(6)
        transition[POSE, VELOCITY], transition[VELOCITY, VELOCITY] = coasted_s * unit, kept * unit

        density = np.diag(ACCELERATION_NOISE**2)
        noise[POSE, POSE] = density * elapsed_s**3 / 3 + np.outer(velocity, velocity) * STAMP_JITTER_S**2
        noise[POSE, VELOCITY] = noise[VELOCITY, POSE] = density * elapsed_s**2 / 2
        noise[VELOCITY, VELOCITY] = density * elapsed_s
        noise[EXPOSURE, EXPOSURE] = np.diag(EXPOSURE_SIGMA**2)

        values = self.values.copy()
        values[VELOCITY] *= kept
        twist = velocity * coasted_s
        if measured:  # the step's own error leaves out that of the pose that it starts from
            axes = np.flatnonzero(np.isfinite(measured.sigmas))
            spread = coasted_s**2 * self.covariance[VELOCITY, VELOCITY] + noise[POSE, POSE]
            weights = np.linalg.inv(spread[np.ix_(axes, axes)] + np.diag(measured.sigmas[axes] ** 2))
            surprise = weights @ (measured.twist - twist)[axes]
            twist = twist + spread[:, axes] @ surprise
        step = from_twist(twist)
        transition[POSE, POSE] = adjoint(invert(step))
        covariance = transition @ self.covariance @ transition.T + noise
        if measured:
            shared = (coasted_s * transition @ self.covariance[:, VELOCITY] + noise[:, POSE])[:, axes]
            values[VELOCITY] += shared[VELOCITY] @ surprise
            covariance -= shared @ weights @ shared.T
        return State(normalize(self.T_keyframe_camera @ step), values, covariance)

    def loosened(self) -> State:
        """With the pose in doubt again."""
        covariance = self.covariance.copy()
        covariance[POSE, POSE] += DOUBT_SIGMA**2 * np.eye(6)
        return State(self.T_keyframe_camera, self.values, covariance)

    def as_keyframe(self) -> State:
        """The same belief, with this frame as the keyframe."""
        values = self.values.copy()
        values[EXPOSURE] = 1, 0
        return State(np.eye(4), values, self.covariance)

    def placed(self, T_keyframe_camera: Pose, elapsed_s: float | None) -> State:
        """At a pose that is given, and was reached in the given time if that is known."""
        start = State.at_start()
        if elapsed_s is not None:
            start.values[VELOCITY] = to_twist(invert(self.T_keyframe_camera) @ T_keyframe_camera) / elapsed_s
        return State(T_keyframe_camera, start.values, start.covariance)

    def restarted(self, T_keyframe_camera: Pose) -> State:
        """A vague belief about a pose that the motion so far does not explain."""
        values, variances = self.values.copy(), np.ones(SIZE)
        values[VELOCITY], values[EXPOSURE] = 0, (1, 0)
        variances[VELOCITY] = START_SPEED_SIGMA**2
        return State(T_keyframe_camera, values, np.diag(variances))
