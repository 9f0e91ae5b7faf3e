from dataclasses import replace
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scenes import WALL_CAMERA, ate_cm, error, room, run_slam, true_means, true_poses, wall

from splat_slam.config.settings import Settings
from splat_slam.errors import InputError
from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.sensor.frame import Priors
from splat_slam.sensor.level import level_start
from splat_slam.sensor.priors import PriorLog
from splat_slam.sensor.rectify import rectifier_for
from splat_slam.tracking.result import Status
from splat_slam.tracking.tracker import Tracker

COVERED = {"frames": 130, "noise": True, "odometry": True, "cover_at_s": 1.0}


def shift(*twist):
    return from_twist(np.array([*twist, 0, 0, 0, 0, 0][:6], float))


def with_wheels(frames, change):
    return [replace(f, priors=Priors(change(index, f.priors.T_wheels_camera))) for index, f in enumerate(frames)]


@pytest.mark.parametrize("jump_at", [None, 15, 50])
def test_the_wheels_carry_a_covered_camera_and_leave_no_seam(jump_at):
    recording, frames = room(**COVERED)
    frames = with_wheels(frames, lambda index, T: shift(3, 1) @ T if jump_at and index >= jump_at else T)
    slam, saved = run_slam(recording.camera, frames)
    statuses = [result.status for result in slam.results]
    assert statuses == [Status.GOOD] * 30 + [Status.WEAK] * 60 + [Status.GOOD] * 40
    errors = list(map(error, slam.results, true_poses(recording)))
    assert max(errors) < 0.06
    assert max(errors[95:]) < 0.015
    assert not any(30 <= round(k.frame.stamp_ns * 30e-9) - 30 < 90 for k in saved.keyframes)
    before = run_slam(recording.camera, frames[:30])[1]
    gaps_m = [np.percentile(recording.scene.distance(true_means(recording, each)), 90) for each in (before, saved)]
    assert gaps_m[1] < gaps_m[0] + 0.005
    assert slam.tracker.priors.gated.total() == bool(jump_at)


@pytest.mark.parametrize(
    "wrong", [lambda _, T: invert(T), lambda _, T: from_twist(2 * to_twist(T)), lambda *_: np.eye(4)]
)
def test_wheels_that_are_wrong_are_left_out_and_carry_nothing(wrong):
    recording, frames = room(**COVERED)
    slam, saved = run_slam(recording.camera, with_wheels(frames[:40], wrong))
    assert ate_cm(saved, recording) < 0.3
    assert {result.status for result in slam.results[30:]} == {Status.LOST}
    assert slam.tracker.priors.gated["odometry"] > 15


def test_a_hand_that_slides_off_the_lens_and_a_missing_reading_do_no_harm():
    recording, frames = room(**COVERED)
    frames = with_wheels(frames, lambda index, T: None if index == 29 else T)
    for index in range(90, 99):
        frame, hand = frames[index], np.s_[:, 32 * (index - 89) :]
        frames[index] = frame = replace(frame, color=frame.color.copy(), depth=frame.depth.copy())
        frame.color[hand], frame.depth[hand] = np.linspace(60, 160, 240)[:, None, None], 0.15 / frame.depth_unit_m
    errors = list(map(error, run_slam(recording.camera, frames)[0].results, true_poses(recording)))
    assert max(errors) < 0.06
    assert max(errors[105:]) < 0.015


def test_a_robot_that_is_lifted_while_covered_is_not_believed():
    recording, frames = room(**COVERED)
    elsewhere = room(frames=240, width=320, height=240, seed=1)[0].read(200)
    slam, _ = run_slam(
        recording.camera, [*frames[:35], replace(frames[35], color=elsewhere.color, depth=elsewhere.depth)]
    )
    assert [result.status for result in slam.results[-2:]] == [Status.WEAK, Status.LOST]


def test_priors_carry_the_pose_along_a_blank_wall():
    def last_pose(priors_of):
        tracker = Tracker(WALL_CAMERA, Settings())
        results = [tracker.track(replace(wall(index, noise=1), priors=priors_of(index / 30))) for index in range(46)]
        return to_twist(results[-1].estimate.T_world_camera)

    assert last_pose(lambda t: Priors(shift(0.2 * t * t))) == pytest.approx([0.45, 0, 0, 0, 0, 0], abs=0.02)
    assert last_pose(lambda t: Priors(None, shift(0, 0, 0, 0, 0, 0.2 * t * t)))[5] == pytest.approx(0.45, abs=0.02)
    assert abs(last_pose(lambda t: Priors())[0]) < 0.1


@pytest.mark.parametrize(("tilt", "believed"), [(0.05, False), (0.15, True), (1.2, False)])
def test_gravity_levels_the_map_on_a_slope_unless_it_is_far_off(tilt, believed):
    recording, frames = room()
    image = rectifier_for(recording.camera, 76_800, Settings().sensor).rectify(frames[0])
    floor_up = recording.ground_truth().T_world_camera[0][2, :3]
    gravity_up = shift(0, 0, 0, 0, 0, tilt)[:3, :3] @ floor_up
    assert level_start(image, gravity_up)[2, :3] == pytest.approx(gravity_up if believed else floor_up, abs=0.006)


def imu(time_s, rate, force):
    header = Fields(frame_id="imu", stamp=Fields(sec=int(time_s), nanosec=round(time_s % 1 * 1e9)))
    readings = {"angular_velocity": rate, "linear_acceleration": force}
    covariances = {f"{name}_covariance": [0] for name in readings}
    return Fields(header=header, **covariances, **{name: Fields(**dict(zip("xyz", v))) for name, v in readings.items()})


def test_the_log_sums_the_gyroscope_and_keeps_gravity_through_a_turn():
    log, mount, problems = PriorLog(), shift(0.1, 0, 0, 0, 0, np.pi / 2), []
    for time_s in np.arange(1, 2.001, 0.005):
        log.add_imu(imu(time_s, (0.5, 0, 0), shift(0, 0, 0, 0.5 * (time_s - 1))[2, :3] * 9.81))
    early, late = (log.at(stamp_ns, lambda _: mount, problems.append) for stamp_ns in (1_012_000_000, 2_012_000_000))
    assert to_twist(invert(early.T_gyro_camera) @ late.T_gyro_camera)[3:] == pytest.approx([0, -0.5, 0], abs=1e-3)
    assert late.up == pytest.approx([np.sin(0.5), 0, np.cos(0.5)], abs=0.01)
    assert early.up == pytest.approx([0, 0, 1], abs=0.01)
    assert (log.at(3 * 10**9, lambda _: mount, problems.append).T_gyro_camera, problems) == (None, [])
    with pytest.raises(InputError, match="radians"):
        log.add_imu(imu(2.1, (200, 0, 0), (0, 0, 9.81)))
