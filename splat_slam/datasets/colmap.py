"""A COLMAP folder: photographs, their poses and cameras, and sparse points."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.colmap_model import Lens, Model, Shot, holds_model, read_model
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_position_quaternion, invert
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.io.images import FORMATS, image_size
from splat_slam.io.trajectory import MAX_POSITION_M, format_stamp, parse_stamp
from splat_slam.map.photos import Photo, PhotoSet
from splat_slam.sensor.codec import color_of, opened
from splat_slam.sensor.frame import Frame

MODEL_PLACES = "sparse/*", "sparse", ".", "[0-9]*", "colmap/sparse/*"
IMAGE_PLACES = "images", "images_2", "images_4", "images_8", "."
POLYNOMIAL, FISHEYE = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"), ("k1", "k2", "k3", "k4")
LENSES = {
    **dict.fromkeys(("SIMPLE_PINHOLE", "PINHOLE"), ("plumb_bob", ())),
    **dict.fromkeys(("SIMPLE_RADIAL", "RADIAL", "OPENCV"), ("plumb_bob", POLYNOMIAL[:5])),
    "FULL_OPENCV": ("rational_polynomial", POLYNOMIAL),
    **dict.fromkeys(
        ("SIMPLE_FISHEYE", "FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "OPENCV_FISHEYE"),
        ("equidistant", FISHEYE),
    ),
}
"""Our model for each of COLMAP's, and the names of its coefficients. Those that COLMAP's lacks are zero."""
ORIENTATION_TAG = 274


def read_colmap(folder: Path) -> PhotoSet:
    """Of several models, the one with the most images."""
    model_folder, model = _largest_model(folder)
    usable = (np.abs(model.points) < MAX_POSITION_M).all(axis=1)
    if not model.shots:
        raise InputError(f"{model_folder}: no image of the model has a pose")
    if not usable.any():
        raise InputError(f"{model_folder}: the model has no points; make them with `colmap point_triangulator`")
    shots = sorted(model.shots, key=lambda shot: shot.name)
    paths = _find_images(folder, [shot.name.replace("\\", "/") for shot in shots])
    photos = sorted(map(_photo, _stamps_ns(paths), paths, shots), key=lambda photo: photo.stamp_ns)
    for camera in {photo.camera for photo in photos}:
        with blaming(model_folder):
            camera.covering_pinhole()  # refuses a lens that cannot be undone
    return PhotoSet(photos, model.points[usable], model.colors[usable] / np.float32(255))


def _largest_model(folder: Path) -> tuple[Path, Model]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    models = {}
    for place in MODEL_PLACES:
        for candidate in filter(holds_model, [folder] if place == "." else sorted(folder.glob(place))):
            with blaming(candidate):
                models[candidate] = read_model(candidate)
        if models:
            return max(models.items(), key=lambda item: len(item[1].shots))
    raise InputError(f"{folder}: holds no COLMAP model (cameras, images and points3D, in sparse/0, sparse or itself)")


def _find_images(folder: Path, names: list[str]) -> list[Path]:
    """The folder may be the model's own, or `sparse`, which lie beside the images."""
    projects = folder, *(each.parent for each in (folder.resolve(), folder.resolve().parent) if each.name == "sparse")
    roots = [project / place for project in projects for place in IMAGE_PLACES]
    with blaming(folder):  # a name may be too long for the system
        root = max(roots, key=lambda root: sum((root / name).is_file() for name in names))
        missing = [name for name in names if not (root / name).is_file()]
    if missing:
        raise InputError(f"{root}: lacks {len(missing)} of the model's {len(names)} images, such as {missing[0]!r}")
    return [root / name for name in names]


def _stamps_ns(paths: list[Path]) -> list[int]:
    """Results are named by stamp, so stems serve only if they stay distinct there."""
    if all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", path.stem) for path in paths):
        with suppress(InputError):  # too large for a time
            stamps_ns = [parse_stamp(path.stem) for path in paths]
            if len(set(map(format_stamp, stamps_ns))) == len(paths):
                return stamps_ns
    return [index * NS_PER_S for index in range(len(paths))]


def _photo(stamp_ns: int, path: Path, shot: Shot) -> Photo:
    size = image_size(path)
    with blaming(path):
        camera, T_camera_world = _camera(shot.lens, *size), from_position_quaternion(shot.camera_from_world)
        if np.abs(T_camera_world).max() >= MAX_POSITION_M:
            raise InputError(f"its position is past the limit of {MAX_POSITION_M:g}")
    return Photo(stamp_ns, camera, invert(T_camera_world), partial(_read, stamp_ns, path))


def _camera(lens: Lens, width: int, height: int) -> Camera:
    """For an image of this size, which may be a scaled copy with each side rounded either way."""
    if lens.model not in LENSES:
        raise InputError(f"the camera model {lens.model} is not supported; run `colmap image_undistorter` first")
    if not (lens.width and lens.height) or abs(width * lens.height - height * lens.width) > lens.width + lens.height:
        raise InputError(
            f"is {width}x{height} as stored, which is not a plain scaling of the model's {lens.width}x{lens.height}"
        )
    given, x_scale, y_scale = lens.parameters, width / lens.width, height / lens.height
    fx, fy = (given["f"],) * 2 if "f" in given else (given["fx"], given["fy"])
    cx, cy = given["cx"] * x_scale - 0.5, given["cy"] * y_scale - 0.5
    model, names = LENSES[lens.model]
    coefficients = {"k1": given.get("k", 0.0), **given}
    distortion = tuple(coefficients.get(name, 0.0) for name in names)
    return Camera(Pinhole(width, height, fx * x_scale, fy * y_scale, cx, cy), model, distortion)


def _read(stamp_ns: int, path: Path) -> Frame:
    color = _stored_color(path)
    return Frame(stamp_ns, color, stamp_ns, np.zeros(color.shape[:2], np.uint16), 0.001)


def _stored_color(path: Path) -> Array:
    """The pixels that COLMAP saw: without alpha, and not turned by their EXIF orientation."""
    with blaming(path), opened(path, FORMATS) as image:
        if image.format == "TIFF" and image.getexif().get(ORIENTATION_TAG, 1) != 1:  # Pillow always turns these
            raise InputError("is a TIFF with an orientation tag; remove the tag, which COLMAP ignores")
        if image.mode[0] == "I":
            return np.dstack([np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8)] * 3)
        return color_of(image)
