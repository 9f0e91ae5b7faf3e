"""Where the network is asked along a ray.

The coarse pass looks up a grid at every step of the ray. A cell holds the chance that a step in it gets a fine sample,
which rises with the weight that samples there have had. A sample stands for the steps that were passed over too, so
its length is the step's divided by that chance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    floor,
    gather,
    lane,
    lane_bits,
    lane_numbers,
    lowest_set_bit,
    maximum,
)
from splat_slam.kernels.maths import clamp
from splat_slam.nerf.region import Region

# A place s along a ray, from 0 to 1, is at the distance HALFWAY · s / (1 - s). Steps are even in s.
HALFWAY, STEPS = 2.0, 1024
FIRST_STEP, END_STEP = 32, 976
CERTAIN = 255
"""The chance of 1 in a cell."""
GOLDEN = 0.618034

# The columns of a table of samples. X, Y and Z are squeezed, and count from the corner of the region's rim.
X, Y, Z, PLACE, DELTA, CHANCE, CELL, RAY = range(COLUMNS := 8)


@dataclass(frozen=True)
class Rays:
    """In the region's frame and unit, as float32."""

    origins: Array
    """[R, 3]"""
    directions: Array
    """[R, 3], of length 1."""
    phases: Array
    """[R], from 0 to 1: they shift the steps, and the choice among them."""


def directions_through(pixels: Array, pinhole: Pinhole, T_world_camera: Pose) -> tuple[Array, Array]:
    """For flat pixel indices [R]: unit directions in the world [R, 3], and the distance for each unit of depth [R]."""
    (rows, columns), (fx, fy, cx, cy) = np.divmod(pixels, pinhole.width), pinhole.intrinsics
    x, y = (columns.astype(np.float32) - cx) / fx, (rows.astype(np.float32) - cy) / fy
    stretch = np.sqrt(x * x + y * y + 1)
    return (np.array([x, y, np.ones_like(x)]) / stretch).T @ T_world_camera[:3, :3].T.astype(np.float32), stretch


def place_at(inverse_distance: Array) -> Array:
    return 1 / (1 + HALFWAY * inverse_distance)


def inverse_distance_at(place: Array) -> Array:
    return (1 - place) / (HALFWAY * place)


class Sampler:
    """Hands out the samples of some rays from front to back, a few at a time."""

    def __init__(self, region: Region, chances: Array, rays: Rays, least_chance: float) -> None:
        box = np.array([*region.half_sides, region.rim], np.float32)
        self._given = rays.origins, rays.directions, rays.phases, box, chances, least_chance
        self._steps = np.full(len(rays.phases), FIRST_STEP)

    def take(self, rays: Array, quota: int) -> Array:
        """[N, COLUMNS]: up to `quota` more for each of the rays with these numbers."""
        samples = np.empty((len(rays) * quota, COLUMNS), np.float32)
        return samples[: _march(rays, quota, *self._given, self._steps, samples)]


@helper
def _squeezed(x: Lanes, half_side: float, rim: float) -> Lanes:
    inner = clamp(x, -half_side, half_side)
    return inner + (x - inner) * rim / (rim + absolute(x - inner)) + (half_side + rim)


@helper
def _cell_along(x: Lanes, half_side: float, rim: float, cells: int) -> Lanes:
    return clamp(floor(x * (cells / (2 * (half_side + rim)))), 0.0, cells - 1)


@kernel
def _march(
    rays: Array,
    quota: int,
    origins: Array,
    directions: Array,
    phases: Array,
    box: Array,
    chances: Array,
    least_chance: float,
    steps: Array,
    samples: Array,
) -> int:
    count, (nx, ny, nz), (hx, hy, hz, rim) = 0, chances.shape, (box[0], box[1], box[2], box[3])
    for ray in rays:
        step, phase, full = steps[ray], phases[ray], count + quota
        while step < END_STEP and count < full:
            numbers = lane_numbers() + step
            place = (numbers + phase) * (1 / STEPS)
            growth = 1.0 / (1.0 - place)
            distance = HALFWAY * place * growth
            x = _squeezed(origins[ray, 0] + distance * directions[ray, 0], hx, rim)
            y = _squeezed(origins[ray, 1] + distance * directions[ray, 1], hy, rim)
            z = _squeezed(origins[ray, 2] + distance * directions[ray, 2], hz, rim)
            cell = (_cell_along(x, hx, rim, nx) * ny + _cell_along(y, hy, rim, ny)) * nz + _cell_along(z, hz, rim, nz)
            chance = maximum(gather(chances, cell, 0) * (1 / CERTAIN), least_chance)
            draw = numbers * GOLDEN + phase * STEPS  # its fractions are spread evenly over any run of steps
            chosen, taken = lane_bits((draw - floor(draw) < chance) & (numbers < END_STEP)), WIDTH
            while chosen:
                at = lowest_set_bit(chosen)
                if count == full:
                    taken = at
                    break
                samples[count, X], samples[count, Y], samples[count, Z] = lane(x, at), lane(y, at), lane(z, at)
                samples[count, PLACE], samples[count, CHANCE] = lane(place, at), lane(chance, at)
                samples[count, DELTA] = HALFWAY / STEPS * lane(growth, at) ** 2 / lane(chance, at)
                samples[count, CELL], samples[count, RAY] = lane(cell, at), ray
                chosen, count = chosen & (chosen - 1), count + 1
            step += taken
        steps[ray] = step
    return count
