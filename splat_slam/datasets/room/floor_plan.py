"""What each cell of an office floor is for, and where its rooms are."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import product

import numpy as np

from splat_slam.datasets.room.ring import DIRECTIONS, Ring, draw_ring

CELL_M, CORNERS_SAVE_M = 2.7, 2.0  # roughly; the cell is then scaled to give the loop its length
WIDTH_M, THINNEST_WALL_M = (2.2, 2.4), 0.12
ROOM_HALF_CELLS = (4, 3)  # along the corridor, and away from it
ROOM_CHANCE = 0.45
REPEATS, BLANK_CELLS = (4, 3), (2, 1)  # the lengths of these stretches, and what a small floor makes do with
TWO_BLANKS_FROM_M = 80
LEFT, RIGHT = 1, -1


class Use(Enum):
    ORDINARY = auto()
    BLANK = auto()
    REPEATING = auto()


@dataclass(frozen=True)
class FloorPlan:
    ring: Ring
    cell_m: float
    width_m: float
    start: int
    """The corner after which the walk begins."""
    look_alike: range
    """A leg with both its corners. All but the first corner is the same again half a lap on."""
    originals: dict[int, int]
    """For each cell that is a copy, the cell that it copies."""
    uses: list[Use]
    bare_sides: dict[int, int]
    """Walls that show round the last corner of a look-alike leg, and must not give it away."""
    doorways: dict[int, int]
    """The side on which a cell opens into a room."""


def draw_plan(loop_m: float, rng: np.random.Generator) -> FloorPlan:
    half = round((loop_m + CORNERS_SAVE_M) / CELL_M / 2)
    ring = draw_ring(half, rng)
    cell_m = loop_m / ring.distances[-1]
    width_m = min(rng.uniform(*WIDTH_M), cell_m - 2 * THINNEST_WALL_M)
    look_alike = range(ring.legs[0], ring.legs[0] + ring.legs[1] + 1)
    start = 0 if ring.legs[0] > 1 else look_alike.start
    originals = {(cell + half) % len(ring): cell for cell in look_alike[1:]}
    beyond = [look_alike.stop, (look_alike.stop + half) % len(ring)]
    bare_sides = {}
    if len(ring.legs) > 2:
        originals[beyond[1]] = beyond[0]
    else:  # a copy would be where the walk begins
        bare_sides = dict.fromkeys(beyond, -int(ring.turns[look_alike[-1]]))

    uses = [Use.ORDINARY] * len(ring)
    free = set(np.flatnonzero(ring.turns == 0).tolist()) - {*originals, *originals.values(), start + 1, start + 2}
    blanks = 2 if loop_m >= TWO_BLANKS_FROM_M else 1
    for use, lengths in [(Use.REPEATING, REPEATS), *[(Use.BLANK, BLANK_CELLS)] * blanks]:
        stretch = _take_stretch(free, lengths, rng)
        for cell in stretch:
            uses[cell] = use
        if use is Use.REPEATING:
            originals.update(dict.fromkeys(stretch[1:], stretch.start))

    plan = FloorPlan(ring, cell_m, width_m, start, look_alike, originals, uses, bare_sides, {})
    _add_doorways(plan, rng)
    return plan


def _take_stretch(free: set[int], lengths: tuple[int, ...], rng: np.random.Generator) -> range:
    """Removes a run of cells from `free`, of the first length that fits."""
    for length in lengths:
        if firsts := [cell for cell in sorted(free) if free.issuperset(range(cell, cell + length))]:
            first = int(rng.choice(firsts))
            free.difference_update(range(first - 1, first + length + 1))
            return range(first, first + length)
    return range(0)


def _add_doorways(plan: FloorPlan, rng: np.random.Generator) -> None:
    """Rooms go wherever there is space, on a grid of half cells."""
    ring = plan.ring
    taken = {(2 * x + dx, 2 * y + dy) for x, y in ring.cells.tolist() for dx, dy in product((-1, 0), repeat=2)}
    for cell in range(len(ring)):
        if ring.turns[cell] or plan.uses[cell] is not Use.ORDINARY or cell in plan.originals:
            continue
        if plan.doorways and rng.random() > ROOM_CHANCE:
            continue
        alike = [cell, *(copy for copy, original in plan.originals.items() if original == cell)]
        for side in rng.permutation([LEFT, RIGHT]).tolist():
            needed = [square for each in alike for square in _room_squares(ring, each, side)]
            if side != plan.bare_sides.get(cell) and len(set(needed) - taken) == len(needed):
                taken.update(needed)
                plan.doorways.update(dict.fromkeys(alike, side))
                break


def _room_squares(ring: Ring, cell: int, side: int) -> list[tuple[int, int]]:
    along, out = DIRECTIONS[ring.headings[cell] % 4], DIRECTIONS[(ring.headings[cell] + side) % 4]
    width, depth = ROOM_HALF_CELLS
    offsets = [(i - (width - 1) / 2) * along + (j + 1.5) * out for i in range(width) for j in range(depth)]
    return [(x, y) for x, y in np.floor(2 * ring.cells[cell] + offsets).astype(int).tolist()]
