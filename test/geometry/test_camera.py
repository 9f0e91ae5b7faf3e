from dataclasses import replace

import numpy as np
import pytest

from splat_slam.datasets.tum import FREIBURG_CAMERAS
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole

PINHOLE = Pinhole(160, 120, 130.0, 131.0, 81.0, 58.0)
LENSES = [
    Camera(PINHOLE),
    Camera(PINHOLE, "plumb_bob", (-0.25, 0.06, 0.001, -0.002)),
    Camera(PINHOLE, "rational_polynomial", (0.5, -2.7, 0.001, 0.0, 1.6, 0.4, -2.5, 1.5)),
    Camera(PINHOLE, "rational_polynomial", (0.1, -0.05, *[0.0] * 6, 0.002, 0.0, 0.001, 0.0, 0.01, -0.01)),
    Camera(PINHOLE, "equidistant", (-0.01, 0.04, -0.04, 0.007)),
    FREIBURG_CAMERAS["1"].resized(160, 120),
]


@pytest.mark.parametrize("camera", LENSES)
def test_rays_project_back_to_their_pixels_and_into_the_covering_pinhole(camera):
    pixels, covering = camera.pinhole.pixels(), camera.covering_pinhole()
    np.testing.assert_allclose(camera.project(camera.rays(pixels)), pixels, atol=0.02)
    ideal = covering.project(camera.rays(pixels))
    assert (ideal > -0.5).all()
    assert (ideal < (covering.width - 0.5, covering.height - 0.5)).all()


def test_scaling_keeps_the_corners_of_the_image():
    corner = np.array([-0.5, -0.5])
    np.testing.assert_allclose(PINHOLE.scaled(0.25).rays(corner), PINHOLE.rays(corner))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Camera(replace(PINHOLE, fx=0.0)), "focal lengths"),
        (lambda: Camera(replace(PINHOLE, cy=np.nan)), "not finite"),
        (lambda: Camera(replace(PINHOLE, cx=320.0)), "another image size"),
        (lambda: Camera(replace(PINHOLE, width=100_000)), "16 to 8192"),
        (lambda: Camera(PINHOLE.scaled(40)), "16,777,216 pixels"),
        (lambda: Camera(PINHOLE, "double_sphere"), "double_sphere"),
        (lambda: Camera(PINHOLE, "plumb_bob", (0.1, 0.2, 0.3)), "not 3"),
        (lambda: Camera(PINHOLE).resized(320, 180), "not a plain scaling"),
        (lambda: Camera.from_matrix(160, 120, PINHOLE.K.T.ravel(), None, []), "row by row"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
