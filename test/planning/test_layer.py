from dataclasses import replace

import numpy as np
import pytest
from spaces import CAMERA, layer_of, map_of, shot, standing_at

from splat_slam.geometry.pose import from_twist, transform
from splat_slam.io.map_file import load_map, save_map
from splat_slam.planning.paths import Outcome, check_path

FLOOR, WALL, BOX = ((-9, -9, -1), (9, 9, 0)), ((4, -9, 0), (5, 9, 3)), ((2, -0.2, 0), (2.4, 0.2, 0.4))
WALK = [standing_at(x) for x in np.arange(0, 1.01, 0.25)]
ROBOT = {"robot_radius_m": 0.2, "robot_height_m": 0.5, "base_height_m": 0.5}


def walked(boxes, glass=(), poses=WALK):
    return map_of(CAMERA, [shot(T, boxes, glass) for T in poses], poses)


def cells(space, *places):
    return space.ground.grid[space.ground.cells_of(np.array(places))].tolist()


def drive(space, *xs, radius_m=0.2, **options):
    return check_path(space, np.outer(xs, (1.0, 0, 0)), radius_m, 0.5, **options)


def driven(saved):
    layer = layer_of(saved, **ROBOT)
    for x in np.arange(0, 1.01, 0.03):
        layer.drive(np.array([x, 0, 0.5]), is_base=False)
    return layer


def test_the_grid_has_free_floor_obstacles_and_what_they_hide():
    space = driven(walked([FLOOR, WALL, BOX])).finished()
    assert cells(space, (0, 0), (1.7, 0), (3, 1), (2.01, 0), (4.01, 1), (2.8, 0), (-0.5, 0), (4.5, 0)) == [
        0,
        0,
        0,
        100,
        100,
        -1,
        -1,
        -1,
    ]
    assert drive(space, 0, 1.7).outcome is Outcome.SAFE
    assert drive(space, 0, 1.7, radius_m=0.35).outcome is Outcome.UNKNOWN
    assert drive(space, 0, -0.5).outcome is Outcome.UNKNOWN
    check = drive(space, 0, 1, 1.5, 1.9)
    assert (check.outcome, check.first, check.last) == (Outcome.COLLISION, 2, 3)
    assert check.clearance_m == pytest.approx(-0.1, abs=0.03)


@pytest.mark.parametrize(("below", "cell"), [([((-9, -9, -2), (9, 9, -0.2))], 100), ([], -1)])
def test_a_drop_is_an_obstacle_and_one_that_gives_no_depth_is_unknown(below, cell):
    space = driven(walked([((-9, -9, -1), (2, 9, 0)), ((4, -9, -0.01), (5, 9, 3)), *below])).finished()
    assert cells(space, (1.8 if below else 1.0, 0), (2.1, 0), (2.4, 0)) == [0, cell, cell]
    assert drive(space, 0, 1.7 if below else 1.0).outcome is Outcome.SAFE
    assert drive(space, 0, 2.3).outcome is not Outcome.SAFE
    assert drive(space, 0, 2.5, allow_unknown=True).outcome is (Outcome.COLLISION if below else Outcome.SAFE)


def test_floor_without_depth_is_not_free():
    space = driven(walked([FLOOR, WALL], glass=[((2, -9, 0), (2.6, 9, 0.001))])).finished()
    assert cells(space, (1.4, 0), (2.3, 0), (3, 0)) == [0, -1, 0]


@pytest.mark.parametrize("glass", [((2, -1, 0), (2.01, 1, 2)), ((2, -0.01, 0), (2.02, 0.01, 2))])
def test_missing_depth_frees_nothing(glass):
    space = layer_of(walked([FLOOR, WALL], [glass])).finished()
    for z in np.arange(0.1, 0.7, 0.02):
        assert check_path(space, np.array([[2.005, 0, z]]), 0.0).outcome is Outcome.UNKNOWN


def test_a_tilted_map_held_in_the_hand_still_has_its_floor():
    saved, tilt = walked([FLOOR, WALL]), from_twist(np.array([0, 0, 7, 0, 0.035, 0.0]))
    space = layer_of(
        map_of(CAMERA, [k.frame for k in saved.keyframes], [tilt @ T for T in WALK]), robot_height_m=0.4
    ).finished()
    assert cells(space, (1.8, 0), (3.7, 0), (0, 0)) == [0, 0, -1]


def test_what_has_gone_is_cleared_but_not_from_much_further_away():
    near, far, front = standing_at(1), standing_at(-1.2), np.array([[2.0, 0, 0.3]])

    def is_there(*views):
        saved = map_of(CAMERA, [shot(T, [FLOOR, WALL, *boxes]) for T, boxes in views], [T for T, _ in views])
        layer = layer_of(saved)
        first = layer.finished().distances(front, allow_unknown=True).distance_m[0] < 0.05
        nudged = {id: from_twist(np.array([0, 0.1, 0, 0, 0, 0.0])) @ T for id, T in saved.snapshot.anchors.items()}
        assert layer.follow(saved.keyframes, replace(saved.snapshot, anchors=nudged))
        assert (layer.finished().distances(front, allow_unknown=True).distance_m[0] < 0.05) == first
        return first

    assert not is_there((near, [BOX]), (near, []))
    assert is_there((near, []), (near, [BOX]))
    assert is_there((near, [BOX]), (far, []))
    assert not is_there((far, [BOX]), (near, []))


@pytest.mark.parametrize("shift_m", [0.7, 5e6])
def test_a_loop_moves_the_layer_and_leaves_nothing_behind(shift_m):
    saved, T = walked([FLOOR, WALL, BOX]), from_twist(np.array([shift_m, 0.3, 0, 0, 0, 0.2]))
    layer, points = driven(saved), np.array([[1.7, 0, 0.3], [0, 0, 0.25], [3.5, 1, 0.4]])
    old, moved = layer.finished(), {id: T @ each for id, each in saved.snapshot.anchors.items()}
    assert layer.follow(saved.keyframes, saved.snapshot) == layer.waiting == 0
    assert layer.follow(saved.keyframes, replace(saved.snapshot, anchors=moved)) > 0.5
    assert not layer.space().distances(points[[0, 2]]).known.any()
    new = layer.finished()
    for allow_unknown in False, True:
        before, after = old.distances(points, allow_unknown), new.distances(transform(T, points), allow_unknown)
        np.testing.assert_allclose(after.distance_m, before.distance_m, atol=0.05)
    assert not new.distances(np.array([[0, 0, 0.25]])).known.any()


def test_a_fragment_counts_only_once_it_joins():
    saved, front = (
        map_of(
            CAMERA, [shot(T, [FLOOR, WALL, BOX]) for T in (WALK[0], standing_at(0, 5))], [WALK[0], standing_at(0, 5)]
        ),
        np.array([[1.5, 0, 0.3]]),
    )
    layer = layer_of(replace(saved, snapshot=replace(saved.snapshot, fragments={1: 1})))
    assert not layer.finished().distances(front).known
    layer.follow(saved.keyframes, saved.snapshot)
    assert layer.finished().distances(front).known


def test_the_layer_is_saved_with_the_map_and_its_robot(tmp_path):
    saved = walked([FLOOR, WALL, BOX])
    space = (layer := driven(saved)).finished()
    save_map(tmp_path / "map", replace(saved, space=layer.saved()))
    loaded = layer_of(load_map(tmp_path / "map"))
    assert (loaded.waiting, loaded.settings) == (0, space.settings)
    np.testing.assert_array_equal(loaded.space().ground.grid, space.ground.grid)
    smaller = layer_of(load_map(tmp_path / "map"), robot_radius_m=0.05)
    assert smaller.waiting == len(WALK)
    assert cells(smaller.finished(), (0.3, 0.01), (0.3, 0.16)) == [0, -1]


def test_a_correction_in_the_middle_of_a_rebuild_loses_no_obstacle():
    saved, shifts = walked([FLOOR, WALL, BOX]), from_twist(np.array([0, 0.5, 0, 0, 0, 0]))
    layer, anchors = driven(saved), dict(saved.snapshot.anchors)
    layer.finished()
    anchors[1] = from_twist(np.array([0, 0, 0, 0, 0, 0.3])) @ anchors[1]
    for each in anchors, {id: shifts @ T for id, T in saved.snapshot.anchors.items()}:
        layer.follow(saved.keyframes, replace(saved.snapshot, anchors=each))
    assert cells(layer.finished(), (2.01, 0.6), (2.01, -0.1)) == [100, 0]


def test_a_trench_is_not_bridged():
    floors = ((-9, -9, -0.01), (2, 9, 0)), ((2.14, -9, -0.01), (9, 9, 0))
    assert drive(driven(walked([*floors, WALL])).finished(), 1, 3).outcome is not Outcome.SAFE


def test_a_hall_deeper_than_the_sensors_range_is_free_from_a_low_camera():
    poses = [standing_at(x, height=0.25, pitch=0) for x in (0, 0.3, 0.6)]
    saved = walked([((-9, -9, -1), (20, 9, 0)), ((12, -20, 0), (13, 20, 9))], poses=poses)
    space = layer_of(saved, **ROBOT | {"base_height_m": 0.25}).finished()
    assert drive(space, 1.2, 3).outcome is Outcome.SAFE
    assert set(cells(space, *((x, 0.3) for x in np.arange(1.2, 3.2, 0.05)))) == {0}
    assert check_path(space, np.array([[2, 0, 3.0]]), 0.2, 0.5).outcome is Outcome.UNKNOWN


@pytest.mark.parametrize(("base_m", "others"), [(0.11, []), (0.0, [((1.6, 0.5, 0), (3.2, 1.6, 0.07))])])
def test_neither_a_high_base_nor_a_low_platform_hides_a_low_box(base_m, others):
    saved = walked([FLOOR, WALL, ((2, 0.1, 0), (2.2, 0.3, 0.15)), *others])
    layer = layer_of(replace(saved, poses={}), robot_height_m=0.5)
    layer.drive(np.array([0, 0, base_m]), is_base=True)
    assert cells(layer.finished(), (1.7, 0.2), (2.1, 0.2)) == [0, 100]
