"""Inputs that several tests share."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from splat_slam.config.load import build_settings
from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.evaluation.scores import compare_trajectories
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import invert, to_twist, transform
from splat_slam.map.replica import Replica
from splat_slam.sensor.frame import Frame
from splat_slam.slam import Slam
from splat_slam.splats.table import MEAN


@cache
def room(frames=60, width=320, height=240, **options):
    """The recording and its frames."""
    recording = RoomRecording(SceneSettings(frames=frames, width=width, height=height, **options))
    return recording, [recording.read(index) for index in range(len(recording.stamps_ns))]


def true_poses(recording):
    """In the frame of the first camera, which is the map's."""
    poses = recording.ground_truth().T_world_camera
    return invert(poses[0]) @ poses


def run_slam(camera, frames, saved=None, localize=False, **settings):
    with Slam(camera, build_settings(settings), saved=saved, localize=localize) as slam:
        for frame in frames:
            slam.process(frame)
        return slam, slam.finish()


def ate_cm(saved, recording):
    return compare_trajectories(saved.trajectory(), recording.ground_truth()).ate_cm


def error(result, truth):
    """The greatest of the six, in metres or radians."""
    return np.abs(to_twist(invert(truth) @ result.estimate.T_world_camera)).max()


def restamped(frames):
    return [
        replace(f, stamp_ns=(i + 1) * 33_333_333, depth_stamp_ns=(i + 1) * 33_333_333) for i, f in enumerate(frames)
    ]


def true_means(recording, saved):
    """Of the Gaussians, in the scene's frame."""
    return transform(recording.ground_truth().T_world_camera[0], Replica(saved.snapshot).table()[MEAN].T)


def through_lens(frames, ideal, camera):
    """Frames of an ideal camera, as a narrower one with a lens would have taken them."""
    lookup = camera.pixels_in(ideal.pinhole)
    return [
        replace(
            frame,
            color=cv2.remap(frame.color, lookup, None, cv2.INTER_LINEAR),
            depth=cv2.remap(frame.depth, lookup, None, cv2.INTER_NEAREST),
        )
        for frame in frames
    ]


WALL_CAMERA = Camera(Pinhole(160, 120, 130.0, 130.0, 79.5, 59.5))


def wall(index, depth_m=2.0, color=None, noise=0.0):
    """One frame of a wall that faces the camera, blank unless a colour image is given."""
    rng, stamp_ns = np.random.default_rng(index), (index + 1) * 33_000_000
    color = np.full((120, 160, 3), 150) if color is None else color
    color = (color + noise * 2 * rng.normal(size=(120, 160, 3))).clip(0, 255).astype(np.uint8)
    depth_mm = 1000 * depth_m + noise * 2 * rng.normal(size=(120, 160))
    return Frame(stamp_ns, color, stamp_ns, np.rint(depth_mm).astype(np.uint16), 0.001)
