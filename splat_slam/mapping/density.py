"""Density control: which Gaussians go, and which become two."""

import math

import numpy as np
import torch
from torch import Tensor

from splat_slam.mapping.optimizer import PULL, SQUARED_GRADIENTS, VISITS
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import free_space_limits
from splat_slam.splats.conventions import NEAR_M
from splat_slam.splats.quaternions import rotate
from splat_slam.splats.table import LOG_SCALE, LOGIT, MEAN, QUAT

MIN_LOGIT = -2.5  # an opacity of 0.076
MAX_SCALE_M = 0.3
SEEN_THROUGH_PENALTY = 2.5  # in logits, so that one bad depth image removes nothing solid
SEEN_THROUGH_MARGIN = 1.5  # in depth tolerances

MIN_VISITS = 3
MIN_MEAN_PULL = 1.0  # loss for each pixel of movement
CLONE_BELOW_PX = 0.5
SPLIT_OFFSET, SPLIT_SHRINK = 0.6, 0.7  # of the longest axis


def record_pull(table: Tensor, d_means: Tensor, T_camera_world: Tensor, focal_px: float) -> None:
    """Adds one step's view-space gradient."""
    across, down = T_camera_world[:2, :3] @ d_means
    z = T_camera_world[2, :3] @ table[MEAN] + T_camera_world[2, 3]
    pull = (across * across).addcmul_(down, down).sqrt_()
    table[PULL].addcmul_(pull, z, value=1 / focal_px)
    table[VISITS].add_(pull.sign_())


def fade_seen_through(table: Tensor, image: IdealImage, T_camera_world: Tensor) -> None:
    """Takes opacity from Gaussians that stand where the keyframe measured empty space."""
    camera = image.camera
    limits = np.pad(free_space_limits(image.inverse_depth, SEEN_THROUGH_MARGIN), 1, constant_values=np.inf)
    x, y, z = torch.addmm(T_camera_world[:3, 3:], T_camera_world[:3, :3], table[MEAN])
    inverse_z = 1 / z.clamp(min=NEAR_M)
    column = (x * inverse_z * camera.fx + (camera.cx + 1.5)).clamp_(0, camera.width + 1).int()
    row = (y * inverse_z * camera.fy + (camera.cy + 1.5)).clamp_(0, camera.height + 1).int()
    limit = torch.as_tensor(limits, device=table.device).flatten().index_select(0, row * (camera.width + 2) + column)
    table[LOGIT] -= SEEN_THROUGH_PENALTY * ((inverse_z > limit) & (z > NEAR_M))


def prune_and_densify(table: Tensor, pixel_m: float, max_growth: int) -> tuple[Tensor, Tensor]:
    """Returns the new table, in the same order, and how many columns of it each old one became.

    `pixel_m` is the size of a pixel on the surface. A Gaussian that the loss keeps pulling at covers detail that it
    cannot show alone: it is cloned if small, and split along its longest axis otherwise.
    """
    longest = table[LOG_SCALE].amax(0)
    kept = (table[LOGIT][0] > MIN_LOGIT) & (longest < math.log(MAX_SCALE_M))
    pull = table[PULL] / table[VISITS].clamp(min=1) * (kept & (table[VISITS] >= MIN_VISITS))
    candidates = (pull > MIN_MEAN_PULL).nonzero()[:, 0]
    parents = candidates[pull[candidates].topk(min(max_growth, len(candidates))).indices]
    copies = kept.long()
    copies[parents] = 2

    pair = table[:, parents]
    log_scale, axis = pair[LOG_SCALE].max(0)
    is_split = log_scale > math.log(CLONE_BELOW_PX * pixel_m)
    direction = torch.nn.functional.one_hot(axis, 3).T.to(table.dtype)
    offset = rotate(pair[QUAT], direction, dim=0) * (SPLIT_OFFSET * log_scale.exp())
    pair[LOG_SCALE] += direction * is_split * math.log(SPLIT_SHRINK)
    pair[SQUARED_GRADIENTS.start :] = 0

    table = table.gather(1, torch.repeat_interleave(copies).expand(len(table), -1))
    second = copies.cumsum(0)[parents] - 1
    for columns, side in (second - 1, -1), (second, 1):
        table[:, columns] = torch.cat([pair[MEAN] + side * offset, pair[MEAN.stop :]])
    return table, copies
