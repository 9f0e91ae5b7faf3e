"""Posed pictures to train on: a map's keyframes, or photographs."""

from collections.abc import Callable
from dataclasses import dataclass

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.motion import STILL, Motion


@dataclass(frozen=True)
class Photo:
    stamp_ns: int
    camera: Camera
    T_world_camera: Pose
    read: Callable[[], Frame]
    """Decodes it at each call. A photograph's depth is all zeros."""
    motion: Motion = STILL


@dataclass(frozen=True)
class PhotoSet:
    photos: list[Photo]
    """By rising stamp."""
    points: Array
    """[N, 3] on the surfaces that they show."""
    colors: Array
    """[N, 3] of the points, from 0 to 1."""
