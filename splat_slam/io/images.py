"""Colour and depth image files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.geometry.camera import MAX_SIDE_PX
from splat_slam.io.files import blaming
from splat_slam.sensor.frame import millimetres

FORMATS = "PNG", "JPEG", "TIFF", "PPM", "BMP", "WEBP"
SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".ppm", ".pgm", ".bmp", ".webp"}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # such an image is refused below


def image_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return image.size


def read_color(path: Path) -> Array:
    """uint8 [H, W, 3], RGB."""
    with _opened(path) as image:
        if image.mode[0] in "IF":
            raise InputError("has one deep channel, like a depth image, where an 8-bit colour image was expected")
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_mask(path: Path) -> Array:
    """bool [H, W]: where it is not black. Half-way values, which compression leaves, go to the nearer side."""
    with _opened(path.expanduser()) as image:
        values = np.asarray(image if image.mode[0] in "IF" else image.convert("RGB")).reshape(*image.size[::-1], -1)
    return values.max(axis=2) > values.max() / 2


def read_depth(path: Path, units_per_m: float) -> tuple[Array, float]:
    """uint16 [H, W] and the metres in one unit of it. An image of floats is in metres."""
    with _opened(path) as image:
        if image.mode == "F":
            return millimetres(np.asarray(image)), 0.001
        if image.mode[0] != "I":
            raise InputError(
                f"depth must be one channel of 16 bits or of floats, but this {image.format} is {image.mode}"
            )
        return np.array(image, np.uint16), 1 / units_per_m


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # Pillow, because OpenCV decodes a truncated file in part, and cannot give a size without decoding.
    too_large = InputError(f"larger than the limit of {MAX_SIDE_PX} pixels a side")
    with blaming(path):
        try:
            with Image.open(path, formats=FORMATS) as image:
                if max(image.size) > MAX_SIDE_PX:
                    raise too_large
                yield image
        except Image.DecompressionBombError:
            raise too_large from None
        except (UnidentifiedImageError, SyntaxError, ValueError):
            raise InputError("not a readable image") from None
