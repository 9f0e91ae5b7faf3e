"""The keyframes that the map is optimised against, and which of them to use next."""

from collections import OrderedDict, deque
from dataclasses import dataclass, replace

import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.pose import view_changes
from splat_slam.map.graph import AnchorGraph
from splat_slam.map.keyframe import Keyframe
from splat_slam.sensor.frame import Frame

WINDOW = 4
RECENT_SHARE = 0.3  # of the steps
REDUNDANT_VIEW_CHANGE = 0.07  # in the measure of `geometry.pose.view_change`
SHARP_BLUR = 1.2  # in radians a second: a keyframe that moved this fast gets half the steps of a still one
BLUR_MARGIN = 0.05
DARK_GAIN = 0.2  # the lights were off


@dataclass(eq=False)
class TrainingView:
    keyframe: Keyframe
    gain: Array
    """[3]: its exposure, relative to the map's colours."""
    loss: float = 0.0
    steps: int = 0
    conflicts: int = 0
    """Blocks where it differs from the map, though nothing there has changed."""
    has_news: bool = False
    """It saw something that had come since the map was made, so no older view may stand in for it."""

    def __post_init__(self) -> None:
        self.sharpness = 1 / (1 + (self.keyframe.blur / SHARP_BLUR) ** 2)

    @property
    def is_dark(self) -> bool:
        return bool(self.gain.max() < DARK_GAIN)


class TrainingViews:
    def __init__(self, graph: AnchorGraph, random: np.random.Generator, max_unpacked_bytes: float) -> None:
        self.views: dict[int, TrainingView] = {}
        self._graph, self._random, self._max_unpacked_bytes = graph, random, max_unpacked_bytes
        self._recent: deque[TrainingView] = deque(maxlen=WINDOW)
        self._unpacked: OrderedDict[TrainingView, Frame] = OrderedDict()

    @property
    def newest(self) -> TrainingView:
        return next(reversed(self.views.values()))

    def frame_of(self, view: TrainingView) -> Frame:
        """The views that were used last keep their images unpacked, as many as the budget allows."""
        frame = self._unpacked[view] = self._unpacked.get(view) or view.keyframe.frame.unpacked()
        self._unpacked.move_to_end(view)
        while len(self._unpacked) > max(1, self._max_unpacked_bytes // (frame.color.nbytes + frame.depth.nbytes)):
            old, _ = self._unpacked.popitem(last=False)
            old.keyframe = replace(old.keyframe, frame=old.keyframe.frame.packed())
        return frame

    def replace_frame(self, view: TrainingView, frame: Frame) -> None:
        view.keyframe, self._unpacked[view] = replace(view.keyframe, frame=frame), frame

    def near(self, anchor_id: int) -> list[TrainingView]:
        return [self.views[node] for node in self._graph.near(anchor_id) if node in self.views]

    def add(self, view: TrainingView) -> None:
        """Also looks at the view that leaves the window. Of it and an older one just like it, one is dropped."""
        leaving = self._recent[0] if len(self._recent) == WINDOW else None
        self.views[view.keyframe.id] = view
        self._recent.append(view)
        if not leaving or not (
            older := [v for v in self.near(leaving.keyframe.id) if v.keyframe.id < leaving.keyframe.id]
        ):
            return
        anchors, keyframe = self._graph.anchors, leaving.keyframe
        changes = view_changes(anchors[keyframe.id], [anchors[each.keyframe.id] for each in older], keyframe.depth_m)
        if changes.min() < REDUNDANT_VIEW_CHANGE:
            twin = older[changes.argmin()]
            is_worse = (leaving.is_dark, keyframe.blur) > (twin.is_dark, twin.keyframe.blur + BLUR_MARGIN)
            dropped, kept = (leaving, twin) if is_worse and not leaving.has_news else (twin, leaving)
            self._graph.tie(dropped.keyframe.id, kept.keyframe.id)
            self._unpacked.pop(self.views.pop(dropped.keyframe.id), None)

    def choose(self, favour_recent: bool) -> TrainingView:
        """A view with no step yet, else a recent one, or a sharp one that fits badly and was used little.

        All are near the newest, so that the work does not grow with the map.
        """
        if unused := [view for view in self._recent if view.steps == 0]:
            return unused[-1]
        if favour_recent and self._recent and self._random.random() < RECENT_SHARE:
            return self._recent[self._random.integers(len(self._recent))]
        views = self.near(self.newest.keyframe.id)
        weights = np.cumsum([v.sharpness * (v.loss + 1e-6) / v.steps**2 if v.steps else 1.0 for v in views])
        return views[weights.searchsorted(self._random.random() * weights[-1])]

    def mean_gain(self) -> Array:
        return mean_of_lit([view.gain for view in self.views.values()])


def mean_of_lit(gains: list[Array]) -> Array:
    lit = [gain for gain in gains if gain.max() >= DARK_GAIN]
    return np.mean(lit, axis=0, dtype=float) if lit else np.ones(3)
