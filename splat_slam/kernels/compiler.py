"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Tests for NaN and infinity keep their meaning; everything else may be reordered and fused.
FAST_MATH = ("nsz", "arcp", "contract", "afn", "reassoc")
_OPTIONS = {"fastmath": set(FAST_MATH), "error_model": "numpy"}


def _cache_folder() -> str:
    # Numba notices a change to a kernel's own file, but not to helpers that it inlined from another. So shared
    # helpers live in this folder, and its digest names the cache.
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(root, "splat_slam", hashlib.sha256(sources).hexdigest()[:16]))


CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """A serial function that Python calls. It releases the GIL, and is cached on disk."""
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
    try:
        return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous


def helper(function: Function) -> Function:
    """A function that only kernels call, and that is inlined into them. It must not allocate arrays."""
    # Without the runtime (_nrt), passing an array costs no atomic reference count.
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(
        function
    )
