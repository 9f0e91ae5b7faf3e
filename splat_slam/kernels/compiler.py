"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Tests for NaN and infinity keep their meaning; everything else may be reordered and fused.
FAST_MATH = ("nsz", "arcp", "contract", "afn", "reassoc")
_OPTIONS = {"fastmath": set(FAST_MATH), "error_model": "numpy"}

CACHE_FOLDER = Path(numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "splat_slam")


def kernel(function: Function) -> Function:
    """A serial function that Python calls. It releases the GIL, and is cached on disk."""
    return _cached(function, nogil=True, **_OPTIONS)


def brief(dimensions: int) -> Callable[[Function], Function]:
    """For a function of one small float64 array, which is over sooner than the GIL could change hands."""
    signature = (numba.types.Array(numba.float64, dimensions, "A", readonly=True),)
    return lambda function: _cached(function, signature, error_model="numpy")


def _cached(function: Function, *signature: Any, **options: Any) -> Function:
    # Numba notices a change to a kernel's own file, but not to helpers that it inlined from another.
    helpers = (each.py_func for each in function.__globals__.values() if numba.extending.is_jitted(each))
    files = {Path(each.__code__.co_filename) for each in helpers} - {Path(function.__code__.co_filename)}
    folder = CACHE_FOLDER / _digest(frozenset({*files, *_shared_files()}))
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(*signature, cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = previous


def helper(function: Function) -> Function:
    """A function that only kernels call, and that is inlined into them. It must not allocate arrays."""
    # Without the runtime (_nrt), passing an array costs no atomic reference count.
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(
        function
    )


@cache
def _shared_files() -> list[Path]:
    return list(Path(__file__).parent.glob("*.py"))


@cache
def _digest(files: frozenset[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]
