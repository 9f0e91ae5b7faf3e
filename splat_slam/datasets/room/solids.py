"""The convex solids that a scene is made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.datasets.room.materials import Material
from splat_slam.geometry.pose import from_twist

Vector = tuple[float, float, float]
NOWHERE_M = 1e9  # an empty node's low corner is this far up, and its high corner this far down


class Shape(IntEnum):
    BOX = 0
    CYLINDER = 1
    ELLIPSOID = 2


@dataclass(frozen=True)
class Solid:
    """A shape that fills the box ±`half_size_m` about its own origin. A cylinder's axis is z."""

    shape: Shape
    T_world_solid: Pose
    half_size_m: Vector
    material: Material
    rounding_m: float = 0.0
    """The radius of a box's edges."""
    radii_m: tuple[float, float] = (0.0, 0.0)
    """A cylinder's radius at its bottom and at its top."""


class SolidTable(NamedTuple):
    """N solids, as the kernels take them. The floats are float32."""

    shape: Array
    T_world_solid: Array
    half_size_m: Array
    rounding_m: Array
    radii_m: Array
    bounds_m: Array
    """[2 L, 2, 3]: the low and high corners of upright boxes in a binary tree with L leaves.

    Node 1 is the root, node n holds nodes 2n and 2n + 1, and node L + i holds solid i.
    """


def tabulate(solids: Sequence[Solid]) -> SolidTable:
    return _with_bounds(
        np.array([solid.shape for solid in solids], np.int32),
        np.array([solid.T_world_solid for solid in solids], np.float32),
        np.array([solid.half_size_m for solid in solids], np.float32),
        np.array([solid.rounding_m for solid in solids], np.float32),
        np.array([solid.radii_m for solid in solids], np.float32),
    )


def assemble(parts: Iterable[tuple[SolidTable, Pose]]) -> SolidTable:
    """One table of several, each moved by its pose."""
    moved = [table._replace(T_world_solid=(T @ table.T_world_solid).astype(np.float32))[:-1] for table, T in parts]
    return _with_bounds(*map(np.concatenate, zip(*moved)))


def _with_bounds(shape: Array, T_world_solid: Array, half_size: Array, rounding: Array, radii: Array) -> SolidTable:
    """Solids that follow one another are mostly neighbours, so their own order makes a good tree."""
    centre, extent = T_world_solid[:, :3, 3], np.einsum("nij,nj->ni", np.abs(T_world_solid[:, :3, :3]), half_size)
    level = 1 << (len(shape) - 1).bit_length()
    bounds = np.empty((2 * level, 2, 3), np.float32)
    bounds[:, 0], bounds[:, 1] = NOWHERE_M, -NOWHERE_M
    bounds[level : level + len(shape)] = np.stack([centre - extent, centre + extent], axis=1)
    while level > 1:
        left, right, parents = (
            bounds[level : 2 * level : 2],
            bounds[level + 1 : 2 * level : 2],
            bounds[level // 2 : level],
        )
        parents[:, 0], parents[:, 1] = np.minimum(left[:, 0], right[:, 0]), np.maximum(left[:, 1], right[:, 1])
        level //= 2
    return SolidTable(shape, T_world_solid, half_size, rounding, radii, bounds)


def pose(position: Vector, turn: float = 0.0, tilt: float = 0.0, roll: float = 0.0) -> Pose:
    """Rolls about y, tilts about x, turns about z, and then moves to `position`."""
    twists = np.array([[*position, 0, 0, turn], [0, 0, 0, tilt, 0, 0], [0, 0, 0, 0, roll, 0]], float)
    return from_twist(twists[0]) @ from_twist(twists[1]) @ from_twist(twists[2])


def upright_poses(places: Array, headings: Array) -> Array:
    """[N, 4, 4] for things that stand on the floor at places [N, 2]."""
    T = np.tile(np.eye(4), (len(places), 1, 1))
    cos, sin = np.cos(headings), np.sin(headings)
    T[:, 0, 0], T[:, 0, 1], T[:, 1, 0], T[:, 1, 1], T[:, :2, 3] = cos, -sin, sin, cos, places
    return T


def placed(solids: Iterable[Solid], T_world_piece: Pose) -> list[Solid]:
    return [replace(solid, T_world_solid=T_world_piece @ solid.T_world_solid) for solid in solids]


def box(base: Vector, size: Vector, material: Material, rounding_m: float = 0.0) -> Solid:
    """A box whose underside is centred on `base`."""
    half_size = (size[0] / 2, size[1] / 2, size[2] / 2)
    return Solid(Shape.BOX, _standing_on(base, size[2]), half_size, material, min(rounding_m, *half_size))


def cylinder(base: Vector, radii_m: tuple[float, float], height_m: float, material: Material) -> Solid:
    """An upright cylinder, which tapers from the first radius to the second."""
    half_size = (max(radii_m), max(radii_m), height_m / 2)
    return Solid(Shape.CYLINDER, _standing_on(base, height_m), half_size, material, radii_m=radii_m)


def ellipsoid(base: Vector, size: Vector, material: Material) -> Solid:
    return Solid(Shape.ELLIPSOID, _standing_on(base, size[2]), (size[0] / 2, size[1] / 2, size[2] / 2), material)


def _standing_on(base: Vector, height_m: float) -> Pose:
    T_piece_solid = np.eye(4)
    T_piece_solid[:3, 3] = base[0], base[1], base[2] + height_m / 2
    return T_piece_solid
