"""Small floors. bench/lasting.py runs the large ones."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import ate_cm, error, room, run_slam, true_means, true_poses

from splat_slam.backend import Backend
from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.map.replica import Replica
from splat_slam.tracking.result import Query, Status
from splat_slam.tracking.tracker import Tracker


@pytest.fixture(scope="module")
def floor():
    recording, frames = room(frames=None, layout="floor", loop_m=26.0, noise=True, holes=True)
    return recording, frames, *run_slam(recording.camera, frames, threads=1)


def loop_errors(recording, slam):
    truth, index_of = true_poses(recording), {}
    for index, result in enumerate(slam.results):
        index_of.setdefault(result.estimate.pose.anchor_id, index)
    loops = slam.backend.loops.closed
    true = (invert(truth[index_of[loop.first]]) @ truth[index_of[loop.second]] for loop in loops)
    return [np.abs(to_twist(invert(T) @ loop.T_first_second)).max() for T, loop in zip(true, loops)]


def test_the_true_loop_closes_and_the_look_alike_does_not(floor):
    recording, _, slam, saved = floor
    assert len(recording.look_alikes) > 30
    assert 0 < len(errors := loop_errors(recording, slam)) <= 2
    assert max(errors) < 0.06
    assert ate_cm(saved, recording) < 1.5


def test_a_loop_with_much_drift_moves_the_map_and_leaves_no_doubled_wall(floor):
    """The keyframes again, each turned a little more, as a badly calibrated camera would have it."""
    recording, _, _, saved = floor
    anchors, backend, replica, last = saved.snapshot.anchors, Backend(Settings()), Replica(), 0
    drift, gaps_m = from_twist(np.array([0, 0, 0.002, 0, 0.001, 0])), []
    for keyframe in saved.keyframes:
        pose = replace(
            keyframe.pose, anchor_id=last, T_anchor_camera=invert(anchors[last]) @ anchors[keyframe.id] @ drift
        )
        backend.mapper.integrate(keyframe := replace(keyframe, pose=pose, covariance=0.0007**2 * np.eye(6)))
        if not 0.12 < keyframe.id / saved.snapshot.last_keyframe_id < 0.65:  # in between, nothing corrects the drift
            backend.loops.add(keyframe)
        backend.mapper.optimize(2)
        replica.apply(backend.mapper.publish())
        gaps_m.append(np.linalg.norm((replica.anchors[keyframe.id] - anchors[last := keyframe.id])[:3, 3]))
    assert max(gaps_m) > 0.25
    assert gaps_m[-1] < 0.03

    def near_the_start(each):
        means = true_means(recording, each)
        return means[np.linalg.norm(means - recording.ground_truth().T_world_camera[60, :3, 3], axis=1) < 2.5]

    mended, undisturbed = near_the_start(replace(saved, snapshot=replica.snapshot())), near_the_start(saved)
    assert np.mean(recording.scene.distance(mended) > 0.08) < 0.03
    assert len(mended) < 1.2 * len(undisturbed)


def test_a_look_alike_place_gets_no_fix_without_a_hint(floor):
    recording, frames, slam, _ = floor
    truth, ask, anchors = true_poses(recording), slam.backend.relocalize, slam.tracker.map.anchors
    for index in np.ravel(recording.look_alikes[10:-10:15]):
        image = slam.tracker.rectifier.rectify(frames[index])
        unhinted, hinted = ask(Query(image)), ask(Query(image, truth[index], 2.0))
        assert unhinted is None or np.abs(unhinted.in_world(anchors) - truth[index]).max() < 0.1
        assert np.abs(hinted.in_world(anchors) - truth[index]).max() < 0.1


def test_given_poses_map_a_place_once_however_often_they_come_round(floor):
    recording, frames, _, _ = floor
    tracker, backend, counts = Tracker(recording.camera, Settings()), Backend(Settings()), []
    lap = list(zip(frames, true_poses(recording)))[: round(30 * recording.walk.lap_s) : 3]
    for _ in range(3):
        for frame, pose in lap:
            if keyframe := tracker.follow(frame, pose).keyframe:
                backend.integrate(keyframe)
                tracker.apply(backend.mapper.publish())
        counts.append(sum(chunk.count for chunk in tracker.map.chunks()))
    assert counts[2] < 1.3 * counts[0]


@pytest.mark.parametrize("first", [360, 880])
def test_one_stretch_of_corridor_is_not_taken_for_the_next_after_a_blind_spell(first):
    recording = RoomRecording(SceneSettings(layout="floor", width=320, height=240, noise=True, holes=True))
    indices = [*range(first - 100, first, 2), *range(first + 70, first + 110, 2)]
    slam, _ = run_slam(recording.camera, map(recording.read, indices))
    truth = true_poses(recording)[indices]
    for result, pose in zip(slam.results, invert(truth[0]) @ truth):
        assert result.status in (Status.LOST, Status.ADRIFT) or error(result, pose) < 0.1
