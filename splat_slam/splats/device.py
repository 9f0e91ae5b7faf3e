"""Chooses between the CPU and CUDA, and builds and loads gsplat's CUDA library."""

import ctypes.util
import fcntl
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splat_slam.errors import InputError
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import SERIAL
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.draw import draw
from splat_slam.splats.table import LOG_SCALE, MEAN, ROWS, Scene

LIBRARY = "gsplat_cuda"
MAX_DISAGREEMENT = 0.01


class Device(NamedTuple):
    name: str
    """cpu or cuda"""
    description: str


def choose_device(wanted: str) -> Device:
    """`auto` takes CUDA only if it is known to work, and otherwise says why not. This never starts a build."""
    if wanted == "cpu":
        return Device("cpu", "cpu (Numba)")
    obstacle = cuda_obstacle() or _load_gsplat() or _disagreement()
    if obstacle is None:
        import torch

        return Device("cuda", f"cuda (gsplat on {torch.cuda.get_device_name()})")
    if wanted == "cuda":
        raise InputError(f"CUDA was asked for, but {obstacle}")
    return Device("cpu", f"cpu (Numba), because {obstacle}")


def cuda_obstacle() -> str | None:
    # A node that runs on the CPU is spared the seconds and memory that importing torch takes.
    if importlib.metadata.version("torch").endswith("+cpu"):
        return "this torch is a CPU build"
    if not ctypes.util.find_library("cuda"):
        return "no NVIDIA driver is installed"
    import torch

    return None if torch.cuda.is_available() else "torch finds no CUDA device"


def gsplat_is_built() -> bool:
    return "gsplat.csrc" in sys.modules or importlib.util.find_spec("gsplat.csrc") is not None or _library().exists()


def build_gsplat() -> None:
    """Takes minutes. gsplat clears its build folder first, so two builds at once would break each other."""
    from torch.utils.cpp_extension import CUDA_HOME

    if CUDA_HOME is None:
        raise InputError("building gsplat needs the CUDA toolkit; install it, and set CUDA_HOME to its folder")
    with _library().parent.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _library().exists():
            command = [sys.executable, "-c", "import gsplat.cuda._backend"]
            subprocess.run(command, env={**os.environ, "CUDA_HOME": CUDA_HOME}, check=False)
    if not _library().exists():
        raise InputError("gsplat did not build; the compiler's output is above")


def _library() -> Path:
    from torch.utils.cpp_extension import _get_build_directory

    return Path(_get_build_directory(LIBRARY, verbose=False), f"{LIBRARY}.so")


def _load_gsplat() -> str | None:
    """Left alone, gsplat would need nvcc at every start, and would compile for minutes in the middle of a run."""
    if not gsplat_is_built():
        return "gsplat is not built yet; `splat-slam doctor` builds it"
    if "gsplat.csrc" not in sys.modules and importlib.util.find_spec("gsplat.csrc") is None:
        loader = importlib.machinery.ExtensionFileLoader(LIBRARY, str(_library()))
        try:
            module = importlib.util.module_from_spec(
                importlib.machinery.ModuleSpec(LIBRARY, loader, origin=loader.path)
            )
            loader.exec_module(module)
        except ImportError as error:
            return f"gsplat does not load ({error}); delete {_library().parent} and run `splat-slam doctor`"
        sys.modules["gsplat.csrc"] = module
    return None


def _disagreement() -> str | None:
    random = np.random.default_rng(0)
    table = random.uniform(-1, 1, (ROWS, 200)).astype(np.float32)
    table[MEAN][2] += 3
    table[LOG_SCALE] -= 3
    view = Scene([table], np.eye(4)[None]), Pinhole(64, 48, 50.0, 50.0, 31.5, 23.5), FILTER_PX2
    try:
        error = np.abs(draw(*view, "cuda", SERIAL) - draw(*view, "cpu", SERIAL)).max()
    except (RuntimeError, ImportError) as failure:
        return f"gsplat fails on a small scene ({str(failure).partition(chr(10))[0]})"
    return None if error < MAX_DISAGREEMENT else f"gsplat differs from the CPU by {error:.3f} on a small scene"
