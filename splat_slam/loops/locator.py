"""Says where in the map an image was taken, or nothing unless there is one place only that it can be."""

from typing import NamedTuple

from splat_slam.arrays import Array
from splat_slam.geometry.pose import invert, view_change
from splat_slam.loops.places import Places
from splat_slam.map.graph import AnchorGraph
from splat_slam.map.keyframe import AnchoredPose
from splat_slam.mapping.mapper import Mapper
from splat_slam.sensor.rectify import IdealImage
from splat_slam.tracking.features import locate
from splat_slam.tracking.verify import Verified, verify

MAX_MATCHED, MAX_VERIFIED = 8, 3
SAME_POSE, SAME_POSE_DEPTH_M = 0.25, 2.0  # as `view_change`
RIVAL_SHARE = 0.5  # of the inliers


class Guess(NamedTuple):
    pose: AnchoredPose
    inliers: int


def match_places(places: Places, corners: Array, ranked: list[tuple[int, int]]) -> list[Guess]:
    """Rough poses at the likeliest places, the best supported first."""
    matches = ((id, locate(places.corners[id], corners)) for id, _ in ranked[:MAX_MATCHED])
    guesses = (Guess(AnchoredPose(id, match.T_known_seen), match.inliers) for id, match in matches if match)
    return sorted(guesses, key=lambda guess: -guess.inliers)


def verify_in(mapper: Mapper, guess: AnchoredPose, image: IdealImage) -> Verified | None:
    stride = max(1, round(mapper.views.newest.keyframe.camera.pinhole.fx / image.camera.fx))
    return verify(lambda pose: mapper.planes(pose, image.camera, stride), guess, image)


def only_place(mapper: Mapper, image: IdealImage, guesses: list[Guess]) -> Verified | None:
    """The first guess that rendering confirms, unless another, elsewhere, has nearly its support."""
    for guess in guesses[:MAX_VERIFIED]:
        if found := verify_in(mapper, guess.pose, image):
            strong = (other.pose for other in guesses if other.inliers > RIVAL_SHARE * guess.inliers)
            return None if any(contradict(mapper.graph, found.pose, other) for other in strong) else found
    return None


def contradict(graph: AnchorGraph, a: AnchoredPose, b: AnchoredPose) -> bool:
    """Poses in two fragments never do, because both may hold the same place."""
    apart = view_change(invert(a.in_world(graph.anchors)) @ b.in_world(graph.anchors), SAME_POSE_DEPTH_M)
    return graph.fragment_of(a.anchor_id) == graph.fragment_of(b.anchor_id) and apart > SAME_POSE
