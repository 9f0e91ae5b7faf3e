"""The normal equations of the colour and depth errors between a reference and a frame.

A reference point p, in the camera at the colour stamp, is seen a time t later at p + t · flow. Each image row has its
own t, and depth has another than colour. With g the gradient of a residual with respect to p, moving the camera by a
twist changes the residual by -(g, p × g). A skew is a twist that grows from the first row to the last.
"""

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import (
    bilinear,
    cell_of,
    corners,
    flow_of,
    is_inside,
    nearest_pixel,
    pixel_of,
    row_times,
    sample_depth,
)
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    align_stack,
    any_lane,
    gather,
    lane,
    lane_numbers,
    load,
    spread,
    sqrt,
    store,
    totals,
    where,
)
from splat_slam.kernels.maths import (
    Vector,
    add,
    add_scaled,
    apply,
    cross,
    dot,
    read_row,
    read_vector,
    rotation_of,
    scale,
    translation_of,
)
from splat_slam.kernels.memory import aligned_zeros
from splat_slam.tracking.reference import INTENSITY, IS_TEXTURED, NORMAL, POINT

# The terms: the map's colour, the map's depth, and the depth that the keyframe itself measured.
COLOR, DEPTH, KEYFRAME_DEPTH = range(TERMS := 3)
# Columns of each term's equations.
TWIST, EXPOSURE, SKEW, RESIDUAL, COLUMNS = slice(0, 6), slice(6, 8), slice(8, 14), 14, 15
# Entries of the tuning array: each term's noise comes first.
GAIN, OFFSET, GATE = range(TERMS, TERMS + 3)
# Entries of each term's tally: the points that it used; for depth, those that met a reading, agree with it, or lie
# far behind it; for colour, sums for the correlation of the two intensities, a and b.
USED, COMPARED, AGREEING, HIDDEN = range(4)
SUM_A, SUM_B, SUM_AA, SUM_AB, SUM_BB = range(1, 6)

STUDENT_DEGREES = 4.0
MIN_Z_M = 0.05
HIDING_STRETCH = 0.85
_TALLY = COLUMNS * (COLUMNS + 1) // 2 * WIDTH  # a term's sums are the upper triangle of its products, then its tally
_TERM_SIZE = _TALLY + WIDTH
_SCRATCH = TERMS * _TERM_SIZE


class _Seen(NamedTuple):
    """Sixteen points as the frame sees them."""

    in_view: Lanes
    place: Lanes
    in_color: Vector
    in_depth: Vector


@helper
def _depth_noise(z: Lanes) -> Lanes:
    """Relative to the noise at one metre."""
    return 0.4 + 0.6 * z * z


@helper
def _count(mask: Lanes) -> Lanes:
    return where(mask, 1.0, 0.0)


@helper
def _columns(point: Vector, gradient: Vector, exposure: tuple[Lanes, Lanes], place: Lanes) -> tuple[Lanes, ...]:
    shift, turn = scale(gradient, -1.0), cross(gradient, point)
    return (*shift, *turn, *exposure, *scale(shift, place), *scale(turn, place))


@helper
def _add(sums: Array, term: int, columns: tuple[Lanes, ...], sigma: Lanes, used: Lanes, tally: Lanes) -> None:
    """Adds the products of sixteen rows, under Student's t weights."""
    weight = sqrt((STUDENT_DEGREES + 1) / (STUDENT_DEGREES * sigma * sigma + columns[RESIDUAL] * columns[RESIDUAL]))
    for column in range(COLUMNS):
        store(sums, _SCRATCH + column * WIDTH, where(used, columns[column] * weight, 0.0))
    at = term * _TERM_SIZE
    for row in range(COLUMNS):
        left = load(sums, _SCRATCH + row * WIDTH)
        for column in range(row, COLUMNS):
            store(sums, at, load(sums, at) + left * load(sums, _SCRATCH + column * WIDTH))
            at += WIDTH
    store(sums, at, load(sums, at) + tally)


@helper
def _add_depth(
    sums: Array, term: int, seen: _Seen, normal: Vector, tuning: Array, intrinsics: Array, inverse_depth: Array
) -> Lanes:
    """Adds the distance of each measured point from its reference point's plane. Returns which are not hidden."""
    u, v = pixel_of(seen.in_depth, intrinsics)
    (measured, is_smooth), z = sample_depth(inverse_depth, u, v), seen.in_depth[2]
    compared = seen.in_view & (measured > 0.0)
    stretch = 1.0 / (measured * z)  # takes the point along its ray to the measured one
    distance, gate = dot(normal, seen.in_depth) * (1.0 - stretch), tuning[GATE] * (1.0 + z)
    agrees = compared & (absolute(distance) < gate) & (absolute(1.0 - stretch) * z < 3.0 * gate)
    used = agrees & is_smooth
    columns = _columns(scale(seen.in_depth, stretch), normal, (spread(0.0), spread(0.0)), seen.place)
    tally = totals((_count(used), _count(compared), _count(agrees), _count(compared & (stretch < HIDING_STRETCH))))
    _add(sums, term, (*columns, distance), tuning[term] * _depth_noise(z), used, tally)
    return agrees | (seen.in_view & (measured <= 0.0))


@helper
def _add_color(
    sums: Array, seen: _Seen, a: Lanes, used: Lanes, tuning: Array, intrinsics: Array, zoom: float, intensity: Array
) -> None:
    """Adds the difference between the frame's intensity and the reference's, `a`."""
    (x, y, z), (u, v) = seen.in_color, pixel_of(seen.in_color, intrinsics)
    cell = cell_of(u * zoom, v * zoom, intensity)
    b = bilinear(corners(intensity, 0, cell), cell)
    along_x = bilinear(corners(intensity, 1, cell), cell) * (zoom * intrinsics[0]) / z
    along_y = bilinear(corners(intensity, 2, cell), cell) * (zoom * intrinsics[1]) / z
    gradient = along_x, along_y, (0.0 - along_x * x - along_y * y) / z
    columns = _columns(seen.in_color, gradient, (0.0 - a, spread(-1.0)), seen.place)
    a, b = where(used, a, 0.0), where(used, b, 0.0)
    tally = totals((_count(used), a, b, a * a, a * b, b * b))
    _add(sums, COLOR, (*columns, b - tuning[GAIN] * a - tuning[OFFSET]), spread(tuning[COLOR]), used, tally)


@kernel
def normal_equations(
    map_points: Array,
    keyframe_points: Array,
    T_camera_reference: Array,
    motion: Array,
    tuning: Array,
    intrinsics: Array,
    zoom: float,
    intensity: Array,
    inverse_depth: Array,
    inside: Array,
) -> tuple[Array, Array]:
    """Each term's JᵀWJ [TERMS, COLUMNS, COLUMNS] and tally. `intensity` is `zoom` times the other images' size."""
    align_stack()
    sums = aligned_zeros(_SCRATCH + COLUMNS * WIDTH)
    R, t = rotation_of(T_camera_reference), translation_of(T_camera_reference)
    for term in range(DEPTH, TERMS):
        points = map_points if term == DEPTH else keyframe_points
        for first in range(0, points.shape[1], WIDTH):
            point = add(apply(R, read_vector(points, POINT, first)), t)
            flow = flow_of(point, motion)
            in_view = (lane_numbers() < points.shape[1] - first) & (point[2] > MIN_Z_M)
            place, color_time, depth_time = row_times(pixel_of(point, intrinsics)[1], len(inside), motion)
            in_color = add_scaled(point, flow, color_time)
            u, v = pixel_of(in_color, intrinsics)
            in_view &= is_inside(u, v, inside) & (gather(inside, nearest_pixel(u, v, inside)[0], 0) > 0.0)
            if not any_lane(in_view):
                continue
            seen = _Seen(in_view, place, in_color, add_scaled(point, flow, depth_time))
            normal = apply(R, read_vector(points, NORMAL, first))
            used = _add_depth(sums, term, seen, normal, tuning, intrinsics, inverse_depth)
            if term == DEPTH:
                used &= read_row(points, IS_TEXTURED, first) > 0.0
                _add_color(sums, seen, read_row(points, INTENSITY, first), used, tuning, intrinsics, zoom, intensity)

    equations, tallies = np.empty((TERMS, COLUMNS, COLUMNS)), np.empty((TERMS, SUM_BB + 1))
    for term in range(TERMS):
        at = term * _TERM_SIZE
        for row in range(COLUMNS):
            for column in range(row, COLUMNS):
                equations[term, row, column] = equations[term, column, row] = lane(totals((load(sums, at),)), 0)
                at += WIDTH
        for entry in range(SUM_BB + 1):
            tallies[term, entry] = sums[at + entry]
    return equations, tallies
