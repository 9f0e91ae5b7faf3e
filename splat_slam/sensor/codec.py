"""Our own images as PNG and JPEG."""

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError


def encode_png(image: Array) -> bytes:
    """RGB colour or uint16 depth."""
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)[1].tobytes()


def encode_jpeg(color: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(color, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


def decode(data: bytes) -> Array:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if data else None
    if image is None:
        raise InputError("an image is not a whole PNG or JPEG")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image.ndim == 3 else image
