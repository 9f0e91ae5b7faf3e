"""Large things, in metres. Each is centred on x = 0, has its back at y = 0, and faces +y."""

import math

import numpy as np

from splat_slam.datasets.room import artwork, ornaments
from splat_slam.datasets.room.materials import Color, Material, fabric, pick, plain, plaster, striped, wood
from splat_slam.datasets.room.palette import ACCENTS, BRASS, CREAM, WHITE
from splat_slam.datasets.room.solids import Solid, box, cylinder, placed, pose

SIDES = (-1, 1)
DISTINCT_COLORS = 70


def _legs(width: float, depth: float, height: float, material: Material) -> list[Solid]:
    corners = [(side * (width / 2 - 0.06), y, 0.0) for side in SIDES for y in (0.06, depth - 0.06)]
    return [cylinder(corner, (0.014, 0.024), height, material) for corner in corners]


def _table(width: float, depth: float, height: float, timber: Color) -> list[Solid]:
    top = box((0, depth / 2, height - 0.035), (width, depth, 0.035), wood(timber))
    return [top, *_legs(width, depth, height - 0.035, wood(timber))]


def sofa(seats: int, cover: Color, timber: Color, rng: np.random.Generator) -> list[Solid]:
    cloth, seat, arm, depth = fabric(cover), 0.6, 0.16, 0.86
    inner = seats * seat
    parts = [
        *_legs(inner + 2 * arm, depth, 0.14, wood(timber)),
        box((0, depth / 2, 0.13), (inner + arm, depth - 0.03, 0.17), cloth, 0.025),
        box((0, 0.08, 0.13), (inner + arm, 0.16, 0.62), cloth, 0.04),
        *(box((side * (inner + arm) / 2, depth / 2, 0.13), (arm, depth, 0.47), cloth, 0.055) for side in SIDES),
    ]
    for x in (seat * (np.arange(seats) - (seats - 1) / 2)).tolist():
        parts.append(box((x, 0.52, 0.29), (seat, 0.72, 0.15), cloth, 0.05))
        parts += placed([box((0, 0, 0), (seat, 0.17, 0.43), cloth, 0.07)], pose((x, 0.27, 0.42), tilt=0.2))
    accents = tuple(accent for accent in ACCENTS if math.dist(accent, cover) > DISTINCT_COLORS)
    covers = (striped(CREAM, pick(accents, rng), 0.07), fabric(pick(accents, rng)))
    for side, material in zip(SIDES[:seats], covers):
        x, turn = side * (inner / 2 - 0.27), side * rng.uniform(0.1, 0.4)
        cushion = box((0, 0, 0), (0.42, 0.13, 0.38), material, 0.064)
        parts += placed([cushion], pose((x, 0.48, 0.43), turn, 0.4, rng.uniform(-0.08, 0.08)))
    return parts


def coffee_table(timber: Color, rng: np.random.Generator) -> list[Solid]:
    height, side = 0.41, rng.choice(SIDES)
    return [
        *_table(1.1, 0.54, height, timber),
        *placed(ornaments.book_stack(2, rng), pose((side * 0.3, 0.28, height), rng.uniform(-0.5, 0.5))),
        *placed(ornaments.fruit_bowl(), pose((-side * 0.14, 0.24, height), rng.uniform(0, 2))),
        *placed(ornaments.mug(rng), pose((-side * 0.4, rng.uniform(0.12, 0.42), height))),
    ]


def side_table(timber: Color, rng: np.random.Generator) -> list[Solid]:
    return [*_table(0.42, 0.42, 0.52, timber), *placed(ornaments.plant(0.5, 11, rng), pose((0, 0.21, 0.52)))]


def desk(timber: Color, rng: np.random.Generator) -> list[Solid]:
    height = 0.74
    screen = Material(artwork.garden().paint, glow=0.8)
    return [
        *_table(1.3, 0.6, height, timber),
        box((0, 0.3, height - 0.125), (1.12, 0.5, 0.09), wood(timber)),
        *placed(ornaments.laptop(screen), pose((0, 0.34, height), rng.uniform(-0.2, 0.2))),
        *placed(ornaments.lamp(0.46, 0.11), pose((-0.48, 0.17, height))),
        *placed(ornaments.book_stack(3, rng), pose((0.45, 0.2, height))),
        *placed(ornaments.mug(rng), pose((0.3, 0.46, height))),
    ]


def chair(cover: Color, timber: Color) -> list[Solid]:
    posts = [cylinder((side * 0.16, 0.03, 0.43), (0.015, 0.012), 0.32, wood(timber)) for side in SIDES]
    seat = box((0, 0.22, 0.41), (0.44, 0.44, 0.06), fabric(cover), 0.025)
    back = box((0, 0.05, 0.62), (0.42, 0.04, 0.19), fabric(cover), 0.02)
    return [*_legs(0.44, 0.44, 0.42, wood(timber)), *posts, seat, back]


def sideboard(timber: Color, rng: np.random.Generator) -> list[Solid]:
    width, depth, height, front = 1.35, 0.4, 0.72, plaster(pick((CREAM, WHITE), rng))
    parts = [*_legs(width, depth, 0.18, wood(timber)), box((0, depth / 2, 0.18), (width, depth, 0.54), wood(timber))]
    for x in (-0.435, 0.0, 0.435):
        for z in (0.21, 0.455):
            parts.append(box((x, depth + 0.006, z), (0.42, 0.012, 0.23), front))
            parts.append(box((x, depth + 0.02, z + 0.15), (0.12, 0.016, 0.014), plain(BRASS)))
    return [
        *parts,
        *placed(ornaments.vase(0.32, rng), pose((-0.5, 0.2, height))),
        *placed(ornaments.vase(0.2, rng), pose((-0.3, 0.26, height))),
        *placed(ornaments.book_row(0.25, rng), pose((0.0, 0.16, height))),
        *placed(ornaments.plant(0.42, 10, rng), pose((0.48, 0.2, height))),
    ]


def bookshelf(timber: Color, rng: np.random.Generator) -> list[Solid]:
    bay, depth, board, spacing, plinth, levels = 0.72, 0.3, 0.026, 0.36, 0.07, 5
    height, material = plinth + levels * spacing, wood(timber)
    parts = [box((x, depth / 2, 0), (board, depth, height), material) for x in (-bay, 0.0, bay)]
    parts.append(box((0, 0.008, 0), (2 * bay, 0.016, height), material))
    parts.append(box((0, depth / 2, height), (2 * bay + 0.06, depth + 0.02, board), material))
    for level in range(levels):
        z, thickness = plinth + level * spacing, board if level else plinth
        parts.append(box((0, depth / 2 - 0.005, z - thickness), (2 * bay, depth - 0.01, thickness), material))
        for x in (-bay / 2, bay / 2):
            parts += placed(_shelf_contents(bay - board, rng), pose((x, 0.18, z)))
    return parts


def _shelf_contents(width: float, rng: np.random.Generator) -> list[Solid]:
    """A row of books at one end, and something else at the other."""
    side, length = rng.choice(SIDES), rng.uniform(0.28, 0.42)
    books = placed(ornaments.book_row(length, rng), pose((-width / 2 if side < 0 else width / 2 - length, 0, 0)))
    basket = [box((0, 0, 0), (0.24, 0.2, 0.17), striped((206, 176, 128), (176, 142, 98), 0.04), 0.012)]
    others = (ornaments.vase(rng.uniform(0.16, 0.26), rng), ornaments.book_stack(3, rng), basket)
    return books + placed(others[rng.integers(len(others))], pose((-side * (width / 2 - 0.15), 0, 0)))
