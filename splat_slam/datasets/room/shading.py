"""Colours for located hits, averaged over each pixel's area."""

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.atlas import Atlas
from splat_slam.datasets.room.faces import FACE, U, V
from splat_slam.kernels.compiler import helper, kernel

TAP_SPACING = np.float32(1.5)  # texels; a bilinear tap is about this wide itself
MAX_TAPS = 6  # along each side of a pixel
HALF, ONE = np.float32(0.5), np.float32(1)
WEIGHT_ONE = 256  # weights are fixed-point numbers


@helper
def _mix(texels: Array, below: int, above: int, channel: int, right: int, up: int) -> int:
    lower = texels[below, channel] * (WEIGHT_ONE - right) + texels[below + 1, channel] * right
    upper = texels[above, channel] * (WEIGHT_ONE - right) + texels[above + 1, channel] * right
    return lower * (WEIGHT_ONE - up) + upper * up


@helper
def _fixed_point(coordinate: float, count: int) -> int:
    """A coordinate from 0 to 1 as a position between the centres of `count` texels."""
    position = int(coordinate * np.float32(count * WEIGHT_ONE)) - WEIGHT_ONE // 2
    return min(max(position, 0), (count - 1) * WEIGHT_ONE - 1)


@helper
def _tap(atlas: Atlas, face: int, u: float, v: float) -> tuple[int, int, int]:
    """The bilinear colour, times WEIGHT_ONE²."""
    columns = atlas.grids[face, 0]
    x, y = _fixed_point(u, columns), _fixed_point(v, atlas.grids[face, 1])
    below = atlas.starts[face] + y // WEIGHT_ONE * columns + x // WEIGHT_ONE
    above, right, up = below + columns, x % WEIGHT_ONE, y % WEIGHT_ONE
    return (
        _mix(atlas.texels, below, above, 0, right, up),
        _mix(atlas.texels, below, above, 1, right, up),
        _mix(atlas.texels, below, above, 2, right, up),
    )


@helper
def _store(color: Array, red: int, green: int, blue: int, taps: int) -> None:
    scale = ONE / np.float32(taps * WEIGHT_ONE**2)
    color[0], color[1], color[2] = int(red * scale + HALF), int(green * scale + HALF), int(blue * scale + HALF)


@helper
def _tap_count(atlas: Atlas, face: int, du: float, dv: float) -> int:
    texels = max(abs(du) * np.float32(atlas.grids[face, 0]), abs(dv) * np.float32(atlas.grids[face, 1]))
    return min(int(texels / TAP_SPACING) + 1, MAX_TAPS)


@helper
def _filter(atlas: Atlas, hit: Array, right: Array, below: Array, color: Array) -> None:
    """Spreads taps over the parallelogram that a pixel covers on its face. Its neighbours give the two sides."""
    face = int(hit[FACE])
    du_x, dv_x, du_y, dv_y = right[U] - hit[U], right[V] - hit[V], below[U] - hit[U], below[V] - hit[V]
    taps_x, taps_y = _tap_count(atlas, face, du_x, dv_x), _tap_count(atlas, face, du_y, dv_y)
    if taps_x * taps_y == 1:
        red, green, blue = _tap(atlas, face, hit[U], hit[V])
    else:
        red = green = blue = 0
        for j in range(taps_y):
            for i in range(taps_x):
                x, y = (i + 0.5) / taps_x - 0.5, (j + 0.5) / taps_y - 0.5
                r, g, b = _tap(atlas, face, hit[U] + x * du_x + y * du_y, hit[V] + x * dv_x + y * dv_y)
                red, green, blue = red + r, green + g, blue + b
    _store(color, red, green, blue, taps_x * taps_y)


@kernel
def shade_interiors(atlas: Atlas, hits: Array, color: Array, on_edge: Array) -> None:
    """Colours the pixels of hits [H, W, 4] that lie within one face, and marks the others in on_edge [H, W]."""
    height, width = on_edge.shape
    for row in range(height):
        above, here, below = hits[max(row - 1, 0)], hits[row], hits[row + 1 if row + 1 < height else row - 1]
        for column in range(width):
            left, right = max(column - 1, 0), column + 1 if column + 1 < width else column - 1
            face = here[column, FACE]
            in_row = (here[left, FACE] == face) & (here[right, FACE] == face)
            inside = in_row & (above[column, FACE] == face) & (below[column, FACE] == face)
            on_edge[row, column] = not inside
            if inside:
                _filter(atlas, here[column], here[right], below[column], color[row, column])


@kernel
def shade_edges(atlas: Atlas, hits: Array, pixels: Array, color: Array) -> None:
    """Gives each of the pixels [N] of color [H W, 3] the mean colour of its hits [N, S, 4]."""
    for index in range(len(pixels)):
        red = green = blue = 0
        for sample in range(hits.shape[1]):
            hit = hits[index, sample]
            r, g, b = _tap(atlas, int(hit[FACE]), hit[U], hit[V])
            red, green, blue = red + r, green + g, blue + b
        _store(color[pixels[index]], red, green, blue, hits.shape[1])
