"""A tiny made-up recording, for taking every code path once before the real frames come."""

import numpy as np

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.sensor.frame import Frame

SAMPLE_CAMERA = Camera(Pinhole(64, 48, 60.0, 60.0, 31.5, 23.5))


def sample_frames(count: int) -> list[Frame]:
    """A patterned wall, from a camera that stands still."""
    u, v = SAMPLE_CAMERA.pinhole.pixels().transpose(2, 0, 1)
    color = np.dstack([128 + 100 * np.sin(u / 3) * np.cos(v / 4)] * 3).astype(np.uint8)
    return [Frame(stamp, color, stamp, (1000 + u).astype(np.uint16), 0.001) for stamp in range(1, count * 10**7, 10**7)]
