"""Measures the poses between a new keyframe and older ones that see the same, by aligning their images."""

from collections.abc import Callable, Iterator

import numpy as np

from splat_slam.config.settings import TrackingSettings
from splat_slam.geometry.pose import invert, view_changes
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import Keyframe
from splat_slam.mapping.keyframes import TrainingView
from splat_slam.mapping.mapper import Mapper
from splat_slam.sensor.motion import Timing
from splat_slam.sensor.rectify import IdealImage
from splat_slam.tracking.align import align
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import keyframe_reference
from splat_slam.tracking.state import POSE, State
from splat_slam.tracking.verdict import Verdict, judge

MAX_LINKS = 2
MAX_VIEW_CHANGE = 0.7
TOP_LEVEL = 2  # the graph is right to within a few centimetres


def measure_links(
    mapper: Mapper,
    keyframe: Keyframe,
    image: IdealImage,
    image_of: Callable[[TrainingView], IdealImage],
    settings: TrackingSettings,
) -> Iterator[Edge]:
    """To those whose way through the graph is the greatest detour, because most drift lies along that."""
    graph, reference, tried = mapper.graph, None, {keyframe.id, keyframe.pose.anchor_id}
    for _ in range(MAX_LINKS):
        views = [view for view in mapper.views.near(keyframe.id) if view.keyframe.id not in tried]
        ids, distances = [view.keyframe.id for view in views], graph.near(keyframe.id)
        changes = view_changes(graph.anchors[keyframe.id], [graph.anchors[id] for id in ids], keyframe.depth_m)
        detours = np.where(changes < MAX_VIEW_CHANGE, [distances[id] for id in ids] - changes, -np.inf)
        if not views or detours.max() < 0:
            return
        view, reference = views[detours.argmax()], reference or keyframe_reference(image)
        tried.add(other := view.keyframe.id)
        start = State.at_start().restarted(invert(graph.anchors[keyframe.id]) @ graph.anchors[other])
        alignment = align(reference, Pyramid.of(image_of(view), 0.0), start, Timing(), TOP_LEVEL)
        if judge(alignment, settings) >= Verdict.PLAUSIBLE and (state := alignment.state).is_certain:
            yield Edge(
                keyframe.id, other, state.T_keyframe_camera, state.covariance[POSE, POSE].copy(), is_trusted=False
            )
