"""camera.yaml, in the layout that ROS's camera_calibration writes."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import BaseModel, Field, ValidationError

from splat_slam.config.load import describe
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.io.files import read_yaml, write_atomically


class Calibration(NamedTuple):
    camera: Camera
    depth_units_per_m: float | None = None


class _Matrix(BaseModel):
    data: list[float] = []


class _CameraFile(BaseModel):
    image_width: int
    image_height: int
    camera_matrix: _Matrix
    distortion_model: str | None = None
    distortion_coefficients: _Matrix = _Matrix()
    depth_units_per_m: float | None = Field(None, gt=0, allow_inf_nan=False)


def read_calibration(path: Path) -> Calibration:
    contents = read_yaml(path)
    with blaming(path):
        for key in contents.keys() - _CameraFile.model_fields.keys():
            if re.search("depth|dist", str(key), re.IGNORECASE):  # to ignore it would give a wrong map, silently
                raise InputError(f"unknown key {key!r}; the keys are {', '.join(_CameraFile.model_fields)}")
        try:
            file = _CameraFile.model_validate(contents)
        except ValidationError as error:
            raise InputError(describe(error)) from None
        matrix, lens = file.camera_matrix.data, (file.distortion_model, file.distortion_coefficients.data)
        return Calibration(
            Camera.from_matrix(file.image_width, file.image_height, matrix, *lens), file.depth_units_per_m
        )


def write_calibration(path: Path, calibration: Calibration) -> None:
    camera = calibration.camera
    coefficients = list(camera.distortion or [0.0] * 5)
    contents = {
        "image_width": camera.pinhole.width,
        "image_height": camera.pinhole.height,
        "camera_matrix": {"rows": 3, "cols": 3, "data": camera.pinhole.K.ravel().tolist()},
        "distortion_model": camera.model,
        "distortion_coefficients": {"rows": 1, "cols": len(coefficients), "data": coefficients},
        "depth_units_per_m": calibration.depth_units_per_m,
    }
    write_atomically(path, yaml.safe_dump(contents, sort_keys=False, default_flow_style=None).encode())
