"""What stands where. Tall things keep to the walls, and the floor under the camera's path stays clear."""

import math

import numpy as np

from splat_slam.datasets.room import artwork, building, furniture, ornaments
from splat_slam.datasets.room.building import EAST, NORTH, SOUTH, WEST, on_wall
from splat_slam.datasets.room.materials import pick, plaster
from splat_slam.datasets.room.palette import ACCENTS, CHARCOAL, CREAM, NAVY, Palette, choose_palette
from splat_slam.datasets.room.scene import Light, Piece
from splat_slam.datasets.room.solids import Solid, box, cylinder, placed, pose

SIZE_M = (5.2, 4.2, 2.6)
LAMP_HEIGHT_M = 1.6
DAYLIGHT, CEILING_LIGHT, LAMPLIGHT = (2.3, 2.4, 2.5), (1.75, 1.63, 1.42), (0.34, 0.23, 0.11)


def furnish(rng: np.random.Generator, has_hazards: bool = False) -> Piece:
    palette = choose_palette(rng)
    sofa_at, window_at = rng.uniform(-0.35, -0.05), rng.uniform(0.0, 0.25)
    T_world_lamp = on_wall(SIZE_M, NORTH, sofa_at - 1.42, 0.36)
    solids = (
        *building.shell(SIZE_M, palette),
        *_sitting_area(sofa_at, palette, rng),
        *_window_wall(window_at, palette, rng),
        *_library_wall(palette, rng),
        *_study_wall(palette, rng),
        *placed(ornaments.lamp(LAMP_HEIGHT_M, 0.21), T_world_lamp),
        *(hazards() if has_hazards else ()),
    )
    lamp_x, lamp_y = T_world_lamp[:2, 3]
    window_x, window_y = on_wall(SIZE_M, WEST, window_at, 0.1)[:2, 3]
    lights = (
        Light((window_x, window_y, building.WINDOW_CENTRE_M), (0.0, *building.WINDOW_SIZE_M), DAYLIGHT, 20),
        Light((0.2, 0.0, SIZE_M[2] - 0.35), (0.6, 0.6, 0.0), CEILING_LIGHT, 12),
        Light((lamp_x, lamp_y, LAMP_HEIGHT_M + 0.06), (0.15, 0.15, 0.0), LAMPLIGHT, 3),
        Light((lamp_x, lamp_y, LAMP_HEIGHT_M - 0.34), (0.25, 0.25, 0.0), LAMPLIGHT, 3),
    )
    return Piece(SIZE_M, solids, lights)


def hazards() -> tuple[Solid, ...]:
    """A pole and a pane."""
    pole = cylinder((-1.5, 0.1, 0), (0.01, 0.01), 1.8, plaster(CREAM))
    return pole, *placed([box((0, 0, 0), (0.7, 0.006, 1.3), plaster((3, 3, 3)))], pose((1.55, -0.3, 0), turn=1.2))


def _sitting_area(along: float, palette: Palette, rng: np.random.Generator) -> list[Solid]:
    rug = box((0, 0, 0), (2.7, 1.8, 0.012), artwork.rug(palette.rug, pick((NAVY, (96, 78, 70)), rng), CREAM))
    T_world_table = on_wall(SIZE_M, NORTH, along + rng.uniform(-0.1, 0.1), 1.25, 0.012, rng.uniform(-0.06, 0.06))
    T_world_armchair = on_wall(SIZE_M, NORTH, 2.12, 0.42, turn=math.radians(rng.uniform(36, 46)))
    wide = ornaments.picture(0.95, 0.62, artwork.landscape(rng), palette.wood)
    narrow = ornaments.picture(0.46, 0.62, artwork.abstract(ACCENTS), palette.wood)
    side = rng.choice(furniture.SIDES)
    return [
        *placed([rug], on_wall(SIZE_M, NORTH, along, 1.55, turn=rng.uniform(-0.03, 0.03))),
        *placed(furniture.sofa(3, palette.sofa, palette.wood, rng), on_wall(SIZE_M, NORTH, along, 0.06)),
        *placed(furniture.sofa(1, palette.armchair, palette.wood, rng), T_world_armchair),
        *placed(furniture.coffee_table(palette.wood, rng), T_world_table),
        *placed(furniture.side_table(palette.wood, rng), on_wall(SIZE_M, NORTH, along + 1.33, 0.08)),
        *placed(wide, on_wall(SIZE_M, NORTH, along + side * 0.31, up=1.42)),
        *placed(narrow, on_wall(SIZE_M, NORTH, along - side * 0.56, up=1.42)),
    ]


def _window_wall(along: float, palette: Palette, rng: np.random.Generator) -> list[Solid]:
    fittings = [*building.window(pick((CREAM, palette.feature_wall), rng)), *building.radiator()]
    plant = ornaments.plant(rng.uniform(1.3, 1.5), 30, rng)
    return [
        *placed(fittings, on_wall(SIZE_M, WEST, along)),
        *placed(plant, on_wall(SIZE_M, WEST, 1.65, 0.45)),
        *placed(ornaments.clock(rng), on_wall(SIZE_M, WEST, -1.55, up=1.6)),
    ]


def _library_wall(palette: Palette, rng: np.random.Generator) -> list[Solid]:
    picture = ornaments.picture(0.34, 0.46, artwork.abstract(ACCENTS), CHARCOAL)
    return [
        *placed(furniture.bookshelf(palette.wood, rng), on_wall(SIZE_M, EAST, rng.uniform(0.55, 0.75), 0.02)),
        *placed(building.door(), on_wall(SIZE_M, EAST, -1.4)),
        *placed(picture, on_wall(SIZE_M, EAST, -0.54, up=1.42)),
    ]


def _study_wall(palette: Palette, rng: np.random.Generator) -> list[Solid]:
    desk_at, sideboard_at = rng.uniform(-1.1, -0.9), rng.uniform(0.7, 1.0)
    T_world_chair = on_wall(SIZE_M, SOUTH, desk_at - 0.1, 0.82, turn=math.pi + rng.uniform(-0.25, 0.25))
    landscape = ornaments.picture(0.85, 0.55, artwork.landscape(rng), CHARCOAL)
    solids = [
        *placed(furniture.desk(palette.wood, rng), on_wall(SIZE_M, SOUTH, desk_at, 0.03)),
        *placed(furniture.chair(pick(ACCENTS, rng), palette.wood), T_world_chair),
        *placed(furniture.sideboard(palette.wood, rng), on_wall(SIZE_M, SOUTH, sideboard_at, 0.03)),
        *placed(landscape, on_wall(SIZE_M, SOUTH, sideboard_at, up=1.48)),
    ]
    for offset, image in ((-0.22, artwork.abstract(ACCENTS)), (0.28, artwork.landscape(rng))):
        picture = ornaments.picture(0.36, 0.46, image, palette.wood)
        solids += placed(picture, on_wall(SIZE_M, SOUTH, desk_at + offset, up=1.48))
    return solids
