"""A subscription to a camera's topic, which follows what its publishers offer and says when they are silent."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from splat_slam.ros import qos
from splat_slam.ros.node import SlamNode
from splat_slam.sensor.stream import info_topic, raw_topic

SILENT_S = 2.5
MAX_LISTED_TOPICS = 10


def _type_name(kind: Any) -> str:
    return f"sensor_msgs/msg/{kind.__name__}"


def calibration_topic(node: Node, stream: str) -> str:
    """Of `color` or `depth`: beside the images, unless it is remapped itself."""
    name, resolve = f"{stream}/camera_info", node.resolve_topic_name
    return info_topic(resolve(f"{stream}/image")) if resolve(name) == resolve(name, only_expand=True) else name


class Topic:
    def __init__(
        self,
        node: SlamNode,
        kind: Any,
        name: str,
        callback: Callable[[Any], None],
        lasts: bool = False,
        transport: str = "",
    ) -> None:
        """A message that `lasts` is wanted even if it was sent before this node started.

        If nothing publishes the name itself, it is taken with the `transport` after it.
        """
        self._node, self._callback, self._lasts = node, callback, lasts
        self.name, self.heard_at, self.was_heard = node.resolve_topic_name(name), time.monotonic(), False
        self._names = self.name, self.name + transport
        self._kinds = [kind, CompressedImage] if kind is Image else [kind]
        kind = self._kinds[0 if raw_topic(self.name) == self.name else -1]
        self._wanted = kind, self.name, ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE
        self._subscription = self._subscribe()

    def match_publishers(self) -> None:
        """Asks for no more than they offer, and no less."""
        self._subscription = self._subscription or self._subscribe()
        for name in self._names:
            publishers = self._node.get_publishers_info_by_topic(name)
            for kind in self._kinds:
                if offers := [each.qos_profile for each in publishers if each.topic_type == _type_name(kind)]:
                    return self._match(kind, name, offers)
        return None

    def complain_if_silent(self) -> bool:
        if is_silent := time.monotonic() - self.heard_at > SILENT_S:
            node, types = self._node, set(map(_type_name, self._kinds))
            others = [
                name
                for name, kinds in node.get_topic_names_and_types()
                if types & set(kinds) and node.count_publishers(name)
            ]
            others = [name for name in others if name != self.name and "/view/" not in name]
            others = [name for name in others if raw_topic(name) == name or raw_topic(name) not in others]
            cause = "its publisher sends nothing" if node.count_publishers(self._wanted[1]) else "nothing publishes it"
            found = f"other {self._kinds[0].__name__} topics: {', '.join(others[:MAX_LISTED_TOPICS]) or 'none'}"
            node.health.complain(f"seconds without {self.name}", f"{self.name} is silent: {cause} ({found})")
        return is_silent

    def _match(self, kind: Any, name: str, offers: list[QoSProfile]) -> None:
        is_reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in offers)
        is_latched = self._lasts and all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in offers)
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        wanted = kind, name, reliability, DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE
        if wanted != self._wanted:
            self._node.destroy_subscription(self._subscription)
            # DDS lets a name change its type only once the old subscription has quite gone, which is by the next call.
            changes_type, self._wanted = kind is not self._wanted[0] and name == self._wanted[1], wanted
            self._subscription = None if changes_type else self._subscribe()

    def _subscribe(self) -> Any:
        kind, name, reliability, durability = self._wanted
        profile = QoSProfile(depth=qos.IMAGES.depth, reliability=reliability, durability=durability)
        return self._node.create_subscription(kind, name, self._hear, profile)

    def _hear(self, message: Any) -> None:
        self.heard_at, self.was_heard = time.monotonic(), True
        self._callback(message)
