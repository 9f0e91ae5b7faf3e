"""What the camera delivers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.errors import InputError
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.codec import decode, encode_jpeg, encode_png

JPEG_QUALITY = 95
NO_READING = 65535  # some sensors send this in place of 0


@dataclass(frozen=True)
class Frame:
    """A colour image and the depth image paired with it, both seen through the colour camera's lens."""

    stamp_ns: int
    """When the colour image's middle row was exposed."""
    color: Array
    """uint8 [H, W, 3], RGB."""
    depth_stamp_ns: int
    depth: Array
    """uint16 [H, W], along z; 0 is no reading."""
    depth_unit_m: float

    @property
    def depth_delay_s(self) -> float:
        return (self.depth_stamp_ns - self.stamp_ns) / NS_PER_S

    @cached_property
    def encoded(self) -> tuple[bytes, bytes]:
        """The colour as JPEG and the depth as PNG, as keyframes travel and are saved."""
        return encode_jpeg(self.color, JPEG_QUALITY), encode_png(self.depth)

    @staticmethod
    def decoded(stamp_ns: int, depth_stamp_ns: int, depth_unit_m: float, encoded: tuple[bytes, bytes]) -> "Frame":
        frame = Frame(stamp_ns, decode(encoded[0]), depth_stamp_ns, decode(encoded[1]), depth_unit_m)
        vars(frame)["encoded"] = encoded  # so that no save compresses it a second time
        return frame

    def readings_m(self) -> Array:
        """A sparse sample of the valid depths."""
        sample = self.depth[::8, ::8]
        return sample[(sample > 0) & (sample < NO_READING)] * self.depth_unit_m


def check_depth_range(readings_m: Array, sensor: SensorSettings) -> None:
    """Depth that is nearly all out of range is probably in another unit."""
    if len(readings_m) and np.mean((sensor.min_depth_m <= readings_m) & (readings_m <= sensor.max_depth_m)) < 0.05:
        raise InputError(
            f"depth reads about {np.median(readings_m):.3g} m, outside sensor.min_depth_m to max_depth_m; "
            "if that is not the true distance, set input.depth_units_per_m"
        )


def millimetres(depth_m: Array) -> Array:
    """uint16, with 0 for what is not a distance or does not fit."""
    depth_mm = np.rint(depth_m * np.float32(1000))
    return np.where((depth_mm > 0) & (depth_mm < NO_READING), depth_mm, 0).astype(np.uint16)
