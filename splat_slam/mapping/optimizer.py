"""Gaussians under optimisation, and the step that improves them.

A training table [ROWS, N] holds each Gaussian's parameters and all that the optimiser and density control know about
it in one column, so that selecting or copying columns can never part them.

The optimiser is Adagrad. A Gaussian is born mid-run and drawn in only a few steps, and Adagrad gives each its own
schedule for free: a full first step, smaller ones as it settles, and none while it is out of view.
"""

import torch
from torch import Tensor

from splat_slam.splats import table as gaussians
from splat_slam.splats.table import COLOR, GROUPS, MEAN

PARAMETERS = slice(0, gaussians.ROWS)
SQUARED_GRADIENTS = slice(gaussians.ROWS, 2 * gaussians.ROWS)
PULL, VISITS = 2 * gaussians.ROWS, 2 * gaussians.ROWS + 1
"""The sum of the view-space gradient's length over the steps that drew the Gaussian, and the number of those."""
ROWS = VISITS + 1

# For each group of parameters. A mean's step and gradient are in units of the Gaussian's size.
STEP_SIZES = [0.25, 0.1, 0.2, 0.6, 0.05]
# Gradients well below these, summed over pixels, take a smaller step than the full one.
SMALL_GRADIENTS = [1.0, 0.5, 0.5, 0.2, 2.0]
SETTLED_GRADIENTS = 5.0  # in small ones


def training_table(table: Tensor) -> Tensor:
    return torch.cat([table, table.new_zeros(ROWS - gaussians.ROWS, table.shape[1])])


def settled_table(table: Tensor) -> Tensor:
    """For Gaussians that were optimised before, and should not start with full steps again."""
    table = training_table(table)
    for group, small in zip(GROUPS, SMALL_GRADIENTS):
        table[SQUARED_GRADIENTS][group] = (SETTLED_GRADIENTS * small) ** 2
    return table


def step(table: Tensor, gradients: tuple[Tensor, ...], size: Tensor) -> None:
    """Moves the table against the gradients of its groups, which are used up. `size` [N] is in metres."""
    gradients[0].mul_(size)
    for group, gradient, step_size, small in zip(GROUPS, gradients, STEP_SIZES, SMALL_GRADIENTS):
        spread = table[SQUARED_GRADIENTS][group].addcmul_(gradient, gradient).add(small**2).sqrt_()
        table[group].addcdiv_(gradient.mul_(size) if group is MEAN else gradient, spread, value=-step_size)
    table[COLOR].clamp_(min=0)
