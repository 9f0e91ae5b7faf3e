from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from robot import OPTICAL, Robot
from splat_slam.srv import CheckPath, LoadMap, QueryDistance, Render, SaveMap
from std_srvs.srv import Trigger

from splat_slam.geometry.pose import from_twist, invert, level_frame, transform
from splat_slam.io.map_file import load_map, save_map
from splat_slam.ros import qos
from splat_slam.ros.messages import float_field, pose_message

ROBOT = {"base_frame": "base", "planning.robot_radius_m": 0.2, "planning.robot_height_m": 0.5}


@pytest.fixture(scope="module")
def robot(new_rig):
    """Its base is on the floor, below the camera."""
    with new_rig() as rig:
        for name in "tracking", "mapping", "render":
            rig.start(f"{name}_node", ROBOT)
        robot = Robot(rig).watch_keyframes().connect()
        rig.wait_for(lambda: rig.health("mapping").get("ready") and rig.health("mapping").get("settled") == "True")
        for index, T in enumerate(robot.truth):
            T_scene_base = level_frame(T, np.array([0, 0, 1.0]), T[:3, 2])
            T_scene_base[2, 3] = 0
            if index == 0:
                robot.T_scene_map = T_scene_base
            robot.broadcast("base", OPTICAL, invert(T_scene_base) @ T, index)
            robot.play([index])
            if index == 0:  # keyframes are sent again until the nodes have found each other, but odometry is not
                robot.wait_for_map("tracking", "render")
        robot.wait_for_map("render")
        yield robot


def distances(rig, points, **options):
    return rig.call(QueryDistance, "query_distance", points=float_field(points), **options)


def test_distances_match_the_room(robot):
    points = np.random.default_rng(0).uniform((-1, -3, 0), (4, 3, 2), (10_000, 3))
    safe, solid = distances(robot.rig, points), distances(robot.rig, points, allow_unknown=True)
    true_m, known = robot.recording.scene.distance(transform(robot.T_scene_map, points)), np.array(safe.known, bool)
    assert 0.1 < known.mean() < 0.5
    assert (safe.distance - true_m).max() < safe.voxel_size
    assert np.median(np.abs(solid.distance - true_m)[known]) < 0.02
    assert np.allclose(np.linalg.norm(np.reshape(solid.gradient, (-1, 3)), axis=1), 1, atol=1e-3)
    assert distances(robot.rig, []).success
    assert "x, y and z" in distances(robot.rig, [1, 2]).message
    assert "not finite" in distances(robot.rig, [1, 2, np.inf]).message


def test_the_robot_can_go_back_the_way_it_came_and_no_further(robot):
    def check(poses, **options):
        return robot.rig.call(
            CheckPath, "check_path", poses=list(map(pose_message, poses)), radius=0.2, height=0.5, **options
        )

    way = [robot.pose(index) for index in range(59, -1, -1)]
    assert (check(way).safe, check(way).first) == (True, -1)
    behind = check([*way, from_twist(np.array([-0.5, 0, 0, 0, 0, 0]))])
    assert (behind.safe, behind.outcome, behind.first, behind.last) == (False, behind.UNKNOWN, 59, 60)
    assert check([way[-1], from_twist(np.array([9.0, 0, 0, 0, 0, 0]))], allow_unknown=True).outcome == behind.COLLISION
    assert (check([]).success, check([]).safe) == (False, False)


def test_a_late_listener_gets_the_grid(robot):
    grids = robot.rig.record(OccupancyGrid, "map", qos.LATCHED)
    grid = robot.rig.wait_for(lambda: grids)[-1]
    cells, origin = np.reshape(grid.data, (grid.info.height, grid.info.width)), grid.info.origin
    assert (set(cells.ravel()), grid.header.frame_id, origin.orientation.w) == ({-1, 0, 100}, "map", 1)
    corner = np.array([origin.position.x, origin.position.y])
    assert cells[tuple(((robot.pose(59)[:2, 3] - corner) // grid.info.resolution).astype(int)[::-1])] == 0
    free = (np.argwhere(cells == 0)[:, ::-1] + 0.5) * grid.info.resolution + corner
    assert robot.recording.scene.signed_distance(transform(robot.T_scene_map, np.c_[free, [0.3] * len(free)])).min() > 0


def test_views_are_ranked_and_have_normals(robot):
    seen = invert(robot.T_scene_map) @ robot.truth[30]
    poses = [pose_message(seen @ from_twist(np.array([0, 0, 0, 0, turn, 0]))) for turn in (0.9, 0.0, 3.0)]
    scores = robot.rig.call(Render, "render", poses=poses * 40, scores_only=True)
    assert ([each % 3 for each in scores.ranking[::40]], scores.color) == ([2, 0, 1], [])
    (image,) = robot.rig.call(Render, "render", poses=poses[1:2], with_normals=True).normals
    normals = np.frombuffer(image.data, np.float32).reshape(-1, 3) @ seen[:3, :3].T
    assert image.encoding == "32FC3"
    assert np.mean(normals[:, 2] > 0.98) > 0.1
    assert np.mean(normals[:, 2] < -0.9) < 0.03


def test_the_layer_goes_and_comes_with_its_map(robot):
    rig, points = robot.rig, [0, 0, 0.3, 1.5, 0, 1]
    before, path = distances(rig, points), Path(rig.call(SaveMap, "save_map").path)
    assert min(before.distance) > 0.1
    rig.call(Trigger, "reset")
    assert distances(rig, points).message == "there is no map yet"
    rig.call(LoadMap, "load_map", path=str(path))
    assert distances(rig, points).distance == pytest.approx(before.distance, abs=1e-4)

    save_map(path, replace(load_map(path), space=None))
    rig.call(LoadMap, "load_map", path=str(path))
    assert distances(rig, points).distance[1] == pytest.approx(before.distance[1], abs=0.03)
