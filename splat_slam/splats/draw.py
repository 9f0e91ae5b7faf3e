"""Draws plain arrays on either device, without gradients. On the CPU this never loads torch."""

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.table import ROWS, Scene


def draw(scene: Scene, camera: Pinhole, filter_px2: float, device: str, workers: Workers) -> Array:
    """An image as `Raster.image` describes it."""
    if device == "cpu":
        return Raster(scene, camera, filter_px2, workers).image

    import torch

    from splat_slam.splats.rasterize import in_camera, rasterize_table, to_numpy

    table = torch.cat([torch.empty(ROWS, 0), *(torch.tensor(each[:ROWS]) for each in scene.tables)], dim=1).to(device)
    return to_numpy(rasterize_table(in_camera(table, scene), camera, filter_px2))
