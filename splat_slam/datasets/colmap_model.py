"""Reads a COLMAP model with pycolmap, in a process of its own.

On a damaged binary file pycolmap can loop without end or fill the memory, and importing it takes over SIGTERM.
"""

import importlib.util
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError

FILES, SUFFIXES = ("cameras", "images", "points3D"), (".bin", ".txt")
SPARE_CPU_S, MIN_BYTES_PER_S = 2, 2e6  # a whole model is read about ten times as fast
SPARE_BYTES, MAX_BYTES_PER_BYTE = 1 << 30, 30


class Lens(NamedTuple):
    """As COLMAP has it, with the centre of the first pixel at (0.5, 0.5)."""

    model: str
    width: int
    height: int
    parameters: dict[str, float]


class Shot(NamedTuple):
    name: str
    lens: Lens
    camera_from_world: list[float]
    """x y z qx qy qz qw"""


class Model(NamedTuple):
    shots: list[Shot]
    """The images that have a pose."""
    points: Array
    colors: Array
    """uint8 [N, 3]"""


def holds_model(folder: Path) -> bool:
    """Even part of one."""
    return any((folder / name).with_suffix(suffix).is_file() for name in FILES for suffix in SUFFIXES)


def read_model(folder: Path) -> Model:
    if not any(all((folder / name).with_suffix(suffix).is_file() for name in FILES) for suffix in SUFFIXES):
        raise InputError(f"a COLMAP model needs the files {', '.join(FILES)}, all as .bin or all as .txt")
    if not importlib.util.find_spec("pycolmap"):
        raise InputError("reading a COLMAP model needs pycolmap, which on aarch64 Linux must be built from source")
    command = sys.executable, "-c", f"import {__name__} as reader; reader._answer()", folder
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(command, capture_output=True, env=environment, check=False)
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip().splitlines()
        cause = said[-1] if said and child.returncode > 0 else "pycolmap did not come to its end"
        raise InputError(f"the COLMAP model is damaged or cannot be read ({cause:.200})")
    return pickle.loads(child.stdout)


def _answer() -> None:
    import pycolmap

    folder = Path(sys.argv[1])
    _hold_to_limits(sum(file.stat().st_size for file in folder.iterdir() if file.suffix in SUFFIXES))
    try:
        model = _plain(pycolmap.Reconstruction(folder), folder)
    except Exception as error:  # C++ exceptions come as many types
        sys.exit(" ".join(str(error).split()))
    pickle.dump(model, sys.stdout.buffer)


def _hold_to_limits(size: int) -> None:
    cpu_s = round(sum(os.times()[:2]) + SPARE_CPU_S + size / MIN_BYTES_PER_S)
    for kind, limit in (resource.RLIMIT_CPU, cpu_s), (resource.RLIMIT_DATA, SPARE_BYTES + MAX_BYTES_PER_BYTE * size):
        if sys.platform == "linux" and resource.getrlimit(kind)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(kind, (limit, limit))


def _plain(reconstruction: Any, folder: Path) -> Model:
    lenses = {}
    for camera_id, camera in reconstruction.cameras.items():
        parameters = dict(zip(camera.params_info.replace(" ", "").split(","), camera.params.tolist()))
        lenses[camera_id] = Lens(camera.model.name, camera.width, camera.height, parameters)
    # pycolmap makes up the numbers past the end. A camera is an id, a model, two sides and doubles, after a count.
    whole_size = 8 + sum(24 + 8 * len(lens.parameters) for lens in lenses.values())
    if (file := folder / "cameras.bin").exists() and file.stat().st_size < whole_size:
        raise InputError(f"{file.name} is cut short")
    shots = []
    for image in reconstruction.images.values():
        if image.has_pose:
            pose = image.cam_from_world()
            shots.append(Shot(image.name, lenses[image.camera_id], [*pose.translation, *pose.rotation.quat]))
    rows = np.reshape([(*point.xyz, *point.color) for point in reconstruction.points3D.values()], (-1, 6))
    return Model(shots, rows[:, :3], rows[:, 3:].astype(np.uint8))
