"""With a stand-in for a GPU whose memory runs out: torch on the CPU, and a rasteriser that fails when told to."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch

from splat_slam.config.load import build_settings
from splat_slam.io.map_file import load_map
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.mapping.mapper import Mapper
from splat_slam.splats import draw, rasterize, uploads

GPU = "cpu:0"  # not "cpu", so it takes CUDA's path
OUT_OF_MEMORY = torch.cuda.OutOfMemoryError("stand-in")


@pytest.fixture(scope="module")
def saved():
    return load_map(Path(__file__).parents[1] / "data" / "version_2.splatmap")


@pytest.fixture
def fail(monkeypatch):
    real = rasterize.rasterize
    for name, value in vars(draw.Shortage()).items():
        monkeypatch.setattr(draw.GPU_SHORTAGE, name, value)

    def fail_at(calls, error=OUT_OF_MEMORY):
        numbers = itertools.count()

        def stand_in(*arguments, **options):
            if next(numbers) in calls:
                raise error
            return real(*arguments, **options)

        monkeypatch.setattr(rasterize, "rasterize", stand_in)

    return fail_at


def optimized(saved, steps):
    mapper, replica = Mapper(build_settings({"mapping.pixels": 5000}), GPU), Replica()
    mapper.restore(saved)
    mapper.optimize(steps, is_final=True)
    replica.apply(mapper.publish())
    return mapper.steps, np.hstack([chunk.table for chunk in replica.snapshot().chunks])


def test_steps_that_do_not_fit_are_taken_on_the_cpu_and_none_is_lost_or_doubled(saved, fail, caplog):
    one_less, expected = (optimized(saved, steps)[1] for steps in (3, 4))
    fail({2})
    steps, table = optimized(saved, 4)
    assert (steps, draw.GPU_SHORTAGE.count) == (4, 1)
    assert np.abs(table - expected).sum() < 0.1 * np.abs(one_less - expected).sum()
    assert "out of memory" in caplog.text


@pytest.mark.parametrize("error", [OUT_OF_MEMORY, RuntimeError("CUDA error: out of memory")])
def test_a_view_is_drawn_all_the_same_and_the_gpu_is_used_again(saved, fail, caplog, error):
    def planes():
        return Renderer(Replica(saved.snapshot), GPU).planes(np.eye(4), saved.camera.pinhole)

    expected = planes()
    fail({0, 1}, error)
    for _ in range(2):
        np.testing.assert_allclose(planes(), expected, atol=0.01)
        assert uploads.UPLOADS.bytes == 0
    planes()
    assert (draw.GPU_SHORTAGE.count, uploads.UPLOADS.bytes > 0, len(caplog.records)) == (2, True, 1)


def test_other_errors_and_a_gpu_that_never_drew_are_not_covered_up(saved, fail):
    fail({0})
    with pytest.raises(torch.cuda.OutOfMemoryError):
        Renderer(Replica(saved.snapshot), GPU).planes(np.eye(4), saved.camera.pinhole)
    fail({0}, RuntimeError("illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal"):
        optimized(saved, 1)
