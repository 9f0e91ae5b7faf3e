"""Wheel odometry and the IMU, where the robot has them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.ros import qos
from splat_slam.ros.node import SlamNode
from splat_slam.sensor.frame import Priors
from splat_slam.sensor.priors import PriorLog


class PriorInput:
    def __init__(self, node: SlamNode) -> None:
        self._node, self._log, self._is_heard = node, PriorLog(), False
        for kind, topic, add in (Odometry, "odom_prior", self._log.add_odometry), (Imu, "imu", self._log.add_imu):
            node.create_subscription(
                kind, topic, partial(self._hear, node.resolve_topic_name(topic), add), qos.READINGS
            )

    def at(self, stamp_ns: int, mount: Callable[[str], Pose]) -> Priors:
        health = self._node.health
        priors = self._log.at(stamp_ns, mount, partial(health.complain, "priors without a mount"))
        if self._is_heard and all(each is None for each in priors):
            health.count("frames without their priors")
        return priors

    def _hear(self, topic: str, add: Callable[[Any], None], message: Any) -> None:
        self._is_heard = True
        try:
            add(message)
        except InputError as error:
            self._node.health.complain("bad priors", f"ignoring a message on {topic}: {error}")
