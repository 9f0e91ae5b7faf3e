"""EWA projection of Gaussians into splats, and its gradient, sixteen Gaussians at a time.

Let row X hold the camera-x components of a Gaussian's three scaled axes, and Y and Z likewise. The axes reach
U = fx / z · (X - x / z · Z) pixels along u, and V along v, so the splat's covariance is [U·U, U·V; U·V, V·V]. Along a
pixel's ray the Gaussian is densest at z + (U·Z, V·Z) · conic · offset, which for a flat one is its own plane.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import carray

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.imaging import nearest_pixel, pixel_of
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    align_stack,
    any_lane,
    floats_at,
    floor,
    gather,
    lane_numbers,
    load,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
    totals,
    transpose,
    where,
)
from splat_slam.kernels.maths import (
    Matrix,
    Vector,
    add,
    add_scaled,
    apply,
    apply_transposed,
    clamp,
    cross,
    dot,
    exp,
    log2_upper_bound,
    multiply,
    read_row,
    read_vector,
    rotation_of,
    scale,
    translation_of,
    write_row,
)
from splat_slam.splats.conventions import JACOBIAN_MARGIN, MIN_ALPHA, NEAR_M
from splat_slam.splats.cpu.layout import BLOCK_RADIUS, BLUE, FOOTPRINT_ROWS, GREEN, OPACITY, RED, TILE_SIDE
from splat_slam.splats.harmonics import higher_terms
from splat_slam.splats.table import COLOR_ROW, HORIZON_CELL, MEAN_ROW, OPACITY_ROW, QUAT_ROW, ROWS, SCALE_ROW

ADDRESS, COLUMNS, BEGIN, END, FIRST_SPLAT = range(5)
REACH_SIGMAS, CORE_SIGMAS = 3.4, 2.0
LN_2 = math.log(2)

_higher_terms = helper(higher_terms)


class Projected(NamedTuple):
    parts: Array
    """int64 [P, 5]: a table's address and number of columns, a range of those, and the range's first splat."""
    poses: Array
    """[P, 4, 4]: T_camera_table."""
    lens: Array
    """fx, fy, cx, cy, width, height, the filter's variance, 1 if the tables are activated, and their higher terms."""
    footprints: Array
    """[FOOTPRINT_ROWS, N], with each part padded to whole lanes."""


class Projection(NamedTuple):
    mean: Vector
    size: Vector
    opacity: Lanes
    quat_w: Lanes
    quat_xyz: Vector
    quat_norm2: Lanes
    axes: Matrix
    """The Gaussian's unit axes in the table's frame, one in each row."""
    centre: Vector
    inverse_z: Lanes
    slope_x: Lanes
    """x / z, clamped to where the projection is linearised."""
    slope_y: Lanes
    U: Vector
    V: Vector
    Z: Vector
    variance_u: Lanes
    variance_v: Lanes
    conic: Vector
    depth_gain: tuple[Lanes, Lanes]
    """Metres of depth for each pixel of offset, along u and v."""


@helper
def _axes(w: Lanes, xyz: Vector, norm2: Lanes) -> Matrix:
    x, y, z = xyz
    k = 2.0 / norm2
    return (
        (1.0 - k * (y * y + z * z), k * (x * y + w * z), k * (x * z - w * y)),
        (k * (x * y - w * z), 1.0 - k * (x * x + z * z), k * (y * z + w * x)),
        (k * (x * z + w * y), k * (y * z - w * x), 1.0 - k * (x * x + y * y)),
    )


@helper
def _clamp_slope(slope: Lanes, focal: float, centre: float, side: float) -> Lanes:
    margin = JACOBIAN_MARGIN * side
    return clamp(slope, (-0.5 - margin - centre) / focal, (side - 0.5 + margin - centre) / focal)


@helper
def _times_conic(conic: Vector, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return conic[0] * a + conic[1] * b, conic[1] * a + conic[2] * b


@helper
def _project(table: Array, at: int, T: Array, lens: Array) -> Projection:
    fx, fy, cx, cy, width, height, filter_px2 = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5], lens[6]
    mean, size = read_vector(table, MEAN_ROW, at), read_vector(table, SCALE_ROW, at)
    w, xyz = read_row(table, QUAT_ROW, at), read_vector(table, QUAT_ROW + 1, at)
    opacity = read_row(table, OPACITY_ROW, at)
    if not lens[7]:
        size, opacity = (exp(size[0]), exp(size[1]), exp(size[2])), 1.0 / (1.0 + exp(0.0 - opacity))
    norm2 = w * w + dot(xyz, xyz)
    axes, R = _axes(w, xyz, norm2), rotation_of(T)

    centre = add(apply(R, mean), translation_of(T))
    inverse_z = 1.0 / centre[2]
    slope_x = _clamp_slope(centre[0] * inverse_z, fx, cx, width)
    slope_y = _clamp_slope(centre[1] * inverse_z, fy, cy, height)
    Z = multiply(size, apply(axes, R[2]))
    U = scale(add_scaled(multiply(size, apply(axes, R[0])), Z, 0.0 - slope_x), inverse_z * fx)
    V = scale(add_scaled(multiply(size, apply(axes, R[1])), Z, 0.0 - slope_y), inverse_z * fy)

    uu, vv, area = dot(U, U) + filter_px2, dot(V, V) + filter_px2, cross(U, V)
    determinant = dot(area, area) + filter_px2 * (uu + vv - filter_px2)  # uu vv - uv², without the cancellation
    conic = scale((vv, 0.0 - dot(U, V), uu), 1.0 / determinant)
    gain = _times_conic(conic, dot(U, Z), dot(V, Z))
    return Projection(
        mean, size, opacity, w, xyz, norm2, axes, centre, inverse_z, slope_x, slope_y, U, V, Z, uu, vv, conic, gain
    )


@helper
def terms_towards(centre: Vector, T: Array) -> tuple[Lanes, ...]:
    """The harmonics of the direction in which the camera sees a centre, taken in the table's frame."""
    x, y, z = apply_transposed(rotation_of(T), scale(centre, 1.0 / sqrt(dot(centre, centre))))
    return _higher_terms(x, y, z)


@helper
def _color(table: Array, at: int, centre: Vector, T: Array, term_count: int) -> Vector:
    color = read_vector(table, COLOR_ROW, at)
    if term_count == 0:
        return color
    terms = terms_towards(centre, T)
    for term in range(term_count):
        color = add_scaled(color, read_vector(table, ROWS + 3 * term, at), terms[term])
    return maximum(color[0], 0.0), maximum(color[1], 0.0), maximum(color[2], 0.0)


@helper
def _tile_range(centre: Lanes, radius: Lanes, side: float) -> tuple[Lanes, Lanes, Lanes]:
    """The first tile with a pixel inside the radius, the number of those, and whether there is any."""
    first, last = maximum(0.0 - floor(radius - centre), 0.0), minimum(floor(centre + radius), side - 1)
    is_finite, tile = absolute(centre) + radius < math.inf, floor(first * (1 / TILE_SIDE))
    return tile, floor(last * (1 / TILE_SIDE)) - tile + 1.0, (first <= last) & is_finite


@kernel
def table_of(part: Array, rows: int) -> Array:
    return carray(floats_at(part[ADDRESS]), (rows, part[COLUMNS]))


@helper
def _may_be_seen(table: Array, at: int, T: Array, lens: Array, horizon: Array) -> Lanes:
    """A quick test, by a ball around each Gaussian, that spares most of the work on those hidden or out of view."""
    x, y, z = add(apply(rotation_of(T), read_vector(table, MEAN_ROW, at)), translation_of(T))
    a, b, c = read_vector(table, SCALE_ROW, at)
    longest = maximum(maximum(absolute(a), absolute(b)), absolute(c)) if lens[7] else exp(maximum(maximum(a, b), c))
    inside = z >= NEAR_M
    for offset, focal, centre, side in (x, lens[0], lens[2], lens[4]), (y, lens[1], lens[3], lens[5]):
        slope = (max(centre, side - centre) + JACOBIAN_MARGIN * side + 1) / focal
        reach = REACH_SIGMAS * (focal * math.sqrt(1 + slope * slope) * longest + math.sqrt(lens[6]) * z)
        inside &= absolute(offset * focal + (centre - 0.5 * side) * z) < (0.5 * side + 1) * z + reach
    if horizon.size > 1 and any_lane(inside):
        u, v = pixel_of((x, y, z), lens)
        cell = nearest_pixel((u + 0.5) * (1 / HORIZON_CELL) - 0.5, (v + 0.5) * (1 / HORIZON_CELL) - 0.5, horizon)[0]
        inside &= (z < gather(horizon, cell, 0)) | (CORE_SIGMAS * lens[0] * longest > HORIZON_CELL * z)
    return inside


@kernel
def project(
    first: int, end: int, parts: Array, poses: Array, lens: Array, footprints: Array, horizon: Array, splats: Array
) -> None:
    """Fills splats [N, 16] and their footprints, for some parts."""
    align_stack()
    count, term_count = footprints.shape[1], int(lens[8])
    for number in range(first, end):
        part, T = parts[number], poses[number]
        table = table_of(part, ROWS + 3 * term_count)
        for at in range(part[BEGIN], part[END], WIDTH):
            place = part[FIRST_SPLAT] + at - part[BEGIN]
            visible = _may_be_seen(table, at, T, lens, horizon) & (lane_numbers() < part[END] - at)
            if not any_lane(visible):
                store(footprints, place, 0.0)
                continue
            p = _project(table, at, T, lens)
            u, v = pixel_of(p.centre, lens)
            reach = sqrt((2 * LN_2) * log2_upper_bound(p.opacity * (1 / MIN_ALPHA)))  # in sigmas, where alpha gives out
            radius_u, radius_v = reach * sqrt(p.variance_u), reach * sqrt(p.variance_v)
            (left, columns, in_columns), (top, rows, in_rows) = (
                _tile_range(u, radius_u, lens[4]),
                _tile_range(v, radius_v, lens[5]),
            )
            visible &= in_columns & in_rows & (p.opacity >= MIN_ALPHA) & (p.conic[0] > 0.0)
            footprint = p.centre[2], left, top, columns, rows
            for row in range(FOOTPRINT_ROWS):
                store(footprints, row * count + place, where(visible, footprint[row], 0.0))
            if any_lane(visible):
                per_metre, color = 0.0 - p.inverse_z * p.inverse_z, _color(table, at, p.centre, T, term_count)
                surface = p.inverse_z, per_metre * p.depth_gain[0], per_metre * p.depth_gain[1]
                reach += BLOCK_RADIUS * sqrt(p.conic[0] + 2.0 * absolute(p.conic[1]) + p.conic[2])
                limits = radius_u + BLOCK_RADIUS, radius_v + BLOCK_RADIUS, reach * reach, spread(0.0)
                fields = transpose((u, v, *p.conic, p.opacity, *surface, *color, *limits))
                for row in range(WIDTH):
                    store(splats, (place + row) * WIDTH, fields[row])


@helper
def sum_entries(entry_gradients: Array, first_entry: Array, at: int, scratch: Array) -> tuple[Lanes, ...]:
    """The gradient of each field of sixteen splats, summed over the tiles that they touch."""
    for number in range(WIDTH):
        total = spread(0.0)
        for entry in range(first_entry[at + number], first_entry[at + number + 1]):
            total += load(entry_gradients, entry * WIDTH)
        store(scratch, number * WIDTH, total)
    return transpose(_four_rows(scratch, 0) + _four_rows(scratch, 4) + _four_rows(scratch, 8) + _four_rows(scratch, 12))


@helper
def _four_rows(rows: Array, first: int) -> tuple[Lanes, ...]:
    at = first * WIDTH
    return load(rows, at), load(rows, at + WIDTH), load(rows, at + 2 * WIDTH), load(rows, at + 3 * WIDTH)


@helper
def _camera_gradients(p: Projection, d: tuple[Lanes, ...], lens: Array) -> tuple[Vector, Matrix]:
    """From the gradient of a splat to those of the centre and of the rows X, Y and Z."""
    d_u, d_v, d_conic_uu, d_conic_uv, d_conic_vv, _, d_inverse_z, d_slope_u, d_slope_v = d[:9]
    (gain_u, gain_v), iz = p.depth_gain, p.inverse_z

    # slope = -gain / z² and gain = conic · (U·Z, V·Z)
    d_inverse_z -= 2.0 * iz * (d_slope_u * gain_u + d_slope_v * gain_v)
    d_uz, d_vz = _times_conic(p.conic, (0.0 - iz * iz) * d_slope_u, (0.0 - iz * iz) * d_slope_v)
    # conic = covariance⁻¹, so d_covariance = -conic · d_conic · conic, and the gain adds -d_(uz, vz) · gainᵀ
    a, b = _times_conic(p.conic, d_conic_uu, 0.5 * d_conic_uv)
    c, e = _times_conic(p.conic, 0.5 * d_conic_uv, d_conic_vv)
    (uu, uv), (_, vv) = _times_conic(p.conic, a, c), _times_conic(p.conic, b, e)
    d_uu, d_vv = -2.0 * (uu + d_uz * gain_u), -2.0 * (vv + d_vz * gain_v)
    d_uv = -2.0 * uv - d_uz * gain_v - d_vz * gain_u
    d_U = add_scaled(add_scaled(scale(p.U, d_uu), p.V, d_uv), p.Z, d_uz)
    d_V = add_scaled(add_scaled(scale(p.U, d_uv), p.V, d_vv), p.Z, d_vz)

    d_X, d_Y = scale(d_U, iz * lens[0]), scale(d_V, iz * lens[1])
    d_Z = add(apply_transposed((p.U, p.V, d_X), (d_uz, d_vz, 0.0 - p.slope_x)), scale(d_Y, 0.0 - p.slope_y))
    x, y, z = p.centre
    d_slope_x = d_u * lens[0] - where(absolute(x * iz - p.slope_x) < 1e-6, dot(d_X, p.Z), 0.0)
    d_slope_y = d_v * lens[1] - where(absolute(y * iz - p.slope_y) < 1e-6, dot(d_Y, p.Z), 0.0)
    d_inverse_z += (dot(d_U, p.U) + dot(d_V, p.V)) * z + d_slope_x * x + d_slope_y * y
    return (d_slope_x * iz, d_slope_y * iz, 0.0 - d_inverse_z * iz * iz), (d_X, d_Y, d_Z)


@helper
def _only(visible: Lanes, a: Vector) -> Vector:
    return where(visible, a[0], 0.0), where(visible, a[1], 0.0), where(visible, a[2], 0.0)


@helper
def gradients_of(
    table: Array, at: int, T: Array, lens: Array, d_splat: tuple[Lanes, ...]
) -> tuple[Projection, Vector, Matrix, tuple[Lanes, ...]]:
    """Returns the projection, its `_camera_gradients`, and the gradient of each row of an activated table."""
    p, R = _project(table, at, T, lens), rotation_of(T)
    d_centre, d_rows = _camera_gradients(p, d_splat, lens)
    # The gradient of each scaled axis, in the table's frame.
    d_a = apply_transposed(R, (d_rows[0][0], d_rows[1][0], d_rows[2][0]))
    d_b = apply_transposed(R, (d_rows[0][1], d_rows[1][1], d_rows[2][1]))
    d_c = apply_transposed(R, (d_rows[0][2], d_rows[1][2], d_rows[2][2]))
    a, b, c = p.axes
    # Turning by a small ω changes the loss by ω · torque, and the quaternion by (0, ω / 2) ⊗ q.
    torque = apply_transposed((cross(a, d_a), cross(b, d_b), cross(c, d_c)), scale(p.size, 2.0 / p.quat_norm2))
    d_w, d_xyz = (0.0 - dot(torque, p.quat_xyz),), add_scaled(cross(torque, p.quat_xyz), torque, p.quat_w)
    d_size, d_color = (dot(a, d_a), dot(b, d_b), dot(c, d_c)), (d_splat[RED], d_splat[GREEN], d_splat[BLUE])
    d_opacity = (d_splat[OPACITY],)
    return p, d_centre, d_rows, apply_transposed(R, d_centre) + d_w + d_xyz + d_size + d_opacity + d_color


@kernel
def project_backward(
    first: int,
    end: int,
    parts: Array,
    poses: Array,
    lens: Array,
    footprints: Array,
    first_entry: Array,
    entry_gradients: Array,
    gradients: Array,
    pose_gradients: Array,
) -> None:
    """For parts of one table, fills their columns of gradients [ROWS, N] and their rows of pose_gradients."""
    align_stack()
    scratch = np.empty(WIDTH * WIDTH, np.float32)
    for number in range(first, end):
        part, d_pose = parts[number], spread(0.0)
        table = table_of(part, ROWS)
        for at in range(part[BEGIN], part[END], WIDTH):
            visible = load(footprints, at) > 0.0
            if not any_lane(visible):
                for row in range(ROWS):
                    write_row(gradients, row, at, spread(0.0))
                continue
            d_splat = sum_entries(entry_gradients, first_entry, at, scratch)
            p, d_centre, d_rows, d_table = gradients_of(table, at, poses[number], lens, d_splat)
            for row in range(ROWS):
                write_row(gradients, row, at, where(visible, d_table[row], 0.0))
            d_pose += totals(
                _pose_row(p, visible, d_centre[0], d_rows[0])
                + _pose_row(p, visible, d_centre[1], d_rows[1])
                + _pose_row(p, visible, d_centre[2], d_rows[2])
            )
        store(pose_gradients, number * WIDTH, d_pose)


@helper
def _pose_row(p: Projection, visible: Lanes, d_centre: Lanes, d_row: Vector) -> tuple[Lanes, ...]:
    d_rotation = add_scaled(apply_transposed(p.axes, multiply(d_row, p.size)), p.mean, d_centre)
    return (*_only(visible, d_rotation), where(visible, d_centre, 0.0))
