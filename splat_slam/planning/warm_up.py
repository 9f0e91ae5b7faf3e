"""Compiles the voxel layer's kernels, or loads them from the cache, so that no planner waits for that."""

from dataclasses import replace

import numpy as np

from splat_slam.config.settings import PlanningSettings, Settings
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.update import MapUpdate
from splat_slam.planning.layer import SpaceLayer
from splat_slam.planning.paths import check_path
from splat_slam.sensor.motion import STILL
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames


def warm_up_planning() -> None:
    layer, here = SpaceLayer(Settings(planning=PlanningSettings(range_m=1.2))), np.zeros((1, 3))
    keyframe = Keyframe(1, AnchoredPose(WORLD, np.eye(4)), sample_frames(2)[0], SAMPLE_CAMERA, STILL, 1.0)
    layer.follow([keyframe], replace(MapUpdate.empty(0), anchors={1: np.eye(4)}))
    layer.drive(here[0], is_base=True)
    space = layer.finished()
    check_path(space, here, 0.1, 0.5)
    space.unseen_volumes(np.eye(4)[None], SAMPLE_CAMERA.pinhole)
