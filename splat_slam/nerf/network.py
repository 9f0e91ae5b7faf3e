"""A perceptron with one hidden layer. Its inputs and outputs come in multiples of the lanes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import WIDTH, Lanes, load, maximum, spread, store
from splat_slam.kernels.memory import aligned_empty

HIDDEN = 32


class Network(NamedTuple):
    """Its weights, or their gradients. An input that is always 1 takes the place of biases."""

    first: Array
    """float32 [inputs, HIDDEN]"""
    second: Array
    """float32 [HIDDEN, outputs]"""

    @staticmethod
    def random(inputs: int, outputs: int, rng: np.random.Generator) -> Network:
        """Its outputs start close to 0."""
        first, second = rng.normal(0, (2 / inputs) ** 0.5, (inputs, HIDDEN)), rng.normal(0, 0.05, (HIDDEN, outputs))
        return Network(first.astype(np.float32), second.astype(np.float32))

    def zeros(self) -> Network:
        return Network(np.zeros_like(self.first), np.zeros_like(self.second))

    def forward(self, inputs: Array) -> Activations:
        hidden = _product(inputs, self.first, least=0.0)
        return Activations(inputs, hidden, _product(hidden, self.second))

    def backward(self, activations: Activations, output_gradients: Array, gradient: Network) -> Array:
        """Adds to `gradient`, and returns that of the inputs."""
        hidden_gradients = _product(output_gradients, self.second.T)
        hidden_gradients *= activations.hidden > 0
        gradient.first[:] += _product(activations.inputs.T, hidden_gradients)
        gradient.second[:] += _product(activations.hidden.T, output_gradients)
        return _product(hidden_gradients, self.first.T)


class Activations(NamedTuple):
    inputs: Array
    hidden: Array
    outputs: Array


def _product(a: Array, b: Array, least: float = -np.inf) -> Array:
    """max(a @ b, least), for `a` contiguous in either order. BLAS is slower over matrices this narrow.

    A spare row follows it in memory, so that lanes may be loaded from any of its columns.
    """
    product = aligned_empty(len(a) + 1, b.shape[1])[:-1]
    row_step, column_step = (a.shape[1], 1) if a.flags.c_contiguous else (1, len(a))
    _multiply(a.ravel("K"), row_step, column_step, np.ascontiguousarray(b), least, product)
    return product


@kernel
def _multiply(a: Array, row_step: int, column_step: int, b: Array, least: float, product: Array) -> None:
    """Four rows by two sets of lanes at a time, which gives the processor eight independent sums."""
    (rows, width), last = product.shape, len(product) - 1
    for i in range(0, rows, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for left in range(0, width, 2 * WIDTH):
            right = min(left + WIDTH, width - WIDTH)
            first = second = third = fourth = spread(0.0), spread(0.0)
            for inner in range(len(b)):
                pair, column = (load(b, inner * width + left), load(b, inner * width + right)), inner * column_step
                first = _add_scaled(first, pair, a, i * row_step + column)
                second = _add_scaled(second, pair, a, j * row_step + column)
                third = _add_scaled(third, pair, a, k * row_step + column)
                fourth = _add_scaled(fourth, pair, a, m * row_step + column)
            for row, sums in (i, first), (j, second), (k, third), (m, fourth):
                store(product, row * width + left, maximum(sums[0], least))
                store(product, row * width + right, maximum(sums[1], least))


@helper
def _add_scaled(sums: tuple[Lanes, Lanes], pair: tuple[Lanes, Lanes], factors: Array, at: int) -> tuple[Lanes, Lanes]:
    factor = factors[np.uint64(at)]  # unsigned, or Numba tests for an index from the end
    return sums[0] + pair[0] * factor, sums[1] + pair[1] * factor
