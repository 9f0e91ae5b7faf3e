"""Standard messages to and from the core's values."""

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, Transform, TransformStamped, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import from_position_quaternion, to_position_quaternion
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.decode import numbers_of

ENCODINGS = {("uint8", 3): "rgb8", ("uint16", 2): "16UC1", ("float32", 2): "32FC1", ("float32", 3): "32FC3"}


def time_message(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // NS_PER_S, nanosec=stamp_ns % NS_PER_S)


def header(stamp_ns: int, frame: str) -> Header:
    return Header(stamp=time_message(stamp_ns), frame_id=frame)


def byte_field(data: Any) -> "array.array[int]":
    """rclpy takes this type as it is, and checks any other byte by byte."""
    field = array.array("B")
    field.frombytes(memoryview(data).cast("B"))
    return field


def float_field(values: Any, kind: str = "f") -> "array.array[float]":
    """The same for floats; the kind "d" is for float64."""
    return array.array(kind, np.asarray(values, kind).tobytes())


def to_pose(message: PoseMessage) -> Pose:
    return from_position_quaternion(numbers_of(message.position, message.orientation))


def pose_message(T: Pose) -> PoseMessage:
    x, y, z, qx, qy, qz, qw = to_position_quaternion(T)
    return PoseMessage(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def vector_message(vector: Array) -> Vector3:
    x, y, z = vector.tolist()
    return Vector3(x=x, y=y, z=z)


def transform_message(stamp_ns: int, parent: str, child: str, T_parent_child: Pose) -> TransformStamped:
    transform = Transform(
        translation=vector_message(T_parent_child[:3, 3]), rotation=pose_message(T_parent_child).orientation
    )
    return TransformStamped(header=header(stamp_ns, parent), child_frame_id=child, transform=transform)


def image_message(stamp: Header, image: Array) -> Image:
    """From RGB bytes, one channel of uint16, or one or three of float32."""
    image = np.ascontiguousarray(image)
    height, width = image.shape[:2]
    layout = {
        "height": height,
        "width": width,
        "step": image.strides[0],
        "encoding": ENCODINGS[image.dtype.name, image.ndim],
    }
    return Image(header=stamp, data=byte_field(image), **layout)


def camera_message(stamp: Header, camera: Camera) -> CameraInfo:
    pinhole = camera.pinhole
    return CameraInfo(
        header=stamp,
        width=pinhole.width,
        height=pinhole.height,
        distortion_model=camera.model,
        d=list(camera.distortion or [0.0] * 5),
        k=pinhole.K.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([pinhole.K, np.zeros(3)]).ravel(),
    )
