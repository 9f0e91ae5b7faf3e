"""The shell and its fittings, in metres. Fittings have their back at y = 0 and face +y."""

import math

from splat_slam.arrays import Pose
from splat_slam.datasets.room import artwork
from splat_slam.datasets.room.materials import Color, Material, fabric, plain, planks, plaster
from splat_slam.datasets.room.ornaments import frame
from splat_slam.datasets.room.palette import BRASS, CHARCOAL, WHITE, Palette
from splat_slam.datasets.room.solids import Solid, Vector, box, cylinder, ellipsoid, placed, pose

SOUTH, EAST, NORTH, WEST = range(4)
THICKNESS_M = 0.1
OVERLAP_M = 0.001  # no ray may slip through a corner
WINDOW_SIZE_M, WINDOW_CENTRE_M = (1.5, 1.2), 1.5
TRIM, DOOR_PAINT = plain(WHITE), plaster((228, 226, 218))


def on_wall(size_m: Vector, wall: int, along: float, out: float = 0.0, up: float = 0.0, turn: float = 0.0) -> Pose:
    """The pose of something that backs onto a wall. `along` runs from the middle to the left, seen from inside."""
    return pose((0, 0, 0), wall * math.pi / 2) @ pose((along, out - size_m[1 - wall % 2] / 2, up), turn)


def shell(size_m: Vector, palette: Palette) -> list[Solid]:
    width, depth, height = size_m
    parts = [
        box((0, 0, -THICKNESS_M), (width, depth, THICKNESS_M), planks(palette.floor)),
        box((0, 0, height), (width, depth, THICKNESS_M), plaster(WHITE)),
    ]
    for wall in (SOUTH, EAST, NORTH, WEST):
        length, paint = size_m[wall % 2] + 2 * OVERLAP_M, palette.feature_wall if wall == NORTH else palette.wall
        slab = box((0, -THICKNESS_M / 2, -OVERLAP_M), (length, THICKNESS_M, height + 2 * OVERLAP_M), plaster(paint))
        skirting = box((0, 0.009, 0), (length, 0.018, 0.11), TRIM)
        cornice = box((0, 0.015, height - 0.06), (length, 0.03, 0.06), TRIM)
        parts += placed([slab, skirting, cornice], on_wall(size_m, wall, 0))
    return parts


def window(curtain: Color) -> list[Solid]:
    """The view is painted on the pane, so that it has a depth and looks the same from everywhere."""
    width, height = WINDOW_SIZE_M
    sill = WINDOW_CENTRE_M - height / 2
    rod = cylinder((0, 0, -1.2), (0.012, 0.012), 2.4, plain(CHARCOAL))
    parts = [
        box((0, 0.004, sill), (width, 0.008, height), artwork.garden()),
        *placed(frame(width, height, 0.07, 0.05, TRIM), pose((0, 0, WINDOW_CENTRE_M))),
        *(box((x, 0.018, sill), (0.04, 0.036, height), TRIM) for x in (-width / 6, width / 6)),
        box((0, 0.016, sill + 0.7 * height), (width, 0.032, 0.03), TRIM),
        box((0, 0.06, sill - 0.09), (width + 0.2, 0.12, 0.03), TRIM),
        *placed([rod], pose((0, 0.13, 2.3), roll=math.pi / 2)),
    ]
    for side in (-1, 1):
        for fold in range(5):
            base = (side * (width / 2 + 0.03 + 0.07 * fold), 0.13 + 0.012 * (fold % 2), 0.06)
            parts.append(cylinder(base, (0.047, 0.04), 2.22, fabric(curtain)))
    return parts


def radiator() -> list[Solid]:
    ribs = [box((0.075 * rib, 0.07, 0.17), (0.058, 0.07, 0.52), TRIM, 0.025) for rib in range(-6, 7)]
    return [*ribs, *(box((0, 0.04, z), (0.95, 0.08, 0.035), TRIM) for z in (0.21, 0.61))]


def door_frame(width: float, height: float) -> list[Solid]:
    posts = [box((side * (width / 2 + 0.035), 0.022, 0), (0.07, 0.044, height), TRIM) for side in (-1, 1)]
    return [*posts, box((0, 0.022, height), (width + 0.14, 0.044, 0.07), TRIM)]


def door(leaf: Material = DOOR_PAINT) -> list[Solid]:
    width, height = 0.82, 2.02
    parts = [
        box((0, 0.011, 0), (width, 0.022, height), leaf),
        *door_frame(width, height),
        ellipsoid((0.35, 0.05, 0.98), (0.06, 0.06, 0.06), plain(BRASS)),
    ]
    for centre, panel_height in ((0.53, 0.62), (1.47, 0.76)):
        parts += placed(frame(0.5, panel_height, 0.025, 0.014, TRIM), pose((0, 0.022, centre)))
    return parts
