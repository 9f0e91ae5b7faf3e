"""How far an alignment can be believed."""

from enum import IntEnum

from splat_slam.config.settings import TrackingSettings
from splat_slam.tracking.align import Alignment

MIN_OVERLAP, MIN_CORRELATION = 0.1, 0.6
CONVINCING_INLIER_SHARE, CONVINCING_CORRELATION = 0.8, 0.85
PROVEN_OVERLAP = 0.3


class Verdict(IntEnum):
    WRONG = 0
    PLAUSIBLE = 1
    """Good enough near the last pose, if no other start does better."""
    CONVINCING = 2
    PROVEN = 3
    """Shape and texture both agree over much of the view, as a pose with no history needs."""


def judge(alignment: Alignment, settings: TrackingSettings) -> Verdict:
    correlation = 1.0 if alignment.correlation is None else alignment.correlation
    if (
        alignment.overlap < MIN_OVERLAP
        or alignment.inlier_share < settings.min_inlier_share
        or correlation < MIN_CORRELATION
    ):
        return Verdict.WRONG
    if alignment.inlier_share < CONVINCING_INLIER_SHARE or correlation < CONVINCING_CORRELATION:
        return Verdict.PLAUSIBLE
    return Verdict.CONVINCING if alignment.correlation is None or alignment.overlap < PROVEN_OVERLAP else Verdict.PROVEN
