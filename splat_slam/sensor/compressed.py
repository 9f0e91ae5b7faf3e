"""The `compressed` and `compressedDepth` transports of sensor_msgs/CompressedImage."""

import io
import math
import struct
from typing import Any, Protocol

import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.geometry.camera import check_size
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.memory import read_only
from splat_slam.sensor.codec import color_of, depth_of, opened

DEPTH_HEADER, RVL_HEADER = struct.Struct("<iff"), struct.Struct("<II")
MAX_VALUE_BITS = 30
PNG_START = b"\x89PNG"


class CompressedImage(Protocol):
    format: str
    data: Any


def decompress_color(image: CompressedImage) -> tuple[Array, str]:
    """The pixels, and their raw encoding."""
    source, _, method = (part.strip() for part in image.format.partition(";"))
    if "compressedDepth" in image.format:
        raise InputError("holds compressedDepth, where colour was expected")
    with opened(io.BytesIO(image.data), ("JPEG", "PNG", "TIFF")) as file:
        pixels = color_of(file)
    # What the publisher converted the image to, if it did. It converts nothing for TIFF.
    stored = method.partition("compressed")[2].strip()
    if source.startswith("bayer_") and not stored:
        return pixels[..., 0], source
    # The file was written by OpenCV, which takes any three channels for blue, green and red.
    return pixels, "bgr8" if (source if method.startswith("tiff") else stored).startswith("rgb") else "rgb8"


def decompress_depth(image: CompressedImage) -> Array:
    """uint16 as it was sent, or float32 metres."""
    data = memoryview(image.data).cast("B")
    # Old publishers give only the encoding as the format.
    if "compressedDepth" not in image.format and bytes(data[DEPTH_HEADER.size :][:4]) != PNG_START:
        return _from_file(data)
    if len(data) < DEPTH_HEADER.size + RVL_HEADER.size:
        raise InputError(f"a compressedDepth image of {len(data)} bytes is cut short")
    (_, a, b), payload = DEPTH_HEADER.unpack_from(data), data[DEPTH_HEADER.size :]
    values = _from_rvl(payload) if image.format.strip().endswith("rvl") else _from_file(payload)
    if not image.format.startswith("32FC1"):
        return values
    if not (0 < a < math.inf and math.isfinite(b)):
        raise InputError(f"the header of a 32FC1 compressedDepth image is damaged: its scale is {a:g}, {b:g}")
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(a) / (values - np.float32(b)), np.float32(0))


def _from_file(data: memoryview) -> Array:
    with opened(io.BytesIO(data), ("JPEG", "PNG", "TIFF")) as file:
        if file.format == "JPEG":
            raise InputError(
                "depth sent as JPEG is ruined; use the raw topic, or the one that ends in /compressedDepth"
            )
        return depth_of(file)


def _from_rvl(data: memoryview) -> Array:
    width, height = RVL_HEADER.unpack_from(data)
    check_size(width, height)
    words = np.frombuffer(data[RVL_HEADER.size : len(data) // 4 * 4], "<u4").copy()  # the copy is aligned
    if not _unpack_runs(read_only(words), (depth := np.zeros((height, width), np.uint16)).ravel()):
        raise InputError(f"the RVL data of a {width}x{height} image is damaged or cut short")
    return depth


@helper
def _number(words: Array, nibble: int) -> tuple[int, int]:
    """Three bits from each nibble, lowest first, while its fourth is set. Returns -1 for none, and the next nibble."""
    value = 0
    for shift in range(0, MAX_VALUE_BITS, 3):
        if nibble >= 8 * len(words):
            break
        bits, nibble = int(words[nibble >> 3]) >> 28 - 4 * (nibble & 7), nibble + 1
        value |= (bits & 7) << shift
        if not bits & 8:
            return value, nibble
    return -1, nibble


@kernel
def _unpack_runs(words: Array, depth: Array) -> bool:
    """The stream repeats a count of zeros, a count of readings, and each reading's zigzag difference from the last."""
    at = nibble = reading = 0
    while at < len(depth):
        zeros, nibble = _number(words, nibble)
        count, nibble = _number(words, nibble)
        if min(zeros, count) < 0 or at + zeros + count > len(depth):
            return False
        at += zeros
        for _ in range(count):
            zigzag, nibble = _number(words, nibble)
            if zigzag < 0:
                return False
            reading += zigzag >> 1 ^ -(zigzag & 1)
            depth[at], at = reading & 0xFFFF, at + 1
    return True
