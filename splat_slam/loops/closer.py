"""Closes loops, joins fragments and finds lost cameras: all that starts from recognising a place."""

from functools import lru_cache

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.pose import invert, to_twist, view_change
from splat_slam.loops.links import measure_links
from splat_slam.loops.locator import MAX_MATCHED, MIN_VOTES, Guess, contradict, match_places, only_place
from splat_slam.loops.places import Places
from splat_slam.loops.solver import Solver
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe, Source
from splat_slam.mapping.keyframes import TrainingView
from splat_slam.mapping.mapper import Mapper
from splat_slam.sensor.rectify import IdealImage, Rectifier
from splat_slam.tracking.features import find_corners
from splat_slam.tracking.result import Query
from splat_slam.tracking.state import POSE
from splat_slam.tracking.verify import verify

KEYFRAMES_PER_SOLVE = 4
LOCAL_ITERATIONS, GLOBAL_ITERATIONS = 2, 20
LOOP_VOTES, LOOP_VOTE_SHARE = 15, 0.25  # of the best place's, which is usually the keyframe before
# Errors of calibration repeat from edge to edge, so real drift is several times what the edges' covariances add up to.
DRIFT_INFLATION = 6.0**2
MAX_MAHALANOBIS2 = 22.5  # 99.9% for six degrees of freedom
GUESS_COVARIANCE = np.diag(np.repeat([0.05, 0.03], 3) ** 2)
LOOP_INFLATION = 3.0**2
CONFIRM_WITHIN, CONFIRM_VIEW_CHANGE = 8, 0.05  # keyframes; and how well two loops must agree
MAX_HINT_TURN = 1.0  # radians


class LoopCloser:
    def __init__(self, mapper: Mapper, settings: Settings) -> None:
        self.places = Places()
        self.closed: list[Edge] = []
        """The edges of the loops so far."""
        self._mapper, self._graph, self._settings, self._solver = mapper, mapper.graph, settings, Solver(mapper.graph)
        self._rectifier = lru_cache(lambda camera: Rectifier(camera, settings.tracking.pixels, settings.sensor))
        self._unconfirmed: Edge | None = None
        self._is_pinned = False

    def restore(self, corners: dict[int, Array]) -> None:
        """After the mapper has been."""
        for id, view in self._mapper.views.views.items():
            self.places.add(id, corners[id] if id in corners else find_corners(self._image_of(view)))

    def add(self, keyframe: Keyframe) -> None:
        """Takes each keyframe after the mapper has."""
        views, self._is_pinned = self._mapper.views.views, keyframe.source is Source.GIVEN
        for dropped in self.places.corners.keys() - views.keys():
            del self.places.corners[dropped]
        image = self._image_of(views[keyframe.id])
        corners = find_corners(image)
        if not self._is_pinned:
            if (loop := self._find_loop(keyframe, image, corners)) and (earlier := self._confirmation(loop)):
                self._close(earlier, loop)
            for edge in measure_links(self._mapper, keyframe, image, self._image_of, self._settings.tracking):
                self._graph.link(edge)
            if keyframe.id % KEYFRAMES_PER_SOLVE == 0:
                self._solver.solve(self._graph.near(keyframe.id), LOCAL_ITERATIONS)
        self.places.add(keyframe.id, corners)

    def settle(self) -> None:
        """Solves the whole graph."""
        for fragment in () if self._is_pinned else sorted({MAIN, *self._graph.fragments.values()}):
            self._solver.solve(self._graph.nodes_in(fragment), GLOBAL_ITERATIONS)

    def relocalize(self, query: Query) -> AnchoredPose | None:
        image, T_world_near = query.image, query.T_world_near
        corners = find_corners(image)
        ranked = self.places.rank(corners, MIN_VOTES)
        stride = self._rectifier(self._mapper.keyframes[-1].camera).stride if self._mapper.last_keyframe_id else 1
        guesses = match_places(self.places, corners, ranked)
        if T_world_near is not None:
            guesses = [guess for guess in guesses if self._is_near(guess.pose, T_world_near, query.radius_m)]
        found = only_place(self._mapper, image, stride, guesses)
        if not found and T_world_near is not None and (hint := self._anchored(T_world_near)):
            found = verify(lambda pose: self._mapper.planes(pose, image.camera, stride), hint, image)
            found = found if found and self._is_near(found.pose, T_world_near, query.radius_m) else None
        return found.pose if found else None

    def _is_near(self, pose: AnchoredPose, T_world_near: Pose, radius_m: float) -> bool:
        shift_m, turn = np.linalg.norm(
            to_twist(invert(T_world_near) @ pose.in_world(self._graph.anchors)).reshape(2, 3), axis=1
        )
        return self._graph.fragment_of(pose.anchor_id) == MAIN and shift_m < radius_m and turn < MAX_HINT_TURN

    def _anchored(self, T_world_camera: Pose) -> AnchoredPose | None:
        poses = (
            AnchoredPose(id, invert(self._graph.anchors[id]) @ T_world_camera) for id in self._graph.nodes_in(MAIN)
        )
        return min(poses, key=lambda pose: view_change(pose.T_anchor_camera, 1.0), default=None)

    def _image_of(self, view: TrainingView) -> IdealImage:
        return self._rectifier(view.keyframe.camera).rectify(self._mapper.views.frame_of(view), view.keyframe.motion)

    def _find_loop(self, keyframe: Keyframe, image: IdealImage, corners: Array) -> Edge | None:
        """A place nearby that matches from the wrong pose shows that the scene repeats, so it counts as a rival."""
        near, ranked = self._graph.near(keyframe.id), self.places.rank(corners, LOOP_VOTES)
        ranked = [each for each in ranked if each[1] > LOOP_VOTE_SHARE * ranked[0][1]]
        distant = [each for each in ranked if each[0] not in near][: MAX_MATCHED // 2]
        guesses = [each for each in match_places(self.places, corners, distant) if self._may_be_drift(keyframe, each)]
        if not guesses:
            return None
        here, nearby = AnchoredPose(keyframe.id, np.eye(4)), [each for each in ranked if each[0] in near]
        rivals = [
            each for each in match_places(self.places, corners, nearby) if contradict(self._graph, here, each.pose)
        ]
        if any(rival.inliers > guesses[0].inliers / 2 for rival in rivals):
            return None
        if not (found := only_place(self._mapper, image, self._rectifier(keyframe.camera).stride, guesses)):
            return None
        covariance = LOOP_INFLATION * found.alignment.state.covariance[POSE, POSE]
        return Edge(found.pose.anchor_id, keyframe.id, found.pose.T_anchor_camera, covariance)

    def _may_be_drift(self, keyframe: Keyframe, guess: Guess) -> bool:
        graph, anchor_id = self._graph, guess.pose.anchor_id
        if graph.fragment_of(anchor_id) != graph.fragment_of(keyframe.id):
            return True
        error = to_twist(invert(graph.anchors[keyframe.id]) @ guess.pose.in_world(graph.anchors))
        covariance = DRIFT_INFLATION * graph.way(anchor_id, keyframe.id).covariance + GUESS_COVARIANCE
        return bool(error @ np.linalg.solve(covariance, error) < MAX_MAHALANOBIS2)

    def _correction(self, loop: Edge) -> Pose:
        """What the loop would do to the newer end, in the world."""
        anchors = self._graph.anchors
        return anchors[loop.first] @ loop.T_first_second @ invert(anchors[loop.second])

    def _confirmation(self, loop: Edge) -> Edge | None:
        """A loop from a keyframe shortly before that asks for the same correction."""
        earlier, self._unconfirmed, graph = self._unconfirmed, loop, self._graph
        if not earlier or loop.second - earlier.second > CONFIRM_WITHIN:
            return None
        fragments = [(graph.fragment_of(each.first), graph.fragment_of(each.second)) for each in (earlier, loop)]
        first, second = (self._correction(each) @ graph.anchors[loop.second] for each in (earlier, loop))
        agree = fragments[0] == fragments[1] and view_change(invert(first) @ second, 2.0) < CONFIRM_VIEW_CHANGE
        return earlier if agree else None

    def _close(self, earlier: Edge, loop: Edge) -> None:
        graph, self._unconfirmed = self._graph, None
        new_nodes = graph.near(loop.second).keys()
        old_nodes = graph.near(loop.first).keys() - new_nodes
        old, new = graph.fragment_of(loop.first), graph.fragment_of(loop.second)
        if old != new:
            correction = self._correction(loop) if old < new else invert(self._correction(loop))
            for node in graph.nodes_in(max(old, new)):
                graph.move(node, correction @ graph.anchors[node])
            graph.rename({max(old, new): min(old, new)})
        graph.link(earlier)
        graph.link(loop)
        self._solver.solve(graph.nodes_in(min(old, new)), GLOBAL_ITERATIONS)
        self._mapper.merge(old_nodes, new_nodes)
        self.closed.append(loop)
