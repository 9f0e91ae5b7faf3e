"""The layer and the mesh against exact geometry, with a noisy sensor."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from spaces import hazardous_room, layer_of

from splat_slam.config.settings import Settings
from splat_slam.datasets.room.layout import hazards
from splat_slam.errors import InputError
from splat_slam.geometry.pose import transform
from splat_slam.kernels.workers import Workers
from splat_slam.planning.mesh import mesh_of
from splat_slam.planning.nearest import Tree, Twigs
from splat_slam.planning.paths import Outcome, check_path

ROOM = (-2.8, -2.3, -0.2), (2.8, 2.3, 2.8)


@pytest.fixture(scope="module")
def space():
    return layer_of(hazardous_room()[1]).finished()


@pytest.fixture(scope="module")
def scene():
    return hazardous_room()[0].scene


def test_no_distance_is_overstated_by_more_than_a_voxel(space, scene):
    points = np.random.default_rng(0).uniform(*ROOM, (50_000, 3))
    found, true_m = space.distances(points), scene.signed_distance(points)
    assert 0.3 < found.known.mean() < 0.7
    assert not found.distance_m[~found.known].any()
    is_open = found.known & (true_m > 0)
    assert (found.distance_m - true_m)[is_open].max() < 0.05
    assert true_m[found.known].min() > -0.09

    solid = space.distances(points[is_open], allow_unknown=True)
    assert np.median(np.abs(solid.distance_m - true_m[is_open])) < 0.015
    nearest = points[is_open] - solid.gradient * solid.distance_m[:, None]
    assert np.percentile(scene.distance(nearest), 99) < 0.05


def test_no_path_that_collides_is_safe(space, scene):
    random, outcomes = np.random.default_rng(1), []
    points = random.uniform(*ROOM, (8000, 3))
    for start in points[space.distances(points).known][:2000]:
        end, radius_m = start + random.normal(0, 0.4, 3), random.uniform(0, 0.2)
        check = check_path(space, np.array([start, end]), radius_m)
        clearance_m = scene.signed_distance(np.linspace(start, end, 200)).min() - radius_m
        assert clearance_m > 0 or check.outcome is not Outcome.SAFE
        assert clearance_m < 0.1 or check.outcome is not Outcome.COLLISION
        outcomes.append(check.outcome)
    assert np.bincount(outcomes).min() > 200


def test_a_thin_pole_collides_and_a_pane_without_depth_stays_unknown(space):
    pole, pane = (each.T_world_solid for each in hazards())
    for height_m in np.arange(0.3, 1.6, 0.03):
        path = np.array([[0.3, -0.3, 0], [0, 0, 0], [-0.2, 0.2, 0]]) + np.r_[pole[:2, 3], height_m]
        check = check_path(space, path, 0.0, allow_unknown=True)
        assert (check.outcome, check.first, check.last) == (Outcome.COLLISION, 0, 2)
        assert np.linalg.norm(check.position - path[1]) < 0.1
    on_pane = transform(pane, np.random.default_rng(0).uniform(-1, 1, (3000, 3)) * (0.33, 0, 0.58))
    assert space.distances(on_pane).known.mean() < 0.02
    assert all(check_path(space, point[None], 0.0).outcome is Outcome.UNKNOWN for point in on_pane[:300])
    assert check_path(space, pane[None, :3, 3], 0.1, allow_unknown=True).outcome is Outcome.SAFE


def test_the_cameras_own_path_is_open(space):
    assert space.distances(hazardous_room()[0].ground_truth().T_world_camera[::18, :3, 3]).distance_m.min() > 0.09


def test_a_view_into_the_unseen_scores_best(space):
    recording, saved = hazardous_room()
    seen = saved.snapshot.anchors[8]
    up, outside = seen.copy(), seen.copy()
    up[:3, :3], outside[:3, 3] = np.eye(3), 100
    camera = recording.camera.pinhole
    volumes = space.unseen_volumes(np.array([seen, up, outside]), camera)
    assert volumes[0] < 0.1 * volumes[1]
    assert volumes[2] == pytest.approx(camera.area / camera.fx / camera.fy * 5**3 / 3, rel=0.01)


def test_the_mesh_is_accurate_complete_and_faces_the_room(scene):
    recording, saved = hazardous_room()
    few = replace(saved, keyframes=saved.keyframes[:4])
    mesh, camera = mesh_of(few, Settings(), Workers(2)), recording.camera.pinhole
    assert scene.distance(mesh.vertices[::20]).mean() < 0.005
    frame = recording.read(18)
    local = (camera.rays(camera.pixels()) * frame.depth[..., None] * frame.depth_unit_m)[frame.depth > 0][::50]
    gaps_m, nearest = KDTree(mesh.vertices).query(transform(recording.ground_truth().T_world_camera[18], local))
    assert np.mean(gaps_m < 0.05) > 0.97
    assert np.median(np.abs(mesh.colors[nearest] - frame.color[frame.depth > 0][::50].astype(int))) < 5
    a, b, c = mesh.vertices[mesh.faces[::200]].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    assert np.mean(scene.signed_distance(a + 0.02 * normals / np.linalg.norm(normals, axis=1)[:, None]) > 0) > 0.97


@pytest.mark.parametrize("count", [0, 1, 17, 5000, 80_000])
def test_the_tree_finds_what_a_plain_search_does(count):
    random = np.random.default_rng(count)
    points, queries = random.uniform(0, 99, (count, 3)).astype(np.float32), random.uniform(-20, 120, (100, 3))
    tree = Tree([Twigs.of(part) for part in np.array_split(points, 7)])
    offsets = points - queries[:, None]
    level = (offsets[..., 2] >= 0) & (offsets[..., 2] <= 9)
    for height, lengths in (
        (0, np.linalg.norm(offsets, axis=2)),
        (9, np.where(level, np.hypot(*offsets.T[:2]).T, np.inf)),
    ):
        np.testing.assert_allclose(
            tree.nearest(queries, height, Workers(2))[0], lengths.min(1, initial=np.inf), atol=1e-3
        )


@pytest.mark.parametrize(
    ("path", "radius_m", "cause"),
    [
        ([], 0.1, "no poses"),
        ([0, 0, np.nan], 0.1, "not finite"),
        ([0, 0, 0], -1, "radius"),
        ([0, 0, 0, 1e6, 0, 0], 0, "long"),
    ],
)
def test_a_bad_path_is_refused(space, path, radius_m, cause):
    with pytest.raises(InputError, match=cause):
        check_path(space, np.reshape(path, (-1, 3)).astype(float), radius_m)
