"""Optimisation steps in torch, for CUDA. Tests hold the fused kernels to the same result."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, smooth_l1_loss

from splat_slam.arrays import Array
from splat_slam.kernels.lanes import BLOCK_SIDE
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.view import FADE_ALPHA, SURFACE_ALPHA
from splat_slam.mapping import losses, optimizer
from splat_slam.mapping.fitting import Fit, Task, fit_on_cpu
from splat_slam.mapping.optimizer import PARAMETERS, PULL, SQUARED_GRADIENTS, VISITS
from splat_slam.sensor.surface import depth_tolerance
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.splats.draw import GPU_SHORTAGE
from splat_slam.splats.rasterize import in_camera, rasterize_table, to_numpy
from splat_slam.splats.table import COLOR, LOG_SCALE, MEAN, ROWS, rows

Lent = dict[int, tuple[Array, Tensor]]


def fit_with_torch(tasks: Iterable[Task], device: str, workers: Workers = SERIAL) -> list[Fit]:
    """The device holds only the tables that these tasks see, and only until they are done.

    If its memory runs out, the steps so far are kept, and the `workers` take the rest on the CPU.
    """
    lent: Lent = {}
    figures, done, failed, waiting = [], [], None, iter(tasks)
    for task in waiting:
        try:
            figures.append(_step_on(device, lent, task))
        except RuntimeError as error:
            if not GPU_SHORTAGE.explains(error):
                raise
            failed = task
            break
        done.append((len(task.scene.tables), task.max_conflicts))
    while lent:
        table, tensor = lent.popitem()[1]
        table[:] = to_numpy(tensor)
    fits = [
        Fit(float(loss), np.array(gain), int(conflicts), bool(is_finite), range(0 if conflicts > limit else count))
        for (loss, conflicts, is_finite, *gain), (count, limit) in zip(map(to_numpy, figures), done)
    ]
    if failed:
        GPU_SHORTAGE.relieve()
        fits += fit_on_cpu(itertools.chain([failed], waiting), workers)
    return fits


def _step_on(device: str, lent: Lent, task: Task) -> Tensor:
    """It works on a copy, so a step that fails half way changes nothing."""
    for table in task.scene.tables:
        if id(table) not in lent:
            lent[id(table)] = table, torch.as_tensor(table, device=device)
    parts = [lent[id(table)][1] for table in task.scene.tables]
    joined = torch.cat([torch.empty(rows(task.scene.degree) + optimizer.STATE_ROWS, 0, device=device), *parts], dim=1)
    figures = _step(joined, task)
    for part, stepped in zip(parts, joined.split([part.shape[1] for part in parts], dim=1) if parts else ()):
        part.copy_(stepped)
    return figures


def _step(table: Tensor, task: Task) -> Tensor:
    """Returns its figures as a tensor, so that nothing waits for the device."""
    parameters, target = table[PARAMETERS].clone().requires_grad_(), table.new_tensor(task.target)
    seen = in_camera(parameters, task.scene)
    loss, gain, conflicts = mapping_loss(rasterize_table(seen, task.camera, task.filter_px2), target)
    gradient, d_seen = torch.autograd.grad(loss, (parameters, seen))

    is_finite, is_outdated = gradient.isfinite().all(dim=0), conflicts > task.max_conflicts
    moves = is_finite & ~is_outdated & (gradient != 0).any(dim=0)
    gradient, size = gradient[:ROWS].where(moves, 0), table[LOG_SCALE].amax(0).exp()
    gradient[MEAN] *= size
    step_sizes, small = table.new_tensor(np.array([optimizer.STEP_SIZES, optimizer.SMALL_GRADIENTS])[..., None])
    change = gradient * step_sizes / (table[SQUARED_GRADIENTS].addcmul_(gradient, gradient) + small**2).sqrt()
    change[MEAN] *= size
    table[:ROWS] -= change
    table[COLOR].clamp_(min=0)
    table[PULL] += (d_seen[0].hypot(d_seen[1]) * seen[2].detach() / task.camera.fx).where(moves, 0)
    table[VISITS] += moves
    return torch.cat([torch.stack([loss.detach(), conflicts, is_finite.all()]), gain])


def mapping_loss(planes: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, the exposure gain and the number of conflicts, as `losses` describes them."""
    color, (depth, alpha) = planes[:DEPTH_PLANE], planes[DEPTH_PLANE:]
    true_color, true_depth, inside = target[:DEPTH_PLANE], target[DEPTH_PLANE], target[ALPHA_PLANE]
    has_depth, counts = true_depth.sign(), (alpha > FADE_ALPHA) * inside
    gain = (((true_color * (has_depth * alpha)).sum((1, 2)) + 1) / ((color * has_depth).sum((1, 2)) + 1)).detach()
    per_alpha = counts / alpha.clamp(min=FADE_ALPHA)
    color, true_color = color * per_alpha * gain[:, None, None], true_color * counts
    depth, true_depth = depth * (per_alpha * has_depth), true_depth * counts
    loss = (
        smooth_l1_loss(color, true_color, reduction="sum", beta=losses.COLOR_KNEE)
        + losses.SSIM_WEIGHT * dissimilarity(color.mean(0), true_color.mean(0))
        + losses.DEPTH_WEIGHT * smooth_l1_loss(depth, true_depth, reduction="sum", beta=losses.INVERSE_DEPTH_KNEE)
        + losses.COVERAGE_WEIGHT * (has_depth * (1 - alpha)).sum()
    )
    is_far = (depth - true_depth).abs() > losses.CONFLICT_TOLERANCES * depth_tolerance(true_depth)
    return loss, gain, (avg_pool2d((is_far & (alpha > SURFACE_ALPHA)).float()[None], BLOCK_SIDE) == 1).sum()


def dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """D-SSIM of two grey images [H, W], summed over pixels."""
    mean_a, mean_b, mean_ab, mean_squares = avg_pool2d(torch.stack([a, b, a * b, a * a + b * b]), BLOCK_SIDE)
    product, squares = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    luminance = (2 * product + losses.SSIM_C1) / (squares + losses.SSIM_C1)
    structure = (2 * (mean_ab - product) + losses.SSIM_C2) / (mean_squares - squares + losses.SSIM_C2)
    return (1 - luminance * structure).sum() * (BLOCK_SIDE**2 / 2)
