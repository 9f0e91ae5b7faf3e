"""Reads ROS messages, from rclpy or from a bag, by their fields alone."""

from types import SimpleNamespace
from typing import Any, Protocol

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.geometry.camera import MAX_SIDE_PX, Camera, check_size
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.compressed import decompress_color, decompress_depth
from splat_slam.sensor.frame import millimetres

# Bytes in a pixel, and the conversion to RGB. OpenCV names a Bayer pattern by its second row and column.
COLOR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
MAX_FLOAT_DEPTH_M = 65
DEFAULT_UNITS_PER_M = {"u2": 1000.0, "f4": 1.0}


class RawImage(Protocol):
    """The fields of a sensor_msgs/Image."""

    width: int
    height: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


def to_ns(stamp: Any) -> int:
    return stamp.sec * NS_PER_S + stamp.nanosec


def frame_name(frame_id: str) -> str:
    """ROS 1 wrote a slash before frame names, and tf2 ignores it."""
    return frame_id.removeprefix("/")


def numbers_of(position: Any, rotation: Any) -> tuple[float, ...]:
    return position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w


def to_camera(info: Any, rectified: bool = False) -> Camera:
    """A raw image goes with K and D, and a rectified one with P, unless the driver left that empty."""
    if rectified and info.p[0]:
        return Camera.from_matrix(info.width, info.height, np.reshape(info.p, (3, 4))[:, :3].ravel().tolist(), None, [])
    return Camera.from_matrix(info.width, info.height, info.k.tolist(), info.distortion_model, info.d)


def decode_color(image: Any) -> Array:
    """uint8 [H, W, 3], RGB, from an Image or a CompressedImage."""
    image = _as_raw(*decompress_color(image)) if hasattr(image, "format") else image
    if image.encoding not in COLOR_ENCODINGS:
        raise InputError(f"the colour encoding {image.encoding!r} is not one of {', '.join(COLOR_ENCODINGS)}")
    channels, conversion = COLOR_ENCODINGS[image.encoding]
    if channels == 2 and image.width % 2:
        raise InputError(f"a {image.encoding} image cannot be {image.width} pixels wide")
    pixels = _pixels(image, np.dtype(np.uint8), channels)
    return np.ascontiguousarray(pixels) if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(image: Any, units_per_m: float | None) -> tuple[Array, float]:
    """uint16 [H, W] and the metres in one unit of it. By default, integers are millimetres and floats are metres."""
    if hasattr(image, "format"):
        values = decompress_depth(image)
        image = _as_raw(values, "16UC1" if values.dtype == np.uint16 else "32FC1")
    if image.encoding not in DEPTH_ENCODINGS:
        raise InputError(f"the depth encoding {image.encoding!r} is not one of {', '.join(DEPTH_ENCODINGS)}")
    kind = DEPTH_ENCODINGS[image.encoding]
    values = _pixels(image, np.dtype((">" if image.is_bigendian else "<") + kind), 1)[..., 0]
    unit_m = 1 / (units_per_m or DEFAULT_UNITS_PER_M[kind])
    if kind == "f4":
        with np.errstate(all="ignore"):
            depth_m = values * np.float32(unit_m)
        sample = depth_m[::8, ::8]
        if len(readings_m := sample[np.isfinite(sample) & (sample > 0)]) and readings_m.min() > MAX_FLOAT_DEPTH_M:
            raise InputError(
                f"no depth is nearer than {readings_m.min():.0f} m; if that is wrong, set input.depth_units_per_m"
            )
        return millimetres(depth_m), 0.001
    return np.require(values, np.uint16, ("C", "A")), unit_m  # in a bag, an image may start at an odd byte


def _as_raw(pixels: Array, encoding: str) -> SimpleNamespace:
    (height, width), pixels = pixels.shape[:2], np.ascontiguousarray(pixels)
    layout = {"width": width, "height": height, "step": pixels.strides[0], "is_bigendian": False}
    return SimpleNamespace(encoding=encoding, data=pixels.reshape(-1).view(np.uint8), **layout)


def _pixels(image: RawImage, kind: np.dtype[Any], channels: int) -> Array:
    size, pixel_bytes = f"{image.width}x{image.height} {image.encoding}", channels * kind.itemsize
    if not all(2 < side <= MAX_SIDE_PX for side in (image.width, image.height)):
        raise InputError(f"a {size} image is empty, or past the limit of {MAX_SIDE_PX} pixels a side")
    check_size(image.width, image.height)
    if image.step < image.width * pixel_bytes or len(image.data) < image.step * image.height:
        raise InputError(f"a {size} image is short: {len(image.data)} bytes in rows of {image.step}")
    shape, strides = (image.height, image.width, channels), (image.step, pixel_bytes, kind.itemsize)
    return np.ndarray(shape, kind, image.data, strides=strides)
