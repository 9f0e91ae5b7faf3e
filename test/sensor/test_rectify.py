from dataclasses import replace

import numpy as np
import pytest
from scenes import WALL_CAMERA, room, wall

from splat_slam.config.settings import SensorSettings
from splat_slam.errors import InputError
from splat_slam.geometry.pose import invert, to_twist
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.sensor.rectify import Rectifier


def test_the_shutter_and_the_depth_delay_are_undone():
    ideal_frame = room(frames=1)[1][0]
    recording, (frame,) = room(frames=1, readout_s=0.06, depth_delay_s=0.016)
    now, soon = recording.walk.poses(np.array([0, 1e-3]))
    motion = Motion(to_twist(invert(now) @ soon) / 1e-3, Timing(0.06))
    rectifier = Rectifier(recording.camera, 160 * 120, SensorSettings())
    ideal = rectifier.rectify(ideal_frame)

    def errors(image):
        color, depth = (
            np.abs(image.color - ideal.color.astype(float)),
            np.abs(image.inverse_depth - ideal.inverse_depth),
        )
        return np.array([color[:, 5:-5, 5:-5].mean(), np.median(depth)])

    assert (errors(rectifier.rectify(frame, motion)) < 0.4 * errors(rectifier.rectify(frame))).all()


@pytest.mark.parametrize("phase", [(0, 0), (1, 3), (3, 2)])
def test_a_phase_picks_real_pixels_and_looks_along_their_rays(phase):
    recording, (frame,) = room(frames=1)
    image = Rectifier(recording.camera, 80 * 60, SensorSettings()).rectify(frame, phase=phase)
    picked = np.s_[phase[1] :: 4, phase[0] :: 4]
    np.testing.assert_allclose(255 * image.color.transpose(1, 2, 0), frame.color[picked], atol=0.1)
    np.testing.assert_allclose(1 / image.inverse_depth, frame.depth[picked] * frame.depth_unit_m, rtol=1e-4)
    rays = recording.camera.rays(recording.camera.pinhole.pixels())
    np.testing.assert_allclose(image.camera.rays(image.camera.pixels()), rays[picked], atol=1e-9)


@pytest.mark.parametrize(("value", "inverse_depth"), [(0, 0), (65535, 0), (500, 0), (20_000, 0.5)])
def test_readings_out_of_range_are_masked(value, inverse_depth):
    frame = replace(wall(0), depth=np.full((120, 160), value, np.uint16), depth_unit_m=1e-4)
    image = Rectifier(WALL_CAMERA, 160 * 120, SensorSettings()).rectify(frame)
    np.testing.assert_allclose(image.inverse_depth, inverse_depth, rtol=1e-5)


def test_depth_is_never_blended_across_an_edge():
    frame = wall(0)
    frame.depth[:, 81:] = 1000
    image = Rectifier(WALL_CAMERA, 80 * 60, SensorSettings()).rectify(frame)
    assert set(image.inverse_depth.round(3).ravel().tolist()) == {0.5, 1.0}


def test_images_of_another_size_are_refused():
    with pytest.raises(InputError, match="shapes"):
        Rectifier(WALL_CAMERA, 80 * 60, SensorSettings()).rectify(room(frames=1)[1][0])
