"""Finds where in the map a single frame was taken."""

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.geometry.pose import invert, to_twist, view_changes
from splat_slam.loops.locator import match_places, only_place, verify_in
from splat_slam.loops.places import Places
from splat_slam.map.graph import AnchorGraph
from splat_slam.map.keyframe import MAIN, AnchoredPose
from splat_slam.mapping.mapper import Mapper
from splat_slam.tracking.features import find_corners
from splat_slam.tracking.result import Query

MIN_VOTES = 8
MAX_HINT_TURN = 1.0  # radians


def relocalize(mapper: Mapper, places: Places, query: Query) -> AnchoredPose | None:
    """A hint chooses between places that look alike, and is itself a start where corners give none."""
    graph, corners = mapper.graph, find_corners(query.image)
    guesses = match_places(places, corners, places.rank(corners, MIN_VOTES))
    guesses.sort(key=lambda guess: graph.fragment_of(guess.pose.anchor_id) != MAIN)
    found = only_place(mapper, query.image, [guess for guess in guesses if _obeys(graph, guess.pose, query)])
    if not found and query.T_world_near is not None and (nodes := graph.nodes_in(MAIN)):
        found = verify_in(mapper, _anchored(graph, nodes, query.T_world_near), query.image)
    return found.pose if found and _obeys(graph, found.pose, query) else None


def _obeys(graph: AnchorGraph, pose: AnchoredPose, query: Query) -> bool:
    if query.T_world_near is None:
        return True
    twist = to_twist(invert(query.T_world_near) @ pose.in_world(graph.anchors))
    shift_m, turn = np.linalg.norm(twist.reshape(2, 3), axis=1)
    return graph.fragment_of(pose.anchor_id) == MAIN and shift_m < query.radius_m and turn < MAX_HINT_TURN


def _anchored(graph: AnchorGraph, nodes: list[int], T_world_camera: Pose) -> AnchoredPose:
    nearest = nodes[view_changes(T_world_camera, [graph.anchors[node] for node in nodes], 1.0).argmin()]
    return AnchoredPose(nearest, invert(graph.anchors[nearest]) @ T_world_camera)
