"""Bakes every face's texture and light into one array, so that a pixel's colour is a lookup."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.faces import FACES_PER_SOLID, face_sizes_m, sample_faces
from splat_slam.datasets.room.lighting import illuminate
from splat_slam.datasets.room.materials import Canvas
from splat_slam.datasets.room.scene import Piece
from splat_slam.datasets.room.solids import Shape, SolidTable, tabulate

LIGHT_CELL_M, CURVED_LIGHT_CELL_M = 0.045, 0.025
MIN_CELLS = 2  # what interpolation needs
MIN_CURVED_CELLS = 5
HIDDEN_GAP_M = 0.02
GAMMA = 2.2
BRIGHTEST = 1.35  # light saturates smoothly towards this, as on film


class Atlas(NamedTuple):
    texels: Array
    """uint8 [T, 3]: the faces' images, row by row."""
    starts: Array
    """[F]: where each image begins."""
    grids: Array
    """[F, 2]: its columns and rows."""


def bake(pieces: Sequence[Piece], rng: np.random.Generator) -> list[Atlas]:
    """An atlas for each piece. They share one array of texels, so that `join` copies none."""
    atlases = [_bake(piece, rng) for piece in pieces]
    texels = np.concatenate([atlas.texels for atlas in atlases])
    offsets = np.cumsum([0, *(len(atlas.texels) for atlas in atlases)])
    return [Atlas(texels, atlas.starts + offset, atlas.grids) for atlas, offset in zip(atlases, offsets)]


def join(atlases: Sequence[Atlas]) -> Atlas:
    """The faces of atlases that were baked together, one after another."""
    _, starts, grids = zip(*atlases)
    return Atlas(atlases[0].texels, np.concatenate(starts), np.concatenate(grids))


def _bake(piece: Piece, rng: np.random.Generator) -> Atlas:
    solids = piece.table
    materials = [solid.material for solid in piece.solids for _ in range(FACES_PER_SOLID)]
    sizes_m, visible = face_sizes_m(solids), _is_visible(piece, solids)
    grids = _grids(sizes_m * visible[:, None], np.array([material.texel_m for material in materials]), MIN_CELLS)
    starts = np.concatenate([[0], grids.prod(axis=1).cumsum()])
    texels = np.zeros((starts[-1], 3), np.uint8)
    lightmaps = _lightmaps(piece, solids, sizes_m * visible[:, None])
    for face in np.flatnonzero(visible):
        material, (columns, rows) = materials[face], grids[face].tolist()
        albedo = material.paint(Canvas(columns, rows, material.texel_m, rng))
        light = cv2.GaussianBlur(lightmaps[face], (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
        light = cv2.resize(material.glow + (1 - material.glow) * light, (columns, rows), interpolation=cv2.INTER_CUBIC)
        texels[starts[face] : starts[face + 1]] = cv2.multiply(albedo, light, dtype=cv2.CV_8U).reshape(-1, 3)
    return Atlas(texels, starts[:-1], grids)


def _grids(sizes_m: Array, cell_m: Array, at_least: Array | int) -> Array:
    return np.ascontiguousarray(np.maximum(np.ceil(sizes_m.T / cell_m), at_least).T, np.int64)


def _sample(solids: SolidTable, grids: Array) -> Array:
    samples = np.empty((6, grids.prod(axis=1).sum()), np.float32)
    sample_faces(solids, grids, samples)
    return samples


def _is_visible(piece: Piece, solids: SolidTable) -> Array:
    """False for the faces that lie against the piece's shell, or outside it."""
    samples = _sample(solids, np.full((FACES_PER_SOLID * len(piece.solids), 2), MIN_CELLS))
    in_front = (samples[:3] + HIDDEN_GAP_M * samples[3:]).T - (0, 0, piece.size_m[2] / 2)
    indoors: Array = np.all(2 * abs(in_front) < piece.size_m, axis=1)
    return np.any(indoors.reshape(-1, MIN_CELLS**2), axis=1)


def _lightmaps(piece: Piece, solids: SolidTable, sizes_m: Array) -> list[Array]:
    """For each face, a coarse float32 [rows, columns, 3] of factors on its gamma-encoded colours."""
    curved = ((solids.shape != Shape.BOX) | (solids.rounding_m > 0)).repeat(FACES_PER_SOLID)
    cell_m, at_least = (
        piece.coarseness * np.where(curved, CURVED_LIGHT_CELL_M, LIGHT_CELL_M),
        np.where(curved, MIN_CURVED_CELLS, MIN_CELLS),
    )
    grids = _grids(sizes_m, cell_m, at_least)
    light = illuminate(tabulate(piece.solids + piece.surroundings), piece.lights, _sample(solids, grids))
    factors = (BRIGHTEST * np.tanh(light / BRIGHTEST)) ** (1 / GAMMA)
    parts = np.split(factors, grids.prod(axis=1).cumsum()[:-1])
    return [part.reshape(rows, columns, 3) for part, (columns, rows) in zip(parts, grids)]
