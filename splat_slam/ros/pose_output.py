"""The robot's pose as odometry and TF (REP 105)."""

import time
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseWithCovariance, Twist, TwistWithCovariance
from nav_msgs.msg import Odometry

from splat_slam.arrays import Pose
from splat_slam.geometry.pose import adjoint, invert, normalize, to_twist
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.geometry.transform_tree import TransformError
from splat_slam.map.keyframe import AnchoredPose
from splat_slam.ros import qos
from splat_slam.ros.messages import header, pose_message, vector_message
from splat_slam.ros.node import SlamNode
from splat_slam.ros.path_output import PathOutput
from splat_slam.ros.transforms import Transforms
from splat_slam.tracking.result import Estimate

TF_PERIOD_S = 0.05
TF_AHEAD_S = 0.2  # so that a lookup at the present time needs no waiting
HOLD_S = 0.7  # after this long without a pose, map -> odom stops, and so does Nav2


class Mount(NamedTuple):
    base_frame: str
    T_base_camera: Pose
    """To the optical axes, like the next."""
    T_frame_camera: Pose
    """From the frame that the images name."""

    @property
    def is_optical(self) -> bool:
        """The base is the camera's optical frame itself."""
        return bool((self.T_base_camera == np.eye(4)).all())


class _Fix(NamedTuple):
    stamp_ns: int
    arrived: float
    mount: Mount
    T_map_base: Pose | None
    T_odom_base: Pose
    T_tracked_base: Pose
    """In the tracker's own frame of summed motion, which starts again with each map."""


def _is_current(fix: _Fix) -> bool:
    return fix.T_map_base is not None and time.monotonic() - fix.arrived < HOLD_S


class PoseOutput:
    def __init__(self, node: SlamNode, transforms: Transforms) -> None:
        self._node, self._transforms, self._mode = node, transforms, node.settings.tf_mode
        self._fixes: deque[_Fix] = deque(maxlen=30)
        self._is_new_map = True
        self._path = PathOutput(node)
        self._odometry = node.create_publisher(Odometry, "odometry", qos.POSES)
        self._local_odometry = node.create_publisher(Odometry, "odometry/local", qos.POSES)
        if self._mode in ("both", "map_to_odom"):
            node.every(TF_PERIOD_S, self._publish_correction)

    def start_new_map(self, in_world: Callable[[AnchoredPose], Pose]) -> None:
        self._is_new_map = True
        self._path.restart(in_world)

    def publish(self, stamp_ns: int, arrived: float, mount: Mount, estimate: Estimate) -> None:
        T_camera_base, last = invert(mount.T_base_camera), self._fixes[-1] if self._fixes else None
        T_map_base = None if estimate.T_world_camera is None else estimate.T_world_camera @ T_camera_base
        T_tracked_base, velocity = estimate.T_odom_camera @ T_camera_base, estimate.velocity
        T_odom_base = last.T_odom_base if last else np.eye(4) if T_map_base is None else T_map_base
        if last and last.mount.base_frame != mount.base_frame:  # the static tree came late
            T_odom_base = T_odom_base @ last.mount.T_base_camera @ invert(mount.T_base_camera)
        elif last and not self._is_new_map and 0 < (elapsed_s := (stamp_ns - last.stamp_ns) / NS_PER_S) < HOLD_S:
            T_odom_base = normalize(T_odom_base @ invert(last.T_tracked_base) @ T_tracked_base)
            velocity = velocity - to_twist(invert(last.mount.T_base_camera) @ mount.T_base_camera) / elapsed_s
        self._fixes.append(_Fix(stamp_ns, arrived, mount, T_map_base, T_odom_base, T_tracked_base))
        self._is_new_map = False

        to_base = adjoint(mount.T_base_camera)
        linear, angular = np.split(to_base @ velocity, 2)
        twist = TwistWithCovariance(
            twist=Twist(linear=vector_message(linear), angular=vector_message(angular)),
            covariance=(to_base @ estimate.velocity_covariance @ to_base.T).ravel(),
        )
        outputs = (
            (self._odometry, self._node.map_frame, T_map_base),
            (self._local_odometry, self._node.odom_frame, T_odom_base),
        )
        for publisher, frame, T in outputs:
            if T is None:
                continue
            to_frame = np.kron(np.eye(2), T[:3, :3]) @ to_base  # ROS gives a pose's covariance along the parent's axes
            pose = PoseWithCovariance(
                pose=pose_message(T), covariance=(to_frame @ estimate.covariance @ to_frame.T).ravel()
            )
            publisher.publish(
                Odometry(header=header(stamp_ns, frame), child_frame_id=mount.base_frame, pose=pose, twist=twist)
            )
        if self._mode == "both":
            remedy = "set tf_mode to map_to_odom if the robot has odometry, or base_frame to the root of its frames"
            self._transforms.publish(stamp_ns, self._node.odom_frame, mount.base_frame, T_odom_base, remedy)
        if T_map_base is not None:
            self._path.extend(stamp_ns, estimate.pose.moved(T_camera_base), T_map_base)

    def _publish_correction(self) -> None:
        fixes = list(takewhile(_is_current, list(self._fixes)[::-1]))
        if not fixes or self._is_new_map or (T_map_odom := self._correction(fixes)) is None:
            return
        # The camera's stamps may be on another clock than ours, so time is counted from the newest of them.
        now_ns = fixes[0].stamp_ns + int((time.monotonic() - fixes[0].arrived) * NS_PER_S)
        if self._node.get_parameter("use_sim_time").value:
            now_ns = max(self._node.now_ns(), fixes[0].stamp_ns)
        remedy = "stop the other localiser, or set tf_mode to none"
        self._transforms.publish(
            now_ns + int(TF_AHEAD_S * NS_PER_S), self._node.map_frame, self._node.odom_frame, T_map_odom, remedy
        )

    def _correction(self, fixes: list[_Fix]) -> Pose | None:
        """T_map_odom at the newest pose for which the robot's odometry has arrived too."""
        if self._mode == "both" and not self._transforms.other_parent(fixes[0].mount.base_frame):
            return fixes[0].T_map_base @ invert(fixes[0].T_odom_base)
        for fix in fixes:
            try:
                return fix.T_map_base @ self._transforms.tree.lookup(
                    fix.mount.base_frame, self._node.odom_frame, fix.stamp_ns
                )
            except TransformError as error:
                problem = f"map -> odom waits for the robot's odometry: {error}"
        self._node.health.complain("corrections without odometry", problem)
        return None
