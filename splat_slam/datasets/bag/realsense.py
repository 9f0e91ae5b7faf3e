"""What the RealSense SDK's own recorder does differently: its calibrations, extrinsics and depth unit."""

import re

from splat_slam.arrays import Pose
from splat_slam.datasets.bag.reader import Bag
from splat_slam.geometry.pose import from_position_quaternion, invert
from splat_slam.sensor.decode import numbers_of


def stream_of(topic: str) -> str | None:
    """The part of the name that all topics of one of the SDK's streams share."""
    found = re.fullmatch(r"(/device_\d+/sensor_\d+/\w+)/(image|imu)/data", topic)
    return found[1] if found else None


def mount_of(bag: Bag, topic: str) -> Pose | None:
    """T_device_stream. The SDK names no frames."""
    name = next((each for each in bag.types if each.startswith(f"{stream_of(topic)}/tf/")), None)
    if not name or (transform := bag.first(name)) is None:
        return None
    return invert(from_position_quaternion(numbers_of(transform.translation, transform.rotation)))


def depth_units_per_m(bag: Bag, topic: str) -> float | None:
    name = f"{topic.rsplit('/', 3)[0]}/option/Depth Units/value"
    unit_m = getattr(bag.first(name), "data", 0)
    return round(1 / unit_m, 2) if unit_m > 0 else None
