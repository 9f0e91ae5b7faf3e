"""Publishes frames as a camera driver would."""

import time

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from splat_slam.geometry.camera import Camera
from splat_slam.ros import qos
from splat_slam.ros.messages import camera_message, header, image_message
from splat_slam.ros.topic import calibration_topic
from splat_slam.sensor.frame import NO_READING, Frame, millimetres


class CameraOutput:
    def __init__(self, node: Node, camera: Camera, camera_frame: str) -> None:
        self._camera, self._camera_frame, self._depth_stamp_ns = camera, camera_frame, 0
        self._color = node.create_publisher(Image, "color/image", qos.IMAGES)
        self._depth = node.create_publisher(Image, "depth/image", qos.IMAGES)
        self._info = node.create_publisher(CameraInfo, calibration_topic(node, "color"), qos.IMAGES)

    @property
    def is_heard(self) -> bool:
        return all(each.get_subscription_count() for each in (self._color, self._depth, self._info))

    def publish(self, frame: Frame) -> float:
        """Returns when the last image was handed over, on the steady clock. Shared depth goes out once."""
        stamp = header(frame.stamp_ns, self._camera_frame)
        self._info.publish(camera_message(stamp, self._camera))
        if frame.depth_stamp_ns != self._depth_stamp_ns:
            depth_mm = millimetres(frame.depth * np.float32(frame.depth_unit_m) * (frame.depth != NO_READING))
            self._depth.publish(image_message(header(frame.depth_stamp_ns, self._camera_frame), depth_mm))
            self._depth_stamp_ns = frame.depth_stamp_ns
        color, handed_over = image_message(stamp, frame.color), time.monotonic()
        self._color.publish(color)
        return handed_over
