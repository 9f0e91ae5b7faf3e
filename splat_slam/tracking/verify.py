"""Tests a pose that has no history behind it, by the rendering error there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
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

MIN_COVERAGE = 0.25  # of the image
MIN_INLIER_SHARE, MIN_CORRELATION = 0.8, 0.8


class Verified(NamedTuple):
    pose: AnchoredPose
    alignment: Alignment


def verify(draw: Callable[[AnchoredPose], Array], guess: AnchoredPose, image: IdealImage) -> Verified | None:
    """Shape and texture must both agree, over much of the view. `draw` renders the map with the image's camera."""
    planes = draw(guess)
    means, pyramid = planes / np.maximum(planes[ALPHA_PLANE], FADE_ALPHA), Pyramid.of(image, 0.0)
    is_mapped = planes[ALPHA_PLANE] > SURFACE_ALPHA
    rendered = IdealImage.of(image.camera, means[:DEPTH_PLANE], means[DEPTH_PLANE].clip(0) * is_mapped)
    if (mapped_share := float(is_mapped.mean())) < MIN_COVERAGE:
        return None
    reference, start = build_reference(planes, rendered), State.at_start().restarted
    alignment = align(reference, pyramid, start(np.eye(4)), Timing())
    if not _is_proven(alignment, mapped_share) and (match := locate(find_corners(rendered), find_corners(image))):
        alignment = align(reference, pyramid, start(match.T_known_seen), Timing())
    if not _is_proven(alignment, mapped_share):
        return None
    return Verified(guess.moved(alignment.state.T_keyframe_camera), alignment)


def _is_proven(alignment: Alignment, mapped_share: float) -> bool:
    return (
        alignment.state.is_certain
        and alignment.overlap * mapped_share >= MIN_COVERAGE
        and alignment.inlier_share >= MIN_INLIER_SHARE
        and (alignment.correlation or 0) >= MIN_CORRELATION
    )
