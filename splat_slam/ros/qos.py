"""Qualities of service. Nearly all are reliable: best effort loses nearly every large message."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC_TRANSFORMS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TRANSFORMS = QoSProfile(depth=100)
READINGS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)  # small, and from any kind of publisher
POSES = QoSProfile(depth=10)
NEWEST = QoSProfile(depth=1)
IMAGES = QoSProfile(depth=4)
KEYFRAMES = QoSProfile(depth=16)
MAP_UPDATES = QoSProfile(depth=16)
