"""Arrays that suit the lanes."""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def read_only(array: Array) -> Array:
    """One kind of array from any, so that a kernel is not compiled again for each."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def aligned_empty(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no load of whole lanes straddles two."""
    buffer = np.empty(math.prod(shape) + WIDTH, np.float32)
    return np.ndarray(shape, np.float32, buffer, -buffer.ctypes.data % (4 * WIDTH))


@kernel
def aligned_zeros(size: int) -> Array:
    """The same for kernels: flat, and cleared."""
    buffer = np.zeros(size + WIDTH, np.float32)
    skip = -np.int64(buffer.ctypes.data >> 2) % WIDTH
    return buffer[skip : skip + len(buffer) - WIDTH]
