"""The fused kernels against their torch twin, which is what CUDA runs."""

import numpy as np
import pytest
import torch
from scenes import true_poses

from splat_slam.config.settings import SensorSettings
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.frustum import Boxes
from splat_slam.mapping import optimizer
from splat_slam.mapping.fitting import Task, fit_on_cpu
from splat_slam.mapping.losses import target_of
from splat_slam.mapping.torch_fitting import fit_with_torch
from splat_slam.sensor.rectify import Rectifier
from splat_slam.splats.cpu.layout import DEPTH_PLANE
from splat_slam.splats.table import Scene

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
FITTERS = [
    lambda tasks: list(fit_on_cpu(tasks, SERIAL)),
    *(lambda tasks, d=d: fit_with_torch(tasks, d) for d in DEVICES),
]


def task_of(mapped_room, index=25):
    recording, frames, saved = mapped_room
    image = Rectifier(recording.camera, 20_000, SensorSettings()).rectify(frames[index])
    snapshot = saved.snapshot
    chunks, poses = Boxes(snapshot.chunks, snapshot.anchors).in_view(true_poses(recording)[index], image.camera)
    return Task(
        Scene([optimizer.training_table(each.table) for each in chunks], poses),
        image.camera,
        0.075,
        target_of(image),
        5,
    )


@pytest.fixture
def meta_by_default():
    """A tensor that is not made on the map's device lands on `meta` and fails, as it would beside a map on CUDA."""
    torch.set_default_device("meta")
    yield
    torch.set_default_device(None)


@pytest.mark.parametrize("twin", FITTERS[1:], ids=DEVICES)
def test_both_take_the_same_steps(mapped_room, twin, meta_by_default):
    start, ours, theirs = (task_of(mapped_room) for _ in range(3))
    for fit, twins in zip(FITTERS[0]([ours] * 2), twin([theirs] * 2), strict=True):
        assert fit.loss == pytest.approx(twins.loss, rel=1e-3)
        np.testing.assert_allclose(fit.gain, twins.gain, rtol=1e-4)
    before, after, expected = (np.hstack(each.scene.tables) for each in (start, ours, theirs))
    for row in range(-len(before), optimizer.SEEDED_AT):
        assert np.abs(after - expected)[row].sum() < 0.01 * np.abs(expected - before)[row].sum()


@pytest.mark.parametrize("fit", FITTERS)
def test_a_bad_gradient_spoils_nothing(mapped_room, fit):
    task = task_of(mapped_room)
    task.target[0] = np.nan
    before = np.hstack(task.scene.tables)
    assert not fit([task])[0].is_finite
    assert np.isfinite(after := np.hstack(task.scene.tables)).all()
    assert (after == before).all(axis=0).mean() > 0.99


@pytest.mark.parametrize("fit", FITTERS)
def test_a_keyframe_of_a_scene_that_has_changed_takes_no_step(mapped_room, fit):
    task = task_of(mapped_room)
    task.target[DEPTH_PLANE, 40:60, 40:60] *= 2
    before = np.hstack(task.scene.tables)
    assert fit([task])[0].conflicts > 20
    np.testing.assert_array_equal(np.hstack(task.scene.tables), before)
