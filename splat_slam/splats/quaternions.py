"""Rotation by quaternions, in torch."""

import torch
from torch import Tensor


def rotate(quats: Tensor, vectors: Tensor, dim: int, inverse: bool = False) -> Tensor:
    """Quaternions are wxyz, of any length. Both tensors have their components along `dim`, and broadcast."""
    w, xyz = torch.nn.functional.normalize(quats, dim=dim).split([1, 3], dim=dim)
    turned = 2 * torch.linalg.cross(xyz, vectors, dim=dim)
    return vectors + (-w if inverse else w) * turned + torch.linalg.cross(xyz, turned, dim=dim)
