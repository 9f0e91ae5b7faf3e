from dataclasses import replace

import numpy as np
import pytest
from scenes import WALL_CAMERA, ate_cm, error, restamped, room, run_slam, through_lens, true_poses, wall

from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.map.keyframe import WORLD
from splat_slam.tracking.result import Status
from splat_slam.tracking.tracker import Tracker


def track(camera, frames):
    """With no mapper at all."""
    tracker = Tracker(camera, Settings())
    return [tracker.track(frame) for frame in frames]


def test_keyframes_carry_the_tracker_without_a_mapper():
    recording, frames = room()
    results = track(recording.camera, frames)
    assert {result.status for result in results} == {Status.GOOD}
    assert max(map(error, results, true_poses(recording))) < 0.003
    assert 3 < sum(result.keyframe is not None for result in results) < 15


def test_the_pose_follows_the_rendered_map():
    """The same frames against the same map, moved by 1 cm, give a pose that moves with it."""
    recording, frames = room(frames=3, noise=True)
    snapshot = run_slam(recording.camera, frames[:1], mapping={"final_steps": 150})[1].snapshot
    snapshot, positions = replace(snapshot, nearby_anchor_ids=frozenset({99})), []
    for shift_m in 0, 0.01:
        anchors = {**snapshot.anchors, 99: from_twist(np.array([shift_m, 0, 0, 0, 0, 0.0]))}
        tracker = Tracker(recording.camera, Settings())
        tracker.track(frames[0])
        tracker.apply(
            replace(snapshot, anchors=anchors, chunks=tuple(replace(c, anchor_id=99) for c in snapshot.chunks))
        )
        positions.append([tracker.track(frame) for frame in frames[1:]][-1].estimate.T_world_camera[0, 3])
    assert 0.005 < positions[1] - positions[0] < 0.011


@pytest.mark.parametrize("lens", [("plumb_bob", (-0.3, 0.1, 0.002, -0.001, 0.0)), ("equidistant", (0.02, -0.01, 0, 0))])
def test_the_lens_is_modelled(lens):
    recording, ideal_frames = room(frames=40, width=640, height=480)
    camera = Camera(Pinhole(320, 240, 310.0, 310.0, 162.0, 117.0), *lens)
    frames = through_lens(ideal_frames, recording.camera, camera)
    modelled, ignored = (ate_cm(run_slam(each, frames)[1], recording) for each in (camera, Camera(camera.pinhole)))
    assert modelled < min(0.2, ignored / 2)


def test_the_gap_between_colour_and_depth_is_modelled():
    recording, frames = room(depth_delay_s=0.016)
    pretended = [replace(frame, depth_stamp_ns=frame.stamp_ns) for frame in frames]
    modelled, ignored = (ate_cm(run_slam(recording.camera, each)[1], recording) for each in (frames, pretended))
    assert modelled < min(0.15, ignored)


@pytest.mark.parametrize("readout_s", [0.0, 0.03])
def test_the_readout_time_is_found(readout_s):
    recording, frames = room(frames=240, **({"readout_s": readout_s} if readout_s else {}))
    assert run_slam(recording.camera, frames)[0].tracker.timing.readout_s == pytest.approx(readout_s, abs=0.009)


@pytest.mark.parametrize("offset_ms", [0, -15])
def test_a_depth_stamp_that_is_wrong_is_found_out(offset_ms):
    recording, frames = room(frames=240, **({"depth_delay_s": offset_ms / 1000} if offset_ms else {}))
    slam, _ = run_slam(recording.camera, [replace(frame, depth_stamp_ns=frame.stamp_ns) for frame in frames])
    assert 1000 * slam.tracker.timing.depth_offset_s == pytest.approx(offset_ms, rel=0.4)


def test_a_given_readout_time_stays():
    recording, frames = room(frames=20)
    assert run_slam(recording.camera, frames, sensor={"readout_s": 0.02})[0].tracker.timing.readout_s == 0.02


def test_steps_in_exposure_move_nothing():
    recording, frames = room()
    flickering = [
        replace(f, color=(f.color * (1.0, 0.55, 0.8)[i // 7 % 3]).astype(np.uint8)) for i, f in enumerate(frames)
    ]
    slam, saved = run_slam(recording.camera, flickering)
    assert {result.status for result in slam.results} == {Status.GOOD}
    assert ate_cm(saved, recording) < 0.15


def test_a_noisy_sensor_with_every_flaw():
    flaws = {"noise": True, "holes": True, "exposure_changes": True, "readout_s": 0.025, "depth_delay_s": -0.012}
    recording, frames = room(frames=90, seed=7, **flaws)
    _, saved = run_slam(recording.camera, frames)
    assert len(saved.poses) == 90
    assert ate_cm(saved, recording) < 0.6


@pytest.mark.parametrize("noise", [0, 1, 2])
def test_the_covariance_grows_along_a_blank_wall_only(noise):
    results = track(WALL_CAMERA, [wall(index, noise=noise) for index in range(30)])
    early, late = (np.sqrt(results[index].estimate.covariance.diagonal()) for index in (5, -1))
    free, held = [0, 1, 5], [2, 3, 4]
    assert (late[free] > 3 * early[free]).all()
    assert (late[free] > 0.1).all()
    assert (late[held] < 0.01).all()
    assert results[-1].status is Status.WEAK


def test_texture_holds_the_pose_on_a_flat_wall():
    picture = room(frames=1)[1][0].color[60:180]
    results = track(WALL_CAMERA, [wall(i, color=picture[:, i : i + 160], noise=1) for i in range(20)])
    assert results[-1].status is Status.GOOD
    assert error(results[-1], from_twist(np.array([19 * 2.0 / 130, 0, 0, 0, 0, 0]))) < 0.01


def test_the_covariance_covers_the_true_error():
    recording, frames = room(frames=10, noise=True)
    for result, truth in zip(track(recording.camera, frames)[1:], true_poses(recording)[1:]):
        sigmas = np.sqrt(result.estimate.covariance.diagonal())
        assert (np.abs(to_twist(invert(truth) @ result.estimate.T_world_camera)) < 4 * sigmas).all()
        assert sigmas.max() < 0.005


def test_a_jump_is_found_from_corners():
    recording, frames = room()
    results = track(recording.camera, restamped([*frames[:5], *frames[35:40]]))
    assert error(results[5], true_poses(recording)[35]) < 0.005


@pytest.mark.parametrize("elsewhere", [100, 150, 200, 239])
def test_another_place_is_lost_and_the_old_one_found_again(elsewhere):
    recording, frames = room(frames=240)
    results = track(recording.camera, restamped([*frames[:5], *[frames[elsewhere]] * 5, *frames[8:10]]))
    assert [(r.status, r.estimate, r.keyframe) for r in results[5:10]] == [(Status.LOST, None, None)] * 5
    assert error(results[-1], true_poses(recording)[9]) < 0.003


def test_a_wall_with_another_picture_is_lost():
    picture = room(frames=1)[1][0].color
    frames = [wall(0, color=picture[:120, :160]), wall(1, color=picture[120:, 160:])]
    assert track(WALL_CAMERA, frames)[1].status is Status.LOST


def test_a_covered_lens_is_lost_at_the_start_and_later():
    recording, frames = room(frames=20)
    covered = replace(frames[0], color=np.zeros_like(frames[0].color), depth=np.zeros_like(frames[0].depth))
    black = replace(frames[0], color=covered.color)
    results = track(recording.camera, restamped([covered, black, *frames[:5], covered, covered, *frames[7:9]]))
    assert [index for index, result in enumerate(results) if result.status is Status.LOST] == [0, 1, 7, 8]
    assert results[2].keyframe.pose.anchor_id == WORLD
    assert error(results[-1], true_poses(recording)[8]) < 0.003


def test_with_the_lights_off_depth_alone_tracks():
    recording, frames = room(frames=20)
    dark = [replace(frame, color=np.full_like(frame.color, 2)) for frame in frames[8:]]
    results = track(recording.camera, [*frames[:8], *dark])
    assert error(results[-1], true_poses(recording)[-1]) < 0.005


def test_standing_still_adds_no_keyframes():
    recording, frames = room(frames=1)
    _, saved = run_slam(recording.camera, restamped(frames * 60))
    assert len(saved.keyframes) == 1
    assert np.abs(saved.trajectory().T_world_camera - np.eye(4)).max() < 5e-4


def test_time_may_go_back():
    recording, frames = room()
    assert error(track(recording.camera, [*frames[:12], frames[2]])[-1], true_poses(recording)[2]) < 0.003


def test_the_camera_may_change_its_size():
    (large, frames), (small, small_frames) = room(), room(frames=20, width=160, height=120)
    tracker = Tracker(large.camera, Settings())
    for frame in frames[:10]:
        tracker.track(frame)
    tracker.use_camera(small.camera)
    assert error([tracker.track(frame) for frame in small_frames[10:]][-1], true_poses(large)[19]) < 0.005
