"""Against images packed as image_transport_plugins packs them."""

import array
import itertools
import struct
import tracemalloc
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from mutations import accepted, damaged_bytes

from splat_slam.errors import InputError
from splat_slam.sensor.compressed import decompress_depth
from splat_slam.sensor.decode import decode_color, decode_depth

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # as the decoder does

RGB = np.dstack(np.broadcast_arrays(200 - np.arange(32), 100 + np.arange(24)[:, None], 30)).astype(np.uint8)
BGR, GREY = RGB[..., ::-1], cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
DEPTH_MM = np.random.default_rng(0).integers(300, 9000, (24, 32), np.uint16) * (np.arange(32) % 7 > 1)
A, B = 100 * 101.0, 1 - 100 * 101 / 10  # from the publisher's default quantisation and range
GARBAGE = struct.pack("<iff", -7, np.nan, 1e30)


def message(format, data):
    return SimpleNamespace(format=format, data=array.array("B", data))


def file(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def rvl(depth):
    numbers, last = [], 0
    runs = [list(run) for _, run in itertools.groupby(depth.ravel().tolist(), bool)]
    runs = [[], *runs] if runs[0][0] else runs
    for zeros, readings in itertools.zip_longest(runs[::2], runs[1::2], fillvalue=[]):
        numbers += len(zeros), len(readings)
        for reading in readings:
            numbers.append(2 * (reading - last) if reading >= last else 2 * (last - reading) - 1)
            last = reading
    nibbles = ""
    for number in numbers:
        *low, high = (int(digit) for digit in reversed(f"{number:o}"))
        nibbles += "".join(f"{digit + 8:x}" for digit in low) + str(high)
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()


def mosaic(pattern):
    pixels = np.empty_like(GREY)
    for (row, column), channel in zip(np.ndindex(2, 2), pattern):
        pixels[row::2, column::2] = RGB[row::2, column::2, "rgb".index(channel)]
    return pixels


COLORS = {
    "rgb8; jpeg compressed bgr8": file(".jpg", BGR),
    "bgra8; jpeg compressed bgr8": file(".jpg", BGR),
    "bgr8; jpeg compressed rgb8": file(".jpg", RGB),
    "jpeg": file(".jpg", BGR),
    "png": file(".png", BGR),
    "": file(".jpg", BGR),
    "8UC3; png compressed ": file(".png", BGR),
    "rgba8; png compressed bgra8": file(".png", cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA)),
    "rgb16; png compressed bgr16": file(".png", BGR * np.uint16(257)),
    "rgb8; tiff compressed ": file(".tiff", RGB),
    "bgr8; tiff compressed ": file(".tiff", BGR),
    **{f"bayer_{each}8; png compressed ": file(".png", mosaic(each)) for each in ("rggb", "bggr", "gbrg", "grbg")},
}
INVERSE = np.where(DEPTH_MM > 0, A / (np.maximum(DEPTH_MM, 1) / 1000) + B, 0).astype(np.uint16)
DEPTHS = {
    "16UC1; png compressed ": file(".png", DEPTH_MM),
    "png": file(".png", DEPTH_MM),
    "32FC1; tiff compressed ": file(".tiff", DEPTH_MM / np.float32(1000)),
    "16UC1": GARBAGE + file(".png", DEPTH_MM),
    "16UC1; compressedDepth": GARBAGE + file(".png", DEPTH_MM),
    "mono16; compressedDepth png": GARBAGE + file(".png", DEPTH_MM),
    "16UC1; compressedDepth rvl": GARBAGE + rvl(DEPTH_MM),
    "32FC1; compressedDepth": struct.pack("<iff", 0, A, B) + file(".png", INVERSE),
    "32FC1; compressedDepth png": struct.pack("<iff", 0, A, B) + file(".png", INVERSE),
    "32FC1; compressedDepth rvl": struct.pack("<iff", 0, A, B) + rvl(INVERSE),
}


@pytest.mark.parametrize("format", COLORS)
def test_every_colour_format_gives_the_same_rgb(format):
    assert np.abs(decode_color(message(format, COLORS[format])) - RGB.astype(int)).mean() < 1.5


@pytest.mark.parametrize("source", ["mono8", "bayer_rggb8", "yuv422"])
def test_what_the_publisher_made_grey_is_not_taken_for_a_mosaic(source):
    stripes = np.uint8(np.indices(GREY.shape)[1] % 2 * 100 + 50)
    decoded = decode_color(message(f"{source}; jpeg compressed mono8", file(".jpg", stripes)))
    assert np.abs(decoded - stripes[..., None].astype(int)).max() < 5


@pytest.mark.parametrize("format", DEPTHS)
def test_every_depth_format_gives_the_same_depth(format):
    depth, unit_m = decode_depth(message(format, DEPTHS[format]), None)
    step_mm = (DEPTH_MM / 1000) ** 2 / A * 1000 + 1 if format.startswith("32FC1; compressedDepth") else 0
    assert (depth.dtype, unit_m) == (np.uint16, 0.001)
    assert (np.abs(depth - DEPTH_MM.astype(int)) <= step_mm * (DEPTH_MM > 0)).all()


@pytest.mark.parametrize(
    ("values", "words"),
    [([[0, 0, 1000, 1001, 999, 0, 0, 2500]], "23 f3 8a 23 00 e5 af 21"), (np.zeros((480, 640)), "10 b9 88 88")],
)
def test_rvl_reads_what_the_upstream_codec_writes(values, words):
    depth = np.array(values, np.uint16)
    data = struct.pack("<II", *depth.shape[::-1]) + bytes.fromhex(words)
    np.testing.assert_array_equal(decompress_depth(message("16UC1; compressedDepth rvl", GARBAGE + data)), depth)
    assert rvl(depth) == data


def test_any_image_survives_rvl_and_no_part_of_it_passes_for_the_whole():
    rng = np.random.default_rng(1)
    for _ in range(100):
        shape = rng.integers(1, 20, 2)
        depth = rng.integers(0, 2 ** rng.integers(1, 17), shape).astype(np.uint16) * (rng.random(shape) < rng.random())
        data = GARBAGE + rvl(depth)
        np.testing.assert_array_equal(decompress_depth(message("16UC1; compressedDepth rvl", data)), depth)
        with pytest.raises(InputError, match="cut short"):
            decompress_depth(message("16UC1; compressedDepth rvl", data[: rng.integers(len(data))]))


def png_claiming(side):
    data = DEPTHS["png"]
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def jpeg_claiming(side):
    at = COLORS["jpeg"].index(b"\xff\xc0") + 5
    return COLORS["jpeg"][:at] + struct.pack(">HH", side, side) + COLORS["jpeg"][at + 4 :]


@pytest.mark.parametrize(
    ("kind", "format", "data", "cause"),
    [
        ("depth", "16UC1; jpeg compressed mono8", file(".jpg", GREY), "JPEG is ruined.*compressedDepth"),
        ("depth", "png", file(".png", GREY), "16 bits"),
        ("depth", "png", DEPTHS["png"][:-100], "truncated"),
        ("depth", "png", png_claiming(8000), "limit"),
        ("depth", "16UC1; compressedDepth", GARBAGE + png_claiming(2**30), "limit"),
        ("depth", "16UC1; compressedDepth rvl", GARBAGE + struct.pack("<III", 8000, 8000, 0), "limit"),
        ("depth", "16UC1; compressedDepth rvl", GARBAGE + b"\xff" * 12, "limit"),
        ("depth", "16UC1; compressedDepth", b"", "cut short"),
        ("depth", "32FC1; compressedDepth", DEPTHS["16UC1"], "header"),
        ("color", "jpeg", COLORS["jpeg"][:-30], "truncated"),
        ("color", "jpeg", jpeg_claiming(60_000), "limit"),
        ("color", "jpeg", jpeg_claiming(8000), "limit"),
        ("color", "h264", b"\0\0\0\1" * 20, "not a readable image"),
        ("color", "16UC1; compressedDepth", DEPTHS["16UC1"], "where colour was expected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_payload_is_refused_before_its_pixels_are_allocated(kind, format, data, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            decode_color(message(format, data)) if kind == "color" else decode_depth(message(format, data), None)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", ["jpeg", "png", "rgb8; tiff compressed ", "bayer_rggb8; png compressed "])
def test_damaged_colour_is_an_image_or_is_refused(format):
    for pixels in accepted(lambda data: decode_color(message(format, data)), damaged_bytes(COLORS[format], 300)):
        assert (pixels.dtype, pixels.shape[2:], pixels.flags.c_contiguous) == (np.uint8, (3,), True)


@pytest.mark.parametrize("format", DEPTHS)
def test_damaged_depth_is_an_image_or_is_refused(format):
    for depth, _ in accepted(
        lambda data: decode_depth(message(format, data), 1000), damaged_bytes(DEPTHS[format], 200)
    ):
        assert (depth.dtype, depth.ndim, depth.flags.c_contiguous) == (np.uint16, 2, True)
