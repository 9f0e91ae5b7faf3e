"""Where the camera is on the robot, and where that puts a new, level map."""

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.errors import blaming
from splat_slam.geometry.pose import invert
from splat_slam.ros.node import SlamNode
from splat_slam.ros.pose_output import Mount
from splat_slam.ros.transforms import Transforms
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.level import T_OPTICAL_BODY, level_start
from splat_slam.sensor.rectify import Rectifier
from splat_slam.sensor.stream import optical_turn


def find_mount(node: SlamNode, transforms: Transforms, camera_frame: str, stamp_ns: int, wait_s: float = 0.0) -> Mount:
    """At the time of the image, because the camera may be on a pan-tilt head."""
    settings, tree = node.settings, transforms.tree
    root = tree.static_root(camera_frame, below=(node.map_frame, node.odom_frame))
    base_frame = settings.frame_prefix + settings.base_frame if settings.base_frame else root
    with blaming("waiting for the camera's mount"):
        T = tree.lookup(base_frame, camera_frame, stamp_ns, wait_s)
    axes = "optical" if base_frame == camera_frame and settings.input.axes == "auto" else settings.input.axes
    if (turn := optical_turn(camera_frame, T, axes)) is None:
        return Mount(base_frame, T, np.eye(4))
    if axes == "auto":
        problem = (
            f"{camera_frame} has z up, so it is taken as a body frame that looks along x; set input.axes to say so"
        )
        node.health.complain("images in a body frame", problem)
    return Mount(base_frame, T @ turn, turn)


def start_pose(node: SlamNode, frame: Frame, mount: Mount, rectifier: Rectifier) -> Pose:
    """T_map_camera. Only a base that the user named is taken to be level."""
    T_camera_body = T_OPTICAL_BODY if mount.is_optical else invert(mount.T_base_camera)
    is_level = bool(node.settings.base_frame) and not mount.is_optical
    return level_start(rectifier.rectify(frame), frame.priors.up, T_camera_body, is_level)
