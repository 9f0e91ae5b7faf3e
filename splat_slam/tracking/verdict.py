"""How far an image or an alignment can be believed."""

from enum import IntEnum

import numpy as np

from splat_slam.config.settings import TrackingSettings
from splat_slam.sensor.rectify import IdealImage
from splat_slam.tracking.align import Alignment

MIN_OVERLAP, MIN_CORRELATION = 0.1, 0.6
CONVINCING_INLIER_SHARE, CONVINCING_CORRELATION = 0.8, 0.85
MAX_HIDDEN_SHARE, HAND_SHARE = 0.6, 0.2
MIN_DEPTH_SHARE = 0.05  # of a keyframe's pixels
MIN_BRIGHTNESS, MIN_CONTRAST, COVER_M = 4 / 255, 4 / 255, 0.3


class Verdict(IntEnum):
    WRONG = 0
    PLAUSIBLE = 1
    """Good enough near the last pose, if no other start does better."""
    CONVINCING = 2


def judge(alignment: Alignment, settings: TrackingSettings) -> Verdict:
    correlation = 1.0 if alignment.correlation is None else alignment.correlation
    # Someone who steps in front of the camera says nothing against the pose.
    in_sight = 1 - min(alignment.hidden_share, MAX_HIDDEN_SHARE)
    overlap, inlier_share = alignment.overlap * in_sight, alignment.inlier_share / in_sight
    if overlap < MIN_OVERLAP or inlier_share < settings.min_inlier_share or correlation < MIN_CORRELATION:
        return Verdict.WRONG
    if inlier_share < CONVINCING_INLIER_SHARE or correlation < CONVINCING_CORRELATION:
        return Verdict.PLAUSIBLE
    return Verdict.CONVINCING


def has_depth(image: IdealImage) -> bool:
    return bool(np.count_nonzero(image.inverse_depth) > MIN_DEPTH_SHARE * image.inverse_depth.size)


def is_covered(image: IdealImage) -> bool:
    """Cameras start with black frames, or with a cap or a hand on the lens."""
    is_near = np.median(image.inverse_depth) > 1 / COVER_M
    return bool(image.intensity.mean() < MIN_BRIGHTNESS or (is_near and image.intensity.std() < MIN_CONTRAST))


def is_mostly_hidden(image: IdealImage) -> bool:
    """As by a hand on its way over the lens. A camera that works at close range sees such images too."""
    return bool(np.mean(image.inverse_depth > 1 / COVER_M) > HAND_SHARE)
