"""Where the camera is on the robot, and where that puts a new, level map."""

from splat_slam.arrays import Pose
from splat_slam.geometry.pose import invert
from splat_slam.io.files import blaming
from splat_slam.ros.camera_input import Capture
from splat_slam.ros.node import SlamNode
from splat_slam.ros.pose_output import Mount
from splat_slam.ros.transforms import Transforms
from splat_slam.sensor.level import T_OPTICAL_BODY, level_start
from splat_slam.sensor.rectify import Rectifier


def find_mount(node: SlamNode, transforms: Transforms, camera_frame: str, stamp_ns: int, wait_s: float = 0.0) -> Mount:
    """At the time of the image, because the camera may be on a pan-tilt head."""
    settings, tree = node.settings, transforms.tree
    root = tree.static_root(camera_frame, below=(node.map_frame, node.odom_frame))
    base_frame = settings.frame_prefix + settings.base_frame if settings.base_frame else root
    with blaming("waiting for the camera's mount"):
        return Mount(base_frame, tree.lookup(base_frame, camera_frame, stamp_ns, wait_s))


def start_pose(node: SlamNode, capture: Capture, mount: Mount, rectifier: Rectifier) -> Pose:
    """T_map_camera, for a map with its origin at the base, z up, and x the way that the base faces."""
    if node.settings.base_frame:
        return mount.T_base_camera
    # Nobody said that this base is level, or even a body, so the floor decides.
    T_camera_body = T_OPTICAL_BODY if mount.base_frame == capture.camera_frame else invert(mount.T_base_camera)
    return level_start(rectifier.rectify(capture.frame), T_camera_body)
