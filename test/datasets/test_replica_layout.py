import json

import cv2
import numpy as np
import pytest
from mutations import accepted, damaged_text

from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import from_twist

POSES = np.array([from_twist(np.array([0.1, -0.2, 1.0, 0.3, 0.2, -0.1]) * (index + 1)) for index in range(3)])
CAMERA = {"camera": {"w": 120, "h": 68, "fx": 70.0, "fy": 71.0, "cx": 59.5, "cy": 33.5, "scale": 3276.75}}


@pytest.fixture
def scene(tmp_path):
    (results := tmp_path / "room0" / "results").mkdir(parents=True)
    for index in range(3):
        cv2.imwrite(str(results / f"frame{index:06}.jpg"), np.full((68, 120, 3), (20, 90, 200), np.uint8))
        cv2.imwrite(str(results / f"depth{index:06}.png"), np.full((68, 120), 13107 * (index + 1), np.uint16))
    (results / "depth000001.npy").touch()
    np.savetxt(results.parent / "traj.txt", POSES.reshape(-1, 16))
    return results.parent


def read(scene):
    recording = open_recording(scene, Settings())
    return recording, recording.ground_truth()


def test_a_scene_alone_has_the_published_camera_and_its_poses(scene):
    recording, truth = read(scene)
    frame = recording.read(1)
    assert recording.camera.pinhole == Pinhole(1200, 680, 600, 600, 599.5, 339.5).scaled(0.1)
    assert list(recording.stamps_ns) == truth.stamps_ns.tolist() == [0, 33_333_333, 66_666_667]
    assert frame.readings_m() == pytest.approx(4.0)
    np.testing.assert_allclose(frame.color[5, 5], (200, 90, 20), atol=2)
    np.testing.assert_array_equal(truth.T_world_camera, POSES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("place", [".", ".."])
def test_the_camera_file_is_found_in_or_above_the_scene(scene, place, encoding):
    (scene / place / "cam_params.json").write_text(json.dumps(CAMERA, indent="\t"), encoding)
    recording = read(scene)[0]
    assert recording.camera.pinhole == Pinhole(120, 68, 70, 71, 59.5, 33.5)
    assert recording.read(0).readings_m() == pytest.approx(4.0)


def test_a_missing_frame_shifts_no_pose(scene):
    (scene / "results" / "frame000001.jpg").unlink()
    recording, truth = read(scene)
    assert list(recording.stamps_ns) == truth.stamps_ns[::2].tolist()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (POSES.transpose(0, 2, 1).reshape(-1, 16), "line 1: not a rotation"),
        (POSES.reshape(-1, 16) * [[1], [np.nan], [1]], "line 2: not a rotation"),
        (POSES.reshape(-1, 4), "line 1: expected 16"),
        ([], "holds no poses"),
    ],
)
def test_bad_poses_are_named(scene, rows, cause):
    np.savetxt(scene / "traj.txt", rows)
    with pytest.raises(InputError, match=f"traj.txt.*{cause}"):
        read(scene)


@pytest.mark.parametrize("name", ["traj.txt", "cam_params.json"])
def test_a_damaged_file_is_read_or_refused(scene, name):
    def read_with(data):
        (scene / name).write_bytes(data)
        return read(scene)

    (scene / "cam_params.json").write_text(json.dumps(CAMERA))
    for recording, truth in accepted(read_with, damaged_text((scene / name).read_bytes(), 200)):
        assert np.isfinite(recording.camera.pinhole.intrinsics).all()
        np.testing.assert_allclose(np.linalg.det(truth.T_world_camera), 1, atol=0.05)
