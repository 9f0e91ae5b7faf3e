import threading

import numpy as np
import pytest

from splat_slam.geometry.transform_tree import TransformError, TransformTree

S = 10**9
STRAIGHT, LEFT = (0, 0, 0, 1), (0, 0, 0.5**0.5, 0.5**0.5)


@pytest.fixture
def tree():
    tree = TransformTree()
    tree.add("base", "camera", 0, (1, 0, 0, *STRAIGHT), is_static=True)
    tree.add("base", "lidar", 0, (0, 0, 2, *STRAIGHT), is_static=True)
    tree.add("odom", "base", 22 * S, (2, 0, 0, *LEFT), is_static=False)
    tree.add("odom", "base", 20 * S, (0, 0, 0, *STRAIGHT), is_static=False)
    return tree


def test_chains_and_interpolation(tree):
    np.testing.assert_allclose(tree.lookup("lidar", "camera", 5)[:3, 3], [1, 0, -2])
    np.testing.assert_allclose(tree.lookup("odom", "camera", 21 * S)[:3, 3], [1 + 0.5**0.5, 0.5**0.5, 0])
    np.testing.assert_allclose(tree.lookup("odom", "camera")[:3, 3], [2, 1, 0])
    assert (tree.static_root("camera"), tree.static_root("alone")) == ("base", "alone")


@pytest.mark.parametrize(
    ("frame", "stamp_ns", "cause"),
    [("moon", None, "no transform"), ("odom", 19 * S, r"\+1.000 s"), ("odom", 23 * S, "-1.000 s")],
)
def test_nothing_is_assumed_or_extrapolated(tree, frame, stamp_ns, cause):
    with pytest.raises(TransformError, match=cause):
        tree.lookup(frame, "camera", stamp_ns)


def test_a_joint_at_rest_holds_for_a_moment(tree):
    tree.add("odom", "base", 23 * S, (2, 0, 0, *LEFT), is_static=False)
    assert tree.lookup("odom", "base", 24 * S)[0, 3] == 2
    with pytest.raises(TransformError):
        tree.lookup("odom", "base", 26 * S)


def test_a_lookup_waits_for_a_late_transform(tree):
    threading.Timer(0.05, tree.add, ("odom", "base", 24 * S, (4, 0, 0, *LEFT), False)).start()
    assert tree.lookup("odom", "base", 23 * S, wait_s=30)[0, 3] == pytest.approx(3)


def test_history_is_dropped_when_time_goes_back(tree):
    tree.add("odom", "base", 1 * S, (7, 0, 0, *STRAIGHT), is_static=False)
    assert tree.lookup("odom", "base")[0, 3] == 7


def test_a_loop_of_frames_does_not_hang(tree):
    tree.add("camera", "odom", 0, (0, 0, 0, *STRAIGHT), is_static=True)
    with pytest.raises(TransformError):
        tree.lookup("moon", "camera")
