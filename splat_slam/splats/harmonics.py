"""View-dependent colour from real spherical harmonics, in the order and with the signs of the splat PLY layout.

Only arithmetic is used, so numpy arrays, torch tensors and lanes all work.
"""

import math
from typing import Any

import numpy as np

from splat_slam.arrays import Array

MAX_DEGREE = 3
COLOR_OFFSET = 0.5
CONSTANT = math.sqrt(1 / (4 * math.pi))
"""The harmonic of degree 0."""

_SQUARED_NORMS = 3 / 4, 15 / 4, 5 / 16, 15 / 16, 35 / 32, 105 / 4, 21 / 32, 7 / 16, 105 / 16
NORMS = tuple(math.sqrt(each / math.pi) for each in _SQUARED_NORMS)


def term_count(degree: int) -> int:
    """Above degree 0."""
    return (degree + 1) ** 2 - 1


def higher_terms(x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """The harmonics of a unit direction, from degree 1 to MAX_DEGREE."""
    xx, yy, zz = x * x, y * y, z * z
    return (
        -NORMS[0] * y,
        NORMS[0] * z,
        -NORMS[0] * x,
        NORMS[1] * x * y,
        -NORMS[1] * y * z,
        NORMS[2] * (3.0 * zz - 1.0),
        -NORMS[1] * x * z,
        NORMS[3] * (xx - yy),
        -NORMS[4] * y * (3.0 * xx - yy),
        NORMS[5] * x * y * z,
        -NORMS[6] * y * (5.0 * zz - 1.0),
        NORMS[7] * z * (5.0 * zz - 3.0),
        -NORMS[6] * x * (5.0 * zz - 1.0),
        NORMS[8] * z * (xx - yy),
        -NORMS[4] * x * (xx - 3.0 * yy),
    )


def turning(R_a_b: Array, degree: int) -> Array:
    """The matrix that takes coefficients above degree 0 from frame b into frame a. Any directions fix it."""
    directions = np.random.default_rng(0).normal(size=(3, 32))
    directions /= np.linalg.norm(directions, axis=0)
    in_a, in_b = (np.array(higher_terms(*each)[: term_count(degree)]).T for each in (R_a_b @ directions, directions))
    return np.linalg.lstsq(in_a, in_b, rcond=None)[0].astype(np.float32)


def shade(coefficients: Any, directions: Any, degree: int) -> Any:
    """Colours [N, 3] from coefficients [N, K, 3], seen along directions [N, 3] of any length."""
    if not 0 <= degree <= MAX_DEGREE or coefficients.shape[1] < (degree + 1) ** 2:
        raise ValueError(f"cannot shade at degree {degree} from {coefficients.shape[1]} coefficients")
    unit = directions / (directions**2).sum(-1)[:, None].clip(min=1e-20) ** 0.5
    terms = CONSTANT, *higher_terms(unit[:, 0:1], unit[:, 1:2], unit[:, 2:3])[: term_count(degree)]
    colors: Any = sum(term * coefficients[:, index] for index, term in enumerate(terms))
    return (colors + COLOR_OFFSET).clip(min=0)
