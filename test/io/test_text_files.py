import numpy as np
import pytest

from splat_slam.errors import InputError
from splat_slam.io.calibration import read_calibration
from splat_slam.io.trajectory import read_trajectory, write_trajectory

POSES = "# timestamp tx ty tz qx qy qz qw\n1305031452.791720 1 2 3 0 0 0.6 0.8\n1305031452.823674 4 5 6 0 0 0 1\n"
CAMERA = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 510, 240, 0, 0, 1]}
distortion_coefficients: {data: [1e-2, 0, 0, 0, 0]}
"""
AS_SAVED = {
    "clean": lambda text: text.encode(),
    "CRLF and a BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
}
AS_TYPED = {
    "commas": lambda text: text.replace(" ", ", ").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "semicolons": lambda text: text.replace(" ", ";").encode(),
    "a header without #": lambda text: text.removeprefix("# ").replace(" ", ",").encode(),
}


@pytest.mark.parametrize("form", [*AS_SAVED, *AS_TYPED])
def test_poses_read_the_same_however_saved(tmp_path, form):
    path = tmp_path / "posés 1.txt"
    path.write_bytes((AS_SAVED | AS_TYPED)[form](POSES))
    trajectory = read_trajectory(path)
    assert trajectory.stamps_ns.tolist() == [1305031452791720000, 1305031452823674000]
    np.testing.assert_allclose(
        trajectory.T_world_camera[0, :3], [[0.28, -0.96, 0, 1], [0.96, 0.28, 0, 2], [0, 0, 1, 3]]
    )


def test_poses_survive_the_round_trip(tmp_path):
    (tmp_path / "a").write_text(POSES)
    write_trajectory(tmp_path / "b", read_trajectory(tmp_path / "a"))
    np.testing.assert_allclose(np.loadtxt(tmp_path / "b"), np.loadtxt(tmp_path / "a"), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2 3", "expected 8 fields and found 3"),
        ("1 0 0 0 0 0 0 1 9", "7 numbers"),
        ("1,5 0,1 0 0 0 0 0 1", "7 numbers"),
        ("noon 0 0 0 0 0 0 1", "'noon' is not a time"),
        ("nan 0 0 0 0 0 0 1", "not a time"),
        ("1305031452791720000 0 0 0 0 0 0 1", "not a time in seconds"),
        ("1 inf 0 0 0 0 0 1", "not finite"),
        ("1 0 0 0 0 0 0 0", "length 0"),
    ],
)
def test_a_bad_pose_is_named_by_its_line(tmp_path, line, cause):
    (tmp_path / "poses.txt").write_text(POSES + line)
    with pytest.raises(InputError, match=f"poses.txt, line 4: .*{cause}"):
        read_trajectory(tmp_path / "poses.txt")


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_calibration_reads_the_same_however_saved(tmp_path, form):
    (tmp_path / "camera.yaml").write_bytes(AS_SAVED[form](CAMERA))
    camera = read_calibration(tmp_path / "camera.yaml").camera
    assert (camera.pinhole.intrinsics.tolist(), camera.distortion[0]) == ([500, 510, 320, 240], 0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "image_width: Field required"),
        ("just words", "name: value"),
        (CAMERA + "a: [", "not valid YAML"),
        (CAMERA.replace("500", "wide"), "camera_matrix.data.0 = 'wide'"),
        (CAMERA.replace("500", "0"), "focal lengths"),
        (CAMERA.replace(", 1]", "]"), "8 numbers"),
        (CAMERA + "#" * 2_000_000, "limit of 1 MB"),
    ],
    ids=range(7),
)
def test_a_bad_calibration_is_named(tmp_path, text, cause):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=f"camera.yaml: .*{cause}"):
        read_calibration(tmp_path / "camera.yaml")


def test_real_calibration_files(data):
    assert read_calibration(data / "samples" / "oak_depthai_ros_driver_rgb.yaml").camera.pinhole.cx == 693.05655
    with pytest.raises(InputError, match="another image size"):
        read_calibration(data / "samples" / "oak_depthai_examples_color.yaml")
