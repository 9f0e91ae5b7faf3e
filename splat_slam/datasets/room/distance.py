"""Exact distances to solids, to measure a map against."""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.solids import Shape, SolidTable
from splat_slam.kernels.compiler import helper, kernel

BISECTIONS = 60
MAX_TREE_DEPTH = 32
OFF_AXIS_M = 1e-9  # the formula for the ellipsoid is singular on its planes of symmetry


def signed_distance(solids: SolidTable, points: Array) -> Array:
    """From points [N, 3] to the nearest surface: [N]. Inside, it is minus the greatest depth within any one solid."""
    return _signed_distance(solids, np.ascontiguousarray(points, float).reshape(-1, 3))


@helper
def _to_box(p: Array, half_size: Array, rounding: float) -> float:
    squared, deepest = 0.0, -math.inf
    for axis in range(3):
        excess = abs(p[axis]) - half_size[axis] + rounding
        squared, deepest = squared + max(excess, 0.0) ** 2, max(deepest, excess)
    return math.sqrt(squared) + min(deepest, 0.0) - rounding


@helper
def _to_cylinder(p: Array, half_height: float, radii: Array) -> float:
    """In the plane through the axis, the outline is three segments: the two caps and the side."""
    r, z = math.hypot(p[0], p[1]), p[2] + half_height
    height, flare = 2 * half_height, radii[1] - radii[0]
    along = min(max(((r - radii[0]) * flare + z * height) / (flare**2 + height**2), 0.0), 1.0)
    to_side = math.hypot(r - radii[0] - along * flare, z - along * height)
    to_caps = min(math.hypot(max(r - radii[0], 0.0), z), math.hypot(max(r - radii[1], 0.0), z - height))
    inside = 0 < z < height and r < radii[0] + flare * z / height
    return min(to_side, to_caps) * (-1 if inside else 1)


@helper
def _to_ellipsoid(p: Array, half_size: Array) -> float:
    """The nearest point is qᵢ = hᵢ² pᵢ / (hᵢ² + s), for the one s > -min hᵢ² that puts it on the surface."""
    low = -(np.float64(min(half_size[0], half_size[1], half_size[2])) ** 2)
    high = max(half_size[0], half_size[1], half_size[2]) * (abs(p[0]) + abs(p[1]) + abs(p[2]))
    s = squared = 0.0
    for _ in range(BISECTIONS):
        s, level, squared = (low + high) / 2, 0.0, 0.0
        for axis in range(3):
            h = np.float64(half_size[axis])
            ratio = max(abs(p[axis]), OFF_AXIS_M) / (h * h + s)
            level, squared = level + (h * ratio) ** 2, squared + (s * ratio) ** 2
        low, high = (s, high) if level > 1 else (low, s)
    return math.copysign(math.sqrt(squared), s)


@helper
def _to_bounds_squared(bounds: Array, point: Array) -> float:
    squared = 0.0
    for axis in range(3):
        squared += max(bounds[0, axis] - point[axis], point[axis] - bounds[1, axis], 0.0) ** 2
    return squared


@helper
def _to_solid(solids: SolidTable, solid: int, point: Array, p: Array) -> float:
    T, half_size = solids.T_world_solid[solid], solids.half_size_m[solid]
    x, y, z = point[0] - T[0, 3], point[1] - T[1, 3], point[2] - T[2, 3]
    for axis in range(3):
        p[axis] = T[0, axis] * x + T[1, axis] * y + T[2, axis] * z
    if solids.shape[solid] == Shape.BOX.value:
        return _to_box(p, half_size, solids.rounding_m[solid])
    if solids.shape[solid] == Shape.CYLINDER.value:
        return _to_cylinder(p, half_size[2], solids.radii_m[solid])
    return _to_ellipsoid(p, half_size)


@kernel
def _signed_distance(solids: SolidTable, points: Array) -> Array:
    distances, p, pending = np.empty(len(points)), np.empty(3), np.empty(MAX_TREE_DEPTH, np.int64)
    bounds, leaves = solids.bounds_m, len(solids.bounds_m) // 2
    for index in range(len(points)):
        point, nearest, count = points[index], math.inf, 1
        pending[0] = 1
        while count:
            count -= 1
            node = pending[count]
            if _to_bounds_squared(bounds[node], point) > max(nearest, 0.0) ** 2:
                continue
            if node < leaves:
                right_first = _to_bounds_squared(bounds[2 * node + 1], point) < _to_bounds_squared(
                    bounds[2 * node], point
                )
                pending[count], pending[count + 1] = 2 * node + 1 - right_first, 2 * node + right_first
                count += 2
            elif node - leaves < len(solids.shape):
                nearest = min(nearest, _to_solid(solids, node - leaves, point, p))
        distances[index] = nearest
    return distances
