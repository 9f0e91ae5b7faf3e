"""What there is to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.datasets.room.distance import signed_distance
from splat_slam.datasets.room.materials import Color
from splat_slam.datasets.room.solids import Solid, SolidTable, Vector, assemble, tabulate


@dataclass(frozen=True)
class Light:
    """An upright box that glows, and that rays pass through."""

    centre_m: Vector
    size_m: Vector
    power: Color
    """Linear RGB on a surface that faces it from 1 m away."""
    samples: int


@dataclass(frozen=True, eq=False)
class Piece:
    """Solids that are lit and painted together, once, however often they are placed."""

    size_m: Vector
    """The space from which they can be seen. Its floor is at z = 0, and centred on the origin."""
    solids: tuple[Solid, ...]
    lights: tuple[Light, ...]
    surroundings: tuple[Solid, ...] = ()
    """Stand-ins for its neighbours, which only cast shadows."""
    coarseness: float = 1.0
    """Widens the cells in which light is computed."""

    @cached_property
    def table(self) -> SolidTable:
        return tabulate(self.solids)


def loose_piece(solids: Sequence[Solid]) -> Piece:
    """Something that carries its light with it, from above and all round."""
    return Piece((4.0, 4.0, 4.0), tuple(solids), (Light((0.0, 0.0, 2.8), (4.0, 4.0, 0.0), (4.0, 3.9, 3.6), 16),))


class Placement(NamedTuple):
    piece: Piece
    T_world_piece: Pose


class Scene:
    """A closed interior, as a ring of zones. The first piece of each zone stands at its centre."""

    def __init__(self, zones: Sequence[Sequence[Placement]], sight: int = 0) -> None:
        """From within a zone, nothing can be seen that is more than `sight` zones along the ring."""
        self._zones, self._sight = zones, sight
        self.centres_m = np.array([zone[0].T_world_piece[:3, 3] for zone in zones])
        self.pieces = list(dict.fromkeys(piece for zone in zones for piece, _ in zone))

    def zone_at(self, position: Array) -> int:
        return int(np.linalg.norm(self.centres_m - position, axis=1).argmin())

    def visible_from(self, zone: int) -> list[Placement]:
        """Nearest first, so that what is hidden costs little to render."""
        steps = sorted(range(-self._sight, self._sight + 1), key=abs)
        zones = dict.fromkeys((zone + step) % len(self._zones) for step in steps)
        return [placement for index in zones for placement in self._zones[index]]

    def distance(self, points: Array) -> Array:
        """The exact distance [N] from points [N, 3] to the nearest surface that never moves, in metres."""
        return abs(self.signed_distance(points))

    def signed_distance(self, points: Array) -> Array:
        """As `distance`, but negative inside a solid."""
        return signed_distance(self._table, points)

    @cached_property
    def _table(self) -> SolidTable:
        return assemble((piece.table, T) for zone in self._zones for piece, T in zone)


class Figure(NamedTuple):
    """A piece that moves, while one image is taken."""

    piece: Piece
    solids: SolidTable
    """The piece's solids in its own frame, with any limbs where they are now."""
    T_world_piece: Array
    """[H, 4, 4]: its pose at the time of each row."""
