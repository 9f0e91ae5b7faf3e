"""What lines an office's walls. Each is centred on x = 0, has its back at y = 0, and faces +y.

All are under 2 m wide, and shallow enough for people to pass.
"""

import numpy as np

from splat_slam.datasets.room import artwork, building, ornaments
from splat_slam.datasets.room.materials import Material, fabric, lampshade, pick, plain, plaster, wood
from splat_slam.datasets.room.palette import ACCENTS, BOOKS, BRASS, CHARCOAL, CREAM, FEATURE_WALLS, WHITE, WOODS
from splat_slam.datasets.room.solids import Solid, box, cylinder, placed, pose

DOORWAY_M = (1.4, 2.1)
CORK, FIRE_RED, STEEL = (186, 146, 98), (190, 44, 36), (168, 172, 178)
PANEL = Material(plain((255, 252, 240)).paint, glow=1.0)


def ceiling_lamp(x: float, y: float, height: float) -> list[Solid]:
    return [
        box((x, y, height - 0.02), (0.6, 0.6, 0.02), plain(STEEL)),
        box((x, y, height - 0.03), (0.54, 0.54, 0.01), PANEL),
    ]


def sign(rng: np.random.Generator) -> list[Solid]:
    return [box((0, 0.005, 0), (0.24, 0.01, 0.16), artwork.notices(pick(ACCENTS, rng), 1))]


def any_picture(width: float, rng: np.random.Generator) -> list[Solid]:
    image = artwork.landscape(rng) if rng.random() < 0.4 else artwork.abstract(ACCENTS)
    picture = ornaments.picture(width, rng.uniform(0.45, 0.8), image, pick((*WOODS, CHARCOAL), rng))
    return placed(picture, pose((0, 0, rng.uniform(1.35, 1.55))))


def notice_board(rng: np.random.Generator) -> list[Solid]:
    surface = artwork.notices(pick((CORK, CORK, *ACCENTS), rng), int(rng.integers(6, 13)))
    board = ornaments.picture(rng.uniform(1.0, 1.6), rng.uniform(0.7, 0.95), surface, pick((*WOODS, STEEL), rng))
    return placed(board, pose((0, 0, 1.42)))


def rib(height: float, rng: np.random.Generator) -> list[Solid]:
    """A pilaster with a lamp, beside a picture."""
    pilaster = box((0, 0.06, 0), (0.35, 0.12, height), plaster(pick(FEATURE_WALLS, rng)))
    return _at(-0.6, [pilaster, *placed(_sconce(), pose((0, 0.12, 0)))]) + _at(0.5, any_picture(0.7, rng))


def any_fitting(rng: np.random.Generator) -> list[Solid]:
    """Something wide, or something narrow with something small beside it."""
    if rng.random() < 0.5:
        hanging = (notice_board, _gallery)[rng.integers(2)](rng)
        standing = (_bench, _cabinet, lambda _: building.radiator(), lambda _: [])[rng.integers(4)](rng)
        return _at(rng.uniform(-0.15, 0.15), hanging) + _at(rng.uniform(-0.25, 0.25), standing)
    side = rng.choice([-1, 1])
    narrow = (_door, _door, _lockers, lambda _: any_picture(0.8, rng))[rng.integers(4)](rng)
    small = (_plant, _plant, _extinguisher, _lamp_and_bin)[rng.integers(4)](rng)
    return _at(side * rng.uniform(0.3, 0.5), narrow) + _at(-side * rng.uniform(0.6, 0.75), small)


def _at(x: float, solids: list[Solid]) -> list[Solid]:
    return placed(solids, pose((x, 0, 0)))


def _gallery(rng: np.random.Generator) -> list[Solid]:
    count = int(rng.integers(1, 4))
    places = 1.75 / count * (np.arange(count) - (count - 1) / 2)
    return [solid for x in places for solid in _at(x, any_picture(rng.uniform(1.0, 1.4) / count, rng))]


def _door(rng: np.random.Generator) -> list[Solid]:
    leaf = wood(pick(WOODS, rng)) if rng.random() < 0.5 else plaster(pick((*ACCENTS, CREAM), rng))
    return building.door(leaf) + placed(sign(rng), pose((0, 0.022, 1.5)))


def _bench(rng: np.random.Generator) -> list[Solid]:
    length, timber = rng.uniform(1.0, 1.5), wood(pick(WOODS, rng))
    ends = [box((side * (length / 2 - 0.08), 0.17, 0), (0.05, 0.26, 0.38), timber) for side in (-1, 1)]
    return [*ends, box((0, 0.17, 0.38), (length, 0.3, 0.07), fabric(pick(ACCENTS, rng)), 0.02)]


def _cupboards(count: int, width: float, height: float, rng: np.random.Generator) -> list[Solid]:
    parts = [box((0, 0.13, 0), (count * width + 0.02, 0.26, height), plaster(pick((STEEL, *WOODS), rng)))]
    for x in (width * (np.arange(count) - (count - 1) / 2)).tolist():
        parts.append(box((x, 0.265, 0.08), (width - 0.02, 0.01, height - 0.1), plaster(pick(BOOKS, rng))))
        parts.append(box((x + 0.3 * width, 0.278, 0.6 * height), (0.02, 0.016, 0.1), plain(BRASS)))
    return parts


def _cabinet(rng: np.random.Generator) -> list[Solid]:
    vase = placed(ornaments.vase(0.2, rng), pose((rng.uniform(-0.3, 0.3), 0.14, 0.7)))
    return _cupboards(int(rng.integers(2, 4)), 0.42, 0.7, rng) + vase


def _lockers(rng: np.random.Generator) -> list[Solid]:
    return _cupboards(3, 0.3, rng.uniform(1.3, 1.85), rng)


def _plant(rng: np.random.Generator) -> list[Solid]:
    return placed(ornaments.plant(rng.uniform(0.8, 1.05), 14, rng), pose((0, 0.2, 0)))


def _extinguisher(rng: np.random.Generator) -> list[Solid]:
    bottle = cylinder((0, 0.08, 0.6), (0.075, 0.075), 0.45, plain(FIRE_RED))
    valve = cylinder((0, 0.08, 1.05), (0.03, 0.02), 0.09, plain(CHARCOAL))
    return [bottle, valve, *placed(sign(rng), pose((0, 0, 1.3)))]


def _sconce() -> list[Solid]:
    return [cylinder((0, 0.06, 1.75), (0.05, 0.08), 0.22, lampshade(WHITE))]


def _lamp_and_bin(rng: np.random.Generator) -> list[Solid]:
    return [*_sconce(), cylinder((0, 0.16, 0), (0.11, 0.14), 0.42, plaster(pick(BOOKS, rng)))]
