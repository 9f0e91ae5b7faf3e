"""People, moved things, the robot's own arm, and time passing."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import ate_cm, restamped, room, run_slam, true_means, true_poses

from splat_slam.map.renderer import Renderer
from splat_slam.sensor.frame import MASKED
from splat_slam.tracking.result import Status

NOISY = {"noise": True, "holes": True, "seed": 1}


def count(saved):
    return sum(chunk.count for chunk in saved.snapshot.chunks)


@pytest.mark.parametrize("people", ["crossing", "leading"])
def test_people_neither_drag_the_pose_nor_stay_as_ghosts(people):
    recording, frames = room(frames=150, people=people, **NOISY)
    assert np.median([recording.moving_pixels(index).mean() for index in range(60, 150, 10)]) > 0.25
    _, saved = run_slam(recording.camera, frames)
    assert len(saved.poses) == 150
    assert ate_cm(saved, recording) < 0.4
    assert np.mean(recording.scene.distance(true_means(recording, saved)) > 0.1) < 0.01


def test_someone_who_is_there_from_the_start_is_found_too():
    recording, frames = room(frames=150, people="leading", **NOISY)
    _, saved = run_slam(recording.camera, frames[70:])
    assert np.mean(saved.keyframes[-1].frame.depth == MASKED) > 0.2
    assert ate_cm(saved, recording) < 1.0


@pytest.mark.parametrize("is_moving", [False, True])
def test_a_moved_box_leaves_its_old_place_and_appears_in_the_new(is_moving):
    recording, before = room(frames=12, move_box_at_s=100.0, **NOISY)
    after = room(frames=12, move_box_at_s=0.0, **NOISY)[1]
    way = [*range(12), *range(10, 0, -1)] if is_moving else [0] * 22
    frames = [before[index] for index in way] + [after[index] for index in way * 6]

    def at_each_place(frames):
        means = true_means(recording, run_slam(recording.camera, restamped(frames))[1])
        means = means[recording.scene.distance(means) > 0.12]
        return [(np.abs(means - centre) < 0.3).all(axis=1).sum() for centre in recording.box.centres_m]

    (first, nothing), (left, second) = at_each_place(frames[:22]), at_each_place(frames)
    assert min(first, second) > 100
    assert max(nothing, left) < 0.03 * first


def test_a_masked_arm_is_neither_tracked_nor_mapped():
    recording, frames = room()
    arm = np.zeros((240, 320), bool)
    arm[100:, 90:260] = True
    with_arm = [
        replace(f, color=np.where(arm[..., None], frames[0].color, f.color), depth=np.where(arm, 2500, f.depth))
        for f in frames
    ]
    slam, saved = run_slam(recording.camera, [frame.without(arm[::2, ::2]) for frame in with_arm])
    assert {result.status for result in slam.results} == {Status.GOOD}
    assert ate_cm(saved, recording) < 0.2
    assert np.mean(recording.scene.distance(true_means(recording, saved)) > 0.1) < 0.002


def test_lights_that_go_off_and_on_double_nothing():
    recording, frames = room()
    levels = [1.0] * 15 + [0.01] * 15 + [0.4] * 15 + [1.0] * 15
    changing = [replace(frame, color=(frame.color * level).astype(np.uint8)) for frame, level in zip(frames, levels)]
    (_, steady), (slam, saved) = (run_slam(recording.camera, each) for each in (frames, changing))
    assert len(saved.poses) == 60
    assert count(saved) < 1.1 * count(steady)
    view = Renderer(slam.tracker.map).view(true_poses(recording)[25], recording.camera)
    assert np.mean(np.abs(view.depth_m - frames[25].depth / 5000) < 0.02 * view.depth_m) > 0.95
    assert np.corrcoef(view.color.ravel(), frames[25].color.ravel())[0, 1] > 0.95


def test_the_dark_does_not_replace_what_was_seen_in_the_light():
    recording, frames = room()
    dark = [replace(frame, color=frame.color // 100) for frame in frames[::-1] + frames]
    slam, saved = run_slam(recording.camera, restamped(frames + dark * 2))
    assert sum(keyframe.frame.color.mean() > 50 for keyframe in saved.keyframes) >= 5
    view = Renderer(slam.tracker.map).view(np.eye(4), recording.camera)
    assert view.color.mean() == pytest.approx(frames[0].color.mean(), rel=0.1)


def test_standing_still_for_an_hour_neither_drifts_nor_grows():
    recording, (frame,) = room(frames=1, **NOISY)
    random = np.random.default_rng(0)

    def shot(stamp_ns):
        depth = np.where(frame.depth > 0, frame.depth + random.normal(0, 20, frame.depth.shape), 0).astype(np.uint16)
        return replace(frame, depth=depth, stamp_ns=stamp_ns, depth_stamp_ns=stamp_ns)

    # A few frames out of each minute.
    stamps_ns = [(minute * 1800 + index + 1) * 33_333_333 for minute in range(61) for index in range(4)]
    (_, early), (_, late) = (run_slam(recording.camera, map(shot, each)) for each in (stamps_ns[:140], stamps_ns))
    assert len(late.snapshot.anchors) == 2
    assert count(late) <= count(early)
    assert np.abs(late.trajectory().T_world_camera - np.eye(4)).max() < 0.004


def test_pacing_about_one_place_grows_neither_the_map_nor_the_graph():
    recording, frames = room(**NOISY)
    lap = [*frames[::2], *frames[::-2]]
    (_, early), (_, late) = (run_slam(recording.camera, restamped(lap * laps)) for laps in (3, 9))
    assert len(late.snapshot.anchors) > 2.5 * len(early.snapshot.anchors)
    assert len(late.keyframes) < 1.3 * len(early.keyframes)
    assert len(late.snapshot.anchors) - len(late.hosts) == len(late.keyframes) + 1
    assert count(late) < 1.3 * count(early)
