"""Names for arrays in signatures. Shapes stand in the docstrings."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Pose: TypeAlias = NDArray[Any]
"""A float64 4x4 rigid transform. `T_a_b` maps points from frame b into frame a."""
