"""The way that the robot came, which follows the map when a loop closes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path

from splat_slam.arrays import Pose
from splat_slam.geometry.pose import invert, view_change
from splat_slam.map.keyframe import AnchoredPose
from splat_slam.ros import qos
from splat_slam.ros.messages import header, pose_message
from splat_slam.ros.node import SlamNode

PERIOD_S = 1.0
STEP = 0.03  # metres and radians
MAX_POSES = 600
MIN_MOVE = 0.001  # less does not show, and a message takes long to make


class _Step(NamedTuple):
    stamp_ns: int
    pose: AnchoredPose


class PathOutput:
    def __init__(self, node: SlamNode) -> None:
        self._node, self._publisher = node, node.create_publisher(Path, "path", qos.NEWEST)
        self._shown: dict[int, tuple[Pose, PoseStamped]] = {}
        self.restart(lambda _: np.eye(4))
        node.every(PERIOD_S, self._publish)

    def restart(self, in_world: Callable[[AnchoredPose], Pose]) -> None:
        self._way: tuple[list[_Step], Callable[[AnchoredPose], Pose]] = [], in_world
        self._end, self._step = np.eye(4), STEP

    def extend(self, stamp_ns: int, pose: AnchoredPose, T_map_base: Pose) -> None:
        steps = self._way[0]
        if not steps or view_change(invert(self._end) @ T_map_base, depth_m=1.0) > self._step:
            self._end = T_map_base
            steps.append(_Step(stamp_ns, pose))
        if len(steps) > MAX_POSES:
            steps[:], self._step = steps[::2], 2 * self._step

    def _publish(self) -> None:
        steps, in_world = self._way
        if steps and self._publisher.get_subscription_count():
            self._shown = {step.stamp_ns: self._show(step.stamp_ns, in_world(step.pose)) for step in list(steps)}
            poses = [message for _, message in self._shown.values()]
            self._publisher.publish(Path(header=poses[-1].header, poses=poses))

    def _show(self, stamp_ns: int, T_map_base: Pose) -> tuple[Pose, PoseStamped]:
        if (shown := self._shown.get(stamp_ns)) and np.abs(shown[0] - T_map_base).max() < MIN_MOVE:
            return shown
        return T_map_base, PoseStamped(header=header(stamp_ns, self._node.map_frame), pose=pose_message(T_map_base))
