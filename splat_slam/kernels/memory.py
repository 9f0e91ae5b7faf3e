"""Arrays that suit the lanes."""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.lanes import WIDTH

CACHE_LINE_BYTES = 4 * WIDTH


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no load of whole lanes straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + WIDTH, np.float32)
    skip = -buffer.__array_interface__["data"][0] % CACHE_LINE_BYTES // 4
    return buffer[skip : skip + size].reshape(shape)
