"""Voxel layers from true poses."""

from dataclasses import replace
from functools import cache

import numpy as np

from splat_slam.config.load import build_settings
from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist
from splat_slam.map.keyframe import WORLD, AnchoredPose, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.planning.layer import SpaceLayer
from splat_slam.sensor.frame import Frame, millimetres
from splat_slam.sensor.motion import STILL

CAMERA = Camera(Pinhole(320, 240, 260.0, 260.0, 159.5, 119.5))


def map_of(camera, frames, poses):
    """With keyframes and no Gaussians."""
    keyframes = [
        Keyframe(id, AnchoredPose(WORLD, T), frame, camera, STILL, 2.0)
        for id, (frame, T) in enumerate(zip(frames, poses), 1)
    ]
    snapshot = replace(MapUpdate.empty(1), anchors=dict(enumerate([np.eye(4), *poses])), last_keyframe_id=len(poses))
    return SavedMap(
        camera, snapshot, keyframes, {k.id: AnchoredPose(k.id, np.eye(4)) for k in keyframes}, [], [], {}, {}
    )


@cache
def hazardous_room():
    """The recording, and a map of a whole turn around it."""
    recording = RoomRecording(SceneSettings(frames=540, noise=True, holes=True, hazards=True, seed=4))
    poses = recording.ground_truth().T_world_camera[::18]
    return recording, map_of(recording.camera, [recording.read(index) for index in range(0, 540, 18)], list(poses))


def standing_at(x, y=0.0, height=0.5, pitch=0.3):
    """A camera that looks along x, and down."""
    return from_twist(np.array([x, y, height, 0, pitch, 0.0])) @ T_BODY_OPTICAL


def shot(T, boxes, glass=()):
    """Of upright boxes, each a low and a high corner. Glass, like nothing at all, gives no reading."""
    rays = CAMERA.pinhole.rays(CAMERA.pinhole.pixels()) @ T[:3, :3].T

    def depth_m(solids):
        reach = (np.reshape(solids, (-1, 1, 1, 2, 3)) - T[:3, 3]) / rays[:, :, None]
        enters, leaves = reach.min(axis=3).max(axis=3), reach.max(axis=3).min(axis=3)
        return np.where((enters < leaves) & (enters > 0), enters, np.inf).min(axis=0, initial=np.inf)

    depth = millimetres(np.where(depth_m(glass) < depth_m(boxes), 0, depth_m(boxes)))
    return Frame(1, np.full((240, 320, 3), 128, np.uint8), 1, depth, 0.001)


def layer_of(saved, **planning):
    return SpaceLayer(build_settings({"planning": planning}), saved)
