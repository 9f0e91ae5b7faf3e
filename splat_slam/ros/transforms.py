"""Listens to /tf and /tf_static, and publishes our own transforms without giving any frame a second parent."""

import math
import time
from collections import defaultdict, deque
from functools import partial

from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.geometry.transform_tree import TransformTree
from splat_slam.ros import qos
from splat_slam.ros.messages import transform_message
from splat_slam.ros.node import SlamNode
from splat_slam.sensor.decode import frame_name, numbers_of, to_ns

REMEMBERED = 100
CLAIM_LASTS_S = 5.0


class Transforms:
    def __init__(self, node: SlamNode) -> None:
        self.tree = TransformTree()
        """Other nodes' transforms."""
        self._node = node
        self._sent: defaultdict[str, deque[tuple[int, tuple[float, ...]]]] = defaultdict(
            partial(deque, maxlen=REMEMBERED)
        )
        self._claims: dict[str, tuple[str, float]] = {}
        node.create_subscription(TFMessage, "/tf", partial(self._hear, is_static=False), qos.TRANSFORMS)
        node.create_subscription(TFMessage, "/tf_static", partial(self._hear, is_static=True), qos.STATIC_TRANSFORMS)
        self._publisher = node.create_publisher(TFMessage, "/tf", qos.TRANSFORMS)

    def other_parent(self, child: str) -> str | None:
        """The parent that another node gives this frame, if one has lately."""
        parent, until = self._claims.get(child, ("", 0.0))
        return parent if time.monotonic() < until else None

    def publish(self, stamp_ns: int, parent: str, child: str, T_parent_child: Pose, remedy: str) -> None:
        if other := self.other_parent(child):
            problem = f"another node publishes the transform {other} -> {child}, so {parent} -> {child} is held back"
            self._node.health.complain("transform conflicts", f"{problem}; {remedy}")
        else:
            message = transform_message(stamp_ns, parent, child, T_parent_child)
            self._sent[child].append(_sample(message))
            self._publisher.publish(TFMessage(transforms=[message]))

    def _hear(self, message: TFMessage, is_static: bool) -> None:
        for each in message.transforms:
            parent, child, sample = frame_name(each.header.frame_id), frame_name(each.child_frame_id), _sample(each)
            if sample not in self._sent.get(child, ()):  # a message does not say who sent it
                self._claims[child] = parent, math.inf if is_static else time.monotonic() + CLAIM_LASTS_S
                try:
                    self.tree.add(parent, child, *sample, is_static)
                except InputError as error:
                    self._node.health.complain("bad transforms", f"ignoring the transform {parent} -> {child}: {error}")


def _sample(message: TransformStamped) -> tuple[int, tuple[float, ...]]:
    return to_ns(message.header.stamp), numbers_of(message.transform.translation, message.transform.rotation)
