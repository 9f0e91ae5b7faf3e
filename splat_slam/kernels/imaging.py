"""Image formation in lanes: where a point is seen, when, and what an image holds there."""

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper
from splat_slam.kernels.lanes import Lanes, floor, gather_bytes, gather_pairs, maximum, minimum, where
from splat_slam.kernels.maths import Vector, add, clamp, cross, lerp, scale, vector_at

MAX_DEPTH_STEP = 0.04
"""Neighbouring pixels whose depths differ by a greater share are on different surfaces."""


@helper
def pixel_of(point: Vector, intrinsics: Array) -> tuple[Lanes, Lanes]:
    inverse_z = 1.0 / point[2]
    return point[0] * inverse_z * intrinsics[0] + intrinsics[2], point[1] * inverse_z * intrinsics[1] + intrinsics[3]


@helper
def flow_of(point: Vector, motion: Array) -> Vector:
    """The velocity of a fixed point, as a moving camera sees it. `motion` comes from `Motion.packed`."""
    return scale(add(vector_at(motion, 0), cross(vector_at(motion, 3), point)), -1.0)


@helper
def row_times(v: Lanes, height: int, motion: Array) -> tuple[Lanes, Lanes, Lanes]:
    """A row's place in the readout, from -0.5 to 0.5, and how long after the stamp its colour and depth are taken."""
    place = (v + 0.5) * (1 / height) - 0.5
    return place, place * motion[6], place * motion[6] + motion[7]


@helper
def is_inside(u: Lanes, v: Lanes, image: Array) -> Lanes:
    return (u > -0.5) & (v > -0.5) & (u < image.shape[-1] - 0.5) & (v < image.shape[-2] - 0.5)


@helper
def nearest_pixel(u: Lanes, v: Lanes, image: Array) -> tuple[Lanes, Lanes, Lanes]:
    """Its flat index, column and row. Any u and v give a pixel of the image."""
    height, width = image.shape[-2:]
    column, row = clamp(floor(u + 0.5), 0.0, width - 1), clamp(floor(v + 0.5), 0.0, height - 1)
    return row * width + column, column, row


@helper
def cell_of(u: Lanes, v: Lanes, image: Array) -> Vector:
    """The flat index of the first of the four pixels around (u, v), and the offsets from it."""
    height, width = image.shape[-2:]
    column, row = clamp(floor(u), 0.0, width - 2), clamp(floor(v), 0.0, height - 2)
    return row * width + column, clamp(u - column, 0.0, 1.0), clamp(v - row, 0.0, 1.0)


@helper
def corners(image: Array, plane: int, cell: Vector) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    height, width = image.shape[-2:]
    top, bottom, index = plane * height * width, (plane * height + 1) * width, cell[0]
    return gather_pairs(image, index, top) + gather_pairs(image, index, bottom)


@helper
def bilinear(values: tuple[Lanes, Lanes, Lanes, Lanes], cell: Vector) -> Lanes:
    return lerp(lerp(values[0], values[1], cell[1]), lerp(values[2], values[3], cell[1]), cell[2])


@helper
def sample_color(image: Array, cell: Vector) -> Vector:
    """From uint8 [H, W, 3]. The right pixel is read from one byte before it, so as to stay inside the image."""
    below = 3 * image.shape[1]
    a, b = gather_bytes(image, cell[0], 0), gather_bytes(image, cell[0], 2)
    c, d = gather_bytes(image, cell[0], below), gather_bytes(image, cell[0], below + 2)
    red, green = bilinear((a[0], b[1], c[0], d[1]), cell), bilinear((a[1], b[2], c[1], d[2]), cell)
    return red, green, bilinear((a[2], b[3], c[2], d[3]), cell)


@helper
def sample_depth(image: Array, u: Lanes, v: Lanes) -> tuple[Lanes, Lanes]:
    """Depth or its inverse, never blended across an edge or a hole, and whether the four pixels were one surface."""
    cell = cell_of(u, v, image)
    a, b, c, d = values = corners(image, 0, cell)
    low, high = minimum(minimum(a, b), minimum(c, d)), maximum(maximum(a, b), maximum(c, d))
    is_smooth = high - low < MAX_DEPTH_STEP * low
    nearest = where(cell[2] < 0.5, where(cell[1] < 0.5, a, b), where(cell[1] < 0.5, c, d))
    return where(is_inside(u, v, image), where(is_smooth, bilinear(values, cell), nearest), 0.0), is_smooth
