"""Colours that go together."""

from dataclasses import dataclass

import numpy as np

from splat_slam.datasets.room.materials import Color, pick

WHITE = (240, 238, 232)
CREAM = (230, 219, 196)
CHARCOAL = (36, 36, 40)
BRASS = (184, 150, 88)
TERRACOTTA = (184, 108, 76)
MUSTARD = (212, 164, 72)
TEAL = (62, 116, 122)
NAVY = (62, 82, 120)
OLIVE = (112, 128, 88)
BRICK = (156, 72, 62)
ACCENTS = (TERRACOTTA, MUSTARD, TEAL, NAVY, OLIVE, BRICK)
BOOKS = (*ACCENTS, CREAM, WHITE, (74, 70, 72), (136, 156, 172), (122, 88, 64))

WALLS = ((232, 224, 208), (226, 224, 216), (234, 220, 202))
FLOORS = ((190, 146, 100), (168, 120, 80), (202, 168, 126))
CARPETS = ((122, 132, 146), (150, 140, 124), (116, 136, 128), (164, 160, 152))
WOODS = ((140, 96, 62), (170, 124, 80), (120, 82, 58))
# The wall behind the sofa, the sofa, the armchair and the rug.
SCHEMES = (
    ((156, 176, 160), (206, 196, 178), TERRACOTTA, BRICK),
    ((214, 190, 164), TEAL, MUSTARD, (176, 112, 86)),
    ((132, 158, 176), (190, 130, 84), CREAM, NAVY),
    ((204, 208, 200), (78, 100, 138), TERRACOTTA, (168, 150, 120)),
)
FEATURE_WALLS = tuple(scheme[0] for scheme in SCHEMES)


@dataclass(frozen=True)
class Palette:
    feature_wall: Color
    sofa: Color
    armchair: Color
    rug: Color
    wall: Color
    floor: Color
    wood: Color


def choose_palette(rng: np.random.Generator) -> Palette:
    return Palette(*SCHEMES[rng.integers(len(SCHEMES))], pick(WALLS, rng), pick(FLOORS, rng), pick(WOODS, rng))
