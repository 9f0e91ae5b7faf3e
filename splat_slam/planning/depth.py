"""A keyframe's depth, made fit for fusing."""

import math

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.settings import SensorSettings
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, absolute, load, spread, where
from splat_slam.kernels.maths import write_row
from splat_slam.map.keyframe import Keyframe
from splat_slam.sensor.rectify import IdealImage, Rectifier, rectifier_for

PIXELS = 640 * 480  # fewer would step over thin things
RADIUS = 2
SAME_SURFACE_SHARE, SAME_SURFACE_NOISE = 0.01, 0.006  # of the inverse depth, and in 1/m
MIN_AGREEING = 2  # a reading that fewer neighbours agree with floats between two surfaces


def fine_rectifier(camera: Camera, sensor: SensorSettings) -> Rectifier:
    """A reading too far to map still shows that the space before it is free."""
    return rectifier_for(camera, PIXELS, sensor.model_copy(update={"max_depth_m": math.inf}))


def smooth_image(keyframe: Keyframe, sensor: SensorSettings, with_color: bool) -> IdealImage:
    """Noise is averaged within each surface, and never across an edge."""
    rectifier = fine_rectifier(keyframe.camera, sensor)
    frame, middle = keyframe.frame.unpacked(with_color), rectifier.stride // 2
    image = rectifier.rectify(frame, keyframe.motion, (middle, middle))
    _smooth(np.pad(image.inverse_depth, ((RADIUS, RADIUS), (RADIUS, RADIUS + WIDTH))), image.inverse_depth)
    return image


@kernel
def _smooth(padded: Array, smooth: Array) -> None:
    """Neighbours count in opposite pairs, so that a slanted plane stays where it is, up to its edge."""
    stride, side = padded.shape[1], 2 * RADIUS + 1
    for v in range(len(smooth)):
        for u in range(0, smooth.shape[1], WIDTH):
            at = (v + RADIUS) * stride + u + RADIUS
            total = centre = load(padded, at)
            count, agreeing, tolerance = spread(1.0), spread(0.0), SAME_SURFACE_SHARE * centre + SAME_SURFACE_NOISE
            for number in range(side * side // 2):
                offset = (number // side - RADIUS) * stride + number % side - RADIUS
                a, b = load(padded, at + offset), load(padded, at - offset)
                a_agrees, b_agrees = absolute(a - centre) < tolerance, absolute(b - centre) < tolerance
                agreeing += where(a_agrees, 1.0, 0.0) + where(b_agrees, 1.0, 0.0)
                total += where(a_agrees & b_agrees, a + b, 0.0)
                count += where(a_agrees & b_agrees, 2.0, 0.0)
            write_row(smooth, v, u, where((centre > 0.0) & (agreeing >= MIN_AGREEING), total / count, 0.0))
