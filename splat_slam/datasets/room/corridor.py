"""The square cells that corridors are made of. A straight one runs along x, and a corner joins west to north."""

import math
from enum import Enum, auto

import numpy as np

from splat_slam.datasets.room import building, fittings
from splat_slam.datasets.room.building import EAST, NORTH, OVERLAP_M, SOUTH, THICKNESS_M, TRIM, WEST, on_wall
from splat_slam.datasets.room.materials import Color, Material, pick, plaster, tiles
from splat_slam.datasets.room.palette import CARPETS, FEATURE_WALLS, WALLS, WHITE
from splat_slam.datasets.room.scene import Light, Piece
from splat_slam.datasets.room.solids import Solid, box, placed, pose

HEIGHT_M = 2.6
LAMP_POWER, LAMP_DROP_M = (0.95, 0.92, 0.84), 0.4
COARSENESS = 2.0
FEATURE_WALL_CHANCE = 0.25
FLOOR_TILES, CEILING_TILES = 6, 4  # across a cell


class Wall(Enum):
    FURNISHED = auto()
    BARE = auto()
    RIBBED = auto()
    DOORWAY = auto()


def ceiling_light(x: float, y: float, power: Color) -> Light:
    return Light((x, y, HEIGHT_M - LAMP_DROP_M), (0.5, 0.5, 0.0), power, 5)


def decks(width: float, depth: float, floor: Material, ceiling: Material) -> list[Solid]:
    """A floor and a ceiling."""
    size = (width + OVERLAP_M, depth + OVERLAP_M, THICKNESS_M)
    return [box((0, 0, -THICKNESS_M), size, floor), box((0, 0, HEIGHT_M), size, ceiling)]


def wall(start: float, end: float, thickness: float, paint: Color) -> list[Solid]:
    """A length of wall along x, with its skirting. It faces +y from y = 0."""
    middle, length = (start + end) / 2, end - start + OVERLAP_M
    slab = box((middle, -thickness / 2, -OVERLAP_M), (length, thickness, HEIGHT_M + 2 * OVERLAP_M), plaster(paint))
    return [slab, box((middle, 0.009, 0), (length, 0.018, 0.11), TRIM)]


def wall_with_doorway(length: float, thickness: float, paint: Color) -> list[Solid]:
    width, height = fittings.DOORWAY_M
    lintel = box((0, -thickness / 2, height), (width, thickness, HEIGHT_M - height + OVERLAP_M), plaster(paint))
    return [
        *wall(-length / 2, -width / 2, thickness, paint),
        *wall(width / 2, length / 2, thickness, paint),
        lintel,
        *building.door_frame(width - 0.02, height - 0.01),
    ]


class Corridors:
    """Makes cells of one size and style. Each has a lamp in its middle, so that their light joins without a seam."""

    def __init__(self, cell_m: float, width_m: float, rng: np.random.Generator) -> None:
        self._cell_m, self._width_m, self._rng = cell_m, width_m, rng
        self._thickness_m = (cell_m - width_m) / 2
        self._paint = pick(WALLS, rng)
        floor, ceiling = tiles(pick(CARPETS, rng), FLOOR_TILES, 1.0), tiles(WHITE, CEILING_TILES, 0.12)
        self._decks = decks(cell_m, cell_m, floor, ceiling)

    def straight(self, left: Wall, right: Wall) -> Piece:
        return self._piece(self._side(NORTH, left) + self._side(SOUTH, right), (WEST, EAST))

    def corner(self) -> Piece:
        inner, outer, thickness = self._width_m / 2, self._cell_m / 2, self._thickness_m
        pillar = box(
            (thickness / 2 - outer, outer - thickness / 2, 0), (thickness, thickness, HEIGHT_M), plaster(self._paint)
        )
        solids = [
            pillar,
            *self._on(SOUTH, wall(-outer, outer, thickness, self._any_paint()) + fittings.any_fitting(self._rng)),
            *self._on(EAST, wall(-inner, outer, thickness, self._any_paint()) + fittings.any_fitting(self._rng)),
        ]
        return self._piece(solids, (WEST, NORTH))

    def _any_paint(self) -> Color:
        return pick(FEATURE_WALLS, self._rng) if self._rng.random() < FEATURE_WALL_CHANCE else self._paint

    def _on(self, side: int, solids: list[Solid]) -> list[Solid]:
        return placed(solids, on_wall((self._width_m, self._width_m, HEIGHT_M), side, 0))

    def _side(self, side: int, kind: Wall) -> list[Solid]:
        half, rng = self._cell_m / 2, self._rng
        if kind is Wall.DOORWAY:
            sign = placed(fittings.sign(rng), pose((rng.choice([-1, 1]) * 0.95, 0, 1.5)))
            return self._on(side, wall_with_doorway(self._cell_m, self._thickness_m, self._paint) + sign)
        solids = wall(-half, half, self._thickness_m, self._any_paint() if kind is Wall.FURNISHED else self._paint)
        if kind is not Wall.BARE:
            solids += fittings.any_fitting(rng) if kind is Wall.FURNISHED else fittings.rib(HEIGHT_M, rng)
        return self._on(side, solids)

    def _piece(self, solids: list[Solid], open_sides: tuple[int, int]) -> Piece:
        bare = [*self._decks, *self._side(NORTH, Wall.BARE), *self._side(SOUTH, Wall.BARE)]
        surroundings, lights = [], [ceiling_light(0, 0, LAMP_POWER)]
        for side in open_sides:
            T_cell_neighbour = pose((0, 0, 0), (side - 1) * math.pi / 2) @ pose((self._cell_m, 0, 0))
            surroundings += placed(bare, T_cell_neighbour)
            lights.append(ceiling_light(T_cell_neighbour[0, 3], T_cell_neighbour[1, 3], LAMP_POWER))
        solids = [*self._decks, *solids, *fittings.ceiling_lamp(0, 0, HEIGHT_M)]
        size_m = (self._cell_m, self._cell_m, HEIGHT_M)
        return Piece(size_m, tuple(solids), tuple(lights), tuple(surroundings), COARSENESS)
