import copy
from dataclasses import replace

import numpy as np
import pytest
from scenes import error, room, run_slam, true_poses

from splat_slam.config.load import build_settings
from splat_slam.errors import InputError
from splat_slam.evaluation.scores import score_view
from splat_slam.geometry.pose import from_twist, invert, to_twist, transform
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.photos import Photo, PhotoSet
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.mapping import optimizer
from splat_slam.refining import course, growth, maps, starting
from splat_slam.refining.refiner import Refiner
from splat_slam.refining.retake import retake
from splat_slam.splats import table as gaussians

SMALL = {"width": 160, "height": 120}


def train(photos, given, steps, until=1.0, **refine):
    shares = [0.0] * len(photos.photos) + list(np.linspace(0, until, steps, endpoint=False))
    return Refiner(photos, given, build_settings({"refine": refine}), SERIAL).train(shares)


def refine(saved, steps):
    photos, given, trajectory = maps.start_from(saved)
    refined = train(photos, given, steps)
    moments = course.corrected(trajectory, refined.shots, refined.depth_m)
    return maps.refined_map(saved, refined, course.trajectory_of(moments)), refined, moments


def view_of(saved, T_world_camera):
    return Renderer(Replica(saved.snapshot)).view(T_world_camera, saved.camera)


def photographs(T_far_room=None):
    """Every fourth frame of the room with no depth, and a few of its points."""
    recording, frames = room(**SMALL)
    poses, camera = recording.ground_truth().T_world_camera, recording.camera
    poses = poses if T_far_room is None else T_far_room @ poses
    rays, grid = camera.pinhole.rays(camera.pinhole.pixels()), np.s_[::7, ::7]
    points = [transform(poses[i], (rays * frames[i].depth[..., None] / 5000)[grid]) for i in (0, 56)]
    photos = [
        Photo(frame.stamp_ns, camera, T, lambda frame=frame: replace(frame, depth=0 * frame.depth))
        for frame, T in zip(frames[::4], poses[::4])
    ]
    colors = np.reshape([frames[i].color[grid] / 255 for i in (0, 56)], (-1, 3))
    return PhotoSet(photos, np.reshape(points, (-1, 3)), colors), poses[30], frames[30]


def psnr_of(refined, pose, frame):
    return score_view(view_of(maps.map_of_photos(refined, Trajectory.of({}), []), pose), frame).psnr_raw_db


@pytest.fixture(scope="module")
def blind_spot():
    """A map that lacked depth in a part of every frame, and the same map refined."""
    recording, frames = room(**SMALL)
    hidden = [replace(frame, depth=frame.depth * (np.arange(120) > 40)[:, None].astype(np.uint16)) for frame in frames]
    saved = run_slam(recording.camera, hidden, quality=0.3)[1]
    return recording, frames, saved, refine(saved, 300)[0]


def test_a_refined_map_is_sharper_and_has_colour_but_no_depth_where_none_was_measured(blind_spot):
    recording, frames, *both = blind_spot
    before, after = (view_of(each, true_poses(recording)[33]) for each in both)
    assert before.color[:20].mean() < 50
    assert np.isfinite(after.depth_m[:20]).mean() <= np.isfinite(before.depth_m[:20]).mean() + 0.05 < 0.3
    assert score_view(after, frames[33]).psnr_raw_db > 27
    below = replace(frames[33], depth=frames[33].depth * (np.arange(120) > 50)[:, None])
    assert score_view(after, below).psnr_db > score_view(before, below).psnr_db + 1
    assert score_view(after, below).depth_within_2pc > 0.9


@pytest.mark.parametrize("localize", [True, False])
def test_a_refined_map_is_localised_in_and_continued_with_its_harmonics(blind_spot, localize):
    recording, frames, _, refined = blind_spot
    slam, later = run_slam(recording.camera, frames[20:], saved=refined, localize=localize)
    assert all(each.estimate for each in slam.results)
    assert Replica(later.snapshot).has_guesses
    assert error(slam.results[-1], true_poses(recording)[-1]) < 0.02
    assert {chunk.degree for chunk in later.snapshot.chunks} == {3}
    assert np.abs(Replica(later.snapshot).table()[gaussians.ROWS :]).max() > 0.01


def test_the_graph_agrees_with_the_moved_anchors_as_well_as_before(blind_spot):
    def strains(saved):
        anchors = saved.snapshot.anchors
        return [to_twist(invert(anchors[e.second]) @ anchors[e.first] @ e.T_first_second) for e in saved.edges]

    *_, before, after = blind_spot
    assert np.abs(np.subtract(*(each.snapshot.anchors[2] for each in (before, after)))).max() > 1e-5
    np.testing.assert_allclose(strains(after), strains(before), atol=1e-5)


def test_a_fragment_that_has_no_place_keeps_its_gaussians(blind_spot):
    saved = blind_spot[2]
    last = saved.keyframes[-1].id
    adrift = replace(saved.snapshot.chunks[0], id=999, anchor_id=last)
    snapshot = replace(saved.snapshot, chunks=(*saved.snapshot.chunks, adrift), fragments={last: last})
    refined = refine(replace(saved, snapshot=snapshot), 0)[0]
    kept, given = (sum(each.count for each in Replica(s).chunks(last)) for s in (refined.snapshot, snapshot))
    assert kept == given > 0
    assert {chunk.degree for chunk in refined.snapshot.chunks} == {3}


def test_the_exposure_time_is_found_and_explains_a_frame_that_was_not_fitted():
    recording, _ = room(frames=1, **SMALL)
    hurried, frames = copy.copy(recording), []
    for index in range(40):  # to and fro, since blur that never changes could as well be painted on
        times_s = index / 30 + np.linspace(-0.01, 0.01, 5)
        hurried.stamps_ns = (1e9 * (3 + times_s + 0.8 * np.sin(7 * times_s))).astype(int)
        parts, stamp_ns = [hurried.read(part) for part in range(5)], (index + 1) * 33_333_333
        color = np.mean([part.color for part in parts], axis=0).round().astype(np.uint8)
        frames.append(replace(parts[2], color=color, stamp_ns=stamp_ns, depth_stamp_ns=stamp_ns))
    saved, refined, moments = refine(run_slam(recording.camera, frames)[1], 500)
    assert refined.shutter.exposure_s == pytest.approx(0.022, abs=0.006)  # five samples span 20 ms, and stand for 25
    gains_db, fitted = [], {keyframe.frame.stamp_ns for keyframe in saved.keyframes}
    for frame in (each for each in frames if each.stamp_ns not in fitted):
        moment = moments[frame.stamp_ns]
        views = retake(Replica(saved.snapshot), refined, moment, saved.camera), view_of(saved, moment.T_world_camera)
        gains_db.append(np.subtract(*(score_view(view, frame).psnr_db for view in views)))
    assert np.mean(gains_db) > 0.5


def test_photographs_far_from_the_origin_train_from_points_and_a_wrong_pose_is_mended():
    photos, pose, frame = photographs(from_twist(np.array([4e6, -3e6, 1e6, 0, 0, 0])))
    true, wrong = photos.photos[5].T_world_camera, from_twist(np.array([0, 0, 0, 0.006, -0.006, 0]))
    photos.photos[5] = replace(photos.photos[5], T_world_camera=true @ wrong)
    refined = train(photos, None, 500, max_gaussians=1100)
    assert psnr_of(refined, pose, frame) > 25
    assert 1000 < refined.table.shape[1] <= 1100
    assert np.abs(to_twist(invert(true) @ refined.shots[5].T_world_camera)[3:]).max() < 0.003


def test_stopping_just_after_an_opacity_reset_returns_the_state_before_it(monkeypatch):
    monkeypatch.setattr(growth, "RESET_LOGIT", -3.4)
    photos, pose, frame = photographs()
    assert psnr_of(train(photos, None, 201, until=0.21), pose, frame) > 24


def test_a_picture_that_stops_being_readable_ends_the_training_with_a_result():
    photos, reads = photographs()[0], iter([True, False])

    def read(first=photos.photos[0]):
        if not next(reads):
            raise InputError("gone")
        return first.read()

    photos.photos[0] = replace(photos.photos[0], read=read)
    refiner = Refiner(photos, None, build_settings({}), SERIAL)
    assert refiner.train([0.0] * 100).table.size
    assert str(refiner.fault) == "gone"


def test_a_shutter_that_is_set_stays_and_one_that_reads_upwards_may(blind_spot):
    photos, given, _ = maps.start_from(blind_spot[2])
    refiner = Refiner(photos, given, build_settings({"sensor": {"readout_s": -0.03}}), SERIAL)
    timing = refiner.train([0.0] * 30).shutter.timing
    assert timing.readout_s == -0.03 and timing.depth_offset_s != photos.photos[-1].motion.timing.depth_offset_s


def test_two_runs_whose_stamps_overlap_lend_each_other_no_speed(blind_spot):
    saved = blind_spot[2]
    other = {stamp + 9_000_000: pose.moved(from_twist(np.full(6, 0.3))) for stamp, pose in saved.poses.items()}
    photos = maps.start_from(replace(saved, poses=saved.poses | other)).photos.photos
    np.testing.assert_array_equal(*([each.motion.velocity for each in some] for some in (photos, saved.keyframes)))


def test_points_that_no_photograph_faces_are_refused():
    photos = photographs()[0]
    with pytest.raises(InputError, match="in front of"):
        train(replace(photos, points=photos.points + np.array([0, 0, 1e4])), None, 1)


def test_a_point_is_as_large_as_the_distance_to_its_three_neighbours():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 2], [50, 0, 0]]) / 100
    table = starting.from_points(points, np.zeros((5, 3)), depth_m=1.0)
    np.testing.assert_allclose(np.exp(table[gaussians.LOG_SCALE, 0]), 0.01 * 3**0.5, rtol=1e-5)
    assert np.isfinite(starting.from_points(points[:1], np.zeros((1, 3)), 1.0)).all()


def test_only_gaussians_that_are_drawn_lose_opacity_and_none_outgrows_its_distance():
    table = optimizer.training_table(starting.from_points(np.eye(3), np.zeros((3, 3)), 1.0))
    table[gaussians.LOGIT], table[gaussians.LOG_SCALE], table[optimizer.VISITS] = 4, 0, [0, 30, 30]
    table = growth.Growth(np.zeros((1, 3)), 0.002, 1000).control(table, spent=0.3, passes=10)
    assert table[gaussians.OPACITY_ROW].tolist() == [4, growth.RESET_LOGIT, growth.RESET_LOGIT]
    np.testing.assert_allclose(np.exp(table[gaussians.LOG_SCALE]), growth.MAX_SIZE, rtol=1e-5)
