"""A perceptron with one hidden layer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array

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
        hidden = inputs @ self.first
        np.maximum(hidden, 0, out=hidden)
        return Activations(inputs, hidden, hidden @ self.second)

    def backward(
        self, activations: Activations, output_gradients: Array, gradient: Network, out: Array | None = None
    ) -> Array:
        """Adds to `gradient`, and returns that of the inputs."""
        hidden_gradients = output_gradients @ self.second.T
        hidden_gradients *= activations.hidden > 0
        gradient.first[:] += activations.inputs.T @ hidden_gradients
        gradient.second[:] += activations.hidden.T @ output_gradients
        return np.matmul(hidden_gradients, self.first.T, out=out)


class Activations(NamedTuple):
    inputs: Array
    hidden: Array
    outputs: Array
