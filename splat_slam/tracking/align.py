"""Coarse-to-fine Gauss-Newton on the rendering error, with the predicted state as a prior."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import adjoint, from_twist, invert, to_twist
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.tracking import residuals
from splat_slam.tracking.pyramid import LEVELS, Pyramid
from splat_slam.tracking.reference import Reference
from splat_slam.tracking.residuals import (
    COLOR,
    COLUMNS,
    DEPTH,
    GAIN,
    GATE,
    KEYFRAME_DEPTH,
    RESIDUAL,
    TERMS,
    USED,
    normal_equations,
)
from splat_slam.tracking.state import EXPOSURE, SIZE, VELOCITY, State

# For each level, finest first.
MAX_ITERATIONS = (4, 5, 6, 10)
GATES = (0.015, 0.025, 0.05, 0.1)  # a point is another surface when it is this many times (1 m + z) from the frame's
SMALL_STEP = (2e-4, 6e-4, 1.5e-3, 3e-3)  # metres and radians

# For each term. Its noise, in intensity or in metres at one metre, is estimated from its residuals.
START_SIGMAS = np.array([0.05, 0.02, 0.02])
MIN_SIGMAS = np.array([0.005, 0.0002, 0.0001])
# Many pixels share each error of the map or the sensor, so a term counts as this many independent readings.
READINGS = np.array([600.0, 80.0, 60.0])
FULL_COUNT_SHARE = 0.25  # a term that uses less of the reference counts for less

VELOCITY_START, EXPOSURE_START = VELOCITY.start, EXPOSURE.start
MIN_CORRELATED_POINTS = 50
DARK = 0.03


@dataclass(frozen=True)
class Alignment:
    state: State
    overlap: float
    """The share of the reference's points that met a depth reading."""
    inlier_share: float
    """The share of those that agree with it."""
    hidden_share: float
    """The share of those that something else stands before."""
    correlation: float | None
    """Between the intensities at textured points, or None where they cannot tell."""
    equations: Array
    """Each term's weighted normal equations, near the solution."""
    sigmas: Array
    """And its noise."""


def align(
    reference: Reference,
    pyramid: Pyramid,
    prior: State,
    timing: Timing,
    top_level: int = LEVELS - 1,
    sigmas: Array = START_SIGMAS,
) -> Alignment:
    """A prior that is close may start from a finer level, and with the noise that an earlier frame had."""
    T, values, sigmas = prior.T_keyframe_camera.copy(), prior.values.copy(), sigmas.copy()
    belief = T.copy(), prior.values, np.linalg.inv(prior.covariance)
    shape_sees = adjoint(invert(T)) @ reference.shape_sees @ adjoint(T)
    motion, intrinsics = Motion(prior.velocity, timing).packed(pyramid.depth_delay_s), pyramid.camera.intrinsics
    for level in range(top_level, -1, -1):
        points = reference.levels[level], reference.keyframe_levels[level]
        images = pyramid.levels[level], pyramid.inverse_depth, pyramid.inside
        schedule: tuple[Any, ...] = level, MAX_ITERATIONS[level], GATES[level], SMALL_STEP[level], READINGS
        equations, tallies, information = _descend(
            T, values, sigmas, *belief, shape_sees, *points, *images, motion, intrinsics, *schedule
        )

    compared, agreeing, hidden = tallies[DEPTH, residuals.COMPARED : residuals.HIDDEN + 1].tolist()
    shares = compared / max(1, reference.levels[0].shape[1]), agreeing / max(1, compared), hidden / max(1, compared)
    return Alignment(State(T, values, np.linalg.inv(information)), *shares, _correlation(tallies), equations, sigmas)


@kernel
def _descend(
    T: Pose,
    values: Array,
    sigmas: Array,
    prior_T: Pose,
    prior_values: Array,
    prior_information: Array,
    shape_sees: Array,
    map_points: Array,
    own_points: Array,
    intensity: Array,
    inverse_depth: Array,
    inside: Array,
    motion: Array,
    intrinsics: Array,
    level: int,
    iterations: int,
    gate: float,
    small_step: float,
    readings: Array,
) -> tuple[Array, Array, Array]:
    """Improves the first three in place, on one level. Returns the last equations, tallies and information."""
    selection, tuning, pose = _selection(shape_sees), np.empty(GATE + 1, np.float32), np.empty((4, 4), np.float32)
    tuning[GATE] = gate
    for _ in range(iterations):
        _fill(pose, invert(T))
        _fill(motion[:6], values[VELOCITY_START:])
        _fill(tuning[:TERMS], sigmas)
        _fill(tuning[GAIN:GATE], values[EXPOSURE_START:])
        equations, tallies = normal_equations(
            map_points, own_points, pose, motion, tuning, intrinsics, 0.5**level, intensity, inverse_depth, inside
        )
        change = values - prior_values
        _fill(change[:6], to_twist(invert(prior_T) @ T))
        information, slope = prior_information.copy(), prior_information @ change
        for term in range(TERMS):
            # One step of expectation-maximisation for the scale of Student's t.
            used, count = tallies[term, USED], (own_points if term == KEYFRAME_DEPTH else map_points).shape[1]
            rescale = max(
                math.sqrt((equations[term, RESIDUAL, RESIDUAL] + 1) / (used + 1)), MIN_SIGMAS[term] / sigmas[term]
            )
            sigmas[term] *= rescale
            weighted = equations[term]
            weighted *= readings[term] / max(used, FULL_COUNT_SHARE * count + 1) / rescale**2
            information += selection[term].T @ weighted @ selection[term]
            slope += weighted[RESIDUAL] @ selection[term]
        step = _solve(information, -slope)
        _fill(T, T @ from_twist(step))
        for index in range(VELOCITY_START, SIZE):
            values[index] += step[index]
        if np.abs(step[:6]).max() < small_step:
            break
    return equations, tallies, information


@helper
def _fill(target: Array, source: Array) -> None:
    """From the start of the source. Numba takes seconds to compile an assignment to a slice."""
    for index in range(target.size):
        target.flat[index] = source.flat[index]


@kernel
def _selection(shape_sees: Array) -> Array:
    """[TERMS, COLUMNS, SIZE]: maps a change of state to each term's columns.

    The images get no say in the velocity, which follows from the poses. Given one, it soaks up errors of calibration.
    """
    selection = np.zeros((TERMS, COLUMNS, SIZE))
    for row in range(6):
        selection[COLOR, row, row] = 1
        for column in range(6):
            selection[DEPTH, row, column] = selection[KEYFRAME_DEPTH, row, column] = shape_sees[row, column]
    selection[COLOR, 6, EXPOSURE_START] = selection[COLOR, 7, EXPOSURE_START + 1] = 1
    return selection


@kernel
def _solve(matrix: Array, vector: Array) -> Array:
    """By elimination, which needs no pivots for a positive definite matrix and compiles far sooner than LAPACK's."""
    matrix, vector = matrix.copy(), vector.copy()
    for pivot in range(len(vector)):
        for row in range(len(vector)):
            share = matrix[row, pivot] / matrix[pivot, pivot] if row != pivot else 0.0
            vector[row] -= share * vector[pivot]
            for column in range(pivot, len(vector)):
                matrix[row, column] -= share * matrix[pivot, column]
    return vector / np.diag(matrix)


def _correlation(tallies: Array) -> float | None:
    count = tallies[COLOR, USED]
    if count < MIN_CORRELATED_POINTS:
        return None
    a, b, aa, ab, bb = tallies[COLOR, residuals.SUM_A :] / count
    if not DARK < b < 1 - DARK:  # with the lights off, or blinded, colour can neither confirm nor deny
        return None
    return float((ab - a * b) / math.sqrt(max((aa - a * a) * (bb - b * b), 1e-12)))
