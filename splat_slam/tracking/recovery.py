"""Decides when a lost camera gives up on the map and starts a fragment."""

import numpy as np

from splat_slam.config.settings import TrackingSettings
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.motion import Timing
from splat_slam.sensor.rectify import IdealImage
from splat_slam.tracking.align import align
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import keyframe_reference
from splat_slam.tracking.state import State
from splat_slam.tracking.verdict import Verdict, judge

MAX_FRAME_S = 0.2  # a gap between frames is no time spent looking


class Patience:
    def __init__(self, settings: TrackingSettings) -> None:
        self._settings, self._lost_s = settings, 0.0
        self._last: tuple[int, IdealImage] | None = None

    def reset(self) -> None:
        self._lost_s, self._last = 0.0, None

    def has_run_out(self, image: IdealImage, stamp_ns: int) -> bool:
        """Takes each lost frame that could be a keyframe. While one does not follow from the last, none will do."""
        last, self._last = self._last, (stamp_ns, image)
        if last is None or last[1].camera != image.camera:
            return False
        self._lost_s += min(abs(stamp_ns - last[0]) / NS_PER_S, MAX_FRAME_S)
        if self._lost_s < self._settings.new_fragment_after_s:
            return False
        still = State.at_start().restarted(np.eye(4))
        alignment = align(keyframe_reference(last[1]), Pyramid.of(image, 0.0), still, Timing())
        return alignment.state.is_certain and judge(alignment, self._settings) is Verdict.CONVINCING
