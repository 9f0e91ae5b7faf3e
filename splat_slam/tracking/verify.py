"""Tests a pose that has no history behind it, by the rendering error there."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import TrackingSettings
from splat_slam.map.keyframe import AnchoredPose
from splat_slam.map.view import FADE_ALPHA, SURFACE_ALPHA
from splat_slam.sensor.motion import Timing
from splat_slam.sensor.rectify import IdealImage
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.tracking.align import Alignment, align
from splat_slam.tracking.features import find_corners, locate
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import build_reference
from splat_slam.tracking.state import State
from splat_slam.tracking.verdict import Verdict, judge

MIN_COVERAGE, MIN_TELLING_COVERAGE = 0.25, 0.03  # of the image
MIN_INLIER_SHARE, MIN_CORRELATION = 0.8, 0.8


class Verified(NamedTuple):
    pose: AnchoredPose
    alignment: Alignment


def verify(draw: Callable[[AnchoredPose], Array], guess: AnchoredPose, image: IdealImage) -> Verified | None:
    """Shape and texture must both agree, over much of the view. `draw` renders the map with the image's camera."""
    planes, pyramid = draw(guess), Pyramid.of(image, 0.0)
    rendered, mapped_share = _as_image(planes, image)
    if mapped_share < MIN_COVERAGE:
        return None
    reference, start = build_reference(planes, rendered), State.at_start().restarted
    alignment = align(reference, pyramid, start(np.eye(4)), Timing())
    if not _is_proven(alignment, mapped_share) and (match := locate(find_corners(rendered), find_corners(image))):
        alignment = align(reference, pyramid, start(match.T_known_seen), Timing())
    if not _is_proven(alignment, mapped_share):
        return None
    return Verified(guess.moved(alignment.state.T_keyframe_camera), alignment)


def confirm(planes: Array, predicted: State, image: IdealImage, settings: TrackingSettings) -> State | None:
    """Corrects a pose that the wheels carried by the map there, if there is any. None if that shows it wrong."""
    rendered, mapped_share = _as_image(planes, image)
    if mapped_share < MIN_TELLING_COVERAGE:
        return predicted
    alignment = align(build_reference(planes, rendered), Pyramid.of(image, 0.0), predicted.as_keyframe(), Timing())
    if alignment.overlap * mapped_share < MIN_TELLING_COVERAGE:
        return predicted
    if judge(alignment, settings) is Verdict.WRONG:
        return None
    return replace(alignment.state, T_keyframe_camera=predicted.T_keyframe_camera @ alignment.state.T_keyframe_camera)


def _as_image(planes: Array, like: IdealImage) -> tuple[IdealImage, float]:
    """And the share of it that is mapped."""
    means, is_mapped = planes / np.maximum(planes[ALPHA_PLANE], FADE_ALPHA), planes[ALPHA_PLANE] > SURFACE_ALPHA
    return IdealImage.of(like.camera, means[:DEPTH_PLANE], means[DEPTH_PLANE].clip(0) * is_mapped), float(
        is_mapped.mean()
    )


def _is_proven(alignment: Alignment, mapped_share: float) -> bool:
    return (
        alignment.state.is_certain
        and alignment.overlap * mapped_share >= MIN_COVERAGE
        and alignment.inlier_share >= MIN_INLIER_SHARE
        and (alignment.correlation or 0) >= MIN_CORRELATION
    )
