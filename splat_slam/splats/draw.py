"""Draws plain arrays on either device, without gradients. On the CPU this never loads torch."""

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.table import Scene


def draw(scene: Scene, camera: Pinhole, filter_px2: float, device: str, workers: Workers) -> Array:
    """An image as `Raster.image` describes it."""
    if device == "cpu":
        return Raster(scene, camera, filter_px2, workers).image

    from splat_slam.splats.rasterize import in_camera, rasterize_table, to_numpy
    from splat_slam.splats.uploads import UPLOADS

    return to_numpy(rasterize_table(in_camera(UPLOADS.joined(scene.tables, device), scene), camera, filter_px2))
