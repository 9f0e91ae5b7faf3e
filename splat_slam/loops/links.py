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

MAX_VIEW_CHANGE = 0.7
MIN_DETOUR = 0.0
MAX_LINKS = 2
INFLATION = 1.0
DETOUR_WEIGHT = 1.0
MIN_CHANGE = 0.0


def measure_links(
    mapper: Mapper,
    keyframe: Keyframe,
    image: IdealImage,
    image_of: Callable[[TrainingView], IdealImage],
    settings: TrackingSettings,
) -> Iterator[Edge]:
    """To those that are farthest away through the graph, where most drift lies between."""
    graph, reference, tried = mapper.graph, None, {keyframe.id, keyframe.pose.anchor_id}
    for _ in range(MAX_LINKS):
        views = [view for view in mapper.views.near(keyframe.id) if view.keyframe.id not in tried]
        ids, T_world_keyframe = [view.keyframe.id for view in views], graph.anchors[keyframe.id]
        changes = view_changes(T_world_keyframe, [graph.anchors[id] for id in ids], keyframe.depth_m)
        distances = graph.near(keyframe.id)
        worth = np.where(
            changes < MAX_VIEW_CHANGE, np.array([distances[id] for id in ids]) - DETOUR_WEIGHT * changes, -np.inf
        )
        if not views or worth.max() < MIN_DETOUR:
            return
        view, reference = views[worth.argmax()], reference or keyframe_reference(image)
        tried.add(other := view.keyframe.id)
        start = State.at_start().restarted(invert(T_world_keyframe) @ graph.anchors[other])
        alignment = align(reference, Pyramid.of(image_of(view), 0.0), start, Timing())
        if judge(alignment, settings) is Verdict.CONVINCING and (state := alignment.state).is_certain:
            yield Edge(
                keyframe.id, other, state.T_keyframe_camera, INFLATION * state.covariance[POSE, POSE], is_trusted=False
            )
