"""Each file is opened by a reader that is not ours."""

import cv2
import numpy as np
import pytest
import trimesh
import yaml
from command import contents, refusal, splat_slam
from plyfile import PlyData
from scenes import room

from splat_slam.datasets.drawable import open_drawable
from splat_slam.geometry.pose import invert, transform
from splat_slam.io.images import read_color
from splat_slam.io.trajectory import read_trajectory

NAMES = {"--splats": "splats.ply", "--mesh": "mesh.ply", "--cloud": "cloud.ply", "--grid": "ma carte é.yaml"}


@pytest.fixture(scope="module")
def out(room_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    splat_slam("run", room_folder, "--out", out)
    splat_slam(
        "export", out / "map.splatmap", *(part for option, name in NAMES.items() for part in (option, out / name))
    )
    return out


def in_scene(out, points):
    first = read_trajectory(out / "trajectory.txt").T_world_camera[0]
    return transform(room(frames=20)[0].ground_truth().T_world_camera[0] @ invert(first), points)


def test_the_mesh_the_cloud_and_the_splats_open(out):
    mesh, cloud = (trimesh.load(out / name, process=False) for name in ("mesh.ply", "cloud.ply"))
    assert mesh.area > 5
    assert mesh.is_winding_consistent
    assert mesh.visual.vertex_colors[:, :3].std() > 20
    assert isinstance(cloud, trimesh.PointCloud)
    assert room(frames=20)[0].scene.distance(in_scene(out, cloud.vertices[::20])).mean() < 0.005
    assert (out / "splats.ply").read_bytes() == (out / "map.ply").read_bytes()
    assert len(PlyData.read(out / "splats.ply")["vertex"]["f_dc_0"]) > 1000


def test_the_grid_reads_as_the_map_server_reads_it(out):
    description = yaml.safe_load((out / NAMES["--grid"]).read_bytes())
    darkness = 1 - cv2.imdecode(np.fromfile(out / description["image"], np.uint8), cv2.IMREAD_UNCHANGED)[::-1] / 255

    def clearances_m(cells):
        xy = (np.argwhere(cells)[:, ::-1] + 0.5) * description["resolution"] + description["origin"][:2]
        columns = in_scene(out, np.c_[xy, np.zeros(len(xy))])[:, None] * (1, 1, 0) + np.outer(
            np.arange(0.1, 1.05, 0.05), (0, 0, 1)
        )
        return room(frames=20)[0].scene.signed_distance(columns).reshape(len(xy), -1).min(axis=1)

    is_free, is_occupied = darkness <= description["free_thresh"], darkness >= description["occupied_thresh"]
    assert 100 < is_free.sum() < 0.2 * is_free.size
    assert clearances_m(is_free).min() > 0
    assert np.mean(clearances_m(is_occupied) < 0.06) > 0.98


def test_a_ply_is_drawn_as_its_map_is_and_serves_for_no_more(out, tmp_path):
    poses = tmp_path / "poses.txt"
    poses.write_text((out / "trajectory.txt").read_text().splitlines()[-1])
    splat_slam("render", out / "map.ply", "--poses", poses, "--out", tmp_path)
    drawable = open_drawable(out / "map.splatmap")
    expected = drawable.view(read_trajectory(poses).T_world_camera[0], drawable.camera).color
    assert cv2.PSNR(read_color(next(tmp_path.glob("rgb/*"))), expected) > 50
    assert "which --grid needs" in refusal("export", out / "map.ply", "--grid", tmp_path / "map.yaml")


def test_bad_requests_are_refused_and_nothing_is_replaced(out):
    before, export = contents(out), ("export", out / "map.splatmap")
    assert "name a file" in refusal(*export)
    assert "already exists" in refusal(*export, "--grid", out / "ma carte é.yml")
    assert "takes a .ply" in refusal(*export, "--mesh", out / "map.splatmap", "--overwrite")
    assert "of its own" in refusal(*export, "--mesh", out / "a.ply", "--cloud", out / "a.ply")
    assert contents(out) == before
