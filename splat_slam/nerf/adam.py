"""Adam, for parameters of which a step touches only some."""

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, absolute, any_lane, load, sqrt, store, store_where
from splat_slam.kernels.memory import aligned_zeros

MEAN_RATE, SQUARE_RATE = 0.1, 0.01
"""1 - β. The first is the root of the second, so the first step has the right length with no bias correction."""
LEAST_SQUARE = 1e-20


class Adam:
    def __init__(self, values: Array) -> None:
        """It changes `values`, float32 and contiguous, in place. Their number is a multiple of the lanes'."""
        self._values = values.reshape(-1)
        self._gradient, self._means, self._squares = (aligned_zeros(values.size) for _ in range(3))
        self.gradient = self._gradient.reshape(values.shape)
        """Add to it. A step clears it."""

    def step(self, rate: float, part: int = 0, parts: int = 1) -> None:
        arrays = self._values, self._gradient, self._means, self._squares
        _step(rate, *(each.reshape(parts, -1)[part] for each in arrays))


@kernel
def _step(rate: float, values: Array, gradient: Array, means: Array, squares: Array) -> None:
    for at in range(0, len(values), WIDTH):
        slope = load(gradient, at)
        touched = absolute(slope) > 0.0
        if any_lane(touched):
            mean = load(means, at) * (1 - MEAN_RATE) + slope * MEAN_RATE
            square = load(squares, at) * (1 - SQUARE_RATE) + (slope * slope + LEAST_SQUARE) * SQUARE_RATE
            store_where(values, at, touched, load(values, at) - rate * mean / sqrt(square))
            store_where(means, at, touched, mean)
            store_where(squares, at, touched, square)
            store(gradient, at, 0.0)
