"""The normal equations of the colour and depth errors between a reference and a frame.

A reference point p, in the camera at the colour stamp, is seen a time t later at p + t · flow. Each image row has its
own t, and depth has another than colour. With g the gradient of a residual with respect to p, moving the camera by a
twist changes the residual by -(g, p × g). A skew is a twist that grows from the first row to the last.
"""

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
from splat_slam.tracking.reference import INTENSITY, IS_TEXTURED, NORMAL, POINT

# Columns of each term's equations.
TWIST, EXPOSURE, SKEW, RESIDUAL, COLUMNS = slice(0, 6), slice(6, 8), slice(8, 14), 14, 15
COLOR, DEPTH = range(2)
# Entries of the tuning array.
GAIN, OFFSET, COLOR_SIGMA, DEPTH_SIGMA, GATE = range(5)
# Entries of the tally. The last five are sums for the correlation of the two intensities, a and b.
COMPARED, AGREEING, DEPTH_COUNT, COLOR_COUNT, SUM_A, SUM_B, SUM_AA, SUM_AB, SUM_BB = range(9)

STUDENT_DEGREES = 4.0
MIN_Z_M = 0.05


@helper
def _depth_noise(z: Lanes) -> Lanes:
    """Relative to the noise at one metre."""
    return 0.4 + 0.6 * z * z


@helper
def _add_rows(sums: Array, at: int, rows: Array, jacobian: tuple[Lanes, ...], sigma: Lanes, used: Lanes) -> None:
    """Adds the upper triangle of one term's products, under Student's t weights."""
    weight = sqrt((STUDENT_DEGREES + 1) / (STUDENT_DEGREES * sigma * sigma + jacobian[-1] * jacobian[-1]))
    for column in range(COLUMNS):
        store(rows, column * WIDTH, where(used, jacobian[column] * weight, 0.0))
    for row in range(COLUMNS):
        left = load(rows, row * WIDTH)
        for column in range(row, COLUMNS):
            store(sums, at, load(sums, at) + left * load(rows, column * WIDTH))
            at += WIDTH


@helper
def _columns(point: Vector, gradient: Vector, exposure: tuple[Lanes, Lanes], place: Lanes) -> tuple[Lanes, ...]:
    shift, turn = scale(gradient, -1.0), cross(gradient, point)
    return (*shift, *turn, *exposure, *scale(shift, place), *scale(turn, place))


@kernel
def normal_equations(
    points: Array,
    T_camera_reference: Array,
    motion: Array,
    tuning: Array,
    intrinsics: Array,
    level_scale: float,
    intensity: Array,
    inverse_depth: Array,
    inside: Array,
) -> tuple[Array, Array]:
    """Returns JᵀWJ with the residual as J's last column, [2, COLUMNS, COLUMNS] for COLOR and DEPTH, and the tally."""
    align_stack()
    term_size = COLUMNS * (COLUMNS + 1) // 2 * WIDTH
    memory = np.zeros(2 * term_size + (COLUMNS + 1) * WIDTH, np.float32)
    sums = memory[-np.int64(memory.ctypes.data >> 2) % WIDTH :]
    rows, tally, zero = sums[2 * term_size :], spread(0.0), spread(0.0)
    R, t = rotation_of(T_camera_reference), translation_of(T_camera_reference)

    for first in range(0, points.shape[1], WIDTH):
        point = add(apply(R, read_vector(points, POINT, first)), t)
        flow = flow_of(point, motion)
        place, color_time, depth_time = row_times(pixel_of(point, intrinsics)[1], len(inside), motion)
        in_color = add_scaled(point, flow, color_time)
        u, v = pixel_of(in_color, intrinsics)
        in_view = (lane_numbers() < points.shape[1] - first) & (point[2] > MIN_Z_M) & is_inside(u, v, inside)
        if not any_lane(in_view):
            continue

        in_depth = add_scaled(point, flow, depth_time)
        depth_u, depth_v = pixel_of(in_depth, intrinsics)
        measured, is_smooth = sample_depth(inverse_depth, depth_u, depth_v)
        compared = in_view & (measured > 0.0)
        stretch = 1.0 / (measured * in_depth[2])  # the measured point is in_depth · stretch
        normal = apply(R, read_vector(points, NORMAL, first))
        distance = dot(normal, in_depth) * (1.0 - stretch)
        gate = tuning[GATE] * (1.0 + point[2])
        agrees = compared & (absolute(distance) < gate) & (absolute(1.0 - stretch) * point[2] < 3.0 * gate)
        columns = _columns(scale(in_depth, stretch), normal, (zero, zero), place)
        sigma = tuning[DEPTH_SIGMA] * _depth_noise(point[2])
        _add_rows(sums, DEPTH * term_size, rows, (*columns, distance), sigma, agrees & is_smooth)

        cell = cell_of(u * level_scale, v * level_scale, intensity)
        a, b = read_row(points, INTENSITY, first), bilinear(corners(intensity, 0, cell), cell)
        textured = (agrees | (in_view & (measured <= 0.0))) & (read_row(points, IS_TEXTURED, first) > 0.0)
        textured &= gather(inside, nearest_pixel(u, v, inside)[0], 0) > 0.0
        per_metre = level_scale / in_color[2]
        along_x = bilinear(corners(intensity, 1, cell), cell) * per_metre * intrinsics[0]
        along_y = bilinear(corners(intensity, 2, cell), cell) * per_metre * intrinsics[1]
        gradient = along_x, along_y, (0.0 - along_x * in_color[0] - along_y * in_color[1]) / in_color[2]
        columns = _columns(in_color, gradient, (0.0 - a, spread(-1.0)), place)
        difference = b - tuning[GAIN] * a - tuning[OFFSET]
        _add_rows(sums, COLOR * term_size, rows, (*columns, difference), spread(tuning[COLOR_SIGMA]), textured)

        a, b = where(textured, a, 0.0), where(textured, b, 0.0)
        counts = _ones(compared), _ones(agrees), _ones(agrees & is_smooth), _ones(textured)
        tally += totals((*counts, a, b, a * a, a * b, b * b))

    equations, at = np.empty((2, COLUMNS, COLUMNS)), 0
    for term in range(2):
        for row in range(COLUMNS):
            for column in range(row, COLUMNS):
                equations[term, row, column] = equations[term, column, row] = lane(totals((load(sums, at),)), 0)
                at += WIDTH
    store(rows, 0, tally)
    return equations, rows[: SUM_BB + 1].astype(np.float64)


@helper
def _ones(mask: Lanes) -> Lanes:
    return where(mask, 1.0, 0.0)
