"""The differentiable rasteriser: one function, with a back end for each device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.splats import harmonics
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.cuda import rasterize_with_gsplat
from splat_slam.splats.table import COLOR, GROUPS, MEAN, QUAT, ROWS, Scene, quaternion_product, rows


class Rendering(NamedTuple):
    """Sums over each pixel's splats, weighted by their share of its light. Divide by alpha for a mean."""

    channels: Tensor
    """[C, H, W]: the colours, then the features."""
    inverse_depth: Tensor
    """[H, W], in 1/m: where the pixel's ray passes the densest part of each Gaussian."""
    alpha: Tensor
    """[H, W]"""


def rasterize(
    means: Tensor,
    quats: Tensor,
    scales: Tensor,
    opacities: Tensor,
    colors: Tensor,
    T_camera_world: Tensor,
    camera: Pinhole,
    *,
    sh_degree: int | None = None,
    features: Tensor | None = None,
    filter_px2: float = FILTER_PX2,
    workers: Workers = SERIAL,
) -> Rendering:
    """Draws Gaussians as gsplat does, on their device, with a gradient for every tensor.

    Args:
        means: [N, 3]
        quats: [N, 4], wxyz, of any length.
        scales: [N, 3], standard deviations.
        opacities: [N], from 0 to 1.
        colors: [N, C], or spherical harmonics [N, K, 3] when `sh_degree` is given.
        T_camera_world: [4, 4]
        camera: with ROS's pixel centres; the half pixel that gsplat expects is added here.
        features: [N, F], blended like colours.
        filter_px2: the variance added to every splat.
        workers: threads for the CPU back end.
    """
    if sh_degree is not None:
        colors = harmonics.shade(colors, means - torch.linalg.inv(T_camera_world)[:3, 3], sh_degree)
    channels = colors if features is None else torch.cat([colors, features], dim=1)
    if means.is_cuda:
        images = rasterize_with_gsplat(means, quats, scales, opacities, channels, T_camera_world, camera, filter_px2)
        return Rendering(*images)

    # The CPU kernels blend three channels at a time.
    geometry, view = (means.T, quats.T, scales.T, opacities[None]), (T_camera_world, camera, filter_px2, workers)
    count = channels.shape[1]
    padded = torch.nn.functional.pad(channels.T, (0, 0, 0, -count % 3)) if count % 3 else channels.T
    if len(padded) == count == 3:
        return Rendering(*_CpuRasterize.apply(*geometry, padded, *view))
    passes = [Rendering(*_CpuRasterize.apply(*geometry, triple, *view)) for triple in padded.split(3)]
    return passes[0]._replace(channels=torch.cat([each.channels for each in passes])[:count])


def in_camera(table: Tensor, scene: Scene) -> Tensor:
    """Moves a scene's tables, which lie side by side in `table`, into the camera's frame, and shades them."""
    counts = table.new_tensor([each.shape[1] for each in scene.tables], dtype=torch.int64)
    matrices = np.reshape([(T, quaternion_product(T)) for T in scene.T_camera_table], (-1, 2, 4, 4))
    T, turn = table.new_tensor(matrices).repeat_interleave(counts, dim=0, output_size=table.shape[1]).unbind(1)
    means, quats = (T[:, :3, :3] * table[MEAN].T[:, None]).sum(2) + T[:, :3, 3], (turn * table[QUAT].T[:, None]).sum(2)
    colors = table[COLOR]
    if scene.degree:
        directions = (T[:, :3, :3] * means.detach()[:, :, None]).sum(1)
        constant = (colors - harmonics.COLOR_OFFSET) / harmonics.CONSTANT
        coefficients = torch.cat([constant, table[ROWS : rows(scene.degree)]]).T.unflatten(1, (-1, 3))
        colors = harmonics.shade(coefficients, directions, scene.degree).T
    return torch.cat([means.T, quats.T, table[QUAT.stop : COLOR.start], colors])


def rasterize_table(table: Tensor, camera: Pinhole, filter_px2: float) -> Tensor:
    """Draws a table in the camera's frame, as an image like `Raster.image`."""
    means, quats, log_scales, logits, colors = (table[group].T for group in GROUPS)
    activated = means, quats, log_scales.exp(), logits[:, 0].sigmoid(), colors
    image = rasterize(*activated, torch.eye(4, device=table.device), camera, filter_px2=filter_px2)
    return torch.cat([image.channels, image.inverse_depth[None], image.alpha[None]])


def to_numpy(tensor: Tensor) -> Array:
    """The one crossing from torch to numpy. On the CPU the two share their memory."""
    return tensor.detach().cpu().numpy()


class _CpuRasterize(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        *groups, T_camera_world, camera, filter_px2, workers = arguments
        table = np.ascontiguousarray(np.concatenate([to_numpy(each) for each in groups], dtype=np.float32))
        scene = Scene([table], to_numpy(T_camera_world)[None])
        context.raster = Raster(scene, camera, filter_px2, workers, is_activated=True)
        image = context.raster.image
        planes = tuple(map(torch.from_numpy, (image[:DEPTH_PLANE], image[DEPTH_PLANE], image[ALPHA_PLANE])))
        context.save_for_backward(*planes)  # the raster shares their memory, so torch must watch for edits
        return planes  # type: ignore[return-value]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, d_color: Tensor, d_depth: Tensor, d_alpha: Tensor) -> tuple[Tensor | None, ...]:
        _ = context.saved_tensors  # raises if one was edited in place
        d_rows, d_pose = context.raster.backward(to_numpy(torch.cat([d_color, d_depth[None], d_alpha[None]])))
        return *map(torch.from_numpy, (*(d_rows[group] for group in GROUPS), d_pose)), None, None, None
