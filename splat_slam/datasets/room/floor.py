"""Builds an office floor from its plan. A large floor uses its pieces again, so that its cost is bounded."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from splat_slam.datasets.room.corridor import Corridors, Wall
from splat_slam.datasets.room.floor_plan import LEFT, RIGHT, ROOM_HALF_CELLS, FloorPlan, Use
from splat_slam.datasets.room.office import office
from splat_slam.datasets.room.scene import Piece, Placement, Scene
from splat_slam.datasets.room.solids import pose

QUARTER = math.pi / 2
DISTINCT_STRAIGHTS, DISTINCT_DOORWAYS, DISTINCT_CORNERS, DISTINCT_OFFICES = 44, 12, 18, 10
SIGHT_ROUND_CORNERS = 3  # cells


class _Stock:
    """Makes new pieces of a kind up to a limit, and after that picks among those that were used longest ago."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._made: dict[Hashable, list[Piece]] = defaultdict(list)

    def take(self, kind: Hashable, limit: int, make: Callable[[], Piece]) -> Piece:
        made = self._made[kind]
        made.append(make() if len(made) < limit else made.pop(self._rng.integers(limit // 2)))
        return made[-1]


def build_floor(plan: FloorPlan, rng: np.random.Generator) -> Scene:
    ring, stock, corridors = plan.ring, _Stock(rng), Corridors(plan.cell_m, plan.width_m, rng)
    room_width_m, room_depth_m = (count * plan.cell_m / 2 for count in ROOM_HALF_CELLS)

    def furnish(cell: int) -> list[Placement]:
        """In a frame whose x is the direction in which the cell is entered."""
        if ring.turns[cell]:
            corner = stock.take("corner", DISTINCT_CORNERS, corridors.corner)
            return [Placement(corner, pose((0, 0, 0), QUARTER * (ring.turns[cell] == RIGHT)))]
        walls, side = (_wall(plan, cell, LEFT), _wall(plan, cell, RIGHT)), plan.doorways.get(cell)
        straight = stock.take(
            walls, DISTINCT_DOORWAYS if side else DISTINCT_STRAIGHTS, partial(corridors.straight, *walls)
        )
        if side is None:
            return [Placement(straight, np.eye(4))]
        room = stock.take("office", DISTINCT_OFFICES, partial(office, room_width_m, room_depth_m, rng))
        T_cell_room = pose((0, side * (plan.cell_m + room_depth_m) / 2, 0), math.pi * (side == RIGHT))
        return [Placement(straight, np.eye(4)), Placement(room, T_cell_room)]

    contents = {cell: furnish(cell) for cell in range(len(ring)) if cell not in plan.originals}
    zones = []
    for cell, (x, y) in enumerate(plan.cell_m * ring.cells):
        T_world_cell = pose((x, y, 0), QUARTER * ((ring.headings[cell] - ring.turns[cell]) % 4))
        original = cell
        while original not in contents:
            original = plan.originals[original]
        zones.append([Placement(piece, T_world_cell @ T) for piece, T in contents[original]])
    return Scene(zones, max(ring.legs) + SIGHT_ROUND_CORNERS)


def _wall(plan: FloorPlan, cell: int, side: int) -> Wall:
    if plan.doorways.get(cell) == side:
        return Wall.DOORWAY
    if plan.uses[cell] is Use.BLANK or plan.bare_sides.get(cell) == side:
        return Wall.BARE
    return Wall.RIBBED if plan.uses[cell] is Use.REPEATING else Wall.FURNISHED
