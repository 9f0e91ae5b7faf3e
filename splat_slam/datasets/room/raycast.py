"""Where rays first meet solids.

Rays go in packets of neighbours. A packet skips the solids that it cannot reach or that lie behind all its hits so
far, and meets the box around each of the others in one loop that the compiler vectorises. Only the rays that enter a
curved solid's box go on alone.
"""

import math
from typing import Any

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.solids import Shape, SolidTable
from splat_slam.kernels.compiler import helper, kernel

PACKET_SIZE = 256
NO_SOLID = -1
MISS = np.float32(1e30)
# Plain Python numbers would turn the float32 loops into float64 ones.
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)
TINY: Any = np.float32(1e-12)
SLACK: Any = np.float32(1.0001)  # rounding must not hide a solid that is level with another
TOUCH_M = 1e-6
MAX_NEWTON_STEPS = 24

Triple = tuple[float, float, float]


@helper
def _smaller(a: float, b: float) -> float:
    return a if a < b else b  # `min` treats NaN with a care that costs a factor of two


@helper
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@helper
def _local_ray(T_world_solid: Array, rays: Array, ray: int) -> tuple[Triple, Triple]:
    T = T_world_solid
    x, y, z = rays[0, ray] - T[0, 3], rays[1, ray] - T[1, 3], rays[2, ray] - T[2, 3]
    dx, dy, dz = rays[3, ray], rays[4, ray], rays[5, ray]
    return _unrotate(T, x, y, z), _unrotate(T, dx, dy, dz)


@helper
def _unrotate(T: Array, x: float, y: float, z: float) -> Triple:
    return (
        T[0, 0] * x + T[1, 0] * y + T[2, 0] * z,
        T[0, 1] * x + T[1, 1] * y + T[2, 1] * z,
        T[0, 2] * x + T[1, 2] * y + T[2, 2] * z,
    )


@helper
def _slab(origin: float, direction: float, half_width: float) -> tuple[float, float]:
    """The range of t in which |origin + t direction| ≤ half_width."""
    slowness = ONE / _larger(abs(direction), TINY)
    ahead = origin if direction < 0 else -origin
    return (ahead - half_width) * slowness, (ahead + half_width) * slowness


@helper
def _enter_boxes(T_world_solid: Array, half_size: Array, packet: Array, entries: Array) -> None:
    for ray in range(PACKET_SIZE):
        origin, direction = _local_ray(T_world_solid, packet, ray)
        near_x, far_x = _slab(origin[0], direction[0], half_size[0])
        near_y, far_y = _slab(origin[1], direction[1], half_size[1])
        near_z, far_z = _slab(origin[2], direction[2], half_size[2])
        near, far = _larger(_larger(near_x, near_y), near_z), _smaller(_smaller(far_x, far_y), far_z)
        entries[ray] = near if (near <= far) & (far > 0) else MISS


@helper
def _enter_rounded_box(p: Triple, d: Triple, half_size: Array, rounding: float) -> float:
    """Newton's method on the distance. That is convex along a ray, so no step passes the surface."""
    t = 0.0
    for _ in range(MAX_NEWTON_STEPS):
        squared = slope = 0.0
        for axis in range(3):
            position = p[axis] + t * d[axis]
            excess = math.copysign(_larger(abs(position) - half_size[axis] + rounding, 0.0), position)
            squared += excess * excess
            slope += excess * d[axis]
        length = math.sqrt(squared)
        if length - rounding < TOUCH_M:
            return t
        if slope >= 0:
            break
        t -= (length - rounding) * length / slope
    return float(MISS)


@helper
def _first_root(a: float, half_b: float, c: float) -> float:
    """The t at which a t² + 2 half_b t + c falls through zero, from a start outside (c > 0)."""
    discriminant = half_b * half_b - a * c
    if discriminant < 0 or math.sqrt(discriminant) <= half_b:
        return float(MISS)
    return c / (math.sqrt(discriminant) - half_b)


@helper
def _enter_cylinder(p: Triple, d: Triple, half_height: float, radii: Array) -> float:
    flare = (radii[1] - radii[0]) / (2 * half_height)
    radius, growth = radii[0] + flare * (p[2] + half_height), flare * d[2]
    outside = p[0] * p[0] + p[1] * p[1] - radius * radius
    if outside <= 0:
        return 0.0
    t = _first_root(d[0] * d[0] + d[1] * d[1] - growth * growth, p[0] * d[0] + p[1] * d[1] - radius * growth, outside)
    return t if abs(p[2] + t * d[2]) <= half_height + TOUCH_M else float(MISS)


@helper
def _enter_ellipsoid(p: Triple, d: Triple, half_size: Array) -> float:
    a, half_b, c = 0.0, 0.0, -1.0
    for axis in range(3):
        position, direction = p[axis] / half_size[axis], d[axis] / half_size[axis]
        a, half_b, c = a + direction * direction, half_b + position * direction, c + position * position
    return _first_root(a, half_b, c) if c > 0 else 0.0


@helper
def _enter_curved(solids: SolidTable, solid: int, packet: Array, nearest: Array, entries: Array) -> None:
    """Moves `entries` on from the box around a solid to the solid itself."""
    T_world_solid, half_size = solids.T_world_solid[solid], solids.half_size_m[solid]
    for ray in range(PACKET_SIZE):
        if entries[ray] >= nearest[ray]:
            continue
        origin, d = _local_ray(T_world_solid, packet, ray)
        t = _larger(entries[ray], 0.0)
        p = (origin[0] + t * d[0], origin[1] + t * d[1], origin[2] + t * d[2])
        if solids.shape[solid] == Shape.BOX.value:
            entries[ray] = t + _enter_rounded_box(p, d, half_size, solids.rounding_m[solid])
        elif solids.shape[solid] == Shape.CYLINDER.value:
            entries[ray] = t + _enter_cylinder(p, d, half_size[2], solids.radii_m[solid])
        else:
            entries[ray] = t + _enter_ellipsoid(p, d, half_size)


@helper
def _load_packet(rays: Array, start: int, packet: Array, extremes: Array) -> None:
    """Copies rays from `start` on, and notes each row's range. The last ray fills up a short packet."""
    for row in range(6):
        source = rays[row, start : start + PACKET_SIZE]
        low = high = source[0]
        for ray in range(len(source)):
            packet[row, ray] = source[ray]
            low, high = _smaller(low, source[ray]), _larger(high, source[ray])
        for ray in range(len(source), PACKET_SIZE):
            packet[row, ray] = source[-1]
        extremes[0, row], extremes[1, row] = low, high


@helper
def _may_enter(bounds: Array, extremes: Array, slowness: Array, reach: float) -> bool:
    """Whether a packet may be within a box [2, 3] at some t up to `reach`.

    Along each axis that takes: lowest origin + t lowest direction ≤ high bound, and the mirror image of that.
    """
    first, last = ZERO, reach
    for axis in range(3):
        for side in range(2):
            t = (bounds[1 - side, axis] - extremes[side, axis]) * slowness[side, axis]
            if (slowness[side, axis] > 0) == (side == 0):
                last = _smaller(last, t)
            else:
                first = _larger(first, t)
    return first <= last * SLACK


@helper
def _invert_directions(extremes: Array, slowness: Array) -> None:
    for axis in range(3):
        for side in range(2):
            direction = extremes[side, 3 + axis]
            slowness[side, axis] = (ONE if direction >= 0 else -ONE) / _larger(abs(direction), TINY)


@helper
def _keep_nearer(entries: Array, solid: int, nearest: Array, hits: Array) -> None:
    for ray in range(PACKET_SIZE):
        if (entries[ray] > 0) & (entries[ray] < nearest[ray]):
            nearest[ray], hits[ray] = entries[ray], solid


@helper
def _largest(bits: Array) -> int:
    """Positive floats are ordered as their bits are, and only a maximum of integers gets vectorised."""
    largest = bits[0]
    for ray in range(PACKET_SIZE):
        largest = max(largest, bits[ray])
    return largest


@kernel
def cast(solids: SolidTable, rays: Array, reach: float) -> tuple[Array, Array]:
    """For float32 rays [6, N] (origin, direction): the t of the first hit, or `reach`; and the solid, or NO_SOLID.

    A ray does not see a solid that it starts in.
    """
    count, leaves = rays.shape[1], len(solids.bounds_m) // 2
    all_nearest, all_hits = np.empty(count + PACKET_SIZE, np.float32), np.empty(count + PACKET_SIZE, np.int32)
    packet, extremes = np.empty((6, PACKET_SIZE), np.float32), np.empty((2, 6), np.float32)
    slowness, entries = np.empty((2, 3), np.float32), np.empty(PACKET_SIZE, np.float32)
    farthest = np.empty(1, np.float32)
    all_bits, farthest_bits = all_nearest.view(np.int32), farthest.view(np.int32)
    for start in range(0, count, PACKET_SIZE):
        nearest, bits, hits = all_nearest[start:], all_bits[start:], all_hits[start:]
        for ray in range(PACKET_SIZE):
            nearest[ray], hits[ray] = reach, NO_SOLID
        _load_packet(rays, start, packet, extremes)
        _invert_directions(extremes, slowness)
        node, farthest[0] = 1, reach
        while node:
            if _may_enter(solids.bounds_m[node], extremes, slowness, farthest[0]):
                if node < leaves:
                    node *= 2
                    continue
                solid = node - leaves
                _enter_boxes(solids.T_world_solid[solid], solids.half_size_m[solid], packet, entries)
                if solids.shape[solid] != Shape.BOX.value or solids.rounding_m[solid] > 0:
                    _enter_curved(solids, solid, packet, nearest, entries)
                _keep_nearer(entries, solid, nearest, hits)
                farthest_bits[0] = _largest(bits)
            while node % 2:
                node //= 2
            node += node > 0
    return all_nearest[:count], all_hits[:count]
