"""The operator's picture of the map. It is drawn from poses alone, so no camera stream has to cross the link."""

import math
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger

from splat_slam.arrays import Pose
from splat_slam.datasets.drawable import Draw
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist, invert, level_frame, normalize, to_twist
from splat_slam.map.keyframe import WORLD
from splat_slam.map.replica import Replica
from splat_slam.map.view import View
from splat_slam.ros import qos
from splat_slam.ros.messages import byte_field, camera_message, header, image_message, to_pose
from splat_slam.ros.node import SlamNode
from splat_slam.ros.transforms import Transforms
from splat_slam.sensor.codec import encode_jpeg
from splat_slam.sensor.decode import frame_name

GLIDE_S = 0.15  # the view eases toward its goal, which hides poses that come late or in bursts
SLOW_S, REST_SHARE = 0.3, 2.0  # after a slower view, as a NeRF's is, requests get so many times as long
SAME_POSE = 1e-6
UP = np.array([0.0, 0.0, 1.0])


class LiveView:
    def __init__(self, node: SlamNode, transforms: Transforms, replica: Replica, T_map_overview: Pose | None) -> None:
        """`T_map_overview` is where it stands in a map without keyframes."""
        self._node, self._transforms, self._replica, self._settings = node, transforms, replica, node.settings.view
        width, height = self._settings.width, self._settings.height
        focal = width / 2 / math.tan(math.radians(self._settings.field_of_view_deg) / 2)
        self._camera = Camera(Pinhole(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2))
        self._frame = f"{node.settings.frame_prefix}{node.get_name()}_view"
        self._odometry: Odometry | None = None
        self._operator_pose: PoseStamped | None = None
        self._T_map_overview = T_map_overview
        self._T_map_view: Pose | None = None
        self._last: tuple[tuple[int, int], Pose, View] | None = None
        self._due = self._drawn_at = time.monotonic()

        self._image = node.create_publisher(Image, "view/image", qos.NEWEST)
        self._jpeg = node.create_publisher(CompressedImage, "view/image/compressed", qos.NEWEST)
        self._depth = node.create_publisher(Image, "view/depth", qos.NEWEST)
        self._info = node.create_publisher(CameraInfo, "view/camera_info", qos.NEWEST)
        node.create_subscription(Odometry, "odometry", self._hear_odometry, qos.NEWEST)
        node.create_subscription(PoseStamped, "view/pose", self._hear_pose, qos.NEWEST)
        node.create_service(Trigger, "view/follow", self._follow)

    def due_in_s(self) -> float:
        return max(0.0, self._due - time.monotonic())

    def publish_if_due(self, draw: Draw, camera_frame: str) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = max(self._due + 1 / self._settings.rate_hz, now)
        if not any(each.get_subscription_count() for each in (self._image, self._jpeg, self._depth, self._info)):
            return
        try:
            goal = self._goal(camera_frame)
        except InputError as error:
            self._node.health.complain("bad view poses", f"the live view cannot be placed: {error}")
            goal = self._T_map_view
        if goal is not None:
            start = goal if self._T_map_view is None else self._T_map_view
            share, self._drawn_at = 1 - math.exp((self._drawn_at - now) / GLIDE_S), now
            self._T_map_view = normalize(start @ from_twist(share * to_twist(invert(start) @ goal)))
            self._publish(self._view_from(draw, self._T_map_view), self._T_map_view)
            if (spent_s := time.monotonic() - now) > SLOW_S:
                self._due = time.monotonic() + REST_SHARE * spent_s

    def _view_from(self, draw: Draw, T_map_view: Pose) -> View:
        """Drawn again only if the map or the pose has changed."""
        version, last = (self._replica.epoch, self._replica.sequence), self._last
        if not last or last[0] != version or np.abs(last[1] - T_map_view).max() > SAME_POSE:
            last = self._last = version, T_map_view, draw(T_map_view, self._camera)
        return last[2]

    def _goal(self, camera_frame: str) -> Pose | None:
        tree, map_frame = self._transforms.tree, self._node.map_frame
        if given := self._operator_pose:
            T_map_frame = tree.lookup(map_frame, frame_name(given.header.frame_id) or map_frame)
            return T_map_frame @ to_pose(given.pose) @ T_BODY_OPTICAL
        if (odometry := self._odometry) and camera_frame:
            T_map_camera = to_pose(odometry.pose.pose) @ tree.lookup(odometry.child_frame_id, camera_frame)
        elif self._replica.last_keyframe_id != WORLD:  # a saved map, with no robot in it
            T_map_camera = self._replica.anchors[self._replica.last_keyframe_id]
        else:
            return self._T_map_overview
        forward = T_map_camera[:3, 2]
        T_map_view = level_frame(T_map_camera, UP, forward)
        T_map_view[:3, 3] += self._settings.above_m * UP - self._settings.behind_m * T_map_view[:3, 0]
        pitch_down = math.asin(np.clip(-forward @ UP, -1, 1))
        return T_map_view @ from_twist(np.array([0, 0, 0, 0, pitch_down, 0])) @ T_BODY_OPTICAL

    def _publish(self, view: View, T_map_view: Pose) -> None:
        stamp_ns = self._node.now_ns()
        stamp = header(stamp_ns, self._frame)
        if self._node.settings.tf_mode != "none":
            self._transforms.publish(
                stamp_ns, self._node.map_frame, self._frame, T_map_view, "give each render node its own name"
            )
        self._info.publish(camera_message(stamp, self._camera))
        for publisher, image in (self._image, view.color), (self._depth, view.depth_m):
            if publisher.get_subscription_count():
                publisher.publish(image_message(stamp, image))
        if self._jpeg.get_subscription_count():
            data = byte_field(encode_jpeg(view.color, self._settings.jpeg_quality))
            self._jpeg.publish(CompressedImage(header=stamp, format="rgb8; jpeg compressed bgr8", data=data))

    def _hear_odometry(self, message: Odometry) -> None:
        self._odometry = message

    def _hear_pose(self, message: PoseStamped) -> None:
        self._operator_pose = message

    def _follow(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._operator_pose = None
        response.success, response.message = True, "the view follows the robot"
        return response
