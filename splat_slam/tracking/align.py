"""Coarse-to-fine Gauss-Newton on the rendering error, with the predicted state as a prior."""

import math
from dataclasses import dataclass, replace

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.pose import adjoint, invert
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.tracking import residuals
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import Reference
from splat_slam.tracking.residuals import COLOR, DEPTH, RESIDUAL, TWIST, USED, normal_equations
from splat_slam.tracking.state import EXPOSURE, POSE, SIZE, State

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


def align(reference: Reference, pyramid: Pyramid, prior: State, timing: Timing) -> Alignment:
    state, sigmas, intrinsics = prior, START_SIGMAS, pyramid.camera.intrinsics
    prior_information, selection = np.linalg.inv(prior.covariance), _selection(reference, prior)
    for level in reversed(range(len(reference.levels))):
        map_points = reference.levels[level]
        own_points = np.ascontiguousarray(reference.keyframe_points[:, :: 4**level])
        full_counts = FULL_COUNT_SHARE * np.array([each.shape[1] for each in (map_points, map_points, own_points)]) + 1
        images = pyramid.levels[level], pyramid.inverse_depth, pyramid.inside
        for _ in range(MAX_ITERATIONS[level]):
            T_camera_reference = invert(state.T_keyframe_camera).astype(np.float32)
            motion = Motion(state.velocity, timing).packed(pyramid.depth_delay_s)
            tuning = np.array([*sigmas, *state.values[EXPOSURE], GATES[level]], np.float32)
            equations, tallies = normal_equations(
                map_points, own_points, T_camera_reference, motion, tuning, intrinsics, 0.5**level, *images
            )

            # One step of expectation-maximisation for the scale of Student's t.
            rescale = np.sqrt((equations[:, RESIDUAL, RESIDUAL] + 1) / (tallies[:, USED] + 1))
            rescale = np.maximum(rescale, MIN_SIGMAS / sigmas)
            sigmas = sigmas * rescale
            equations *= (READINGS / np.maximum(tallies[:, USED], full_counts) / rescale**2)[:, None, None]

            system = (selection.transpose(0, 2, 1) @ equations @ selection).sum(axis=0)
            information = system[:SIZE, :SIZE] + prior_information
            step = -np.linalg.solve(information, system[:SIZE, SIZE] + prior_information @ state.change_from(prior))
            state = state.changed(step)
            if np.abs(step[POSE]).max() < SMALL_STEP[level]:
                break

    compared, agreeing, hidden = tallies[DEPTH, residuals.COMPARED : residuals.HIDDEN + 1].tolist()
    shares = compared / max(1, map_points.shape[1]), agreeing / max(1, compared), hidden / max(1, compared)
    return Alignment(replace(state, covariance=np.linalg.inv(information)), *shares, _correlation(tallies), equations)


def _selection(reference: Reference, state: State) -> Array:
    """[TERMS, COLUMNS, SIZE + 1]: maps a change of state, and then the residual, to each term's columns.

    The images get no say in the velocity, which follows from the poses. Given one, it soaks up errors of calibration.
    """
    selection, T = np.zeros((residuals.TERMS, residuals.COLUMNS, SIZE + 1)), state.T_keyframe_camera
    selection[COLOR, TWIST, POSE], selection[COLOR, residuals.EXPOSURE, EXPOSURE] = np.eye(6), np.eye(2)
    selection[DEPTH:, TWIST, POSE] = adjoint(invert(T)) @ reference.shape_sees @ adjoint(T)
    selection[:, RESIDUAL, SIZE] = 1
    return selection


def _correlation(tallies: Array) -> float | None:
    count = tallies[COLOR, USED]
    if count < MIN_CORRELATED_POINTS:
        return None
    a, b, aa, ab, bb = tallies[COLOR, residuals.SUM_A :] / count
    if not DARK < b < 1 - DARK:  # with the lights off, or blinded, colour can neither confirm nor deny
        return None
    return float((ab - a * b) / math.sqrt(max((aa - a * a) * (bb - b * b), 1e-12)))
