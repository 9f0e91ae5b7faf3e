"""The CUDA back end: stock gsplat, with three extra channels for the depth of the surface."""

import torch
from torch import Tensor

from splat_slam.geometry.camera import Pinhole
from splat_slam.splats.conventions import JACOBIAN_MARGIN, NEAR_M, PIXEL_CENTRE
from splat_slam.splats.quaternions import rotate


def rasterize_with_gsplat(
    means: Tensor,
    quats: Tensor,
    scales: Tensor,
    opacities: Tensor,
    channels: Tensor,
    T_camera_world: Tensor,
    camera: Pinhole,
    filter_px2: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """The fields of a `Rendering`."""
    import gsplat

    if len(means) == 0:  # gsplat divides by the count, which kills the process; one that draws nothing stands in
        padded = (
            torch.cat([each, each.new_ones(1, *each.shape[1:])]) for each in (means, quats, scales, opacities, channels)
        )
        means, quats, scales, opacities, channels = padded
        opacities = 0 * opacities
    planes = _inverse_depth_planes(means, quats, scales, T_camera_world, camera, filter_px2)
    images, alphas, _ = gsplat.rasterization(
        means=means,
        quats=quats,
        scales=scales,
        opacities=opacities,
        colors=torch.cat([channels, planes], dim=1),
        viewmats=T_camera_world[None],
        Ks=means.new_tensor(camera.shifted(-PIXEL_CENTRE, -PIXEL_CENTRE).K)[None],
        width=camera.width,
        height=camera.height,
        near_plane=NEAR_M,
        eps2d=filter_px2,
        packed=False,
    )
    image = images[0].permute(2, 0, 1)
    x = (torch.arange(camera.width, device=means.device) - camera.cx) / camera.fx
    y = (torch.arange(camera.height, device=means.device) - camera.cy) / camera.fy
    return image[:-3], image[-3] * x + image[-2] * y[:, None] + image[-1], alphas[0, :, :, 0]


def _inverse_depth_planes(
    means: Tensor, quats: Tensor, scales: Tensor, T_camera_world: Tensor, camera: Pinhole, filter_px2: float
) -> Tensor:
    """[N, 3]: a Gaussian's inverse depth along the ray (x, y, 1) is that ray times its row. See cpu/project.py."""
    focal, centre = means.new_tensor([camera.fx, camera.fy]), means.new_tensor([camera.cx, camera.cy]) + PIXEL_CENTRE
    sides = means.new_tensor([camera.width, camera.height])
    R = T_camera_world[:3, :3]
    points = means @ R.T + T_camera_world[:3, 3]
    inverse_z = 1 / points[:, 2:].clamp(min=NEAR_M)
    slopes = points[:, :2] * inverse_z
    clamped = slopes.clamp(
        (-JACOBIAN_MARGIN * sides - centre) / focal, ((1 + JACOBIAN_MARGIN) * sides - centre) / focal
    )

    # Turning the camera's rows by the inverse quaternion gives their components along the Gaussian's axes.
    XY, Z = (rotate(quats[:, None], R[None], dim=2, inverse=True) * scales[:, None]).split([2, 1], dim=1)
    UV = (XY - clamped[:, :, None] * Z) * (focal * inverse_z)[:, :, None]
    U, V = UV.unbind(1)
    (uu, vv), uv = ((UV * UV).sum(2) + filter_px2).unbind(1), (U * V).sum(1)
    uz, vz = (UV * Z).sum(2).unbind(1)
    determinant = torch.linalg.cross(U, V).square().sum(1) + filter_px2 * (uu + vv - filter_px2)
    gain = torch.stack([vv * uz - uv * vz, uu * vz - uv * uz], dim=1) / determinant[:, None]
    tilt = -gain * focal * inverse_z**2
    return torch.cat([tilt, inverse_z - (tilt * slopes).sum(1, keepdim=True)], dim=1)
