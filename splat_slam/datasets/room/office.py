"""A room off a corridor. Its doorway is in the middle of its south wall."""

import math

import numpy as np

from splat_slam.datasets.room import building, corridor, fittings, furniture
from splat_slam.datasets.room.building import EAST, NORTH, SOUTH, WEST, on_wall
from splat_slam.datasets.room.materials import pick, planks, plaster, tiles
from splat_slam.datasets.room.palette import ACCENTS, CARPETS, WHITE, Palette, choose_palette
from splat_slam.datasets.room.scene import Piece
from splat_slam.datasets.room.solids import Solid, placed, pose

WALL_M = 0.04
LAMP_POWER = (1.5, 1.45, 1.35)
COARSENESS = 2.5


def office(width_m: float, depth_m: float, rng: np.random.Generator) -> Piece:
    palette, height_m = choose_palette(rng), corridor.HEIGHT_M
    inside_m = (width_m - 2 * WALL_M, depth_m - 2 * WALL_M, height_m)
    floor = planks(palette.floor) if rng.random() < 0.5 else tiles(pick(CARPETS, rng), 10, 1.0)
    solids = corridor.decks(width_m, depth_m, floor, plaster(WHITE))
    solids += placed(corridor.wall_with_doorway(width_m, WALL_M, palette.wall), on_wall(inside_m, SOUTH, 0))
    for side in (EAST, NORTH, WEST):
        half = (width_m, depth_m)[side % 2] / 2
        paint = pick((palette.wall, palette.feature_wall), rng)
        solids += placed(corridor.wall(-half, half, WALL_M, paint), on_wall(inside_m, side, 0))
    solids += placed(building.window(pick(ACCENTS, rng)), on_wall(inside_m, NORTH, rng.uniform(-1, 1)))
    # Someone who passes sees the side walls near the doorway, so that is where the furniture is.
    for side, towards_door in ((EAST, -1), (WEST, 1)):
        group = (_workplace, _workplace, _lounge, _storage)[rng.integers(4)](palette, rng)
        solids += placed(group, on_wall(inside_m, side, towards_door * rng.uniform(0.4, 0.8), 0.02))
    lamps_x = (-width_m / 4, width_m / 4)
    solids += [solid for x in lamps_x for solid in fittings.ceiling_lamp(x, 0, height_m)]
    lights = tuple(corridor.ceiling_light(x, 0, LAMP_POWER) for x in lamps_x)
    return Piece((width_m, depth_m, height_m), tuple(solids), lights, coarseness=COARSENESS)


def _workplace(palette: Palette, rng: np.random.Generator) -> list[Solid]:
    T_desk_chair = pose((rng.uniform(-0.2, 0.2), 0.95, 0), math.pi + rng.uniform(-0.5, 0.5))
    chair = placed(furniture.chair(pick(ACCENTS, rng), palette.wood), T_desk_chair)
    return furniture.desk(palette.wood, rng) + chair + fittings.notice_board(rng)


def _lounge(palette: Palette, rng: np.random.Generator) -> list[Solid]:
    return furniture.sofa(2, palette.sofa, palette.wood, rng) + fittings.any_picture(1.0, rng)


def _storage(palette: Palette, rng: np.random.Generator) -> list[Solid]:
    return furniture.sideboard(palette.wood, rng) + fittings.any_picture(0.9, rng)
