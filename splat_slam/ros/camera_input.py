"""The camera's topics as frames: it connects, pairs, keeps only the newest pair, and says what is wrong."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image

from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera
from splat_slam.io.files import blaming
from splat_slam.io.images import read_mask
from splat_slam.ros import qos
from splat_slam.ros.messages import frame_name, to_camera, to_ns
from splat_slam.ros.node import SlamNode
from splat_slam.sensor.decode import decode_color, decode_depth
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.pairing import COLOR, DEPTH, UNPAIRED, Pairer

SILENT_S = 2.5
MAX_LISTED_TOPICS = 10
FALLBACK_FRAME = "camera_optical_frame"


class Pair(NamedTuple):
    color: Image
    depth: Image
    arrived: float
    """On the steady clock."""


class Capture(NamedTuple):
    frame: Frame
    camera: Camera
    camera_frame: str


class _Topic:
    """A subscription that asks for no more than its publishers offer, and no less."""

    def __init__(
        self, node: SlamNode, kind: Any, name: str, callback: Callable[[Any], None], lasts: bool = False
    ) -> None:
        """A message that `lasts` is wanted even if it was sent before this node started."""
        self._node, self._kind, self._callback, self._lasts = node, kind, callback, lasts
        self.name, self.heard_at, self.was_heard = node.resolve_topic_name(name), time.monotonic(), False
        self._subscribe = partial(node.create_subscription, kind, name, self._hear)
        self._policies = ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE
        self._subscription = self._subscribe(qos.IMAGES)

    def match_publishers(self) -> None:
        if offers := [each.qos_profile for each in self._node.get_publishers_info_by_topic(self.name)]:
            is_reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in offers)
            is_latched = all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in offers)
            policies = (
                ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
                DurabilityPolicy.TRANSIENT_LOCAL if is_latched and self._lasts else DurabilityPolicy.VOLATILE,
            )
            if policies != self._policies:
                self._node.destroy_subscription(self._subscription)
                profile = QoSProfile(depth=qos.IMAGES.depth, reliability=policies[0], durability=policies[1])
                self._policies, self._subscription = policies, self._subscribe(profile)

    def complain_if_silent(self) -> bool:
        if is_silent := time.monotonic() - self.heard_at > SILENT_S:
            kind, node = f"sensor_msgs/msg/{self._kind.__name__}", self._node
            others = [
                name
                for name, kinds in node.get_topic_names_and_types()
                if kind in kinds and node.count_publishers(name)
            ]
            others = [name for name in others if name != self.name and "/view/" not in name][:MAX_LISTED_TOPICS]
            cause = "its publisher sends nothing" if node.count_publishers(self.name) else "nothing publishes it"
            found = f"other {self._kind.__name__} topics: {', '.join(others) or 'none'}"
            node.health.complain(f"seconds without {self.name}", f"{self.name} is silent: {cause} ({found})")
        return is_silent

    def _hear(self, message: Any) -> None:
        self.heard_at, self.was_heard = time.monotonic(), True
        self._callback(message)


class CameraInput:
    def __init__(self, node: SlamNode) -> None:
        self._node, self._pairer = node, Pairer[Image](node.settings.input.max_pair_gap_s)
        self._info: CameraInfo | None = None
        self._newest: Pair | None = None
        self._arrival = threading.Condition()
        self.paired_at: float | None = None
        self._started = time.monotonic()
        self._color = _Topic(node, Image, "color/image", partial(self._hear_image, COLOR))
        self._depth = _Topic(node, Image, "depth/image", partial(self._hear_image, DEPTH))
        self._calibration = _Topic(node, CameraInfo, "color/camera_info", self._hear_info, lasts=True)
        self._mask_topic, self._mask_message = _Topic(node, Image, "mask", self._hear_mask, lasts=True), None
        self._fixed_mask = read_mask(Path(file)) if (file := node.settings.input.mask_file) else None
        node.every(0.2, self._match_publishers)

    def next_pair(self, wait_s: float) -> Pair | None:
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest, wait_s)
            pair, self._newest = self._newest, None
        return pair

    def decode(self, pair: Pair) -> Capture:
        settings, color, depth = self._node.settings, pair.color, pair.depth
        with blaming(self._color.name):
            pixels = decode_color(color)
        with blaming(self._depth.name):
            readings, unit_m = decode_depth(depth, settings.input.depth_units_per_m)
            if readings.shape != pixels.shape[:2]:
                sizes = f"is {depth.width}x{depth.height} and colour is {color.width}x{color.height}"
                raise InputError(f"{sizes}; use the driver's depth topic that is aligned to colour")
        if (info := self._info) is None:
            raise InputError(f"waiting for a calibration on {self._calibration.name}")
        with blaming(self._calibration.name):
            camera = to_camera(info, settings.rectified).resized(color.width, color.height)
        frame = Frame(to_ns(color.header.stamp), pixels, to_ns(depth.header.stamp), readings, unit_m)
        if self._fixed_mask is not None:
            frame = frame.without(self._fixed_mask)
        if mask := self._mask_message:
            with blaming(self._mask_topic.name):
                frame = frame.without(decode_color(mask).any(axis=2))
        return Capture(frame, camera, self._camera_frame(color, info))

    def explain_silence(self) -> None:
        """Call once a second."""
        silent = [topic.complain_if_silent() for topic in (self._color, self._depth)]
        if not self._calibration.was_heard:
            self._calibration.complain_if_silent()
        offset_s, limit_s = self._pairer.offset_s, self._node.settings.input.max_pair_gap_s
        if not any(silent) and offset_s is not None and time.monotonic() - (self.paired_at or self._started) > SILENT_S:
            self._node.health.complain(
                "seconds without a pair",
                f"depth is stamped {1000 * offset_s:+.0f} ms from colour, past the limit of {1000 * limit_s:g} ms "
                "(input.max_pair_gap_s); turn on the driver's frame synchronisation",
            )

    def _camera_frame(self, color: Image, info: CameraInfo) -> str:
        if name := self._node.settings.camera_frame or frame_name(color.header.frame_id or info.header.frame_id):
            return name
        name = self._node.settings.frame_prefix + FALLBACK_FRAME
        self._node.health.complain(
            "images without a frame", f"the images name no frame, so {name} is used; set camera_frame"
        )
        return name

    def _match_publishers(self) -> None:
        for topic in self._color, self._depth, self._calibration, self._mask_topic:
            topic.match_publishers()

    def _hear_mask(self, message: Image) -> None:
        self._mask_message = message

    def _hear_info(self, message: CameraInfo) -> None:
        self._info = message

    def _hear_image(self, stream: int, message: Image) -> None:
        health = self._node.health
        for color, depth in self._pairer.add(stream, to_ns(message.header.stamp), message):
            with self._arrival:
                if self._newest:
                    health.count("frames skipped to keep up")
                self.paired_at = time.monotonic()
                self._newest = Pair(color, depth, self.paired_at)
                self._arrival.notify()
        while self._pairer.dropped:
            cause, count = self._pairer.dropped.popitem()
            if cause == UNPAIRED:  # now and then is normal for streams that are not synchronised
                health.count(cause, count)
            else:
                health.complain(cause, f"dropping images with {cause}; check the camera driver's clock", count)
