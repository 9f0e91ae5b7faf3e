"""Raw images and calibrations with seeded, and often senseless, fields."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from mutations import accepted

from splat_slam.errors import InputError
from splat_slam.sensor.decode import COLOR_ENCODINGS, DEPTH_ENCODINGS, decode_color, decode_depth, to_camera

K = np.array([130.0, 0, 81, 0, 131, 58, 0, 0, 1])
POLYNOMIAL = [-0.1, 0.02, 0.001, -0.002, 0.003, 0.01, -0.01, 0.002, 0.001, 0, -0.001, 0, 0.01, -0.01]


def raw_images(encodings):
    rng = np.random.default_rng(0)
    for _ in range(1500):
        width, height = (int(rng.choice([0, 1, 3, 4, 17, 18, 18, 18, 9000, 2**32 - 1])) for _ in range(2))
        step = int(rng.choice([0, 1, 2, 3, 4, 4, 5]) * min(width, 20) + rng.integers(3))
        data = rng.bytes(max(step * min(height, 20) + int(rng.choice([0, 0, 0, -1, 7])), 0))
        layout = {"width": width, "height": height, "step": step, "is_bigendian": rng.integers(2)}
        yield SimpleNamespace(encoding=str(rng.choice([*encodings, "", "nv24"])), data=data, **layout)


def test_any_raw_colour_is_an_image_of_its_size_or_is_refused():
    results = accepted(lambda image: (image, decode_color(image)), raw_images(COLOR_ENCODINGS))
    assert len(results) > 100
    for image, pixels in results:
        assert (pixels.dtype, pixels.shape) == (np.uint8, (image.height, image.width, 3))


def test_any_raw_depth_is_an_image_of_its_size_or_is_refused():
    results = accepted(lambda image: (image, decode_depth(image, None)[0]), raw_images(DEPTH_ENCODINGS))
    assert len(results) > 100
    for image, depth in results:
        assert (depth.dtype, depth.shape) == (np.uint16, (image.height, image.width))


def test_depth_survives_any_padding_byte_order_and_alignment():
    rng = np.random.default_rng(0)
    for _ in range(100):
        (height, width), (padding, start, is_big) = rng.integers(3, 30, 2), rng.integers(0, (4, 4, 2))
        depth = rng.integers(0, 65536, (height, width), np.uint16)
        rows = np.pad(depth.astype(">u2" if is_big else "<u2").view(np.uint8), ((0, 0), (0, padding)))
        data = np.concatenate([np.zeros(start, np.uint8), rows.ravel()])[start:]
        layout = {"width": width, "height": height, "step": rows.shape[1], "is_bigendian": is_big}
        decoded = decode_depth(SimpleNamespace(encoding="16UC1", data=data, **layout), None)[0]
        np.testing.assert_array_equal(decoded, depth)
        assert (decoded.flags.aligned, decoded.flags.c_contiguous) == (True, True)


def info(model, d, k=K, p=(0.0,) * 12):
    return SimpleNamespace(width=160, height=120, distortion_model=model, d=d, k=k, p=np.array(p))


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial", ""])
@pytest.mark.parametrize("count", [0, 4, 5, 8, 12, 14])
def test_a_polynomial_lens_of_any_length_bends_as_opencvs_does(model, count):
    ray, lens = np.array([[0.4, -0.3, 1]]), np.array(POLYNOMIAL[:count] or [0.0] * 4)
    expected = cv2.projectPoints(ray, np.zeros(3), np.zeros(3), K.reshape(3, 3), lens)[0][0]
    camera = to_camera(info(model, POLYNOMIAL[:count]))
    np.testing.assert_allclose(camera.project(ray), expected)
    np.testing.assert_allclose(camera.rays(expected), ray, atol=1e-4)


@pytest.mark.parametrize("model", ["equidistant", "fisheye", "Kannala Brandt4"])
@pytest.mark.parametrize("d", [[0.0] * 4, [0.05, 0, 0, 0, 0]])
def test_a_fisheyes_radius_follows_the_angle(model, d):
    pixel = to_camera(info(model, d)).project(np.array([[np.tan(0.5), 0, 1]]))
    np.testing.assert_allclose(pixel, [[81 + 130 * 0.5 * (1 + d[0] * 0.5**2), 58]])


def test_a_rectified_image_takes_p_unless_that_is_empty():
    rectified = to_camera(info("plumb_bob", POLYNOMIAL[:5], p=[120, 0, 80, 0, 0, 120, 60, 0, 0, 0, 1, 0]), True)
    assert (rectified.pinhole.fx, rectified.is_ideal) == (120, True)
    assert to_camera(info("plumb_bob", POLYNOMIAL[:5]), True).distortion == tuple(POLYNOMIAL[:5])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (info("double_sphere", [0.1, 0.5]), "'double_sphere'"),
        (info("equidistant", [0.1] * 5), "takes 4"),
        (info("plumb_bob", [], np.zeros(9)), "focal lengths"),
        (info("plumb_bob", [], K * [0.004, 1, 1, 1, 0.004, 1, 1, 1, 1]), "not in pixels"),
    ],
)
def test_a_bad_calibration_is_refused_by_name(message, cause):
    with pytest.raises(InputError, match=cause):
        to_camera(message)


def test_any_calibration_gives_a_finite_view_or_is_refused():
    def infos():
        rng = np.random.default_rng(0)
        for _ in range(150):
            k, d = K.copy(), rng.normal(size=rng.choice([0, 3, 4, 4, 5, 8, 14])) * 10.0 ** rng.integers(-3, 3)
            if rng.random() < 0.4:
                k[rng.integers(9)] = rng.choice([0, -1, np.nan, np.inf, 1e-30, 1e30, 1e5, 5])
            yield info(str(rng.choice(["plumb_bob", "equidistant"])), d, k)

    views = accepted(lambda each: to_camera(each).covering_pinhole(), infos())
    assert len(views) > 20
    assert all(np.isfinite(view.intrinsics).all() and view.area > 0 for view in views)
