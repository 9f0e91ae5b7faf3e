"""The camera's topics as frames: it connects, pairs, keeps only the newest pair, and says what is wrong."""

import threading
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sensor_msgs.msg import CameraInfo, Image

from splat_slam.errors import blaming
from splat_slam.geometry.camera import Camera
from splat_slam.io.images import read_mask
from splat_slam.ros.node import SlamNode
from splat_slam.ros.topic import SILENT_S, Topic, calibration_topic
from splat_slam.sensor.decode import decode_color, frame_name, to_ns
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.pairing import COLOR, DEPTH, UNPAIRED, Pairer
from splat_slam.sensor.stream import Lookup, Stream, Topics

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


class CameraInput:
    def __init__(self, node: SlamNode, lookup: Lookup) -> None:
        self._node, self._pairer = node, Pairer[Image](node.settings.input.max_pair_gap_s)
        self._newest: Pair | None = None
        self._arrival = threading.Condition()
        self.paired_at: float | None = None
        self._started = time.monotonic()
        self._color = Topic(node, Image, "color/image", partial(self._hear_image, COLOR), transport="/compressed")
        self._depth = Topic(node, Image, "depth/image", partial(self._hear_image, DEPTH), transport="/compressedDepth")
        self._calibration, self._depth_calibration = self._info_topic("color"), self._info_topic("depth")
        self._mask_topic, self._mask_message = Topic(node, Image, "mask", self._hear_mask, lasts=True), None
        self._topics = self._color, self._depth, self._calibration, self._depth_calibration, self._mask_topic
        self._stream = Stream(Topics(*(topic.name for topic in self._topics[:4])), node.settings.input, lookup)
        self._fixed_mask = read_mask(Path(file)) if (file := node.settings.input.mask_file) else None
        node.every(0.2, self._match_publishers)

    def _info_topic(self, stream: str) -> Topic:
        hear = partial(self._hear_info, stream)
        return Topic(self._node, CameraInfo, calibration_topic(self._node, stream), hear, lasts=True)

    def next_pair(self, wait_s: float) -> Pair | None:
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest, wait_s)
            pair, self._newest = self._newest, None
        return pair

    def decode(self, pair: Pair) -> Capture:
        frame, camera = self._stream.frame(pair.color, pair.depth)
        if self._fixed_mask is not None:
            frame = frame.without(self._fixed_mask)
        if mask := self._mask_message:
            with blaming(self._mask_topic.name):
                frame = frame.without(decode_color(mask).any(axis=2))
        return Capture(frame, camera, self._camera_frame(pair.color, self._stream.color_info))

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
        for topic in self._topics:
            topic.match_publishers()

    def _hear_info(self, stream: str, message: CameraInfo) -> None:
        setattr(self._stream, f"{stream}_info", message)

    def _hear_mask(self, message: Image) -> None:
        self._mask_message = message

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
