"""What wheel odometry and an IMU say about the camera, at the time of an image."""

import bisect
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.errors import InputError
from splat_slam.geometry.pose import from_position_quaternion, from_twist, invert, normalize, to_twist
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.sensor.decode import frame_name, numbers_of, to_ns
from splat_slam.sensor.frame import Priors

HISTORY_NS, MAX_GAP_NS, MAX_AHEAD_NS = 10 * NS_PER_S, NS_PER_S // 2, NS_PER_S // 4
GRAVITY, GRAVITY_SHARE, GRAVITY_S = 9.81, 0.1, 0.5  # how far a mean reading may be off; and the time that it is over
MAX_TURN_RATE = 70.0  # radians a second; no gyroscope reads more


class _Series:
    def __init__(self) -> None:
        self.frame, self.stamps_ns, self.poses = "", list[int](), list[Pose]()

    def add(self, frame: str, stamp_ns: int, T: Pose) -> None:
        if self.stamps_ns and -MAX_GAP_NS < stamp_ns - self.stamps_ns[-1] <= 0:
            return
        is_new = frame != self.frame or (self.stamps_ns and stamp_ns < self.stamps_ns[-1])
        expired = len(self.poses) if is_new else bisect.bisect(self.stamps_ns, stamp_ns - HISTORY_NS)
        del self.stamps_ns[:expired], self.poses[:expired]
        self.frame = frame
        self.stamps_ns.append(stamp_ns)
        self.poses.append(T)

    def at(self, stamp_ns: int) -> Pose | None:
        """An image may come a little before the reading of its time, which is then foreseen."""
        stamps_ns = self.stamps_ns
        if len(stamps_ns) < 2 or not stamps_ns[0] <= stamp_ns <= stamps_ns[-1] + MAX_AHEAD_NS:
            return None
        after = min(bisect.bisect(stamps_ns, stamp_ns), len(stamps_ns) - 1)
        (start_ns, end_ns), (a, b) = stamps_ns[after - 1 : after + 1], self.poses[after - 1 : after + 1]
        if end_ns - start_ns > MAX_GAP_NS:
            return None
        return a @ from_twist((stamp_ns - start_ns) / (end_ns - start_ns) * to_twist(invert(a) @ b))


class PriorLog:
    """Takes the messages of nav_msgs and sensor_msgs. One thread may add while another asks."""

    def __init__(self) -> None:
        self._wheels, self._gyro, self._lock = _Series(), _Series(), threading.Lock()
        self._force: Array | None = None
        self._force_frame, self._force_ns, self._force_count = "", 0, 0

    def add_odometry(self, message: Any) -> None:
        pose = message.pose.pose
        T = from_position_quaternion(numbers_of(pose.position, pose.orientation))
        with self._lock:
            self._wheels.add(frame_name(message.child_frame_id), to_ns(message.header.stamp), T)

    def add_imu(self, message: Any) -> None:
        """A message may hold only one of the two readings, and says so with a covariance of -1 or with zeros."""
        frame, stamp_ns = frame_name(message.header.frame_id), to_ns(message.header.stamp)
        rate, force = (
            np.array([each.x, each.y, each.z]) for each in (message.angular_velocity, message.linear_acceleration)
        )
        if not (np.abs(rate).max() < MAX_TURN_RATE and np.isfinite(force).all()):
            raise InputError("a reading is not finite, or the turn rate is not in radians a second")
        with self._lock:
            gyro = self._gyro
            if message.angular_velocity_covariance[0] >= 0 and (rate.any() or frame == gyro.frame):
                elapsed_ns = min(max(stamp_ns - gyro.stamps_ns[-1], 0), MAX_GAP_NS) if gyro.poses else 0
                turn = from_twist(np.concatenate([np.zeros(3), rate * (elapsed_ns / NS_PER_S)]))
                gyro.add(frame, stamp_ns, normalize(gyro.poses[-1] @ turn) if gyro.poses else turn)
                self._force = None if self._force is None else self._force @ turn[:3, :3]
            if message.linear_acceleration_covariance[0] >= 0 and force.any():
                self._force_count += 1
                share = min(max(abs(stamp_ns - self._force_ns) / NS_PER_S / GRAVITY_S, 1 / self._force_count), 1)
                self._force = force if self._force is None else self._force + share * (force - self._force)
                self._force_frame, self._force_ns = frame, stamp_ns

    def at(self, stamp_ns: int, mount: Callable[[str], Pose], complain: Callable[[str], None]) -> Priors:
        """`mount` gives T_frame_camera. A source that it fails for is left out."""
        with self._lock:
            poses = {
                "odometry": (self._wheels.frame, self._wheels.at(stamp_ns)),
                "IMU": (self._gyro.frame, self._gyro.at(stamp_ns)),
            }
            force, force_frame = (
                self._force if abs(stamp_ns - self._force_ns) < 4 * MAX_GAP_NS else None,
                self._force_frame,
            )
            if force is not None and (then := poses["IMU"][1]) is not None:  # gravity was kept in the newest axes
                force = force @ (invert(self._gyro.poses[-1]) @ then)[:3, :3]
        found: dict[str, Pose] = {}
        for name, (frame, T) in poses.items():
            try:
                found |= {} if T is None else {name: T @ mount(frame)}
            except InputError as error:
                complain(f"the {name} is not used: {error}")
        up = None
        if force is not None and abs((length := np.linalg.norm(force)) / GRAVITY - 1) < GRAVITY_SHARE:
            with suppress(InputError):
                up = force @ mount(force_frame)[:3, :3] / length
        return Priors(found.get("odometry"), found.get("IMU"), up)
