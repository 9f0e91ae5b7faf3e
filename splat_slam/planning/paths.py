"""Whether a body can follow a path."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.planning.space import Space, check_positions
from splat_slam.planning.voxels import HALF_DIAGONAL, UNKNOWN

MAX_LENGTH_M, MAX_SIZE_M = 2000.0, 10.0
SAMPLES_PER_VOXEL = 2
STOREY_M = -0.5, 2.2  # a position further from the floor is on another


class Outcome(IntEnum):
    UNKNOWN = 0  # so that an answer that was never filled in does not read as safe
    SAFE = 1
    COLLISION = 2


class PathCheck(NamedTuple):
    outcome: Outcome
    first: int
    """The first stretch that is not safe starts at this pose or after it."""
    last: int
    """And it ends at this one or before it. Both are -1 for a safe path."""
    position: Array
    """Where that stretch starts, or where a safe path has its least clearance."""
    clearance_m: float
    """The least along the whole path, between the body and whatever is not safe."""


def check_path(
    space: Space, positions: Array, radius_m: float, height_m: float = 0.0, allow_unknown: bool = False
) -> PathCheck:
    """Along straight lines between positions [N, 3], for a ball, or for a cylinder of some height on the floor.

    The body is grown by half a voxel's diagonal, because a voxel stands for all that is in it.
    """
    for name, value in ("radius", radius_m), ("height", height_m):
        if not 0 <= value <= MAX_SIZE_M:
            raise InputError(f"the {name} must be 0 to {MAX_SIZE_M:g} m, not {value:g}")
    samples, places = _samples(positions, space.settings.voxel_m / SAMPLES_PER_VOXEL)
    margin_m = HALF_DIAGONAL * space.settings.voxel_m
    to_solid, to_unsafe = _on_floor(space, samples, height_m + margin_m) if height_m else _in_air(space, samples)
    gaps_m = (to_solid if allow_unknown else np.minimum(to_solid, to_unsafe)) - radius_m
    is_unsafe, clearance_m = gaps_m < margin_m, float(gaps_m.min())
    if not is_unsafe.any():
        return PathCheck(Outcome.SAFE, -1, -1, samples[gaps_m.argmin()], clearance_m)
    start = int(is_unsafe.argmax())
    stop = start + int(np.append(is_unsafe[start:], False).argmin())
    # A stretch that has any collision in it is no matter of looking first.
    outcome = Outcome.COLLISION if (to_solid[start:stop] < radius_m + margin_m).any() else Outcome.UNKNOWN
    return PathCheck(outcome, math.floor(places[start]), math.ceil(places[stop - 1]), samples[start], clearance_m)


def _samples(positions: Array, spacing_m: float) -> tuple[Array, Array]:
    """Points along the path, its own among them, and each one's place as a fractional index."""
    check_positions(positions)
    if len(positions) == 0:
        raise InputError("the path has no poses")
    lengths_m = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if lengths_m.sum() > MAX_LENGTH_M:
        raise InputError(f"the path is {lengths_m.sum():.0f} m long, and the limit is {MAX_LENGTH_M:g} m")
    firsts, indices = np.r_[0, np.ceil(lengths_m / spacing_m).clip(1).cumsum()], np.arange(len(positions))
    places = np.interp(np.arange(firsts[-1] + 1), firsts, indices)
    return np.column_stack([np.interp(places, indices, each) for each in positions.T]), places


def _in_air(space: Space, samples: Array, height_m: float = 0.0) -> tuple[Array, Array]:
    """Distances to a surface, and to a surface or the unknown."""
    to_solid, to_unsafe = (space.nearest(samples, allow_unknown, height_m)[0] for allow_unknown in (True, False))
    return to_solid, np.where(space.states(samples + np.array([0, 0, height_m / 2])) == UNKNOWN, 0, to_unsafe)


def _on_floor(space: Space, samples: Array, height_m: float) -> tuple[Array, Array]:
    """The same, with drops as surfaces, and floor that was not seen as unknown."""
    ground, voxel_m, step_m = space.ground, space.settings.voxel_m, space.settings.step_m
    floor_m = ground.height_at(samples) if ground else samples[:, 2]
    feet = np.column_stack([samples[:, :2], floor_m + step_m])
    to_solid, to_unsafe = _in_air(space, feet, max(height_m - step_m, voxel_m))
    if not ground:
        return to_solid, np.zeros_like(to_unsafe)
    cells, above_m = ground.cells_of(samples), samples[:, 2] - floor_m
    to_unsafe[(above_m < STOREY_M[0]) | (above_m > STOREY_M[1])] = 0
    return np.minimum(to_solid, ground.to_drop_m[cells]), np.minimum(to_unsafe, ground.to_unseen_floor_m[cells])
