import numpy as np
import pytest
import torch

from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import from_twist, invert
from splat_slam.kernels.workers import SERIAL
from splat_slam.mapping import optimizer
from splat_slam.mapping.fitting import descend
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.rasterize import in_camera, rasterize_table

CAMERA = Pinhole(64, 48, 50.0, 50.0, 31.5, 23.5)
POSE = from_twist(np.array([0.2, -0.1, 3, 0.1, 0.4, -0.3]))


def table_of(degree):
    table = np.random.default_rng(0).uniform(-1, 1, (gaussians.rows(degree), 101)).astype(np.float32)
    table[gaussians.LOG_SCALE] -= 2.5
    return table


def raster(table, pose, degree):
    return Raster(gaussians.Scene([table], pose[None], degree=degree), CAMERA, 0.3, SERIAL)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_kernel_shades_as_torch_does_and_in_any_frame(degree):
    table, T = table_of(degree), from_twist(np.array([1, 2, 3, 1.0, -2, 0.5]))
    drawn, scene = raster(table, POSE, degree).image, gaussians.Scene([table], POSE[None], degree=degree)
    np.testing.assert_allclose(drawn, rasterize_table(in_camera(torch.tensor(table), scene), CAMERA, 0.3), atol=5e-3)
    np.testing.assert_allclose(
        drawn, raster(gaussians.transformed(T, table), POSE @ invert(T), degree).image, atol=5e-3
    )
    assert np.abs(drawn - raster(table, POSE, 0).image).max() > 0.2


def test_steps_learn_a_colour_that_depends_on_the_side():
    table = optimizer.training_table(gaussians.with_degree(np.abs(table_of(0)) * np.float32(-1), 3))
    table[gaussians.COLOR], only_color = 0.5, optimizer.by_group(0, 0, 0, 0, 0.05)
    sides = [
        (from_twist(np.array([0, 0, 4, 0, 0, 0.0])) @ from_twist(turn * np.eye(6)[4]), red)
        for turn, red in ((0, 0.9), (2, 0.1))
    ]
    for pose, red in sides * 40:
        drawn, d_planes = raster(table, pose, 3), np.zeros((5, 48, 64), np.float32)
        d_planes[0] = 20 * (drawn.image[0] - red * drawn.image[4])
        descend(drawn, d_planes, optimizer.Rates(only_color, harmonic_share=1.0), SERIAL)
    for pose, red in sides:
        image = raster(table, pose, 3).image
        assert image[:2].sum(axis=(1, 2)) / image[4].sum() == pytest.approx([red, 0.5], abs=0.1)
