"""A camera's messages as frames. Topics and bags both go through here."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.config.settings import InputSettings
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import T_BODY_OPTICAL, view_change
from splat_slam.geometry.transform_tree import TransformError
from splat_slam.sensor.decode import decode_color, decode_depth, frame_name, to_camera, to_ns
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.register import registrar_for

SAME_PLACE = 0.001  # as `view_change` at a metre
UPRIGHT = 0.7  # a frame whose z is nearer than this to the robot's up does not look along z
TRANSPORTS = "/compressedDepth", "/compressed"

Lookup = Callable[[str, str], Pose]
"""T_target_source, from the two frames' names."""


class Topics(NamedTuple):
    color: str
    depth: str
    color_info: str
    depth_info: str


def raw_topic(topic: str) -> str:
    return re.sub(f"({'|'.join(TRANSPORTS)})$", "", topic)


def info_topic(image_topic: str) -> str:
    """Where drivers put an image topic's calibration."""
    return f"{raw_topic(image_topic).rpartition('/')[0]}/camera_info"


def is_named_rectified(topic: str) -> bool:
    return bool(re.search(r"(^|[/_])rect(ified)?($|[/_])", topic))


def optical_turn(frame: str, T_base_frame: Pose, axes: str) -> Pose | None:
    """T_frame_optical, if the images' frame has a body's axes, as Gazebo's often has."""
    is_body = axes == "body" or (axes == "auto" and "optical" not in frame and T_base_frame[2, 2] > UPRIGHT)
    return T_BODY_OPTICAL if is_body else None


class Stream:
    """Holds the newest calibrations. Messages are those of sensor_msgs, or anything with their fields."""

    def __init__(self, topics: Topics, settings: InputSettings, lookup: Lookup) -> None:
        self.topics, self._settings, self._lookup = topics, settings, lookup
        self.color_info: Any = None
        self.depth_info: Any = None

    @property
    def is_rectified(self) -> bool:
        given = self._settings.rectified
        return is_named_rectified(self.topics.color) if given is None else given

    def frame(self, color: Any, depth: Any) -> tuple[Frame, Camera]:
        with blaming(self.topics.color):
            pixels = decode_color(color)
        with blaming(self.topics.depth):
            readings, unit_m = decode_depth(depth, self._settings.depth_units_per_m)
        if (info := self.color_info) is None:
            raise InputError(f"waiting for a calibration on {self.topics.color_info}")
        with blaming(self.topics.color_info):
            camera = to_camera(info, self.is_rectified).resized(pixels.shape[1], pixels.shape[0])
        frames = frame_name(color.header.frame_id), frame_name(depth.header.frame_id)
        if own := self._own_camera(camera, readings.shape[1], readings.shape[0], *frames):
            readings = registrar_for(own[0], camera).register(readings, unit_m, own[1])
        return Frame(to_ns(color.header.stamp), pixels, to_ns(depth.header.stamp), readings, unit_m), camera

    def _own_camera(
        self, camera: Camera, width: int, height: int, color_frame: str, depth_frame: str
    ) -> tuple[Camera, Pose] | None:
        """The depth's camera and T_color_depth, unless it is registered to colour already."""
        info, T = None if self._settings.registered else self.depth_info, np.eye(4)
        info = info if info is not None and info.k[0] else None  # a driver with no calibration sends zeros
        remedy = "if depth is aligned to colour already, set input.registered"
        if color_frame != depth_frame and color_frame and depth_frame and not self._settings.registered:
            try:
                T = self._lookup(color_frame, depth_frame)
            except TransformError as error:
                raise InputError(f"depth is in a frame of its own, and {error}; {remedy}") from None
        is_here = view_change(T, 1.0) < SAME_PLACE
        # The depth of a camera that aligns it often carries a copy of the colour's calibration.
        if is_here and (info is None or np.allclose(info.k, self.color_info.k, rtol=1e-3)):
            if (width, height) == (camera.pinhole.width, camera.pinhole.height):
                return None
            try:
                return camera.resized(width, height), T
            except InputError:
                info = None
        if info is None:
            size = f"{camera.pinhole.width}x{camera.pinhole.height}"
            sizes = f"depth is {width}x{height} in {depth_frame!r}, and colour is {size}"
            raise InputError(
                f"{sizes} in {color_frame!r}; waiting for its calibration on {self.topics.depth_info}, "
                "or use the driver's depth topic that is aligned to colour"
            )
        with blaming(self.topics.depth_info):
            return to_camera(info, is_named_rectified(self.topics.depth)).resized(width, height), T
