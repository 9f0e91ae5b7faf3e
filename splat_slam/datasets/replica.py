"""The Replica sequences as iMAP and NICE-SLAM rendered them: results/frameN.jpg, results/depthN.png and traj.txt."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from splat_slam.config.load import describe
from splat_slam.datasets.folder import CALIBRATION_FILE, ImageFile, Listing
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.io.calibration import Calibration, read_calibration
from splat_slam.io.files import read_json, read_rows
from splat_slam.io.images import SUFFIXES
from splat_slam.io.trajectory import are_rigid

IMAGES, POSES, CAMERA_FILE = "results", "traj.txt", "cam_params.json"
PUBLISHED = Calibration(Camera(Pinhole(1200, 680, 600.0, 600.0, 599.5, 339.5)))
DEPTH_UNITS_PER_M = 6553.5


class _Camera(BaseModel):
    w: int
    h: int
    fx: float
    fy: float
    cx: float
    cy: float
    scale: float = Field(gt=0, allow_inf_nan=False)


class _CameraFile(BaseModel):
    camera: _Camera


def is_replica(folder: Path) -> bool:
    return any((folder / IMAGES).glob("depth[0-9]*.png"))


def list_replica(folder: Path, rate_hz: float) -> Listing:
    def files(kind: str) -> list[ImageFile]:
        images = (path for path in (folder / IMAGES).iterdir() if path.suffix.lower() in SUFFIXES)
        paths = (path for path in images if re.fullmatch(kind + "[0-9]{1,9}", path.stem))
        return sorted(ImageFile(_stamp_ns(int(path.stem.removeprefix(kind)), rate_hz), path) for path in paths)

    camera, units_per_m = _calibration(folder)
    truth = partial(_read_poses, folder / POSES, rate_hz) if (folder / POSES).exists() else None
    return Listing(files("frame"), files("depth"), camera, units_per_m or DEPTH_UNITS_PER_M, truth)


def _stamp_ns(number: int, rate_hz: float) -> int:
    return round(number * NS_PER_S / rate_hz)


def _calibration(folder: Path) -> Calibration:
    if (folder / CALIBRATION_FILE).exists():
        return read_calibration(folder / CALIBRATION_FILE)
    for path in folder / CAMERA_FILE, folder.resolve().parent / CAMERA_FILE:
        if path.exists():
            contents = read_json(path)
            with blaming(path):
                try:
                    file = _CameraFile.model_validate(contents).camera
                except ValidationError as error:
                    raise InputError(describe(error)) from None
                return Calibration(Camera(Pinhole(file.w, file.h, file.fx, file.fy, file.cx, file.cy)), file.scale)
    return PUBLISHED


def _read_poses(path: Path, rate_hz: float) -> Trajectory:
    poses = {}
    for number, (place, fields) in enumerate(read_rows(path, 16)):
        try:
            T = poses[_stamp_ns(number, rate_hz)] = np.array(fields, float).reshape(4, 4)
        except ValueError:
            raise InputError(f"{place}: expected the 16 numbers of a pose") from None
        if not are_rigid(T):
            raise InputError(f"{place}: not a rotation and a position, row by row, that ends in 0 0 0 1")
    if not poses:
        raise InputError(f"{path}: holds no poses")
    return Trajectory.of(poses)
