import numpy as np
import pytest
from drivers import RATIONAL

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_twist
from splat_slam.sensor.frame import NO_READING
from splat_slam.sensor.register import Registrar

COLOR = Pinhole(321, 241, 280.0, 281.0, 158.0, 122.0)
DEPTH = Pinhole(203, 151, 140.0, 140.0, 100.0, 76.0)
LENSES = [("plumb_bob", ()), ("rational_polynomial", RATIONAL), ("equidistant", (0.02, -0.01, 0.0, 0.0))]


def plane_mm(camera, T_color_camera, normal=(0.3, -0.2, 1.0), distance_m=1.5):
    """The depth of a plane that is given in the colour camera's frame."""
    rays = camera.rays(camera.pinhole.pixels()) @ T_color_camera[:3, :3].T
    return 1000 * (distance_m - T_color_camera[:3, 3] @ normal) / (rays @ normal)


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens[0])
@pytest.mark.parametrize("shrink", [1, 3], ids=["to more pixels", "to fewer"])
def test_a_plane_lands_where_the_colour_camera_sees_it(lens, shrink):
    color, depth = Camera(COLOR.scaled(1 / shrink), *lens), Camera(DEPTH, *lens)
    T = from_twist(np.array([0.05, -0.01, 0.02, 0.02, -0.03, 0.04]))
    registered = Registrar(depth, color).register(np.rint(plane_mm(depth, T)).astype(np.uint16), 0.001, T)
    assert (registered > 0).mean() > 0.995
    assert np.abs(registered - plane_mm(color, np.eye(4)))[registered > 0].max() < 3


def test_the_nearer_surface_wins_and_its_shadow_has_no_reading():
    camera, depth = Camera(Pinhole(101, 41, 100.0, 100.0, 50.0, 20.0)), np.full((41, 101), 10_000, np.uint16)
    depth[:, 40:60] = 2500  # at 0.5 m it moves 20 pixels, and the wall at 2 m moves 5
    row = Registrar(camera, camera).register(depth, 1 / 5000, from_twist(np.array([0.1, 0, 0, 0, 0, 0])))[20]
    assert row.tolist() == [0] * 5 + [10_000] * 40 + [0] * 15 + [2500] * 20 + [10_000] * 21


def test_missing_readings_stay_missing_and_what_is_behind_is_not_seen():
    camera, depth = Camera(DEPTH), np.full((151, 203), 2000, np.uint16)
    depth[10:20], depth[:, 30:33] = 0, NO_READING
    registrar = Registrar(camera, camera)
    assert np.array_equal(registrar.register(depth, 0.001, np.eye(4)), depth * (depth != NO_READING))
    assert not registrar.register(depth, 0.001, np.diag([-1.0, 1, -1, 1])).any()
