import re
import shutil

import cv2
import numpy as np
import pytest
from scenes import room

from splat_slam.config.load import build_settings
from splat_slam.config.settings import Settings
from splat_slam.datasets.open import check_depth, open_recording, read_frames
from splat_slam.datasets.tum import FREIBURG_CAMERAS
from splat_slam.errors import InputError
from splat_slam.io.calibration import Calibration, read_calibration, write_calibration


@pytest.fixture
def folder(room_folder, tmp_path):
    return shutil.copytree(room_folder, tmp_path / "my récording")


def edit(path, change):
    path.write_text(change(path.read_text()))


def test_a_tum_folder_gives_back_what_was_written(room_folder):
    recording, (truth, frames) = open_recording(room_folder, Settings()), room(frames=20)
    assert recording.camera.pinhole == truth.camera.pinhole
    np.testing.assert_allclose(recording.ground_truth().T_world_camera, truth.ground_truth().T_world_camera, atol=1e-8)
    for ours, theirs in zip(read_frames(recording, threads=2), frames, strict=True):
        assert (ours.stamp_ns, ours.depth_unit_m) == (pytest.approx(theirs.stamp_ns, abs=500), theirs.depth_unit_m)
        assert np.array_equal(ours.color, theirs.color)
        assert np.array_equal(ours.depth, theirs.depth)


def test_colour_pairs_with_the_nearest_depth_and_repeats_are_dropped(folder):
    first, second = (f"{name.relative_to(folder)}" for name in sorted(folder.glob("*/*.png"))[::20])
    (folder / "rgb.txt").write_text("".join(f"{s} {second}\n" for s in ("1.03", "1.00", "1.00", "1.50", "1.075")))
    (folder / "depth.txt").write_text("".join(f"{s} {first}\n" for s in ("1.015", "1.06", "1.08")))
    recording = open_recording(folder, Settings())
    pairs = [(frame.stamp_ns // 10**6, frame.depth_stamp_ns // 10**6) for frame in read_frames(recording)]
    assert (pairs, recording.dropped_frames) == ([(1000, 1015), (1030, 1015), (1075, 1080)], 2)


@pytest.mark.parametrize(
    ("name", "header", "number"),
    [
        ("rgbd_dataset_freiburg2_xyz", "", "2"),
        ("fr3_office", "", "3"),
        ("renamed", "# file: 'rgbd_dataset_freiburg1_room.bag'\n", "1"),
    ],
)
def test_the_freiburg_number_gives_the_calibration(folder, name, header, number):
    (folder / "camera.yaml").unlink()
    edit(folder / "rgb.txt", lambda text: header + text)
    camera = open_recording(folder.rename(folder.with_name(name)), Settings()).camera
    assert camera == FREIBURG_CAMERAS[number].resized(320, 240)


def test_freiburg_1_is_the_benchmarks_calibration(data):
    assert read_calibration(data / "freiburg1_desk" / "camera.yaml").camera == FREIBURG_CAMERAS["1"]


@pytest.mark.parametrize(
    ("name", "interval_ns"),
    [
        (lambda i: f"frame{8 + i}", 33_333_333),
        (lambda i: f"{8 + i:06d}", 33_333_333),
        (lambda i: f"{32 * i}_cam2", 33_333_333),
        (lambda i: ("1305031454_960000000", "1305031454_993000000", "1305031455_027000000")[i], 33_333_333),
        (lambda i: f"cam0_{1700000000 + 0.05 * i:.6f}", 50_000_000),
        (lambda i: f"{1700000000_000 + 50 * i}", 50_000_000),
        (lambda i: f"{1700000000_000000000 + 50_000_000 * i}", 50_000_000),
    ],
)
@pytest.mark.parametrize("floats", [False, True])
def test_plain_folders(tmp_path, name, interval_ns, floats):
    truth, frames = room(frames=3)
    write_calibration(tmp_path / "camera.yaml", Calibration(truth.camera))
    (tmp_path / "Color").mkdir()
    (tmp_path / "depth").mkdir()
    (tmp_path / "depth" / "._0.png").write_text("left by macOS")
    for index, frame in enumerate(frames):
        depth_m = np.float32(frame.depth * frame.depth_unit_m)
        depth, suffix = (depth_m, "tiff") if floats else (np.rint(1000 * depth_m).astype(np.uint16), "png")
        cv2.imwrite(tmp_path / "Color" / f"{name(index)}.png", frame.color[..., ::-1])
        cv2.imwrite(tmp_path / "depth" / f"{name(index)}.{suffix}", depth)
    recording = open_recording(tmp_path, Settings())
    np.testing.assert_allclose(np.diff(recording.stamps_ns), interval_ns, atol=1)
    for ours, theirs in zip(read_frames(recording), frames, strict=True):
        assert np.array_equal(ours.color, theirs.color)
        np.testing.assert_allclose(ours.depth * ours.depth_unit_m, theirs.depth * theirs.depth_unit_m, atol=6e-4)


def first_image(folder, kind):
    return min((folder / kind).iterdir())


def shifted(index):
    return re.sub(r"\n(\S+)", lambda stamp: f"\n{float(stamp[1]) + 0.3:.6f}", index)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:3000])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda f: (f / "depth.txt").unlink(), "depth.txt: No such file"),
        (lambda f: (f / "camera.yaml").unlink(), "has no camera.yaml"),
        (lambda f: (f / "rgb.txt").write_text(""), "found 0 colour"),
        (lambda f: edit(f / "depth.txt", lambda text: text.replace("\n1.", "\n3.")), "about \\+2000 ms"),
        (lambda f: edit(f / "depth.txt", shifted), "every depth stamp is about \\+300 ms"),
        (lambda f: edit(f / "camera.yaml", lambda text: text + "depth_scale: 4000"), "unknown key 'depth_scale'"),
        (lambda f: edit(f / "camera.yaml", lambda text: text.replace("height: 240", "height: 200")), "plain scaling"),
        (lambda f: first_image(f, "depth").unlink(), "1.000000.png: listed, but"),
        (lambda f: first_image(f, "rgb").write_text("text"), "1.000000.png: not a readable image"),
        (lambda f: cut_short(first_image(f, "depth")), "1.000000.png: .*truncated"),
        (lambda f: cv2.imwrite(first_image(f, "depth"), np.ones((240, 320), np.uint8)), "16 bits"),
        (lambda f: cv2.imwrite(first_image(f, "depth"), np.ones((120, 160), np.uint16)), "is 160x120"),
        (lambda f: cv2.imwrite(first_image(f, "rgb"), np.ones((1, 9000), np.uint8)), "to 8192"),
    ],
)
def test_a_fault_is_named(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        open_recording(folder, Settings()).read(0)


@pytest.mark.parametrize("units_per_m", [1, 1e6])
def test_an_implausible_depth_unit_is_refused(room_folder, units_per_m):
    settings = build_settings({"input.depth_units_per_m": units_per_m})
    with pytest.raises(InputError, match="depth_units_per_m"):
        check_depth(open_recording(room_folder, settings), settings.sensor)
