from dataclasses import replace

import cv2
import numpy as np
import pytest

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map import occlusion
from splat_slam.map.keyframe import WORLD
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.map.view import lens_for
from splat_slam.splats import table as gaussians
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.uploads import Uploads

PINHOLE = Pinhole(161, 119, 130.0, 130.0, 80.0, 59.0)


def panel(x, y, z, color, spacing=0.02):
    """Discs over a rectangle that faces the origin."""
    xs, ys = (each.ravel() for each in np.meshgrid(np.arange(*x, spacing), np.arange(*y, spacing)))
    table = np.zeros((gaussians.ROWS, len(xs)), np.float32)
    table[gaussians.MEAN], table[gaussians.QUAT_ROW] = (xs, ys, 0 * xs + z), 1
    table[gaussians.LOG_SCALE], table[gaussians.LOGIT] = np.log([[spacing], [spacing], [0.001]]), 3
    table[gaussians.COLOR] = np.c_[list(color)]
    return table


def replica_of(*tables):
    chunks = tuple(Chunk.pack(number, 0, WORLD, table) for number, table in enumerate(tables))
    return Replica(replace(MapUpdate.empty(1), chunks=chunks))


def test_what_a_wall_hides_is_left_out_and_what_its_door_shows_is_not(monkeypatch):
    wall = [panel(x, (-1.2, 1.2), 2, (1, 0, 0)) for x in ((-1.5, 0.5), (0.9, 1.5))]
    beyond = [panel((x, x + 1), (-3, 3), 6, (0, 0, 1)) for x in range(-4, 4)]
    replica = replica_of(*wall, *beyond)
    whole = Renderer(replica).view(np.eye(4), Camera(PINHOLE))
    monkeypatch.setattr(occlusion, "CROWD", 1000)
    monkeypatch.setattr(occlusion, "OCCLUDERS", 20_000)
    culled = Renderer(replica).view(np.eye(4), Camera(PINHOLE))
    assert culled.depth_m[60, 125] == pytest.approx(6, abs=0.01)
    assert cv2.PSNR(whole.color, culled.color) > 50
    np.testing.assert_allclose(culled.depth_m, whole.depth_m, rtol=0.002)

    scene = occlusion.unhidden_scene(*replica.boxes().in_view(np.eye(4), PINHOLE), PINHOLE, "cpu", SERIAL)
    assert len(scene.tables) < 8
    entries = [len(Raster(each, PINHOLE, 0.3, SERIAL).drawn) for each in (scene, gaussians.Scene(*scene[:2]))]
    assert entries[0] < 0.9 * entries[1]


@pytest.mark.parametrize("distortion", [(), (0.2, -0.3, 0.002, 0.001)])
def test_a_view_is_the_planes_seen_through_the_lens(mapped_room, distortion):
    replica, camera = Replica(mapped_room[2].snapshot), Camera(PINHOLE, distortion=distortion)
    view, ideal = Renderer(replica, workers=Workers(2)).view(np.eye(4), camera), lens_for(camera).pinhole
    *color, inverse_depth, alpha = Renderer(replica).planes(np.eye(4), ideal)
    lookup = camera.pixels_in(ideal)
    color = cv2.remap(np.dstack(color) / alpha.clip(0.05)[..., None], lookup, None, cv2.INTER_LINEAR)
    depth_m = cv2.remap(
        np.where(alpha > 0.5, alpha / inverse_depth.clip(1e-9), np.nan), lookup, None, cv2.INTER_NEAREST
    )
    assert np.mean(np.abs(view.color - 255 * color.clip(0, 1)) < 2) > 0.98
    assert np.isclose(view.depth_m, depth_m, 1e-4, equal_nan=True).mean() > 0.999
    assert np.isfinite(view.depth_m).mean() > 0.5


def test_only_tables_that_cannot_change_stay_on_the_device(monkeypatch):
    uploads, table = Uploads(), panel((0, 1), (0, 1), 2, (1, 0, 0))
    chunk = Chunk.pack(0, 0, WORLD, table)
    for _ in range(2):
        table += 1
        np.testing.assert_array_equal(uploads.joined([chunk.table, table], "cpu"), np.hstack([chunk.table, table]))
    assert uploads.bytes == table.nbytes
    monkeypatch.setattr("splat_slam.paging.PAGER.budget_bytes", 10)
    assert uploads.joined([chunk.table], "cpu").shape == table.shape
    assert uploads.bytes == 0
