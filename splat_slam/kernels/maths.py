"""Functions of lanes, and of three-vectors whose components are lanes or scalars."""

import math
from typing import Any, TypeAlias

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper
from splat_slam.kernels.lanes import (
    WIDTH,
    Lanes,
    bit_pattern,
    floor,
    lane_numbers,
    load,
    maximum,
    minimum,
    spread,
    store,
    store_where,
    times_power_of_two,
    where,
)

Vector: TypeAlias = tuple[Any, Any, Any]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]
"""Three rows."""

LOG2_E = math.log2(math.e)


@helper
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """NaN becomes `low`, so a clamped index is always safe to read."""
    return minimum(maximum(value, low), high)


@helper
def lerp(a: Lanes, b: Lanes, share: Lanes) -> Lanes:
    return a + (b - a) * share


@helper
def scaled_exp2(factor: Lanes, x: Lanes) -> Lanes:
    """factor · 2^x within 3e-6, for x below 127 and a factor above 2^-90."""
    x = maximum(x, -30.0)
    whole = floor(x)
    f = x - whole
    low, high = factor + f * (factor * 0.69304399), factor * 0.24128287 + f * (factor * 0.05224052)
    return times_power_of_two(low + f * f * (high + f * f * (factor * 0.01342679)), whole)


@helper
def exp(x: Lanes) -> Lanes:
    return scaled_exp2(spread(1.0), minimum(x * LOG2_E, 126.0))


@helper
def log2_upper_bound(x: Lanes) -> Lanes:
    """At most 0.09 above log2(x): a float's bits are a piecewise linear logarithm."""
    return bit_pattern(x) * 2.0**-23 - (127.0 - 0.0862)


@helper
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def scale(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@helper
def add_scaled(a: Vector, b: Vector, factor: Lanes) -> Vector:
    return add(a, scale(b, factor))


@helper
def apply(rows: Matrix, a: Vector) -> Vector:
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@helper
def apply_transposed(rows: Matrix, a: Vector) -> Vector:
    return add_scaled(add_scaled(scale(rows[0], a[0]), rows[1], a[1]), rows[2], a[2])


@helper
def vector_at(values: Array, first: int) -> Vector:
    return spread(values[first]), spread(values[first + 1]), spread(values[first + 2])


@helper
def rotation_of(T: Array) -> Matrix:
    return vector_at(T[0], 0), vector_at(T[1], 0), vector_at(T[2], 0)


@helper
def translation_of(T: Array) -> Vector:
    return spread(T[0, 3]), spread(T[1, 3]), spread(T[2, 3])


@helper
def read_row(table: Array, row: int, first: int) -> Lanes:
    """table[row, first : first + 16], with zeros past the end of the row."""
    count = table.shape[1] - first
    if count >= WIDTH:
        return load(table, row * table.shape[1] + first)
    values = spread(0.0)
    for number in range(count - 1, -1, -1):
        values = where(lane_numbers() <= number, table[row, first + number], values)
    return values


@helper
def write_row(table: Array, row: int, first: int, values: Lanes) -> None:
    count = table.shape[1] - first
    if count >= WIDTH:
        store(table, row * table.shape[1] + first, values)
    else:
        store_where(table, row * table.shape[1] + first, lane_numbers() < count, values)


@helper
def read_vector(table: Array, row: int, first: int) -> Vector:
    return read_row(table, row, first), read_row(table, row + 1, first), read_row(table, row + 2, first)


@helper
def write_vector(table: Array, row: int, first: int, values: Vector) -> None:
    for axis in range(3):
        write_row(table, row + axis, first, values[axis])
