"""A frame at several scales, as the alignment reads it."""

from dataclasses import dataclass

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.sensor.rectify import IdealImage

LEVELS = 4
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
SMOOTHING_PX = 0.7


def intensity_of(color: Array) -> Array:
    """From 0 to 1."""
    return cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255)


def with_gradients(intensity: Array) -> Array:
    """Smoothed intensity and its gradients along u and v, [3, H, W]."""
    planes = np.empty((3, *intensity.shape), np.float32)
    cv2.GaussianBlur(intensity, (3, 3), SMOOTHING_PX, dst=planes[0])
    cv2.Sobel(planes[0], -1, 1, 0, dst=planes[1], ksize=1, scale=0.5)
    cv2.Sobel(planes[0], -1, 0, 1, dst=planes[2], ksize=1, scale=0.5)
    return planes


def intensity_levels(intensity: Array) -> list[Array]:
    """`with_gradients` at each scale, finest first. Pixel i of a level is 2i of the last."""
    levels = []
    for level in range(LEVELS):
        intensity = cv2.pyrDown(intensity) if level else intensity
        levels.append(with_gradients(intensity))
    return levels


@dataclass(frozen=True)
class Pyramid:
    camera: Pinhole
    levels: list[Array]
    inverse_depth: Array
    inside: Array
    depth_delay_s: float

    @staticmethod
    def of(image: IdealImage, depth_delay_s: float) -> "Pyramid":
        levels = intensity_levels(intensity_of(image.color))
        return Pyramid(image.camera, levels, image.inverse_depth, image.inside, depth_delay_s)
