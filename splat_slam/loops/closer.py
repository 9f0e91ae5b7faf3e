"""Ties each keyframe into the graph: links to its neighbours, loops to distant places, and joins of fragments."""

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.pose import invert, to_twist, view_change
from splat_slam.loops.links import measure_links
from splat_slam.loops.locator import MAX_MATCHED, RIVAL_SHARE, Guess, contradict, match_places, only_place
from splat_slam.loops.places import Places
from splat_slam.loops.solver import Solver
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe, Source
from splat_slam.mapping.keyframes import TrainingView
from splat_slam.mapping.mapper import Mapper
from splat_slam.sensor.rectify import IdealImage, rectifier_for
from splat_slam.tracking.features import find_corners
from splat_slam.tracking.state import POSE

KEYFRAMES_PER_SOLVE = 4
LOCAL_ITERATIONS, GLOBAL_ITERATIONS = 2, 20
LOOP_VOTES, LOOP_VOTE_SHARE = 10, 0.25  # of the best place's, which is usually the keyframe before
# Errors of calibration repeat from edge to edge, so real drift is several times what the edges' covariances add up to.
DRIFT_INFLATION = 6.0**2
MAX_MAHALANOBIS2 = 22.5  # 99.9% for six degrees of freedom
GUESS_COVARIANCE = np.diag(np.repeat([0.05, 0.03], 3) ** 2)
LOOP_INFLATION = 3.0**2
CONFIRM_WITHIN, CONFIRM_VIEW_CHANGE = 8, 0.05  # keyframes; and how well two loops must agree


class LoopCloser:
    def __init__(self, mapper: Mapper, settings: Settings) -> None:
        self.places = Places()
        self.closed: list[Edge] = []
        """The edges of the loops so far."""
        self._mapper, self._graph, self._settings, self._solver = mapper, mapper.graph, settings, Solver(mapper.graph)
        self._rectifier = lambda camera: rectifier_for(camera, settings.tracking.pixels, settings.sensor)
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

    def _image_of(self, view: TrainingView) -> IdealImage:
        return self._rectifier(view.keyframe.camera).rectify(self._mapper.views.frame_of(view), view.keyframe.motion)

    def _find_loop(self, keyframe: Keyframe, image: IdealImage, corners: Array) -> Edge | None:
        """A place nearby that matches from the wrong pose shows that the scene repeats, so it counts as a rival."""
        near, ranked = self._graph.near(keyframe.id), self.places.rank(corners[::2], LOOP_VOTES)
        ranked = [each for each in ranked if each[1] > LOOP_VOTE_SHARE * ranked[0][1]]
        distant = [each for each in ranked if each[0] not in near][: MAX_MATCHED // 2]
        guesses = [each for each in match_places(self.places, corners, distant) if self._may_be_drift(keyframe, each)]
        if not guesses:
            return None
        here, nearby = AnchoredPose(keyframe.id, np.eye(4)), [each for each in ranked if each[0] in near]
        rivals = [
            each for each in match_places(self.places, corners, nearby) if contradict(self._graph, here, each.pose)
        ]
        if any(rival.inliers > RIVAL_SHARE * guesses[0].inliers for rival in rivals):
            return None
        if not (found := only_place(self._mapper, image, guesses)):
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
