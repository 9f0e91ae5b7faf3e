"""Gaussians under optimisation, and the step that improves them.

A training table holds each Gaussian's parameters and all that the optimiser and density control know about
it in one column, so that selecting or copying columns can never part them.

The optimiser is Adagrad. A Gaussian is born mid-run and drawn in only a few steps, and Adagrad gives each its own
schedule for free: a full first step, smaller ones as it settles, and none while it is out of view. A long
refinement lets the sums of squares fade, which makes it RMSprop.
"""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    align_stack,
    any_lane,
    load,
    maximum,
    spread,
    sqrt,
    store,
    store_where,
    where,
)
from splat_slam.kernels.maths import Vector, multiply, read_row, scale
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.project import BEGIN, END, FIRST_SPLAT, gradients_of, sum_entries, table_of, terms_towards
from splat_slam.splats.table import COLOR_ROW, GROUPS, QUAT_ROW

COUNT = gaussians.ROWS
STATE_ROWS = COUNT + 3
# The state is counted from the end, because harmonics may come before it.
PARAMETERS, SQUARED_GRADIENTS = slice(0, -STATE_ROWS), slice(-STATE_ROWS, -3)
PULL, VISITS = -3, -2
"""The sum of the view-space gradient's length over the steps that drew the Gaussian, and the number of those."""
SEEDED_AT = -1
"""The depth at which it was measured, or 0 if that is not known."""


def by_group(*values: float) -> Array:
    return np.repeat(np.array(values, np.float32), [group.stop - group.start for group in GROUPS])


# For each parameter. A mean's step and gradient are in units of the Gaussian's size.
STEP_SIZES = by_group(0.25, 0.1, 0.2, 0.6, 0.05)
# Gradients well below these, summed over pixels, take a smaller step than the full one.
SMALL_GRADIENTS = by_group(1.0, 0.5, 0.5, 0.2, 2.0)
SETTLED_GRADIENTS = 5.0  # in small ones

UNTOUCHED, STEPPED, NOT_FINITE = range(3)


class Rates(NamedTuple):
    step_sizes: Array = STEP_SIZES
    small_gradients: Array = SMALL_GRADIENTS
    memory: float = 1.0
    """The share of the squared gradients that a step keeps."""
    harmonic_share: float = 0.0
    """Of the colour's step, that the harmonics take too."""
    harmonic_shrink: float = 0.0
    """The share of the harmonics that a step takes away, so that they hold only what many views agree on."""


def training_table(table: Array) -> Array:
    training = np.zeros((len(table) + STATE_ROWS, table.shape[1]), np.float32)
    training[PARAMETERS] = table
    return training


def settled_table(table: Array) -> Array:
    """For Gaussians that were optimised before, and should not start with full steps again."""
    table = training_table(table)
    table[SQUARED_GRADIENTS] = (SETTLED_GRADIENTS * SMALL_GRADIENTS[:, None]) ** 2
    return table


@helper
def _put(table: Array, row: int, at: int, chosen: Lanes, values: Lanes) -> None:
    store_where(table, row * table.shape[1] + at, chosen, values)


@helper
def _step_harmonics(
    table: Array, at: int, moves: Lanes, terms: tuple[Lanes, ...], change: Vector, shrink: float
) -> None:
    for term in range((len(table) - STATE_ROWS - COUNT) // 3):
        for channel in range(3):
            row = COUNT + 3 * term + channel
            _put(table, row, at, moves, read_row(table, row, at) * (1.0 - shrink) - change[channel] * terms[term])


@kernel
def step(
    first: int,
    end: int,
    parts: Array,
    poses: Array,
    lens: Array,
    footprints: Array,
    first_entry: Array,
    entry_gradients: Array,
    step_sizes: Array,
    small_gradients: Array,
    memory: float,
    harmonic_share: float,
    harmonic_shrink: float,
    outcomes: Array,
) -> None:
    """The second half of the rasteriser's backward pass, with each gradient used at once on the training tables."""
    align_stack()
    scratch, state = np.empty(WIDTH * WIDTH, np.float32), COUNT + 3 * int(lens[8])
    rows = state + STATE_ROWS
    for number in range(first, end):
        part, outcomes[number] = parts[number], UNTOUCHED
        table = table_of(part, rows)
        for at in range(part[BEGIN], part[END], WIDTH):
            place = part[FIRST_SPLAT] + at - part[BEGIN]
            if first_entry[place] == first_entry[place + WIDTH]:
                continue
            d_splat = sum_entries(entry_gradients, first_entry, place, scratch)
            p, d_centre, _, d = gradients_of(table, at, poses[number], lens, d_splat)
            size, d_logit = maximum(maximum(p.size[0], p.size[1]), p.size[2]), (d[10] * p.opacity * (1.0 - p.opacity),)
            d = scale(d[0:3], size) + d[3:7] + multiply(d[7:10], p.size) + d_logit + d[11:14]
            length = spread(0.0)
            for gradient in d:
                length += absolute(gradient)
            visible = load(footprints, place) > 0.0
            if any_lane(visible & (where(length < np.inf, 0.0, 1.0) > 0.0)):
                outcomes[number] = NOT_FINITE
            moves = visible & (length > 0.0) & (length < np.inf)
            if not any_lane(moves):
                continue
            outcomes[number] = max(outcomes[number], STEPPED)
            for row in range(COUNT):
                squares = read_row(table, state + row, at) * memory + d[row] * d[row]
                change = d[row] * step_sizes[row] / sqrt(squares + small_gradients[row] ** 2)
                store(scratch, row * WIDTH, change)
                value = read_row(table, row, at) - (change * size if row < QUAT_ROW else change)
                _put(table, state + row, at, moves, squares)
                _put(table, row, at, moves, maximum(value, 0.0) if row >= COLOR_ROW else value)
            if harmonic_share:
                at_red = COLOR_ROW * WIDTH
                color_change = load(scratch, at_red), load(scratch, at_red + WIDTH), load(scratch, at_red + 2 * WIDTH)
                terms = terms_towards(p.centre, poses[number])
                _step_harmonics(table, at, moves, terms, scale(color_change, harmonic_share), harmonic_shrink)
            pull = sqrt(d_centre[0] * d_centre[0] + d_centre[1] * d_centre[1]) * p.centre[2] * (1 / lens[0])
            _put(table, rows + PULL, at, moves, read_row(table, rows + PULL, at) + pull)
            _put(table, rows + VISITS, at, moves, read_row(table, rows + VISITS, at) + 1.0)
