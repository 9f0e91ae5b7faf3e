"""The generated office floor: a closed walk through exact geometry, past places that are meant to mislead."""

from functools import cache
from itertools import groupby

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.floor import build_floor
from splat_slam.datasets.room.floor_plan import Use, draw_plan
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.datasets.room.ring import draw_ring
from splat_slam.datasets.room.ring_walk import RingWalk
from splat_slam.geometry.pose import transform


@cache
def floor(loop_m, **settings):
    return RoomRecording(SceneSettings(layout="floor", loop_m=loop_m, width=160, height=120, **settings))


def difference(recording, first, second):
    return cv2.absdiff(recording.read(first).color, recording.read(second).color).mean()


@pytest.mark.parametrize(("loop_m", "seed"), [(16, 0), (17, 1), (24, 2), (30, 3), (104, 4), (1200, 5)])
def test_the_walk_closes_turns_gently_and_keeps_clear(loop_m, seed):
    rng = np.random.default_rng(seed)
    plan = draw_plan(loop_m, rng)
    scene, walk = build_floor(plan, rng), RingWalk(plan, rng)
    times_s = np.arange(0, walk.duration_s, 0.1)
    poses, lap_later = walk.poses(times_s), walk.poses(times_s + walk.lap_s)
    positions = poses[:, :3, 3]
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).sum() == pytest.approx(loop_m + 8, rel=0.02)
    assert np.linalg.norm(lap_later[:, :3, 3] - positions, axis=1).max() < 0.25
    assert 1.2 < positions[:, 2].min() < positions[:, 2].max() < 1.5
    rotations = Rotation.from_matrix(poses[:, :3, :3])
    assert 35 < 10 * np.degrees((rotations[:-1].inv() * rotations[1:]).magnitude().max()) < 62
    assert scene.signed_distance(positions).min() > 0.55
    assert len(plan.doorways) >= max(1, loop_m // 20)
    assert len(scene.pieces) < 110


def test_no_ring_crosses_itself():
    for half_count in range(3, 225):
        ring = draw_ring(half_count, np.random.default_rng(half_count))
        assert len(np.unique(ring.cells, axis=0)) == 2 * half_count


@pytest.mark.parametrize("seed", range(8))
def test_a_floor_has_its_hard_stretches(seed):
    plan = draw_plan(104, np.random.default_rng(seed))
    stretches = [(use, plan.cell_m * len(list(cells))) for use, cells in groupby(plan.uses)]
    assert any(use is Use.BLANK and length_m > 4.8 for use, length_m in stretches)
    assert any(use is Use.REPEATING and length_m > 7 for use, length_m in stretches)
    assert plan.cell_m * (len(plan.look_alike) - 2) > 8


@pytest.mark.parametrize("loop_m", [26, 104])
def test_depth_is_the_first_surface_along_each_ray(loop_m):
    recording = floor(loop_m)
    poses, pinhole = recording.ground_truth().T_world_camera, recording.camera.pinhole
    for index in range(0, len(poses), len(poses) // 25):
        frame = recording.read(index)
        points = (pinhole.rays(pinhole.pixels()) * frame.depth[..., None] * frame.depth_unit_m)[frame.depth > 0][::3]
        assert np.mean(frame.depth > 0) > 0.9
        assert recording.scene.distance(transform(poses[index], points)).max() < 2e-4
        on_the_way = points * np.random.default_rng(index).uniform(0.3, 0.999, (len(points), 1))
        assert recording.scene.signed_distance(transform(poses[index], on_the_way)).min() > 0


@pytest.mark.parametrize("loop_m", [26, 104])
def test_look_alikes_show_one_picture_at_two_places(loop_m):
    recording = floor(loop_m)
    positions, pairs = recording.ground_truth().T_world_camera[:, :3, 3], recording.look_alikes
    assert len(pairs) > (240 if loop_m > 100 else 60)
    for first, second in pairs[:: len(pairs) // 6]:
        assert np.linalg.norm(positions[first] - positions[second]) > loop_m / 8
        assert difference(recording, first, second) < difference(recording, first, first + 5) / 2


def test_the_settings_decide_the_frames():
    whole, longer, other = floor(26), floor(26, frames=2000), floor(26, seed=1)
    assert len(whole.stamps_ns) == round(30 * (26 + 8) / 1.1)
    longer.read(1999)
    assert np.array_equal(whole.read(400).color, longer.read(400).color)
    assert cv2.absdiff(whole.read(400).color, other.read(400).color).mean() > 10
