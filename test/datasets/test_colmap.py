"""pycolmap is only used in children, because importing it takes over SIGTERM."""

import importlib.util
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scenes import room

from splat_slam.datasets import colmap_model
from splat_slam.datasets.colmap import LENSES, read_colmap
from splat_slam.datasets.colmap_writer import write_colmap
from splat_slam.errors import InputError
from splat_slam.geometry.pose import invert, transform

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("pycolmap"), reason="pycolmap has no wheel here")

PINHOLE = "1 PINHOLE 64 48 60 60 32 24"
POINT = [0.5, -0.3, 2.0]
AS_BINARY = """
import json, sys, pycolmap
model = pycolmap.Reconstruction(sys.argv[1])
model.write_binary(sys.argv[1])
model.update_point_3d_errors()
point = next(iter(model.points3D.values())).xyz
pixels = {image.name: image.project_point(point) for image in model.images.values()}
pixels = {name: pixel.tolist() for name, pixel in pixels.items() if pixel is not None}
print(json.dumps([pixels, model.compute_mean_reprojection_error()]))
"""


def write_model(folder, names, cameras=(PINHOLE,), points=(POINT,)):
    """The images take the cameras in turn."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = (f"{n + 1} 0.99 0.1 0 0.0995 0.1 0.2 0.3 {n % len(cameras) + 1} {name}\n\n" for n, name in enumerate(names))
    (folder / "images.txt").write_text("".join(lines))
    (folder / "cameras.txt").write_text("\n".join(cameras))
    rows = (f"{n + 1} {x} {y} {z} 255 51 0 0\n" for n, (x, y, z) in enumerate(points))
    (folder / "points3D.txt").write_text("".join(rows))
    return folder


def write_images(folder, names, size=(64, 48)):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(folder / name)


def to_binary(folder):
    """Returns where pycolmap sees a point in each image, and the mean error of the tracks."""
    said = subprocess.run([sys.executable, "-c", AS_BINARY, folder], capture_output=True, check=True).stdout
    for file in folder.glob("*.txt"):
        file.unlink()
    return json.loads(said)


def test_a_generated_room_is_read_back(tmp_path):
    recording, frames = room(frames=20)
    truth = recording.ground_truth().T_world_camera
    count = write_colmap(tmp_path, recording.camera.pinhole, frames, truth)
    assert to_binary(tmp_path / "sparse" / "0")[1] < 0.01
    found = read_colmap(tmp_path)
    assert 100 < len(found.points) == count < 1000
    assert recording.scene.distance(found.points).max() < 0.001
    for photo, frame, pose in zip(found.photos, frames, truth, strict=True):
        assert (photo.stamp_ns, photo.camera) == (round(frame.stamp_ns, -3), recording.camera)
        assert np.allclose(photo.T_world_camera, pose)
    assert np.array_equal(photo.read().color, frame.color)
    assert not photo.read().depth.any()


def test_each_lens_projects_as_in_colmap_on_a_smaller_image(tmp_path):
    one, two, terms = "120 65 47", "120 123 65 47", ["0.08", "-0.05", "0.004", "-0.006", "0.03", "0.02", "0.01", "0.04"]
    counts = {"PINHOLE": 0, "FISHEYE": 0, "OPENCV": 4, "OPENCV_FISHEYE": 4, "FULL_OPENCV": 8}
    lenses = {name: [two, *terms[:count]] for name, count in counts.items()}
    lenses |= {name: [one] for name in ("SIMPLE_PINHOLE", "SIMPLE_FISHEYE")}
    for name, count in ("SIMPLE_RADIAL", 1), ("RADIAL", 2):
        lenses[name] = lenses[f"{name}_FISHEYE"] = [one, *terms[:count]]
    assert lenses.keys() == LENSES.keys()
    cameras = [f"{n + 1} {name} 129 97 {' '.join(lenses[name])}" for n, name in enumerate(lenses)]
    names = [f"rig/{name}.jpg" for name in lenses]
    expected, _ = to_binary(write_model(tmp_path / "sparse", names, cameras))
    write_images(tmp_path / "images_2", names, (65, 48))
    found = read_colmap(tmp_path)
    assert [photo.stamp_ns for photo in found.photos] == [n * 10**9 for n in range(len(names))]
    assert np.allclose(found.colors, [[1, 0.2, 0]])
    for photo, name in zip(found.photos, sorted(names), strict=True):
        pixel = photo.camera.project(transform(invert(photo.T_world_camera), found.points))[0]
        assert np.allclose((pixel + 0.5) * (129 / 65, 97 / 48), expected[name], atol=1e-3), name


def test_the_largest_model_is_read_with_its_pixels_as_stored(tmp_path):
    grey = np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1))
    exif = Image.Exif()
    exif[274] = 6
    images = {"10.png": grey, "2.png": grey * np.uint16(257), "3.5.png": np.dstack([grey] * 3 + [grey // 2])}
    (tmp_path / "images").mkdir()
    for name, pixels in (images | {"4.jpg": grey}).items():
        Image.fromarray(pixels).save(tmp_path / "images" / name, exif=exif, quality=100)
    write_model(tmp_path / "sparse" / "0", ["2.png"])
    write_model(tmp_path / "sparse" / "1", [*images, "4.jpg"])
    photos = read_colmap(tmp_path).photos
    assert [photo.stamp_ns / 1e9 for photo in photos] == [2, 3.5, 4, 10]
    for photo in photos:
        assert np.abs(photo.read().color - np.dstack([grey] * 3).astype(int)).max() <= 1
    assert len(read_colmap(tmp_path / "sparse" / "0").photos) == 1


def test_stems_that_repeat_are_not_stamps(tmp_path):
    write_images(write_model(tmp_path, names := ["left/7.png", "right/7.png"]), names)
    assert [photo.stamp_ns for photo in read_colmap(tmp_path).photos] == [0, 10**9]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ({"names": ["a.png", "b.png"]}, "lacks 1 of the model's 2 images, such as 'b.png'"),
        ({"points": []}, "has no points"),
        ({"cameras": ["1 FOV 64 48 60 60 32 24 0.9"]}, "FOV is not supported"),
        ({"cameras": ["1 PINHOLE 48 64 60 60 24 32"]}, "not a plain scaling"),
        ({"cameras": ["1 PINHOLE 64 48 60"]}, "damaged"),
    ],
)
def test_what_is_wrong_is_named_at_once(tmp_path, model, reason):
    write_images(tmp_path / "images", ["a.png"])
    write_model(tmp_path / "sparse" / "0", **{"names": ["a.png"]} | model)
    with pytest.raises(InputError, match=reason):
        read_colmap(tmp_path)


def test_a_partial_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no COLMAP model"):
        read_colmap(tmp_path)
    to_binary(whole := write_model(tmp_path / "whole", ["a.png"]))
    for name, keep, reason in ("cameras", -3, "cut short"), ("points3D", 0, "damaged"), ("images", None, "needs"):
        file = shutil.copytree(whole, tmp_path / name) / f"{name}.bin"
        file.unlink() if keep is None else file.write_bytes(file.read_bytes()[:keep] or b"\xff" * 8)
        with pytest.raises(InputError, match=reason):
            colmap_model.read_model(file.parent)
