"""Images as PNG, JPEG and the like."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.geometry.camera import MAX_PIXELS, check_size

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # such an image is refused below
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # on tags that we never read

# What Pillow's readers raise on a damaged file, besides OSError.
DAMAGE = UnidentifiedImageError, SyntaxError, ValueError, TypeError, LookupError, OverflowError, EOFError, struct.error


def encode_png(image: Array) -> bytes:
    """RGB colour or uint16 depth."""
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)[1].tobytes()


def encode_jpeg(color: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(color, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


def decode(data: bytes) -> Array:
    """Of our own making."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if data else None
    if image is None:
        raise InputError("an image is not a whole PNG or JPEG")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image.ndim == 3 else image


@contextmanager
def opened(file: Path | BinaryIO, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    """With Pillow, because OpenCV decodes a truncated file in part, and cannot give a size without decoding."""
    try:
        with Image.open(file, formats=formats) as image:
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"larger than the limit of {MAX_PIXELS:,} pixels") from None
    except DAMAGE:
        raise InputError("not a readable image") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def color_of(image: Image.Image) -> Array:
    """uint8 [H, W, 3], RGB."""
    if image.mode[0] in "IF":
        raise InputError("has one deep channel, like a depth image, where an 8-bit colour image was expected")
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def depth_of(image: Image.Image) -> Array:
    """uint16 or float32 [H, W]."""
    if image.mode[0] not in "IF":
        raise InputError(f"depth must be one channel of 16 bits or of floats, but this {image.format} is {image.mode}")
    return np.array(image, np.float32 if image.mode == "F" else np.uint16)
