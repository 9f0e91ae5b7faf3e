"""The floor that the robot drives on, and what stands on it.

No map is exactly level, so each tile, a column of bricks, has its own floor height. It follows from its neighbour's.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import PlanningSettings
from splat_slam.kernels.compiler import kernel
from splat_slam.planning.voxels import (
    FREE,
    OCCUPIED,
    PLACES,
    SIDE,
    Bricks,
    Derived,
    Voxels,
    is_open,
    place_of,
    state_at,
)

Tile = tuple[int, int]

BLOCKED, UNSEEN, SUPPORTED, DROP = 1, 2, 4, 8  # what a column of voxels shows
GRID_UNKNOWN, GRID_FREE, GRID_OCCUPIED = -1, 0, 100
MAX_RISE_M, MIN_FLOOR_M2 = 0.08, 0.08  # from one tile to the next; and the least of a tile that tells
FLOOR_SHARE, SEED_RADIUS_M = 0.15, 4.0  # with no base, the floor is the lowest level that has this share of the largest
LOW_SHARE = 0.15  # of a tile's floor lies below its height, so that a low platform does not raise that
MAX_SHADOW_M = 0.6  # an edge hides the start of the drop behind it
ON_THE_FLOOR_M = 0.3


@dataclass(frozen=True)
class Ground:
    """Images are [X, Y], with one cell for each column of voxels."""

    corner_m: Array
    settings: PlanningSettings
    heights_m: Array
    """Of the floor, for each tile."""
    shows: Array
    trail: Array
    """[N, 3]: where the robot has stood."""

    def cells_of(self, positions: Array) -> tuple[Array, Array]:
        """Anything outside lands on the rim, where nothing is known."""
        cells = np.floor((positions[:, :2] - self.corner_m) / self.settings.voxel_m)
        x, y = cells.clip(0, np.subtract(self.shows.shape, 1)).astype(int).T
        return x, y

    def height_at(self, positions: Array) -> Array:
        x, y = self.cells_of(positions)
        return self.heights_m[x // SIDE, y // SIDE]

    @cached_property
    def grid(self) -> Array:
        """int8, with the values of an OccupancyGrid."""
        is_free = (self._is_supported & (self.shows & UNSEEN == 0)) | (self._to_trail_m <= self.settings.robot_radius_m)
        is_occupied = (self.shows & BLOCKED > 0) | self._is_drop
        return np.select([is_occupied, is_free], [GRID_OCCUPIED, GRID_FREE], GRID_UNKNOWN).astype(np.int8)

    @cached_property
    def to_drop_m(self) -> Array:
        return self._distances_m(self._is_drop)

    @cached_property
    def to_unseen_floor_m(self) -> Array:
        is_driven = self._to_trail_m <= self.settings.robot_radius_m + 2 * self.settings.voxel_m
        return self._distances_m(~(self._is_supported | is_driven | (self.shows & BLOCKED > 0)))

    @cached_property
    def _is_supported(self) -> Array:
        """A lone cell that no reading fell in is no hole."""
        seen = (self.shows & SUPPORTED > 0).view(np.uint8)
        return (seen > 0) | ((cv2.boxFilter(seen, -1, (3, 3), normalize=False) >= 7) & (self.shows & DROP == 0))

    @cached_property
    def _is_drop(self) -> Array:
        drop, may_be = self.shows & DROP, ~self._is_supported & (self._to_trail_m > self.settings.robot_radius_m)
        for _ in range(math.ceil(MAX_SHADOW_M / self.settings.voxel_m) if drop.any() else 0):
            drop = cv2.dilate(drop, None) * may_be
        return drop > 0

    @cached_property
    def _to_trail_m(self) -> Array:
        stood = np.zeros(self.shows.shape, bool)
        stood[self.cells_of(self.trail[np.abs(self.trail[:, 2] - self.height_at(self.trail)) < ON_THE_FLOOR_M])] = True
        return self._distances_m(stood)

    def _distances_m(self, mask: Array) -> Array:
        if not mask.any():
            return np.full(mask.shape, np.inf, np.float32)
        return self.settings.voxel_m * cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


class GroundFinder:
    def __init__(self, settings: PlanningSettings) -> None:
        self._settings, self._levels, self._columns = settings, Derived[Array](), Derived[Array]()

    def find(self, bricks: Bricks, voxels: Voxels, trail: Array) -> Ground | None:
        """`trail` is as `sweep` takes it. None until a floor has been seen or stood on."""
        settings, stacks = self._settings, defaultdict[Tile, list[Array | None]](list)
        for key in sorted(bricks):
            stacks[key[:2]].append(bricks[key])
        levels = {
            tile: self._levels.get(tile, stack, partial(_levels, voxels, *tile)) for tile, stack in stacks.items()
        }
        if not (seed := self._seed(levels, trail)):
            return None
        shape, low = voxels.addresses.shape[:2], np.array(voxels.low[:2])
        heights, shows = self._spread(levels, *seed, low, shape), np.full(np.multiply(shape, SIDE), UNSEEN, np.uint8)
        band = settings.step_m / settings.voxel_m, settings.band_top_m / settings.voxel_m
        for tile, stack in stacks.items():
            x, y = np.subtract(tile, low).tolist()
            make = partial(_columns, voxels, *tile, heights[x, y], *band)
            shows[x * SIDE : (x + 1) * SIDE, y * SIDE : (y + 1) * SIDE] = self._columns.get(
                tile, stack, make, heights[x, y]
            )
        corner_m = low * SIDE * settings.voxel_m
        return Ground(corner_m, settings, heights * settings.voxel_m, shows, trail[trail[:, 3] > 0, :3])

    def _seed(self, levels: dict[Tile, Array], trail: Array) -> tuple[Tile, float] | None:
        """A tile and its floor's height, in voxels."""
        voxel_m = self._settings.voxel_m
        if not (len(trail) and levels):
            return None
        stood = trail[trail[:, 3] > 0]
        start = (stood if len(stood) else trail)[0, :3] / voxel_m
        near = [tile for tile in levels if math.dist(np.add(tile, 0.5) * SIDE, start[:2]) < SEED_RADIUS_M / voxel_m]
        heights = np.concatenate([np.empty(0), *(levels[tile] for tile in near)]) - start[2]
        low, high = (-ON_THE_FLOOR_M / voxel_m, MAX_RISE_M / voxel_m) if len(stood) else (-np.inf, 0)
        values, support = self._support(heights[(low < heights) & (heights < high)])
        strong = values[support >= max(1, FLOOR_SHARE * support.max(initial=0))]
        if len(stood):  # a base is often at the height of the axle
            below = strong[np.abs(strong).argmin()] if len(strong) and self._settings.base_height_m is None else 0
            return (math.floor(start[0] / SIDE), math.floor(start[1] / SIDE)), start[2] + below
        if not len(strong):
            return None
        lowest = start[2] + strong[0]
        return max(near, key=lambda tile: np.count_nonzero(np.abs(levels[tile] - lowest) <= 1)), lowest

    def _support(self, heights: Array) -> tuple[Array, Array]:
        """Each height, and how many lie within half a voxel of it, or 0 if too few do."""
        values, heights = np.unique(heights), np.sort(heights)
        support = heights.searchsorted(values + 0.5, "right") - heights.searchsorted(values - 0.5)
        return values, support * (support * self._settings.voxel_m**2 >= MIN_FLOOR_M2)

    def _spread(
        self, levels: dict[Tile, Array], seed: Tile, height: float, low: Array, shape: tuple[int, ...]
    ) -> Array:
        """Along tiles where the floor was seen, before any others."""
        heights, rise, done = np.full(shape, height), MAX_RISE_M / self._settings.voxel_m, set()
        waiting = deque([(seed, height)])
        while waiting:
            tile, height = waiting.popleft()
            if tile in done or tile not in levels:
                continue
            done.add(tile)
            near = levels[tile][slice(*levels[tile].searchsorted((height - rise, height + rise)))]
            if is_seen := len(near) * self._settings.voxel_m**2 >= MIN_FLOOR_M2:
                height = near[int(LOW_SHARE * len(near))]
            heights[tile[0] - low[0], tile[1] - low[1]] = height
            onward = [((tile[0] + x, tile[1] + y), height) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
            waiting.extendleft(onward) if is_seen else waiting.extend(onward)
        return heights


@kernel
def _levels(voxels: Voxels, i: int, j: int) -> Array:
    """The heights, rising, of a tile's surface points that have free space above them."""
    bottom, top = voxels.low[2] * SIDE, (voxels.low[2] + voxels.addresses.shape[2]) * SIDE
    counts = np.zeros((top - bottom) * PLACES, np.int64)
    for x in range(i * SIDE, (i + 1) * SIDE):
        for y in range(j * SIDE, (j + 1) * SIDE):
            below = 0
            for z in range(bottom + SIDE, top - SIDE):
                state = state_at(voxels, x, y, z)
                if below >= OCCUPIED and FREE <= state < OCCUPIED:
                    counts[(z - 1 - bottom) * PLACES + below % PLACES] += 1
                below = state
    return bottom + (np.repeat(np.arange(len(counts)), counts) + 0.5) / PLACES


@kernel
def _columns(voxels: Voxels, i: int, j: int, floor: float, step: float, top: float) -> Array:
    shows = np.zeros((SIDE, SIDE), np.uint8)
    for x in range(SIDE):
        for y in range(SIDE):
            for z in range(math.floor(floor - step) - 1, math.floor(floor + top) + 1):
                state, height = state_at(voxels, i * SIDE + x, j * SIDE + y, z), z + 0.5 - floor
                if state >= OCCUPIED:
                    height += place_of(state, 2) - 0.5
                    shows[x, y] |= BLOCKED if height >= step else SUPPORTED if height > -step else 0
                elif height >= step and not is_open(state):
                    shows[x, y] |= UNSEEN
                elif height <= 0.5 - step and state >= FREE:
                    shows[x, y] |= DROP
            if shows[x, y] & SUPPORTED:  # as under a table's edge or a grating, one may see below what bears
                shows[x, y] &= ~DROP
    return shows
