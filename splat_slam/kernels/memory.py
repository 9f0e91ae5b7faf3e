"""Arrays that suit the lanes."""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no load of whole lanes straddles two."""
    return _from_cache_line(np.empty(math.prod(shape) + WIDTH, np.float32)).reshape(shape)


@kernel
def aligned_zeros(size: int) -> Array:
    """The same for kernels: flat, and cleared."""
    return _from_cache_line(np.zeros(size + WIDTH, np.float32))


@kernel
def _from_cache_line(buffer: Array) -> Array:
    skip = -np.int64(buffer.ctypes.data >> 2) % WIDTH
    return buffer[skip : skip + len(buffer) - WIDTH]
