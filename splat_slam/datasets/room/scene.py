"""What there is to see."""

from dataclasses import dataclass

from splat_slam.arrays import Array
from splat_slam.datasets.room.distance import signed_distance
from splat_slam.datasets.room.materials import Color
from splat_slam.datasets.room.solids import Solid, Vector


@dataclass(frozen=True)
class Light:
    """An upright box that glows, and that rays pass through."""

    centre_m: Vector
    size_m: Vector
    power: Color
    """Linear RGB on a surface that faces it from 1 m away."""
    samples: int


@dataclass(frozen=True)
class Scene:
    """A closed interior. Its floor is at z = 0, and centred on the origin."""

    size_m: Vector
    solids: tuple[Solid, ...]
    lights: tuple[Light, ...]

    def distance(self, points: Array) -> Array:
        """The exact distance [N] from points [N, 3] to the nearest surface, in metres."""
        return abs(signed_distance(self.solids, points))
