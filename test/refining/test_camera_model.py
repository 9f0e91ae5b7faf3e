import threading
import time

import cv2
import numpy as np
import pytest

from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import from_twist, invert, transform
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.photos import Photo
from splat_slam.refining import course, shutter
from splat_slam.refining.alignment import Shot
from splat_slam.refining.clock import Clock
from splat_slam.sensor.motion import Motion, Timing

CAMERA = Pinhole(100, 60, 90.0, 80.0, 49.0, 30.0)


def test_the_jacobians_say_where_a_point_goes():
    pixel, depth_m, twist = np.array([80.0, 10.0]), 1.7, 1e-4 * np.array([1, -2, 3, 2, 1, -3])
    moved = transform(invert(from_twist(twist)), depth_m * CAMERA.rays(pixel))
    place = CAMERA, *pixel, 1 / depth_m
    np.testing.assert_allclose(shutter.flow_jacobian(*place) @ twist, CAMERA.project(moved) - pixel, rtol=0.01)
    assert shutter.nearing_jacobian(*place) @ twist == pytest.approx(depth_m / moved[2] - 1, rel=0.01)


@pytest.mark.parametrize(("streak", "box"), [((9, 0), (9, 1)), ((0, -7), (1, 7)), ((0.5, 0.5), (1, 1))])
def test_a_streak_blurs_colour_along_it_and_leaves_depth(streak, box):
    sharp = np.array([cv2.blur(each, (5, 5)) for each in np.random.default_rng(0).random((5, 60, 100), np.float32)])
    planes = sharp.copy()
    shutter.smear(planes, np.tile(np.reshape(streak, (2, 1, 1)), (1, 15, 7)), SERIAL)
    expected = [cv2.blur(each, box, borderType=cv2.BORDER_REPLICATE) for each in sharp[:3]]
    assert np.abs(planes[:3] - expected).mean() < 0.002
    np.testing.assert_array_equal(planes[3:], sharp[3:])


def test_frames_between_the_shots_lose_some_of_the_trackers_noise():
    stamps_ns, random = np.arange(400) * 33_333_333, np.random.default_rng(0)
    true = np.array([from_twist(np.array([np.sin(t), t / 5, 0, 0, np.cos(t) / 3, 0])) for t in stamps_ns / 1e9])
    noise = random.normal(0, 0.002, (400, 6))
    tracked, moving = true @ np.array(list(map(from_twist, noise))), Motion(np.ones(6), Timing())
    shots = [
        Shot(Photo(stamps_ns[at], None, tracked[at], None, moving), correction=np.pad(-noise[at], (0, 6)))
        for at in range(0, 400, 5)
    ]
    moments = course.corrected(Trajectory(stamps_ns, tracked), shots, 1.0)
    errors_m = np.linalg.norm((course.trajectory_of(moments).T_world_camera - true)[:, :3, 3], axis=1)
    assert errors_m[::5].max() < 1e-4
    assert errors_m[2::5].mean() < 0.75 * np.linalg.norm(noise[2::5, :3], axis=1).mean()


def test_no_speed_is_taken_across_a_gap():
    poses = np.array([from_twist(np.array([x, 0, 0, 0, 0, 0.0])) for x in (0, 0.1, 5, 9)])
    speeds = course.velocities(Trajectory(np.array([0, 1, 20, 40]) * 100_000_000, poses))
    np.testing.assert_allclose(speeds[:, 0], [1, 1, 0, 0])


def test_the_clock_leaves_time_for_writing_and_ends_when_stopped(monkeypatch):
    now, stop, shares = [0.0], threading.Event(), []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    for share in Clock(100.0, stop).shares(closing_steps=40):
        shares.append(share)
        now[0] += 0.5
    assert now[0] == pytest.approx(100 - 3 - 40 * 0.5)
    assert shares == sorted(shares) and shares[0] == 0 and 0.99 < shares[-1] < 1
    assert len([stop.set() for _ in Clock(1000.0, stop).shares(0)]) == 1
