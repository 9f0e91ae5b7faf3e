import numpy as np
import pytest

from splat_slam.geometry.pose import adjoint, from_twist, invert, to_twist, view_change
from splat_slam.geometry.trajectory import nearest_stamps


@pytest.mark.parametrize("angle", [0, 1e-9, 0.3, 1.5, 2.0, np.pi - 1e-6])
def test_a_twist_survives_the_round_trip(angle):
    twist = np.array([1, -2, 3, *(angle * np.array([2, -3, 6]) / 7)])
    np.testing.assert_allclose(to_twist(from_twist(twist)), twist, atol=1e-9)


def test_the_adjoint_carries_a_small_twist_between_frames():
    T, small = from_twist(np.array([1, 2, 3, 0.4, -0.5, 0.6])), 1e-6 * np.array([3, 1, -2, 5, 4, -1])
    np.testing.assert_allclose(to_twist(T @ from_twist(small) @ invert(T)), adjoint(T) @ small, atol=1e-9)


def test_a_step_changes_a_near_view_more():
    T = from_twist(np.array([0.1, 0, 0, 0, 0.05, 0]))
    assert (view_change(T, 1), view_change(T, 4)) == pytest.approx((0.15, 0.075))


def test_nearest_stamps_need_no_order():
    indices, gaps = nearest_stamps(np.array([0, 14, 26, 99]), np.array([30, 10, 20]))
    assert (indices.tolist(), gaps.tolist()) == ([1, 1, 0, 0], [10, 4, 4, 69])
