"""What the camera delivers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import SensorSettings
from splat_slam.errors import InputError
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.paging import Blob
from splat_slam.sensor.codec import decode, encode_jpeg, encode_png

JPEG_QUALITY = 95
MASKED = 1  # a depth too near to be real marks a pixel whose colour must be ignored too
NO_READING = 65535  # some sensors send this in place of 0


class Priors(NamedTuple):
    """What other sensors say at a frame's stamp, where they say anything."""

    T_wheels_camera: Pose | None = None
    """In the frame of the robot's own odometry."""
    T_gyro_camera: Pose | None = None
    """Only its rotation counts: the sum of the gyroscope's readings."""
    up: Array | None = None
    """A unit vector in the camera's frame, from gravity."""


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
    priors: Priors = field(default_factory=Priors)

    @property
    def depth_delay_s(self) -> float:
        return (self.depth_stamp_ns - self.stamp_ns) / NS_PER_S

    def packed(self) -> PackedFrame:
        images = Blob(encode_jpeg(self.color, JPEG_QUALITY)), Blob(encode_png(self.depth))
        return PackedFrame(self.stamp_ns, self.depth_stamp_ns, self.depth_unit_m, *images)

    def unpacked(self, with_color: bool = True) -> Frame:
        return self

    def without(self, mask: Array) -> Frame:
        """With the pixels ignored where a mask of any size, stretched over the image, is not zero."""
        mask = cv2.resize(mask.astype(bool).view(np.uint8), self.depth.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return replace(self, depth=np.where(mask.view(bool), np.uint16(MASKED), self.depth))

    def readings_m(self) -> Array:
        """A sparse sample of the valid depths."""
        sample = self.depth[::8, ::8]
        return sample[(sample > MASKED) & (sample < NO_READING)] * self.depth_unit_m


@dataclass(frozen=True)
class PackedFrame:
    """A frame as keyframes travel and are saved, at about an eighth of the size. The depth is exact."""

    stamp_ns: int
    depth_stamp_ns: int
    depth_unit_m: float
    color_jpeg: Blob
    depth_png: Blob

    def packed(self) -> PackedFrame:
        return self

    def unpacked(self, with_color: bool = True) -> Frame:
        depth = decode(self.depth_png.read())
        color = decode(self.color_jpeg.read()) if with_color else np.zeros((*depth.shape, 3), np.uint8)
        return Frame(self.stamp_ns, color, self.depth_stamp_ns, depth, self.depth_unit_m)


def check_depth_range(readings_m: Array, sensor: SensorSettings) -> None:
    """Depth that is nearly all out of range is probably in another unit."""
    if len(readings_m) and np.mean((sensor.min_depth_m <= readings_m) & (readings_m <= sensor.max_depth_m)) < 0.05:
        raise InputError(
            f"depth reads about {np.median(readings_m):.3g} m, outside sensor.min_depth_m to max_depth_m; "
            "if that is not the true distance, set input.depth_units_per_m"
        )


def millimetres(depth_m: Array) -> Array:
    """uint16, with 0 for what is not a distance or does not fit."""
    depth_mm = np.rint(np.clip(depth_m, 0, 100) * np.float32(1000))
    return np.where((depth_mm > 0) & (depth_mm < NO_READING), depth_mm, 0).astype(np.uint16)
