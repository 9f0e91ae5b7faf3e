"""Seeded round trips and damage, for the readers of text and image files."""

import cv2
import numpy as np
import pytest
from mutations import accepted, damaged_bytes, damaged_text

from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_twist
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io import files
from splat_slam.io.calibration import Calibration, read_calibration, write_calibration
from splat_slam.io.images import read_color, read_depth, read_mask
from splat_slam.io.trajectory import are_rigid, read_trajectory, write_trajectory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # as the decoder does

CAMERA = Camera(Pinhole(32, 24, 30.0, 30.0, 15.5, 11.5), "plumb_bob", (0.1, -0.05, 0.0, 0.0, 0.0))


def results_of(read, path, contents):
    def read_with(data):
        path.write_bytes(data)
        return read(path)

    return accepted(read_with, contents)


def test_trajectories_come_back_and_damaged_ones_hold_poses_or_are_refused(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "poses.txt"
    for count in 200, 4:
        poses = np.array([from_twist(twist) for twist in rng.normal(size=(count, 6)) * [1e3, 1, 1e-3, 2, 2, 2]])
        write_trajectory(path, written := Trajectory(1000 * rng.integers(0, 8 * 10**15, count), poses))
        np.testing.assert_array_equal((read := read_trajectory(path)).stamps_ns, written.stamps_ns)
        np.testing.assert_allclose(read.T_world_camera, poses, atol=1e-8)
    for each in results_of(read_trajectory, path, damaged_text(path.read_bytes(), 400)):
        assert are_rigid(each.T_world_camera)
        assert (each.stamps_ns >= 0).all()


def test_calibrations_come_back_and_damaged_ones_are_finite_or_refused(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "camera.yaml"
    for model, count in ("equidistant", 4), *(("rational_polynomial", count) for count in (14, 12, 8, 5, 4)):
        size = rng.integers(200, 4096, 2)
        pinhole = Pinhole(*size.tolist(), *(rng.uniform(0.4, 0.6, 4) * np.tile(size, 2)).tolist())
        lens = rng.normal(size=count) * 10.0 ** rng.integers(-9, 1, count)
        write_calibration(path, written := Calibration(Camera(pinhole, model, tuple(lens.tolist())), 5000.0))
        assert read_calibration(path) == written
    for camera, units_per_m in results_of(read_calibration, path, damaged_text(path.read_bytes(), 400)):
        assert np.isfinite([*camera.pinhole.intrinsics, *camera.distortion, units_per_m or 1]).all()


def test_a_damaged_index_lists_frames_that_can_be_read_or_is_refused(tmp_path):
    write_calibration(tmp_path / "camera.yaml", Calibration(CAMERA))
    for kind, image in ("depth", np.full((24, 32), 5000, np.uint16)), ("rgb", np.zeros((24, 32, 3), np.uint8)):
        cv2.imwrite(str(tmp_path / f"{kind}.png"), image)
        (index := tmp_path / f"{kind}.txt").write_text("# stamp name\n" + "".join(f"1.{n} {kind}.png\n" for n in "123"))
    listed = damaged_text(index.read_bytes(), 300)
    for recording in results_of(lambda _: open_recording(tmp_path, Settings()), index, listed):
        assert list(recording.stamps_ns) == sorted(set(recording.stamps_ns))
        assert recording.read(0).readings_m() == pytest.approx(1.0)


@pytest.mark.parametrize(
    ("read", "suffixes"),
    [(read_color, "bmp ppm webp"), (read_mask, "png tiff"), (lambda path: read_depth(path, 1000)[0], "pgm tiff")],
    ids=["colour", "mask", "depth"],
)
def test_a_damaged_image_file_is_an_image_or_is_refused(tmp_path, read, suffixes):
    noise = np.random.default_rng(0).integers(0, 65536, (24, 32, 3), np.uint16)
    image = noise.astype(np.uint8) if read is read_color else noise[..., 0]
    for suffix in suffixes.split():
        data = cv2.imencode(f".{suffix}", image)[1].tobytes()
        for pixels in results_of(read, tmp_path / "image", damaged_bytes(data, 100)):
            assert pixels.shape[2:] == image.shape[2:]


@pytest.mark.parametrize(
    ("read", "limit"),
    [
        (read_trajectory, files.MAX_TEXT_BYTES),
        (read_calibration, files.MAX_YAML_BYTES),
        (files.read_json, files.MAX_YAML_BYTES),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(tmp_path, read, limit):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(InputError, match=f"huge: larger than the limit of {limit >> 20} MB"):
        read(tmp_path / "huge")
