"""Moves anchors to where they agree best with the edges between them."""

from collections.abc import Collection

import gtsam
import numpy as np

from splat_slam.geometry.pose import normalize
from splat_slam.map.graph import AnchorGraph, Edge

TURN_FIRST = np.ix_(*[[3, 4, 5, 0, 1, 2]] * 2)  # GTSAM's order for a twist
CAUCHY_SIGMAS = 3.0
MIN_VARIANCE = 1e-5**2
HELD = gtsam.noiseModel.Isotropic.Sigma(6, 1e-7)
MIN_MOVE = 1e-4  # in metres or radians; less is not worth an update


class Solver:
    def __init__(self, graph: AnchorGraph) -> None:
        self._graph = graph
        self._factors: dict[int, tuple[Edge, gtsam.BetweenFactorPose3]] = {}

    def solve(self, nodes: Collection[int], iterations: int) -> None:
        """The nodes are of one fragment. Those around them stay where they are, or else the oldest does."""
        graph, known = self._graph, self._factors
        edges = graph.edges(nodes)
        if len(edges) < len(nodes):  # a tree is at rest already
            return
        self._factors = {id(edge): known.get(id(edge)) or (edge, _factor(edge)) for edge in edges}
        factors, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        for _, factor in self._factors.values():
            factors.add(factor)
        touched = {node for edge in edges for node in (edge.first, edge.second)}
        for node in touched:
            values.insert(node, gtsam.Pose3(graph.anchors[node]))
        for node in {*touched.difference(nodes), min(touched)}:
            factors.addPriorPose3(node, values.atPose3(node), HELD)

        optimizer = gtsam.LevenbergMarquardtOptimizer(factors, values)
        for _ in range(iterations):  # GTSAM holds the interpreter's lock, so it gets one step at a time
            error = optimizer.error()
            optimizer.iterate()
            if optimizer.error() > 0.999 * error:
                break
        solved = gtsam.utilities.extractPose3(optimizer.values())  # by key: nine of the rotation, three of the position
        poses = np.tile(np.eye(4), (len(solved), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = solved[:, :9].reshape(-1, 3, 3), solved[:, 9:]
        keys = sorted(touched)
        for place in np.flatnonzero(np.abs(poses - [graph.anchors[key] for key in keys]).max(axis=(1, 2)) > MIN_MOVE):
            graph.move(keys[place], normalize(poses[place]))


def _factor(edge: Edge) -> gtsam.BetweenFactorPose3:
    noise = gtsam.noiseModel.Gaussian.Covariance(edge.covariance[TURN_FIRST] + MIN_VARIANCE * np.eye(6))
    if not edge.is_trusted:
        noise = gtsam.noiseModel.Robust.Create(gtsam.noiseModel.mEstimator.Cauchy.Create(CAUCHY_SIGMAS), noise)
    return gtsam.BetweenFactorPose3(edge.first, edge.second, gtsam.Pose3(edge.T_first_second), noise)
