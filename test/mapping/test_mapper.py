from dataclasses import replace

import numpy as np
from scenes import WALL_CAMERA, room, run_slam, true_poses, wall

from splat_slam.config.settings import Settings
from splat_slam.evaluation.scores import score_view
from splat_slam.geometry.pose import transform
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.partition import MAX_CHUNK_EXTENT_M, MAX_CHUNK_GAUSSIANS
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.mapping.mapper import Mapper
from splat_slam.paging import PAGER
from splat_slam.sensor.frame import PackedFrame
from splat_slam.sensor.motion import STILL
from splat_slam.splats.table import MEAN


def build(camera, frames, poses, steps=0):
    """Maps frames at known poses. Returns the mapper, and a replica that got each of its updates."""
    mapper, replica = Mapper(Settings()), Replica()
    for number, (frame, pose) in enumerate(zip(frames, poses), start=1):
        mapper.integrate(Keyframe(number, AnchoredPose(WORLD, pose), frame, camera, STILL, 2.0))
        mapper.optimize(steps)
        replica.apply(mapper.publish())
    return mapper, replica


def build_room(steps):
    recording, frames = room()
    return build(recording.camera, frames[::10], true_poses(recording)[::10], steps)


def test_optimising_improves_a_view_that_the_map_never_saw():
    recording, frames = room()
    seeded, optimised = (
        score_view(Renderer(build_room(steps)[1]).view(true_poses(recording)[25], recording.camera), frames[25])
        for steps in (0, 10)
    )
    assert optimised.psnr_db > max(seeded.psnr_db + 3, 29)
    assert optimised.depth_within_2pc > 0.95


def test_gaussians_lie_on_the_true_surfaces(mapped_room):
    recording, _, saved = mapped_room
    means = transform(recording.ground_truth().T_world_camera[0], Replica(saved.snapshot).table()[MEAN].T)
    assert (np.percentile(recording.scene.distance(means), [50, 95]) < [0.008, 0.04]).all()


def test_chunks_are_bounded_and_hold_their_gaussians(mapped_room):
    chunks = mapped_room[2].snapshot.chunks
    assert len(chunks) > 2
    for chunk in chunks:
        assert 0 < chunk.table.shape[1] <= MAX_CHUNK_GAUSSIANS
        assert np.ptp(chunk.table[MEAN], axis=1).max() < MAX_CHUNK_EXTENT_M + 0.2
        assert ((chunk.bounds[0] < chunk.table[MEAN].T) & (chunk.bounds[1] > chunk.table[MEAN].T)).all()


def test_an_update_holds_only_what_changed():
    mapper, _ = build_room(steps=0)
    update = mapper.publish()
    assert (update.chunks, update.anchors, update.removed_chunk_ids, update.last_keyframe_id) == ((), {}, (), 6)


def test_seeing_the_same_again_adds_no_gaussians_and_keeps_few_keyframes():
    once, often = (build(WALL_CAMERA, [wall(i) for i in range(n)], [np.eye(4)] * n) for n in (1, 20))
    assert often[1].table().shape[1] < 1.02 * once[1].table().shape[1]
    assert len(often[0].keyframes) <= 5
    assert len(often[1].anchors) == 21  # anchors outlive their keyframes


def test_what_later_depth_sees_through_goes():
    with_box = wall(0)
    with_box.depth[40:80, 60:100] = 1000
    frames = [with_box, *(wall(index) for index in range(1, 8))]
    before, after = (build(WALL_CAMERA, each, [np.eye(4)] * 8, steps=4)[1] for each in (frames[:1], frames))
    assert (before.table()[MEAN][2] < 1.5).sum() > 50
    np.testing.assert_allclose(Renderer(after).view(np.eye(4), WALL_CAMERA).depth_m, 2, atol=0.04)


def test_missing_depth_stays_unknown():
    frame = wall(0)
    frame.depth[30:90, 40:120] = 0
    view = Renderer(build(WALL_CAMERA, [frame], [np.eye(4)], steps=100)[1]).view(np.eye(4), WALL_CAMERA)
    assert np.isnan(view.depth_m[36:84, 46:114]).all()
    assert np.isfinite(view.depth_m[:25]).all()


def test_the_map_takes_the_mean_exposure():
    frames = [wall(index, color=np.full((120, 160, 3), level)) for index, level in enumerate([210, 90, 90])]
    view = Renderer(build(WALL_CAMERA, frames, [np.eye(4)] * 3, steps=3)[1]).view(np.eye(4), WALL_CAMERA)
    assert abs(view.color.mean() - 130) < 2
    assert view.color.std() < 4


def test_a_keyframe_without_depth_is_harmless():
    blind = replace(wall(0), depth=np.zeros((120, 160), np.uint16))
    assert build(WALL_CAMERA, [blind], [np.eye(4)], steps=9)[1].table().shape[1] == 0


def test_a_map_past_the_memory_budget_goes_to_disk_and_is_still_used():
    recording, frames = room()
    slam, saved = run_slam(recording.camera, frames, memory_mb=1)
    assert sum(isinstance(each.frame, PackedFrame) for each in saved.keyframes) >= len(saved.keyframes) - 1
    assert PAGER.memory_bytes <= 0.3e6 < 1e6 < PAGER.disk_bytes
    assert score_view(Renderer(slam.tracker.map).view(np.eye(4), recording.camera), frames[0]).psnr_db > 28
