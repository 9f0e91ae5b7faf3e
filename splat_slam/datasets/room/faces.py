"""Flat coordinates on solids.

Every solid has six faces, numbered 6 solid + 2 axis + (1 if on the positive side). A point belongs to the face that
its normal is nearest to, and its (u, v), from 0 to 1, are its other two coordinates. On upright faces v points up.
"""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.solids import Shape, SolidTable
from splat_slam.kernels.compiler import helper, kernel

FACES_PER_SOLID = 6
U_AXIS, V_AXIS = (1, 0, 0), (2, 2, 1)
CAP_TOLERANCE_M = 1e-5
FACE, U, V, DEPTH = range(4)
"""The columns of a located hit."""


def face_sizes_m(solids: SolidTable) -> Array:
    """Each face's extent along u and v: [F, 2]."""
    return 2 * np.stack([solids.half_size_m[:, U_AXIS], solids.half_size_m[:, V_AXIS]], -1).repeat(2, 1).reshape(-1, 2)


@helper
def _facing_axis(shape: int, x: float, y: float, z: float, half_size: Array) -> int:
    if shape == Shape.BOX.value:
        x, y, z = abs(x) - half_size[0], abs(y) - half_size[1], abs(z) - half_size[2]
    elif shape == Shape.ELLIPSOID.value:
        x, y, z = abs(x) / half_size[0] ** 2, abs(y) / half_size[1] ** 2, abs(z) / half_size[2] ** 2
    elif abs(z) > half_size[2] - CAP_TOLERANCE_M:
        return 2
    else:
        return 0 if abs(x) > abs(y) else 1
    return 2 if z > x and z > y else 0 if x > y else 1


@kernel
def locate(
    solids: SolidTable, first_face: int, rays: Array, depths: Array, hits: Array, slots: Array, located: Array
) -> None:
    """Writes the (FACE, U, V, DEPTH) of each ray that `cast` traced to the row of `located` that `slots` names.

    Faces are numbered from `first_face`. Unless that is 0, the solids join others, and only nearer hits are written.
    """
    half = np.float32(0.5)
    for ray in range(len(hits)):
        solid, t, slot = hits[ray], depths[ray], slots[ray]
        if first_face and (solid < 0 or t >= located[slot, DEPTH]):
            continue
        T, half_size = solids.T_world_solid[solid], solids.half_size_m[solid]
        wx = rays[0, ray] + t * rays[3, ray] - T[0, 3]
        wy = rays[1, ray] + t * rays[4, ray] - T[1, 3]
        wz = rays[2, ray] + t * rays[5, ray] - T[2, 3]
        x = T[0, 0] * wx + T[1, 0] * wy + T[2, 0] * wz
        y = T[0, 1] * wx + T[1, 1] * wy + T[2, 1] * wz
        z = T[0, 2] * wx + T[1, 2] * wy + T[2, 2] * wz
        axis = _facing_axis(solids.shape[solid], x, y, z, half_size)
        if axis == 0:
            u, v, w = y / half_size[1], z / half_size[2], x
        elif axis == 1:
            u, v, w = x / half_size[0], z / half_size[2], y
        else:
            u, v, w = x / half_size[0], y / half_size[1], z
        located[slot, FACE] = first_face + FACES_PER_SOLID * solid + 2 * axis + (w > 0)
        located[slot, U], located[slot, V], located[slot, DEPTH] = half + half * u, half + half * v, t


@helper
def _lift(solids: SolidTable, solid: int, axis: int, p: Array, normal: Array) -> None:
    """Moves p along `axis` from the middle plane to the surface, and gives the direction of the normal there."""
    h, rounding, u, v = solids.half_size_m[solid], solids.rounding_m[solid], U_AXIS[axis], V_AXIS[axis]
    if solids.shape[solid] == Shape.ELLIPSOID.value:
        p[axis] = h[axis] * math.sqrt(max(1 - (p[u] / h[u]) ** 2 - (p[v] / h[v]) ** 2, 0.0))
        for i in range(3):
            normal[i] = p[i] / h[i] ** 2
    elif solids.shape[solid] == Shape.CYLINDER.value and axis != 2:
        flare = (solids.radii_m[solid, 1] - solids.radii_m[solid, 0]) / (2 * h[2])
        radius = solids.radii_m[solid, 0] + flare * (p[2] + h[2])
        p[axis] = math.sqrt(max(radius**2 - p[u] ** 2, 0.0))
        normal[0], normal[1], normal[2] = p[0], p[1], -flare * radius
    elif rounding > 0:
        normal[u] = math.copysign(max(abs(p[u]) - h[u] + rounding, 0.0), p[u])
        normal[v] = math.copysign(max(abs(p[v]) - h[v] + rounding, 0.0), p[v])
        normal[axis] = math.sqrt(max(rounding**2 - normal[u] ** 2 - normal[v] ** 2, 0.0))
        p[axis] = h[axis] - rounding + normal[axis]
    else:
        p[axis] = h[axis]
        normal[u], normal[v], normal[axis] = 0.0, 0.0, 1.0


@kernel
def sample_faces(solids: SolidTable, grids: Array, samples: Array) -> None:
    """Fills samples [6, N] with the world point and normal at each cell of a grid [F, 2] on each face, row by row."""
    p, normal, index = np.empty(3), np.empty(3), 0
    for face in range(len(grids)):
        solid, axis, side = face // FACES_PER_SOLID, face % FACES_PER_SOLID // 2, 2 * (face % 2) - 1
        T, half_size, u, v = solids.T_world_solid[solid], solids.half_size_m[solid], U_AXIS[axis], V_AXIS[axis]
        columns, rows = grids[face, 0], grids[face, 1]
        for cell in range(columns * rows):
            p[u] = ((2 * (cell % columns) + 1) / columns - 1) * half_size[u]
            p[v] = ((2 * (cell // columns) + 1) / rows - 1) * half_size[v]
            _lift(solids, solid, axis, p, normal)
            p[axis], normal[axis] = side * p[axis], side * normal[axis]
            length = math.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2)
            for i in range(3):
                samples[i, index] = T[i, 0] * p[0] + T[i, 1] * p[1] + T[i, 2] * p[2] + T[i, 3]
                samples[3 + i, index] = (T[i, 0] * normal[0] + T[i, 1] * normal[1] + T[i, 2] * normal[2]) / length
            index += 1
