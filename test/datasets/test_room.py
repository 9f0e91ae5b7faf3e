"""The generated room: its images agree with its geometry, and each option does what it says."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.distance import signed_distance
from splat_slam.datasets.room.layout import furnish
from splat_slam.datasets.room.materials import plain
from splat_slam.datasets.room.path import Walk
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.datasets.room.solids import box, cylinder, ellipsoid, placed, pose, tabulate
from splat_slam.geometry.pose import invert, to_twist, transform

WIDTH, HEIGHT, FRAMES = 160, 120, 520  # one full turn
SOME_FRAMES = range(0, FRAMES, 65)
ROUNDING_M = 1.4e-4  # half a depth unit, along a corner's ray
GREY = plain((128, 128, 128))


@cache
def room(**settings):
    return RoomRecording(SceneSettings(width=WIDTH, height=HEIGHT, frames=FRAMES, **settings))


def depth_m(frame):
    return frame.depth * frame.depth_unit_m


def camera_points(recording, frame):
    pinhole = recording.camera.pinhole
    return pinhole.rays(pinhole.pixels()) * depth_m(frame)[..., None]


def surface_error_m(recording, frame, row_delays_s):
    """How far a frame's depth is from the geometry, if its rows were taken this long after the colour stamp."""
    poses = recording.walk.poses(frame.stamp_ns / 1e9 - 1 + np.broadcast_to(row_delays_s, HEIGHT))
    points = np.concatenate([transform(T, row) for T, row in zip(poses, camera_points(recording, frame))])
    return recording.scene.distance(points).max()


def test_camera_and_stamps():
    recording = room()
    frame = recording.read(30)
    assert recording.camera.is_ideal
    assert recording.camera.pinhole.scaled(4).intrinsics.tolist() == [525, 525, 319.5, 239.5]
    assert recording.stamps_ns[0] == 10**9
    assert frame.stamp_ns == frame.depth_stamp_ns == 2 * 10**9
    assert recording.ground_truth().stamps_ns.tolist() == list(recording.stamps_ns)
    assert (frame.color.shape, frame.color.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
    assert (frame.depth.shape, frame.depth.dtype) == ((HEIGHT, WIDTH), np.uint16)
    with pytest.raises(IndexError):
        recording.read(FRAMES)


@pytest.mark.parametrize("index", SOME_FRAMES)
def test_depth_is_the_first_surface_along_each_ray(index):
    recording = room()
    T_world_camera = recording.ground_truth().T_world_camera[index]
    points = camera_points(recording, recording.read(index)).reshape(-1, 3)
    assert recording.scene.distance(transform(T_world_camera, points)).max() < ROUNDING_M
    on_the_way = points * np.random.default_rng(0).uniform(0.5, 0.999, (len(points), 1))
    assert recording.scene.signed_distance(transform(T_world_camera, on_the_way)).min() > 0


def test_a_size_that_does_not_fill_the_tiles():
    recording = RoomRecording(SceneSettings(width=67, height=101, frames=1, seed=2))
    points = transform(recording.ground_truth().T_world_camera[0], camera_points(recording, recording.read(0)))
    assert recording.scene.distance(points.reshape(-1, 3)).max() < 2 * ROUNDING_M


@pytest.mark.parametrize(
    ("solid", "point", "expected"),
    [
        (box((0, 0, 0), (2, 4, 6), GREY), (4, 6, 3), 5),
        (box((0, 0, 0), (2, 4, 6), GREY), (0.75, 0, 3), -0.25),
        (box((0, 0, 0), (2, 4, 6), GREY, rounding_m=0.5), (3.5, 5.5, 3), 4.5),
        (cylinder((0, 0, 0), (4, 1), 4, GREY), (0, 6.5, 5), 5),
        (cylinder((0, 0, 0), (4, 1), 4, GREY), (0, 0, 6), 2),
        (cylinder((0, 0, 0), (4, 1), 4, GREY), (1, 1, 0.5), -0.5),
        (ellipsoid((0, 0, -3), (2, 4, 6), GREY), (0, 5, 0), 3),
        (ellipsoid((0, 0, -3), (2, 4, 6), GREY), (0.25, 0, 0), -0.75),
    ],
)
def test_distance_by_hand(solid, point, expected):
    T = pose((1, -2, 3), turn=0.4, tilt=-0.7, roll=1.1)
    assert signed_distance(tabulate(placed([solid], T)), transform(T, np.array([point]))) == pytest.approx(
        [expected], abs=1e-5
    )


def test_distance_to_a_flat_ellipsoid_matches_a_dense_sampling():
    rng, half_size = np.random.default_rng(0), np.array([0.1, 0.01, 0.2])
    directions = rng.normal(size=(100_000, 3))
    surface = half_size * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    points = rng.uniform(-0.3, 0.3, (100, 3))
    distances = signed_distance(tabulate([ellipsoid((0, 0, -0.2), tuple(2 * half_size), GREY)]), points)
    assert abs(distances) == pytest.approx(cKDTree(surface).query(points)[0], abs=1e-3)


@pytest.mark.parametrize("index", [0, 130, 260])
def test_a_surface_has_the_same_colour_from_another_place(index):
    recording = room()
    here, there, poses = recording.read(index), recording.read(index + 15), recording.ground_truth().T_world_camera
    points = transform(invert(poses[index + 15]) @ poses[index], camera_points(recording, here))
    pixels = recording.camera.project(points).astype(np.float32)
    color, depth = (cv2.remap(image, pixels, None, cv2.INTER_LINEAR) for image in (there.color, depth_m(there)))
    seen = abs(depth - points[..., 2]) < 0.005
    assert seen.mean() > 0.5
    assert np.median(cv2.absdiff(color, here.color)[seen]) <= 1
    assert here.color.std() > 25


def test_colour_is_the_mean_over_each_pixel():
    large = RoomRecording(SceneSettings(width=4 * WIDTH, height=4 * HEIGHT)).read(0).color
    error = cv2.absdiff(room().read(0).color, cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA))
    aliased = cv2.absdiff(room().read(0).color, large[2::4, 2::4])
    assert error.mean() < aliased.mean() / 3


def test_frames_depend_on_the_settings_alone():
    flaws = {"noise": True, "holes": True, "exposure_changes": True, "readout_s": 0.03, "depth_delay_s": 0.01}
    expected = [room(**flaws).read(index) for index in range(6)]
    with ThreadPoolExecutor(2) as pool:
        twin = RoomRecording(SceneSettings(width=WIDTH, height=HEIGHT, frames=6, **flaws))
        frames = list(pool.map(twin.read, reversed(range(6))))
    for frame, other in zip(expected, reversed(frames)):
        assert np.array_equal(frame.color, other.color)
        assert np.array_equal(frame.depth, other.depth)


def test_the_seed_changes_the_furniture_and_the_path():
    first, second = room(), room(seed=1)
    T_first, T_second = first.ground_truth().T_world_camera, second.ground_truth().T_world_camera
    assert np.linalg.norm(T_first[:, :3, 3] - T_second[:, :3, 3], axis=1).mean() > 0.05
    points = transform(T_first[0], camera_points(first, first.read(0))).reshape(-1, 3)
    assert (second.scene.distance(points) > 0.01).mean() > 0.02


def test_noise_grows_with_distance_squared_and_differs_between_frames():
    clean, noisy = room().read(0), room(noise=True).read(0)
    relative = (depth_m(noisy) - depth_m(clean)) / depth_m(clean) ** 2
    near = clean.depth < np.median(clean.depth)
    assert [relative[near].std(), relative[~near].std()] == pytest.approx([0.0015, 0.0015], rel=0.05)
    grain = noisy.color - clean.color.astype(float)
    next_grain = room(noise=True).read(1).color - room().read(1).color.astype(float)
    assert (grain.mean(), grain.std()) == pytest.approx((0, 2), abs=0.1)
    assert abs(np.corrcoef(grain.ravel(), next_grain.ravel())[0, 1]) < 0.05


def test_holes_are_at_edges_and_on_dark_surfaces():
    clean, holed = ([room(**option).read(i) for i in SOME_FRAMES] for option in ({}, {"holes": True}))
    depth, holed_depth = (np.array([depth_m(frame) for frame in frames]) for frames in (clean, holed))
    missing = holed_depth == 0
    assert 0.01 < missing.mean() < 0.2
    assert np.array_equal(holed_depth[~missing], depth[~missing])
    assert missing[..., 1:][abs(np.diff(depth)) > 0.5].mean() > 0.95
    dark = np.array([frame.color.max(axis=2) < 30 for frame in clean])
    assert dark.any()
    assert missing[dark].all()


def test_exposure_drifts_and_steps():
    pairs = [(room().read(i), room(exposure_changes=True).read(i)) for i in range(0, 210, 5)]
    log_gains = np.log([changed.color.mean() / clean.color.mean() for clean, changed in pairs])
    changes = abs(np.diff(log_gains))
    assert np.ptp(log_gains) > 0.15
    assert 0.002 < np.median(changes) < 0.02
    assert changes.max() > 0.04
    assert all(np.array_equal(clean.depth, changed.depth) for clean, changed in pairs)


def test_depth_is_taken_after_its_delay():
    recording = room(depth_delay_s=-0.012)
    frame = recording.read(40)
    assert frame.depth_delay_s == pytest.approx(-0.012)
    assert surface_error_m(recording, frame, -0.012) < ROUNDING_M < surface_error_m(recording, frame, 0) / 10
    assert np.array_equal(frame.color, room().read(40).color)


def test_each_row_has_its_own_time():
    recording = room(readout_s=0.1, depth_delay_s=0.01)
    frame, rows_s = recording.read(40), 0.1 * ((np.arange(HEIGHT) + 0.5) / HEIGHT - 0.5)
    assert surface_error_m(recording, frame, 0.01 + rows_s) < ROUNDING_M < surface_error_m(recording, frame, 0.01) / 10
    for index, row in ((39, HEIGHT // 6), (40, HEIGHT // 2), (41, 5 * HEIGHT // 6)):  # a third of 0.1 s is one frame
        errors = {i: cv2.absdiff(frame.color[row], room().read(i).color[row]).mean() for i in (39, 40, 41)}
        assert min(errors, key=errors.get) == index


@pytest.mark.parametrize("seed", range(8))
def test_the_walk_stays_clear_of_the_furniture(seed):
    rng = np.random.default_rng(seed)
    positions = Walk(rng).poses(np.linspace(0, 100_000 / 30, 10_000))[:, :3, 3]
    assert signed_distance(furnish(rng).table, positions).min() > 0.6


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_is_hand_held(seed):
    poses = Walk(np.random.default_rng(seed)).poses(np.arange(300) / 30)
    velocities = 30 * np.array([to_twist(invert(a) @ b) for a, b in pairwise(poses)])
    speeds, turn_rates = np.linalg.norm(velocities[:, :3], axis=1), np.linalg.norm(velocities[:, 3:], axis=1)
    assert 0.25 < speeds.mean() < 0.36
    assert speeds[0] > 0.1
    assert 18 < np.degrees(turn_rates.mean()) < 26
    assert velocities.std(axis=0).min() > 0.01
    assert abs(np.diff(velocities, axis=0)).max() < 0.03
    forward, down = poses[:, :3, 2], poses[:, :3, 1]
    assert np.ptp(np.unwrap(np.arctan2(forward[:, 1], forward[:, 0]))) > np.pi
    assert forward[:, 2].max() < -0.1
    assert down[:, 2].max() < -0.9
