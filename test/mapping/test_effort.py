import numpy as np
import pytest
from scenes import room, run_slam, true_poses

from splat_slam import process
from splat_slam.config.settings import Settings
from splat_slam.evaluation.scores import score_view
from splat_slam.map.renderer import Renderer
from splat_slam.mapping.effort import Effort
from splat_slam.sensor.rectify import rectifier_for


def test_quality_buys_a_better_picture():
    recording, frames = room()

    def psnr_db(quality):
        renderer = Renderer(run_slam(recording.camera, frames[:30], quality=quality)[0].tracker.map)
        views = (renderer.view(pose, recording.camera) for pose in true_poses(recording)[5:20:5])
        return np.mean([score_view(view, frame).psnr_db for view, frame in zip(views, frames[5:20:5])])

    assert psnr_db(0.1) + 1 < psnr_db(2)


def test_a_gpu_takes_more_steps_at_full_size():
    cpu, cuda = (Effort.of(Settings(), device) for device in ("cpu", "cuda"))
    camera = room()[0].camera.resized(640, 480)
    assert [rectifier_for(camera, each.step_pixels, Settings().sensor).stride for each in (cpu, cuda)] == [3, 1]
    assert cuda.steps_per_frame > cpu.steps_per_frame


@pytest.mark.parametrize(("share", "threads", "busy"), [(0.1, 1, 0.4), (0.1, 2, 0.2), (0.5, 1, 1.0)])
def test_an_allowance_holds_work_to_its_share(monkeypatch, share, threads, busy):
    clock = {"now": 100.0, "used": 0.0}
    monkeypatch.setattr(process, "core_count", lambda: 4)
    monkeypatch.setattr(process.time, "monotonic", lambda: clock["now"])
    monkeypatch.setattr(process.time, "thread_time", lambda: clock["used"])
    allowance = process.Allowance(share)
    while clock["now"] < 120:
        clock["now"] += allowance.wait_s()
        with allowance.spending(threads):
            clock.update({name: value + 0.01 for name, value in clock.items()})
    assert clock["used"] / 20 == pytest.approx(busy, rel=0.03)
