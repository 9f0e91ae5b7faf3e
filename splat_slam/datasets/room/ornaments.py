"""Small things. Each stands on its own origin; what hangs has its back at y = 0 and faces +y."""

import math

import numpy as np

from splat_slam.datasets.room.artwork import book_cover
from splat_slam.datasets.room.materials import Color, Material, fabric, lampshade, pick, plain, plaster, wood
from splat_slam.datasets.room.palette import ACCENTS, BOOKS, BRASS, CHARCOAL, CREAM, MUSTARD, TERRACOTTA, WHITE
from splat_slam.datasets.room.solids import Solid, box, cylinder, ellipsoid, placed, pose

LEAVES = ((66, 112, 62), (84, 132, 70), (54, 98, 60), (104, 144, 78))
SOIL = (62, 46, 36)
LEAF_TURN = math.radians(137.5)


def frame(width: float, height: float, bar: float, depth: float, material: Material) -> list[Solid]:
    """Four bars around an opening that is centred on the origin."""
    uprights = [box((s * (width + bar) / 2, depth / 2, -height / 2), (bar, depth, height), material) for s in (-1, 1)]
    rails = [box((0, depth / 2, z), (width + 2 * bar, depth, bar), material) for z in (-height / 2 - bar, height / 2)]
    return uprights + rails


def picture(width: float, height: float, image: Material, frame_color: Color) -> list[Solid]:
    canvas = box((0, 0.008, -height / 2), (width, 0.016, height), image)
    return [canvas, *frame(width, height, 0.025, 0.03, wood(frame_color))]


def clock(rng: np.random.Generator) -> list[Solid]:
    dark = plain(CHARCOAL)
    parts = [
        cylinder((0, 0, 0), (0.16, 0.16), 0.03, plain(BRASS)),
        cylinder((0, 0, 0), (0.14, 0.14), 0.034, plain(WHITE)),
    ]
    for length in (0.08, 0.12):
        parts += placed([box((0, length / 2, 0.034), (0.012, length, 0.004), dark)], pose((0, 0, 0), rng.uniform(0, 6)))
    return placed(parts, pose((0, 0, 0), tilt=-math.pi / 2))


def book_row(length: float, rng: np.random.Generator) -> list[Solid]:
    """Upright books from x = 0 on, with their spines towards +y."""
    books, x = [], 0.0
    while x + (thickness := rng.uniform(0.028, 0.055)) < length:
        size = (thickness - 0.002, rng.uniform(0.16, 0.2), rng.uniform(0.19, 0.28))
        books.append(box((x + thickness / 2, 0, 0), size, book_cover(pick(BOOKS, rng), rng)))
        x += thickness
    return books


def book_stack(count: int, rng: np.random.Generator) -> list[Solid]:
    books, thickness = [], 0.03
    for level in range(count):
        size = (0.26 - 0.02 * level, 0.19 - 0.01 * level, thickness)
        book = box((0, 0, level * thickness), size, fabric(pick(BOOKS, rng)))
        books += placed([book], pose((0, 0, 0), rng.uniform(-0.2, 0.2)))
    return books


def vase(height: float, rng: np.random.Generator) -> list[Solid]:
    glaze = plaster(pick((*ACCENTS, WHITE), rng))
    body = ellipsoid((0, 0, -0.04 * height), (0.6 * height, 0.6 * height, 0.76 * height), glaze)
    return [body, cylinder((0, 0, 0.62 * height), (0.1 * height, 0.15 * height), 0.38 * height, glaze)]


def mug(rng: np.random.Generator) -> list[Solid]:
    cup = cylinder((0, 0, 0), (0.035, 0.042), 0.09, plain(pick((*ACCENTS, WHITE), rng)))
    return [cup, cylinder((0, 0, 0.09), (0.035, 0.035), 0.001, plain(SOIL))]


def fruit_bowl() -> list[Solid]:
    fruit = [
        ellipsoid((0.05 * math.cos(angle), 0.05 * math.sin(angle), 0.035), (0.08, 0.08, 0.075), plaster(color))
        for angle, color in ((0.0, (226, 132, 44)), (2.1, MUSTARD), (4.2, (176, 58, 46)))
    ]
    return [cylinder((0, 0, 0), (0.08, 0.125), 0.06, plain(WHITE)), *fruit]


def plant(height: float, leaf_count: int, rng: np.random.Generator) -> list[Solid]:
    """Leaves in a spiral up a stem: the low ones spread, and the high ones point up."""
    pot_height, pot_radius = 0.25 * height, 0.125 * height
    parts = [
        cylinder((0, 0, 0), (0.75 * pot_radius, pot_radius), pot_height, plaster(pick((TERRACOTTA, CREAM), rng))),
        cylinder((0, 0, pot_height), (0.88 * pot_radius, 0.88 * pot_radius), 0.002, fabric(SOIL)),
        cylinder((0, 0, pot_height), (0.01 * height, 0.006 * height), 0.55 * height, plain((96, 84, 52))),
    ]
    for index, rise in enumerate(np.linspace(0, 1, leaf_count).tolist()):
        length = height * rng.uniform(0.2, 0.27)
        leaf = ellipsoid((0, 0, 0), (0.45 * length, 0.04 * length, length), plaster(pick(LEAVES, rng)))
        droop = 1.35 - 0.9 * rise + rng.uniform(-0.25, 0.25)
        twisted = placed([leaf], pose((0, 0, 0), rng.uniform(-0.6, 0.6)))
        parts += placed(twisted, pose((0, 0, height * (0.34 + 0.46 * rise)), index * LEAF_TURN, droop))
    return parts


def lamp(height: float, shade_radius: float) -> list[Solid]:
    metal, shade_height = plain(BRASS), 1.35 * shade_radius
    return [
        cylinder((0, 0, 0), (0.65 * shade_radius, 0.6 * shade_radius), 0.025, metal),
        cylinder((0, 0, 0), (0.012, 0.012), height - shade_height, metal),
        cylinder(
            (0, 0, height - shade_height), (shade_radius, 0.7 * shade_radius), shade_height, lampshade((255, 232, 186))
        ),
    ]


def laptop(screen: Material) -> list[Solid]:
    metal = plain((176, 178, 184))
    lid = [box((0, 0, 0), (0.33, 0.008, 0.22), plain(CHARCOAL)), box((0, 0.004, 0.015), (0.305, 0.002, 0.19), screen)]
    keys = box((0, -0.025, 0.014), (0.28, 0.11, 0.002), plain(CHARCOAL))
    return [box((0, 0, 0), (0.33, 0.22, 0.014), metal), keys, *placed(lid, pose((0, -0.11, 0.012), tilt=0.25))]
