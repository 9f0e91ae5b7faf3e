from types import SimpleNamespace

import numpy as np
import pytest

from splat_slam.errors import InputError
from splat_slam.sensor.decode import decode_color, decode_depth

RGB = np.full((8, 12, 3), (200, 120, 40), np.uint8)
R, G, B = RGB.transpose(2, 0, 1)
Y, U, V = 131, 82, 169  # the same colour in BT.601


def raw(encoding, pixels, padding=0, big_endian=False):
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1)
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=77)
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big_endian, data=rows.tobytes(), **size)


def mosaic(pattern):
    return np.tile(np.array([RGB[0, 0, "rgb".index(letter)] for letter in pattern]).reshape(2, 2), (4, 6))


def packed(*values):
    return np.tile(np.array(values, np.uint8).reshape(2, 2), (8, 6, 1))


COLORS = {
    "rgb8": RGB,
    "bgr8": np.dstack([B, G, R]),
    "rgba8": np.dstack([R, G, B, R]),
    "bgra8": np.dstack([B, G, R, R]),
    "yuv422": packed(U, Y, V, Y),
    "yuv422_yuy2": packed(Y, U, Y, V),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", COLORS)
def test_every_colour_encoding_gives_the_same_rgb(encoding, padding):
    np.testing.assert_allclose(
        decode_color(raw(encoding, COLORS[encoding], padding)), RGB, atol=3 if "yuv" in encoding else 0
    )


def test_mono_becomes_grey():
    assert np.array_equal(decode_color(raw("mono8", G)), np.dstack([G] * 3))


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("encoding", ["16UC1", "mono16", "32FC1"])
def test_every_depth_encoding_gives_the_same_depth(encoding, padding, big_endian):
    depth_mm = np.arange(1000, 1096, dtype=np.uint16).reshape(8, 12)
    pixels = np.float32(depth_mm / 1000) if encoding == "32FC1" else depth_mm
    depth, unit_m = decode_depth(raw(encoding, pixels, padding, big_endian), None)
    assert (depth.tolist(), unit_m) == (depth_mm.tolist(), 0.001)


def test_floats_that_are_no_distance_are_masked():
    pixels = np.tile(np.float32([1.5, 0, np.nan, np.inf, -np.inf, -2, 70, 3e38]), (4, 1))
    assert decode_depth(raw("32FC1", pixels), None)[0][0].tolist() == [1500, 0, 0, 0, 0, 0, 0, 0]


def test_floats_in_millimetres_are_named_and_a_setting_mends_them():
    image = raw("32FC1", np.full((8, 12), 1500, np.float32))
    with pytest.raises(InputError, match=r"1500 m.*depth_units_per_m"):
        decode_depth(image, None)
    assert (decode_depth(image, 1000)[0] == 1500).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoding": "nv24"}, "'nv24'"),
        ({"data": b"abc"}, "short"),
        ({"step": 4}, "short"),
        ({"height": 0}, "empty"),
        ({"width": 10**9}, "limit"),
    ],
)
def test_a_bad_image_is_refused_by_name(changes, cause):
    with pytest.raises(InputError, match=cause):
        decode_color(SimpleNamespace(**vars(raw("rgb8", RGB)) | changes))
