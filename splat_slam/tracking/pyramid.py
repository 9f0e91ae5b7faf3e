"""A frame at several scales, as the alignment reads it."""

from dataclasses import dataclass

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.sensor.rectify import IdealImage

LEVELS = 4
SMOOTHING_PX = 0.7


def with_gradients(intensity: Array) -> Array:
    """Smoothed intensity and its gradients along u and v, [3, H, W]."""
    planes = np.empty((3, *intensity.shape), np.float32)
    cv2.GaussianBlur(intensity, (3, 3), SMOOTHING_PX, dst=planes[0])
    _fill_gradients(planes)
    return planes


@kernel
def _fill_gradients(planes: Array) -> None:
    _, height, width = planes.shape
    for v in range(height):
        here, above, below = planes[0, v], planes[0, max(v - 1, 0)], planes[0, min(v + 1, height - 1)]
        along_u, along_v = planes[1, v], planes[2, v]
        along_u[0] = along_u[-1] = 0
        for u in range(width - 2):
            along_u[u + 1] = (here[u + 2] - here[u]) * np.float32(0.5)
        for u in range(width):
            along_v[u] = (below[u] - above[u]) * np.float32(0.5)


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
        levels = intensity_levels(image.intensity)
        return Pyramid(image.camera, levels, image.inverse_depth, image.inside, depth_delay_s)
