"""Finds a camera on the ROS graph, and takes down what it and the robot send for a few seconds."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu
from tf2_msgs.msg import TFMessage

from splat_slam.config.settings import InputSettings
from splat_slam.errors import InputError
from splat_slam.ros import qos
from splat_slam.ros.doctor_survey import CLOCK, Heard, Survey
from splat_slam.ros.entry import apply_profile
from splat_slam.sensor.decode import frame_name, numbers_of, to_ns
from splat_slam.sensor.pairing import COLOR, DEPTH, Pairer
from splat_slam.sensor.stream import Topics, raw_topic
from splat_slam.sensor.topics import IMAGE_TYPES, choose_priors, choose_topics

KINDS = {
    f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}": kind
    for kind in (Image, CompressedImage, CameraInfo, Odometry, Imu, Clock)
}
SETTLED_S, FIRST_IMAGE_S, MAX_DISCOVERY_S = 1.0, 2.5, 8.0
QUEUE = 30  # so that a stall of our own is not taken for a loss
PROFILE = "share/splat_slam/config/fastdds.xml"


def survey(settings: InputSettings, seconds: float) -> Survey:
    """With the nodes' DDS profile, so that it hears what they would."""
    profiles = (Path(prefix, PROFILE) for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    if profile := next(filter(Path.is_file, profiles), None):
        apply_profile(profile)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    listener = _Listener(settings)
    try:
        return listener.listen(seconds)
    finally:
        listener.close()
        rclpy.try_shutdown()


class _Listener:
    def __init__(self, settings: InputSettings) -> None:
        self._settings, self._executor = settings, SingleThreadedExecutor()
        self._node = rclpy.create_node(f"splat_slam_doctor_{os.getpid()}", start_parameter_services=False)
        self._executor.add_node(self._node)
        self._types: dict[str, str] = {}

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()

    def listen(self, seconds: float) -> Survey:
        self._discover()
        topics, notes = self._choose(), list[str]()
        priors = choose_priors(self._types, self._settings, notes.append)
        pairer = Pairer[Any](self._settings.max_pair_gap_s)
        found = Survey(self._types, topics, priors, notes, defaultdict(Heard), pairer.dropped)

        def hear(name: str, message: Any) -> None:
            stamp_ns = to_ns(message.clock if name == CLOCK else message.header.stamp)
            found.heard[name].add(stamp_ns, message)
            if name in (topics.color, topics.depth):
                for found.pair in pairer.add(COLOR if name == topics.color else DEPTH, stamp_ns, message):
                    found.pair_gaps_ns.append(to_ns(found.pair[1].header.stamp) - to_ns(found.pair[0].header.stamp))

        for name, profile in ("/tf", qos.TRANSFORMS), ("/tf_static", qos.STATIC_TRANSFORMS):
            self._node.create_subscription(TFMessage, name, partial(_add_transforms, found, name != "/tf"), profile)
        for name in {*topics, *priors, CLOCK} & self._types.keys():
            self._subscribe(name, partial(hear, name))
        # The count starts once the images flow, as connecting takes a moment.
        self._spin(FIRST_IMAGE_S, lambda: all(found.heard[name].newest for name in topics[:2]))
        self._spin(seconds)
        return found

    def _discover(self) -> None:
        """Until there are images, and no new topic has come for a while."""
        started = changed = time.monotonic()
        while (now := time.monotonic()) - started < MAX_DISCOVERY_S:
            types = {
                name: publishers[0].topic_type
                for name, kinds in self._node.get_topic_names_and_types()
                if KINDS.keys() & set(kinds) and (publishers := self._node.get_publishers_info_by_topic(name))
            }
            if (types := {name: kind for name, kind in types.items() if kind in KINDS}) != self._types:
                self._types, changed = types, now
            has_images = any(kind in IMAGE_TYPES for kind in types.values())
            if has_images and now - changed > SETTLED_S:
                break
            self._spin(0.1)
        if not any(kind in IMAGE_TYPES for kind in self._types.values()):
            domain = os.environ.get("ROS_DOMAIN_ID") or 0
            raise InputError(
                f"nothing publishes images in ROS_DOMAIN_ID {domain}; start the camera's driver, "
                "with the same ROS_DOMAIN_ID and RMW_IMPLEMENTATION as this shell"
            )

    def _choose(self) -> Topics:
        """From one message of each image topic. A compressed copy is left alone, as listening makes the driver work."""
        given = {name.strip().strip("/") for name in (self._settings.color_topic, self._settings.depth_topic)}
        images = [name for name, kind in self._types.items() if kind in IMAGE_TYPES and name.strip("/") not in given]
        named = [name for name, kind in self._types.items() if kind in IMAGE_TYPES and name not in images]
        asked = [name for name in images if raw_topic(name) == name or raw_topic(name) not in self._types] + named
        first: dict[str, Any] = {}
        subscriptions = {name: self._subscribe(name, partial(first.setdefault, name)) for name in asked}

        def all_spoke() -> bool:
            for name in first.keys() & subscriptions.keys():
                self._node.destroy_subscription(subscriptions.pop(name))
            return not subscriptions

        self._spin(FIRST_IMAGE_S, all_spoke)
        for subscription in subscriptions.values():
            self._node.destroy_subscription(subscription)
        # Drivers advertise streams that are turned off, so a silent one is chosen only for want of another.
        live = {name: kind for name, kind in self._types.items() if name in first or name not in images}
        with suppress(InputError):
            return choose_topics(live, first.get, self._settings)
        try:
            return choose_topics(self._types, first.get, self._settings)
        except InputError as error:
            raise InputError(f"{error}. Choose with --set, as in --set input.color_topic=TOPIC") from None

    def _subscribe(self, name: str, callback: Callable[[Any], object]) -> Any:
        """Asks for what the publishers offer, as the tracker does."""
        kind, profile = KINDS[self._types[name]], QoSProfile(depth=QUEUE)
        offers = [each.qos_profile for each in self._node.get_publishers_info_by_topic(name)]
        if any(each.reliability != ReliabilityPolicy.RELIABLE for each in offers):
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        if kind is CameraInfo and all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in offers):
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return self._node.create_subscription(kind, name, lambda message: callback(message), profile)

    def _spin(self, seconds: float, is_done: Callable[[], bool] = bool) -> None:
        deadline = time.monotonic() + seconds
        while not is_done() and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.05)


def _add_transforms(found: Survey, is_static: bool, message: TFMessage) -> None:
    for each in message.transforms:
        parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
        sample = numbers_of(each.transform.translation, each.transform.rotation)
        try:
            found.tree.add(parent, child, to_ns(each.header.stamp), sample, is_static)
            found.parents[child] = parent
        except InputError as error:
            found.bad_transforms[child] = f"the transform {parent!r} -> {child!r} is ignored: {error}"
