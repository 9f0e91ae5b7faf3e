"""Colour and depth image files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from splat_slam.arrays import Array
from splat_slam.errors import blaming
from splat_slam.sensor.codec import color_of, depth_of, opened
from splat_slam.sensor.frame import millimetres

FORMATS = "PNG", "JPEG", "TIFF", "PPM", "BMP", "WEBP"
SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".ppm", ".pgm", ".bmp", ".webp"}


def image_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return image.size


def read_color(path: Path) -> Array:
    """uint8 [H, W, 3], RGB."""
    with _opened(path) as image:
        return color_of(image)


def read_mask(path: Path) -> Array:
    """bool [H, W]: where it is not black. Half-way values, which compression leaves, go to the nearer side."""
    with _opened(path.expanduser()) as image:
        values = np.asarray(image if image.mode[0] in "IF" else image.convert("RGB")).reshape(*image.size[::-1], -1)
    return values.max(axis=2) > values.max() / 2


def read_depth(path: Path, units_per_m: float) -> tuple[Array, float]:
    """uint16 [H, W] and the metres in one unit of it. An image of floats is in metres."""
    with _opened(path) as image:
        values = depth_of(image)
    return (millimetres(values), 0.001) if values.dtype == np.float32 else (values, 1 / units_per_m)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with blaming(path), opened(path, FORMATS) as image:
        yield image
