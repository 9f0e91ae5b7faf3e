"""The map as the camera would have recorded it, on its way."""

from dataclasses import replace

import cv2
import numpy as np

from splat_slam.arrays import Pose
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import from_twist
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.view import View, lens_for
from splat_slam.refining.course import Moment
from splat_slam.refining.refiner import Refined
from splat_slam.refining.shutter import cell_flow, smear
from splat_slam.splats.cpu.layout import DEPTH_PLANE


def retake(replica: Replica, refined: Refined, moment: Moment, camera: Camera) -> View:
    """With its exposure, blur and rolling shutter, and with depth from the time at which the camera takes that."""
    lens, shutter, gain = lens_for(camera), refined.shutter, moment.gain / refined.mean_gain
    pinhole = lens.pinhole
    row_s = np.linspace(-0.5, 0.5, pinhole.height, dtype=np.float32)[:, None] * shutter.timing.readout_s

    def take(T_world_camera: Pose, exposure_s: float, with_guesses: bool) -> View:
        boxes = replica.boxes(with_guesses)
        planes = np.ascontiguousarray(Renderer(replica).planes(T_world_camera, pinhole, boxes=boxes))
        flow = cell_flow(planes, pinhole, moment.velocity)
        smear(planes, flow * exposure_s, SERIAL)
        du, dv, nearing = (cv2.resize(each, (pinhole.width, pinhole.height)) * row_s for each in flow)
        planes[DEPTH_PLANE] *= 1 + nearing
        return lens.displaced(-du, -dv).view(planes, gain, SERIAL)

    color = take(moment.T_world_camera, shutter.exposure_s, with_guesses=True).color
    later = from_twist(moment.velocity * (moment.depth_delay_s + shutter.timing.depth_offset_s))
    return replace(take(moment.T_world_camera @ later, 0.0, with_guesses=False), color=color)
