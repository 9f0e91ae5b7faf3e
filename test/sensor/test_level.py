from dataclasses import replace

import numpy as np
import pytest
from scenes import WALL_CAMERA, wall

from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import SensorSettings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.sensor.level import find_up
from splat_slam.sensor.rectify import Rectifier

IMAGE_UP = np.array([0, -1.0, 0])


def up_of(camera, frame):
    return find_up(Rectifier(camera, 320 * 240, SensorSettings()).rectify(frame), IMAGE_UP)


@pytest.mark.parametrize("seed", range(3))
def test_up_is_found_all_around_a_noisy_room(seed):
    recording = RoomRecording(SceneSettings(seed=seed, frames=500, noise=True, holes=True))
    poses = recording.ground_truth().T_world_camera
    for index in range(0, 500, 50):
        assert up_of(recording.camera, recording.read(index)) @ poses[index, 2, :3] > np.cos(np.radians(2))


def test_a_wall_alone_fixes_the_pitch():
    normal = np.array([0, -np.sin(0.3), np.cos(0.3)])
    depth_mm = 2000 / (WALL_CAMERA.rays(WALL_CAMERA.pinhole.pixels()) @ normal)
    up = up_of(WALL_CAMERA, replace(wall(0), depth=np.rint(depth_mm).astype(np.uint16)))
    np.testing.assert_allclose(up, [0, -np.cos(0.3), -np.sin(0.3)], atol=0.01)


def test_with_no_depth_the_guess_stands():
    assert up_of(WALL_CAMERA, wall(0, depth_m=0)) is IMAGE_UP
