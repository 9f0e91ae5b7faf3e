"""People and a moved box, in both generated layouts."""

import numpy as np
import pytest

from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.pose import transform

pytestmark = pytest.mark.parametrize("layout", ["room", "floor"])


def record(layout, **settings):
    return RoomRecording(SceneSettings(layout=layout, loop_m=24, width=96, height=72, **settings))


def world_points(recording, index):
    frame, pinhole = recording.read(index), recording.camera.pinhole
    points = pinhole.rays(pinhole.pixels()) * frame.depth[..., None] * frame.depth_unit_m
    return transform(recording.ground_truth().T_world_camera[index], points.reshape(-1, 3))


@pytest.mark.parametrize(("people", "least_cover"), [("crossing", 0), ("leading", 0.22)])
def test_people_walk_in_and_cover_a_third_of_the_view(layout, people, least_cover):
    recording = record(layout, people=people)
    indices = range(80, len(recording.stamps_ns), 11)
    covers = np.array([recording.moving_pixels(index).mean() for index in [*range(80), *indices]])
    assert covers[0] == 0
    assert abs(np.diff(covers[:80])).max() < 0.1
    assert 0.25 < np.median(covers[80:]) < 0.36
    assert np.mean(covers[80:] > 0.05) > 0.75
    assert covers[80:].min() >= least_cover
    for index in indices[::5]:
        mask = recording.moving_pixels(index).ravel()
        distances = recording.scene.signed_distance(world_points(recording, index))
        assert abs(distances[~mask]).max() < 2e-4
        assert np.all(distances[mask] > 2e-4)


def test_people_are_where_they_are_when_the_depth_is_taken(layout):
    late, early = (record(layout, people="crossing", depth_delay_s=sign * 0.016, frames=62) for sign in (1, -1))
    near = [recording.read(index).depth < 7000 for recording, index in ((late, 60), (early, 61), (early, 60))]
    assert np.sum(near[0] != near[1]) < np.sum(near[0] != near[2]) / 4


def test_the_box_jumps_within_the_first_view(layout):
    recording = record(layout, move_box_at_s=0.05)
    centres_m, half_m = recording.box.centres_m, recording.box.size_m / 2
    assert np.linalg.norm(centres_m[0] - centres_m[1]) == pytest.approx(0.8, abs=0.05)
    assert not recording.moving_pixels(0).any()
    for index, place in ((1, 0), (2, 1)):
        points = world_points(recording, index)
        on_box = points[recording.scene.distance(points) > 0.001]
        assert len(on_box) > 0.015 * len(points)
        assert abs(on_box - centres_m[place]).max(axis=1) == pytest.approx(half_m, abs=0.001)
