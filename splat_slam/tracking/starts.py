"""Chooses where the alignment of a frame starts, and which result to believe."""

from collections.abc import Callable

from splat_slam.config.settings import Settings
from splat_slam.geometry.pose import invert, view_change
from splat_slam.sensor.motion import Timing
from splat_slam.tracking.align import START_SIGMAS, Alignment, align
from splat_slam.tracking.features import Match
from splat_slam.tracking.pyramid import LEVELS, Pyramid
from splat_slam.tracking.reference import Reference
from splat_slam.tracking.state import State, Step
from splat_slam.tracking.timing import TimingEstimate
from splat_slam.tracking.verdict import Verdict, judge

REACH_PX = 2.5  # how far a level finds its way, in its own pixels
MISS_MARGIN, MISS_FADING = 1.5, 0.8
NOISE_MARGIN = 1.5
REPEAT_LEVEL = 2
GAP_MATCHES = 30


class Aligner:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._timing = settings.tracking, TimingEstimate(settings.sensor)
        self._sigmas, self._miss_px = START_SIGMAS, REACH_PX * 2**LEVELS
        self.doubts_foreground = False
        """No earlier keyframe can tell whether what is near moves, so the background has the last word."""
        self.has_foreground_moved = False

    @property
    def timing(self) -> Timing:
        return self._timing.timing

    def best(
        self,
        reference: Reference,
        pyramid: Pyramid,
        last: State,
        elapsed_s: float | None,
        from_corners: Callable[[], Match | None],
        measured: Step | None,
    ) -> tuple[Alignment, Verdict]:
        """Starts from the motion so far. Unless that convinces, it also starts from matched corners, or from rest."""
        tried = []
        for step in (measured, None) if measured else (None,):
            if elapsed_s is None:
                break
            alignment = self._from_motion(reference, pyramid, last.predicted(elapsed_s, step))
            tried.append((alignment, verdict := judge(alignment, self._settings)))
            if verdict is Verdict.CONVINCING:
                self._timing.update(alignment.equations, alignment.state.velocity, elapsed_s)
                return tried[-1]
        matched = from_corners()
        alignment = align(
            reference, pyramid, last.restarted(matched.T_known_seen if matched else last.T_keyframe_camera), self.timing
        )
        # With no motion to go by, a pose that the frame leaves loose is only a guess.
        verdict = judge(alignment, self._settings) if alignment.state.is_certain else Verdict.WRONG
        # After a gap the camera may be anywhere, and one stretch of a corridor fits the next.
        if elapsed_s is None and not (verdict is Verdict.CONVINCING and matched and matched.inliers >= GAP_MATCHES):
            verdict = Verdict.WRONG
        tried.append((alignment, verdict))
        return max(tried, key=lambda each: (each[1], each[0].inlier_share + (each[0].correlation or 0)))

    def again(self, reference: Reference, pyramid: Pyramid, state: State) -> State:
        """For the same frame with its movers masked: undoes what they did to the pose."""
        alignment = align(reference, pyramid, state.loosened(), self.timing, REPEAT_LEVEL)
        is_better = judge(alignment, self._settings) is Verdict.CONVINCING and alignment.state.is_certain
        return alignment.state if is_better else state

    def _from_motion(self, reference: Reference, pyramid: Pyramid, prior: State) -> Alignment:
        """Skips the coarse levels while the motion is predicted well. They cost time, and can lead astray."""

        def miss_px(alignment: Alignment) -> float:
            miss = invert(prior.T_keyframe_camera) @ alignment.state.T_keyframe_camera
            return pyramid.camera.fx * view_change(miss, reference.depth_m)

        level = next(
            (each for each in range(1, LEVELS) if REACH_PX * 2**each > MISS_MARGIN * self._miss_px), LEVELS - 1
        )
        alignment = align(reference, pyramid, prior, self.timing, level, NOISE_MARGIN * self._sigmas)
        if miss_px(alignment) > REACH_PX * 2**level or judge(alignment, self._settings) is not Verdict.CONVINCING:
            alignment = align(reference, pyramid, prior, self.timing)
        if self.doubts_foreground:
            behind = align(reference.background, pyramid, prior, self.timing)
            self.has_foreground_moved = behind.state.is_certain and behind.state.rules_out(alignment.state)
            alignment = behind if self.has_foreground_moved else alignment
        self._sigmas, self._miss_px = alignment.sigmas, max(MISS_FADING * self._miss_px, miss_px(alignment))
        return alignment
