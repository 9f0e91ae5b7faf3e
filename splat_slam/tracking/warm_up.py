"""Compiles the tracker's kernels, or loads them from the cache, so that no frame waits for that."""

from dataclasses import replace

import numpy as np

from splat_slam.config.settings import Settings, TrackingSettings
from splat_slam.map.renderer import warm_up_renderer
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames
from splat_slam.tracking.features import find_corners, locate
from splat_slam.tracking.movers import MoverDetector
from splat_slam.tracking.tracker import Tracker


def warm_up_tracker(device: str) -> None:
    tracker = Tracker(SAMPLE_CAMERA, Settings(tracking=TrackingSettings(keyframe_spacing=1e-9)), device)
    for frame in sample_frames(3):
        tracker.track(frame)
    depth, movers = frame.depth.copy(), MoverDetector()
    depth[: len(depth) // 2] //= 2  # someone steps in
    for each in frame, replace(frame, depth=depth):
        movers.find(tracker.rectifier.rectify(each), np.eye(4), frame.stamp_ns)
    corners = find_corners(tracker.rectifier.rectify(frame))
    locate(corners, corners)
    warm_up_renderer(device)
