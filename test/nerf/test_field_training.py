from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import transform
from splat_slam.io.tensors import write_tensors
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.photos import Photo, PhotoSet
from splat_slam.nerf.file import FORMAT, load_field, save_field
from splat_slam.nerf.training import train_field
from splat_slam.sensor.frame import Frame

PINHOLE = Pinhole(64, 48, 52.0, 52.0, 31.5, 23.5)
CAMERA = Camera(PINHOLE, "plumb_bob", (0.1, 0.0, 0.0, 0.0))
HELD_OUT = 0.1, 0.05


def pose(x, y, scale=1.0):
    T_world_camera = np.eye(4)
    T_world_camera[:2, 3] = x * scale, y * scale
    return T_world_camera


def shot(x, y):
    """The colour and the points of a painted wall at z = 2, with a panel before it at z = 1.4."""
    rays = CAMERA.rays(PINHOLE.pixels())
    is_panel = (np.abs(1.4 * rays[..., :2] + (x, y)) < 0.3).all(axis=-1, keepdims=True)
    points = transform(pose(x, y), (rays * np.where(is_panel, 1.4, 2.0)).reshape(-1, 3)).reshape(rays.shape)
    return np.uint8(128 + 90 * np.sin(points @ [[7, 0, 4], [0, 8, -5], [3, 5, 0]])), points


def photo_set(has_depth=False, scale=1.0, exposures=0.0):
    rng, photos, points, colors = np.random.default_rng(0), [], [], []
    for number, (x, y) in enumerate(rng.uniform(-0.5, 0.5, (16, 2))):
        color, seen = shot(x, y)
        exposed = np.uint8(color * (1 + exposures * (-1) ** number))
        frame = Frame(number, exposed, number, np.uint16(1000 * has_depth * seen[..., 2]), 0.001)
        photos.append(Photo(number, CAMERA, pose(x, y, scale), lambda frame=frame: frame))
        points.append(seen.reshape(-1, 3)[::101])
        colors.append(color.reshape(-1, 3)[::101] / 255)
    outliers = rng.normal(0, 1000, (5, 3))
    return PhotoSet(photos, scale * np.concatenate([*points, outliers]), np.concatenate([*colors, np.ones((5, 3))]))


def psnr_db(a, b):
    return -10 * np.log10(np.mean((a / 255 - b / 255) ** 2))


@pytest.fixture(scope="module")
def field():
    return train_field(photo_set(has_depth=True, exposures=0.05), np.linspace(0, 1, 100), SERIAL)


def test_depth_and_uneven_exposure_give_a_true_held_out_view(field):
    view, (color, points) = field.view(pose(*HELD_OUT), CAMERA, with_normals=True), shot(*HELD_OUT)
    assert psnr_db(view.color, color) > 24
    assert np.median(np.abs(view.depth_m - points[..., 2])) < 0.02
    assert np.nanmedian(view.normals[..., 2]) < -0.8


def test_colour_alone_improves_a_held_out_view_in_any_unit():
    photos, (color, points) = photo_set(scale=300), shot(*HELD_OUT)
    early, late = (train_field(photos, np.linspace(0, 1, steps), SERIAL) for steps in (5, 100))
    early, late = (each.view(pose(*HELD_OUT, 300), CAMERA) for each in (early, late))
    assert psnr_db(late.color, color) > max(23, psnr_db(early.color, color) + 6)
    assert np.median(np.abs(late.depth_m / 300 - points[..., 2])) < 0.06


@pytest.mark.parametrize("T_world_camera", [np.diag([-1.0, 1, -1, 1]), pose(50, 0)])
def test_what_no_photo_showed_has_no_depth(field, T_world_camera):
    view = field.view(T_world_camera, CAMERA)
    assert np.isnan(view.depth_m).all()
    assert not view.opacity.any()


def test_a_backdrop_far_outside_the_box_has_no_depth(field):
    chances = np.zeros_like(field.chances)
    chances[:, :, 0] = 255
    view = replace(field, chances=chances, table=0 * field.table).view(np.diag([-1.0, 1, -1, 1]), CAMERA)
    assert view.opacity.mean() > 0.9
    assert np.isnan(view.depth_m).all()


def test_threads_change_neither_the_field_nor_its_views(field):
    workers = Workers(3)
    alone, together = (train_field(photo_set(), np.linspace(0, 1, 4), each) for each in (SERIAL, workers))
    assert np.array_equal(alone.table, together.table)
    with ThreadPoolExecutor(2) as pool:
        views = list(pool.map(lambda each: field.view(np.eye(4), CAMERA, workers=each), [SERIAL, workers, workers]))
    assert all(np.array_equal(view.color, views[0].color) for view in views)
    workers.close()


def test_no_steps_no_points_or_no_pixels_give_an_empty_field(tmp_path):
    photo, nothing = photo_set().photos[0], np.empty((0, 3))
    masked = replace(photo, read=lambda: photo.read().without(np.ones((1, 1))))
    for photos, progress in ([photo], []), ([masked], [0.0, 0.5]):
        save_field(tmp_path / "a.nerf", train_field(PhotoSet(photos, nothing, nothing), progress, SERIAL))
        assert not load_field(tmp_path / "a.nerf").view(np.eye(4), CAMERA).opacity.any()
    with pytest.raises(InputError, match="no photos"):
        train_field(PhotoSet([], nothing, nothing), [], SERIAL)


@pytest.fixture(scope="module")
def saved(field, tmp_path_factory):
    save_field(path := tmp_path_factory.mktemp("nerf") / "a.nerf", field)
    return path


def test_a_saved_field_is_small_and_draws_the_same(field, saved):
    loaded = load_field(saved)
    assert loaded.camera == CAMERA
    assert saved.stat().st_size < 4e6
    assert psnr_db(*(each.view(np.eye(4), CAMERA).color for each in (field, loaded))) > 45


def test_damaged_files_are_refused(saved, tmp_path):
    path, data, tensors = tmp_path / "b.nerf", saved.read_bytes(), load_file(saved)
    for wrong, fault in (data[:-9], "cut short"), (data[:-1] + bytes([data[-1] ^ 1]), "checksum"):
        path.write_bytes(wrong)
        with pytest.raises(InputError, match=fault):
            load_field(path)
    for metadata, fault in ({"format": "other"}, "not a"), ({"format": FORMAT, "version": "2"}, "upgrade"):
        write_tensors(path, tensors, metadata)
        with pytest.raises(InputError, match=fault):
            load_field(path)
    halved = [(name, tensor[: len(tensor) // 2]) for name, tensor in tensors.items()]
    negated = [(name, -tensors[name]) for name in ("coarse/shape", "region/unit_m", "region/half_sides")]
    for name, wrong in *halved, *negated, ("table/steps", tensors["table/steps"] + np.float32(1e30)):
        write_tensors(path, {**tensors, name: wrong}, {"format": FORMAT, "version": "1"})
        with pytest.raises(InputError, match=f"damaged: .*{name}"):
            load_field(path)
