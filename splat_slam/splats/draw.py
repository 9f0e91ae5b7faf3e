"""Draws plain arrays on either device, without gradients. On the CPU this never loads torch."""

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.raster import Parameters, Raster


def draw(
    parameters: Parameters, T_camera_world: Pose, camera: Pinhole, filter_px2: float, device: str, workers: Workers
) -> Array:
    """An image as `Raster.image` describes it."""
    if device == "cpu":
        return Raster(parameters, T_camera_world, camera, filter_px2, workers).image

    import torch

    from splat_slam.splats.rasterize import rasterize, to_numpy

    means, quats, scales, opacities, colors, pose = (
        torch.as_tensor(array, dtype=torch.float32, device=device) for array in (*parameters, T_camera_world)
    )
    image = rasterize(means.T, quats.T, scales.T, opacities[0], colors.T, pose, camera, filter_px2=filter_px2)
    return to_numpy(torch.cat([image.channels, image.inverse_depth[None], image.alpha[None]]))
