"""Coarse-to-fine Gauss-Newton on the rendering error, with the predicted state as a prior."""

import math
from dataclasses import dataclass, replace

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.pose import adjoint, invert
from splat_slam.sensor.motion import Motion
from splat_slam.tracking import residuals
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import Reference
from splat_slam.tracking.residuals import COLOR, COLUMNS, DEPTH, RESIDUAL, TWIST, normal_equations
from splat_slam.tracking.state import EXPOSURE, POSE, SIZE, VELOCITY, State

# For each level, finest first.
MAX_ITERATIONS = (4, 5, 6, 10)
GATES = (0.015, 0.025, 0.05, 0.1)  # a point is another surface when it is this many times (1 m + z) from the frame's
SMALL_STEP = (2e-4, 6e-4, 1.5e-3, 3e-3)  # metres and radians

# For colour (intensity) and depth (metres, at one metre). The noise is estimated from the residuals.
START_SIGMAS = np.array([0.05, 0.02])
MIN_SIGMAS = np.array([0.003, 0.0002])
# Errors of the map and the sensor are shared by many pixels, so each term counts as this many independent readings.
READINGS = np.array([600.0, 100.0])


@dataclass(frozen=True)
class Alignment:
    state: State
    overlap: float
    """The share of the reference's points that met a depth reading."""
    inlier_share: float
    """The share of those that agree with it."""
    correlation: float | None
    """Between the intensities at textured points, or None where there are too few."""
    equations: Array | None = None


def align(reference: Reference, pyramid: Pyramid, prior: State, readouts_s: Array) -> Alignment:
    state, sigmas, intrinsics = prior, START_SIGMAS, pyramid.camera.intrinsics
    prior_information, selection = np.linalg.inv(prior.covariance), _selection(reference, prior, pyramid.depth_delay_s)
    for level in reversed(range(len(reference.levels))):
        points = reference.levels[level]
        images = intrinsics, 0.5**level, pyramid.levels[level], pyramid.inverse_depth, pyramid.inside
        for _ in range(MAX_ITERATIONS[level]):
            T_camera_reference = invert(state.T_keyframe_camera).astype(np.float32)
            tuning = np.array([*state.values[EXPOSURE], *sigmas, GATES[level]], np.float32)
            motion = Motion(state.velocity, *readouts_s).packed(pyramid.depth_delay_s)
            equations, tally = normal_equations(points, T_camera_reference, motion, tuning, *images)

            counts = tally[[residuals.COLOR_COUNT, residuals.DEPTH_COUNT]]
            # One EM step for the scale of Student's t.
            previous, sigmas = sigmas, np.maximum(sigmas * np.sqrt((equations[:, -1, -1] + 1) / (counts + 1)), MIN_SIGMAS)
            weights = READINGS / np.maximum(counts, MIN_COUNT_SHARE * points.shape[1] + 1) * (previous / sigmas) ** 2
            equations *= weights[:, None, None]
            system = (selection.transpose(0, 2, 1) @ equations @ selection).sum(axis=0)
            information = system[:SIZE, :SIZE] + prior_information
            step = -np.linalg.solve(information, system[:SIZE, SIZE] + prior_information @ state.change_from(prior))
            state = state.changed(step)
            if np.abs(step[POSE]).max() < SMALL_STEP[level]:
                break

    compared = tally[residuals.COMPARED]
    state = replace(state, covariance=np.linalg.inv(information))
    overlap, inlier_share = compared / max(1, points.shape[1]), tally[residuals.AGREEING] / max(1, compared)
    return Alignment(state, overlap, inlier_share, _correlation(tally), equations)


MIN_COUNT_SHARE = 0.25
MIN_CORRELATED = 50
VEL=0


def _selection(reference: Reference, state: State, depth_delay_s: float) -> Array:
    """[2, COLUMNS, SIZE + 1]: maps the state, and then the residual, to each term's columns."""
    selection, T = np.zeros((2, COLUMNS, SIZE + 1)), state.T_keyframe_camera
    seen = adjoint(invert(T)) @ reference.shape_sees @ adjoint(T)
    selection[COLOR, TWIST, POSE], selection[COLOR, residuals.EXPOSURE, EXPOSURE] = np.eye(6), np.eye(2)
    selection[DEPTH, TWIST, POSE], selection[DEPTH, TWIST, VELOCITY] = seen, seen * depth_delay_s * VEL
    selection[:, RESIDUAL, SIZE] = 1
    return selection


def _correlation(tally: Array) -> float | None:
    count = tally[residuals.COLOR_COUNT]
    if count < MIN_CORRELATED:
        return None
    a, b, aa, ab, bb = tally[residuals.SUM_A :] / count
    return float((ab - a * b) / math.sqrt(max((aa - a * a) * (bb - b * b), 1e-12)))
