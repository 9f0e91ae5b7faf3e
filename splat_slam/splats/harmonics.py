"""View-dependent colour from real spherical harmonics, in the order and with the signs of the splat PLY layout.

Only arithmetic is used, so numpy arrays and torch tensors both work.
"""

import math
from typing import Any

MAX_DEGREE = 3
COLOR_OFFSET = 0.5
CONSTANT = math.sqrt(1 / (4 * math.pi))
"""The harmonic of degree 0."""


def _norm(numerator: int, denominator: int) -> float:
    return math.sqrt(numerator / (denominator * math.pi))


def basis(x: Any, y: Any, z: Any, degree: int) -> list[Any]:
    """The (degree + 1)² harmonics of a unit direction."""
    terms: list[Any] = [CONSTANT]
    if degree >= 1:
        terms += [-_norm(3, 4) * y, _norm(3, 4) * z, -_norm(3, 4) * x]
    if degree >= 2:
        xx, yy, zz = x * x, y * y, z * z
        terms += [
            _norm(15, 4) * x * y,
            -_norm(15, 4) * y * z,
            _norm(5, 16) * (3 * zz - 1),
            -_norm(15, 4) * x * z,
            _norm(15, 16) * (xx - yy),
        ]
    if degree >= 3:
        terms += [
            -_norm(35, 32) * y * (3 * xx - yy),
            _norm(105, 4) * x * y * z,
            -_norm(21, 32) * y * (5 * zz - 1),
            _norm(7, 16) * z * (5 * zz - 3),
            -_norm(21, 32) * x * (5 * zz - 1),
            _norm(105, 16) * z * (xx - yy),
            -_norm(35, 32) * x * (xx - 3 * yy),
        ]
    return terms


def shade(coefficients: Any, directions: Any, degree: int) -> Any:
    """Colours [N, 3] from coefficients [N, K, 3], seen along directions [N, 3] of any length."""
    if not 0 <= degree <= MAX_DEGREE or coefficients.shape[1] < (degree + 1) ** 2:
        raise ValueError(f"cannot shade at degree {degree} from {coefficients.shape[1]} coefficients")
    unit = directions / (directions**2).sum(-1)[:, None].clip(min=1e-20) ** 0.5
    terms = basis(unit[:, 0:1], unit[:, 1:2], unit[:, 2:3], degree)
    colors: Any = sum(term * coefficients[:, index] for index, term in enumerate(terms))
    return (colors + COLOR_OFFSET).clip(min=0)
