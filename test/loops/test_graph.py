import numpy as np
import pytest
from scenes import WALL_CAMERA, wall

from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.loops.solver import Solver
from splat_slam.map.graph import REACH, AnchorGraph, Edge
from splat_slam.map.keyframe import TYPICAL_COVARIANCE, AnchoredPose, Keyframe
from splat_slam.sensor.motion import STILL

SIDES = 40
STEP = from_twist(np.array([0, 0, 0.5, 0, 2 * np.pi / SIDES, 0]))


def ring(drift):
    """Once round, with the same error in each step."""
    graph = AnchorGraph()
    for node in range(1, SIDES + 1):
        pose = AnchoredPose(node - 1, STEP @ from_twist(np.full(6, drift)) if node > 1 else np.eye(4))
        graph.add(Keyframe(node, pose, wall(0), WALL_CAMERA, STILL, 2.0))
    return graph


def gap(graph):
    return np.abs(to_twist(invert(graph.anchors[1]) @ graph.anchors[SIDES] @ STEP)).max()


def test_a_loop_spreads_the_drift_and_tied_anchors_follow():
    graph = ring(0.002)
    graph.tie(21, 20)
    tie = invert(graph.anchors[20]) @ graph.anchors[21]
    assert gap(graph) > 0.1
    assert 1 not in graph.near(SIDES)
    graph.link(Edge(SIDES, 1, STEP, TYPICAL_COVARIANCE))
    graph.moved.clear()
    Solver(graph).solve(graph.nodes_in(0), 20)
    assert gap(graph) < 0.005
    assert graph.moved == set(range(2, SIDES + 1))
    np.testing.assert_allclose(invert(graph.anchors[20]) @ graph.anchors[21], tie, atol=1e-9)
    assert 1 in graph.near(SIDES)
    assert max(graph.near(SIDES).values()) < REACH


def test_an_untrusted_edge_that_disagrees_counts_for_little():
    graph = ring(0.0)
    graph.link(Edge(3, 5, STEP @ STEP @ from_twist(np.full(6, 0.1)), TYPICAL_COVARIANCE, is_trusted=False))
    Solver(graph).solve(graph.nodes_in(0), 20)
    assert np.abs(to_twist(invert(STEP @ STEP) @ invert(graph.anchors[3]) @ graph.anchors[5])).max() < 0.001


@pytest.mark.parametrize("ends", [(2, 12), (12, 2)])
def test_the_doubt_along_a_way_is_what_sampling_gives(ends):
    way, random, errors = ring(0.0).way(*ends), np.random.default_rng(0), []
    for _ in range(500):
        T = np.linalg.multi_dot([STEP @ from_twist(random.normal(0, 0.001, 6)) for _ in range(10)])
        errors.append(to_twist(invert(way.T_first_second) @ (T if ends[0] < ends[1] else invert(T))))
    assert np.abs(np.cov(np.transpose(errors)) - way.covariance).max() < 0.2 * way.covariance.max()
