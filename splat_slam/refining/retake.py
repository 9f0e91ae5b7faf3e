"""The map as the camera would have photographed it, on its way."""

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.renderer import Renderer
from splat_slam.map.view import View, lens_for
from splat_slam.refining.alignment import Shutter
from splat_slam.refining.shutter import cell_flow, smear


def retake(
    renderer: Renderer, T_world_camera: Pose, camera: Camera, velocity: Array, gain: Array, shutter: Shutter
) -> View:
    """With the blur and the rolling shutter of a `velocity`, and at an exposure `gain`."""
    lens = lens_for(camera)
    planes, pinhole = np.ascontiguousarray(renderer.planes(T_world_camera, lens.pinhole)), lens.pinhole
    if velocity.any():
        flow = cell_flow(planes, pinhole, velocity)
        smear(planes, flow * shutter.exposure_s, SERIAL)
        early_s = np.linspace(0.5, -0.5, pinhole.height, dtype=np.float32)[:, None] * np.float32(
            shutter.timing.readout_s
        )
        lens = lens.displaced(*(cv2.resize(each, (pinhole.width, pinhole.height)) * early_s for each in flow))
    return lens.view(planes, gain, SERIAL)
