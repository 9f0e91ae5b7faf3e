"""The rasteriser as its equations, in float64 PyTorch: every Gaussian against every pixel."""

import torch


def rotation_matrices(quats):
    w, x, y, z = (quats / quats.norm(dim=1, keepdim=True)).unbind(1)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)


def project(means, quats, scales, viewmat, K, width, height, eps2d):
    """Centres [N, 2] in gsplat's pixels, depths [N], and the covariances [N, 3, 3] of (u, v, z)."""
    axes = viewmat[:3, :3] @ rotation_matrices(quats) * scales[:, None]
    x, y, z = (means @ viewmat[:3, :3].T + viewmat[:3, 3]).unbind(1)
    fx, fy, cx, cy = K[0, 0], K[1, 1], K[0, 2], K[1, 2]
    tx = (x / z).clamp((-0.15 * width - cx) / fx, (1.15 * width - cx) / fx)
    ty = (y / z).clamp((-0.15 * height - cy) / fy, (1.15 * height - cy) / fy)
    zero = torch.zeros_like(z)
    J = torch.stack([fx / z, zero, -fx * tx / z, zero, fy / z, -fy * ty / z, zero, zero, zero + 1], 1).reshape(-1, 3, 3)
    covariances = (J @ axes) @ (J @ axes).mT + torch.diag(z.new_tensor([eps2d, eps2d, 0]))
    return torch.stack([fx * x / z + cx, fy * y / z + cy], dim=1), z, covariances


def rasterize(means, quats, scales, opacities, colors, viewmat, K, width, height, eps2d=0.3, near_plane=0.01):
    """Channels [C, H, W], inverse depth [H, W] and alpha [H, W]."""
    centres, z, covariances = project(means, quats, scales, viewmat, K, width, height, eps2d)
    order = torch.argsort(z, stable=True)
    order = order[z[order] >= near_plane]
    centres, z, covariances, opacities, colors = (each[order] for each in (centres, z, covariances, opacities, colors))

    pixels = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), dim=2) + 0.5
    offsets = pixels[None] - centres[:, None, None]
    whitened = torch.einsum("nij,nhwj->nhwi", torch.linalg.inv(covariances[:, :2, :2]), offsets)
    alphas = (opacities[:, None, None] * torch.exp(-0.5 * (offsets * whitened).sum(3))).clamp(max=0.999)
    alphas = alphas * (alphas >= 1 / 255)
    after = torch.cumprod(1 - alphas, dim=0)
    weights = alphas * after / (1 - alphas) * (after > 1e-4)

    z = z[:, None, None]
    inverse_depths = 1 / z - torch.einsum("ni,nhwi->nhw", covariances[:, 2, :2], whitened) / z**2
    return torch.einsum("nhw,nc->chw", weights, colors), (weights * inverse_depths).sum(0), weights.sum(0)
