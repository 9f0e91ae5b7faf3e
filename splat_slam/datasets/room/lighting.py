"""Light that looks the same from everywhere: soft shadows and ambient occlusion."""

import math
from collections.abc import Sequence

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.raycast import NO_SOLID, cast
from splat_slam.datasets.room.scene import Light
from splat_slam.datasets.room.solids import SolidTable

AMBIENT = np.array([0.56, 0.55, 0.53], np.float32)
AMBIENT_DIRECTIONS = 64
OCCLUSION_REACH_M = 0.7
OCCLUDED_SHARE = 0.2  # an occluder reflects some light itself
OCCLUSION_CONTRAST = 1.7  # corners face surfaces that are dim themselves
LIFT_M = 0.002  # keeps a surface from shadowing itself
SOFTENING_M2 = 0.35  # bounds the light next to a source
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
EVEN_STEPS = np.sqrt([2, 3, 7])  # the multiples of these, modulo 1, fill a cube evenly


def illuminate(solids: SolidTable, lights: Sequence[Light], samples: Array) -> Array:
    """The linear RGB light [N, 3] on float32 samples [6, N] (point, normal)."""
    normals = samples[3:]
    points = samples[:3] + LIFT_M * normals
    light = np.outer(_openness(solids, points, normals), AMBIENT)
    for source in lights:
        light += np.outer(_direct(solids, source, points, normals), source.power)
    return light


def _openness(solids: SolidTable, points: Array, normals: Array) -> Array:
    """The share of each hemisphere that is clear, weighted by the cosine. Near occluders count for more."""
    clear, total = np.zeros((2, points.shape[1]), np.float32)
    for direction in _sphere_directions(AMBIENT_DIRECTIONS):
        cosines = direction @ normals
        facing = np.flatnonzero(cosines > 0)
        rays = np.empty((6, len(facing)), np.float32)
        rays[:3], rays[3:] = points.take(facing, axis=1), OCCLUSION_REACH_M * direction[:, None]
        clear[facing] += cosines[facing] * cast(solids, rays, 1.0)[0]
        total += cosines.clip(0)
    return OCCLUDED_SHARE + (1 - OCCLUDED_SHARE) * (clear / total) ** OCCLUSION_CONTRAST


def _direct(solids: SolidTable, source: Light, points: Array, normals: Array) -> Array:
    received = np.zeros(points.shape[1], np.float32)
    offsets = np.outer(np.arange(1, source.samples + 1), EVEN_STEPS) % 1 - 0.5
    for target in (source.centre_m + offsets * source.size_m).astype(np.float32):
        to_light = target[:, None] - points
        squared = np.einsum("in,in->n", to_light, to_light)
        strength = np.einsum("in,in->n", to_light, normals) / (np.sqrt(squared) * (squared + SOFTENING_M2))
        facing = np.flatnonzero(strength > 0)
        rays = np.concatenate([points.take(facing, axis=1), to_light.take(facing, axis=1)])
        received[facing] += strength[facing] * (cast(solids, rays, 1.0)[1] == NO_SOLID)
    return received / source.samples


def _sphere_directions(count: int) -> Array:
    """A spiral of evenly spread unit vectors: float32 [count, 3]."""
    z, angle = (2 * np.arange(count) + 1) / count - 1, GOLDEN_ANGLE * np.arange(count)
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z]).astype(np.float32)
