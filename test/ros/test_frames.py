"""Odometry, TF and the level map."""

import time
from dataclasses import replace

import numpy as np
import pytest
from nav_msgs.msg import Odometry, Path
from rcl_interfaces.srv import DescribeParameters
from robot import OPTICAL, Robot, complaint, difference, pixels
from splat_slam.msg import Status
from splat_slam.srv import Render

from splat_slam.geometry.pose import T_BODY_OPTICAL, from_position_quaternion, from_twist, invert, level_frame, to_twist
from splat_slam.ros.messages import pose_message, to_pose
from splat_slam.sensor.decode import numbers_of, to_ns

UP = np.array([0, 0, 1.0])


def transform_of(message):
    return from_position_quaternion(numbers_of(message.transform.translation, message.transform.rotation))


def level_base(T_world_camera):
    """On the floor, a little behind the camera."""
    T_world_base = level_frame(T_world_camera, UP, T_world_camera[:3, 2]) @ from_twist(
        np.array([-0.2, 0.1, 0, 0, 0, 0])
    )
    T_world_base[2, 3] = 0
    return T_world_base


def start(rig, **parameters):
    rig.start("tracking_node", parameters)
    return Robot(rig).connect()


def mounted(rig, **parameters):
    """A robot whose camera is fixed to its base, and the base's true poses."""
    robot = start(rig, base_frame="base", **parameters)
    T_base_camera = invert(level_base(robot.truth[0])) @ robot.truth[0]
    robot.broadcast("base", OPTICAL, T_base_camera)
    robot.settle()
    return robot, robot.truth @ invert(T_base_camera)


def test_with_no_parameters_and_no_transforms_the_floor_levels_the_map(rig):
    path, local, robot = rig.record(Path, "path"), rig.record(Odometry, "odometry/local"), start(rig)
    robot.play(range(30))
    message = robot.odometry_at(29)
    assert (message.header.frame_id, message.child_frame_id) == ("map", OPTICAL)
    assert (
        difference(robot.pose(29), invert(level_frame(robot.truth[0], UP, robot.truth[0, :3, 2])) @ robot.truth[29])
        < 0.02
    )
    assert robot.drift(0, 29) < 0.003

    rig.wait_for(lambda: robot.edge("map", "odom") and len(robot.edge("odom", OPTICAL)) == 30 and len(local) == 30)
    assert robot.edges() == {("map", "odom"), ("odom", OPTICAL)}
    assert (
        difference(
            transform_of(robot.edge("map", "odom")[-1]) @ transform_of(robot.edge("odom", OPTICAL)[-1]), robot.pose(29)
        )
        < 1e-6
    )
    assert difference(to_pose(local[-1].pose.pose), robot.pose(29)) < 1e-6
    rig.wait_for(lambda: to_ns(robot.edge("map", "odom")[-1].header.stamp) > robot.frames[29].stamp_ns + 0.19e9)
    rig.wait_for(lambda: path and difference(to_pose(path[-1].poses[-1].pose), robot.pose(29)) < 0.04)


def test_a_late_mount_is_waited_for_and_gives_the_bases_pose_and_twist(rig):
    robot = start(rig, base_frame="base")
    status = robot.send(*robot.images(0))
    assert (status.state, robot.odometry, robot.tf) == (Status.WAITING, [], [])
    assert f"no transform joins 'base' and '{OPTICAL}'" in status.message

    T_base_camera = invert(level_base(robot.truth[1])) @ robot.truth[1]
    robot.broadcast("base", OPTICAL, T_base_camera)
    robot.settle()
    robot.play(range(1, 20))
    bases, message = robot.truth @ invert(T_base_camera), robot.odometry_at(19)
    assert message.child_frame_id == "base"
    assert difference(robot.pose(19), invert(bases[1]) @ bases[19]) < 0.004
    linear, angular = message.twist.twist.linear, message.twist.twist.angular
    twist = [linear.x, linear.y, linear.z, angular.x, angular.y, angular.z]
    np.testing.assert_allclose(twist, to_twist(invert(bases[19]) @ bases[20]) * 30, atol=0.06)
    for covariance in message.pose.covariance, message.twist.covariance:
        assert (np.linalg.eigvalsh(covariance.reshape(6, 6)) > 0).all()


def test_an_upside_down_camera_on_a_pan_tilt_head_leaves_the_base_still_and_level(rig):
    rig.start("tracking_node", {"base_frame": "base"})
    robot = Robot(rig)
    robot.frames = [replace(f, color=f.color[::-1, ::-1], depth=f.depth[::-1, ::-1]) for f in robot.frames]
    T_base_cameras = invert(level_base(robot.truth[0])) @ robot.truth @ from_twist(np.array([0, 0, 0, 0, 0, np.pi]))
    robot.connect()
    for index in range(20):
        if index % 2 == 0:  # so every other image comes before its transform
            robot.broadcast("base", OPTICAL, T_base_cameras[index], index)
        robot.play([index])
    assert difference(robot.pose(17), np.eye(4)) < 0.004
    assert abs(robot.odometry_at(17).twist.twist.angular.z) < 0.06


def test_the_root_of_the_static_tree_is_the_base_by_default(rig):
    robot = start(rig)
    robot.broadcast("camera_link", OPTICAL, T_BODY_OPTICAL)
    robot.settle()
    robot.play(range(3))
    rig.wait_for(lambda: robot.edges() == {("map", "odom"), ("odom", "camera_link")})
    np.testing.assert_allclose((robot.pose(0) @ T_BODY_OPTICAL)[2, :3], robot.truth[0, 2, :3], atol=0.02)


@pytest.mark.parametrize("tf_mode", ["map_to_odom", "both"])
def test_the_robots_own_odometry_is_corrected_and_never_fought(rig, tf_mode):
    robot, bases = mounted(rig, tf_mode=tf_mode)
    drifting = [
        from_twist(np.array([5 + 0.01 * index, 0, 0, 0, 0, 1])) @ invert(bases[0]) @ T for index, T in enumerate(bases)
    ]
    for index in range(15):
        robot.broadcast("odom", "base", drifting[index], index)
        time.sleep(0.05)
        robot.play([index])
    rig.wait_for(lambda: robot.edge("map", "odom"))
    rig.wait_for(lambda: difference(transform_of(robot.edge("map", "odom")[-1]) @ drifting[14], robot.pose(14)) < 1e-6)
    assert len(robot.edge("odom", "base")) == 15
    if tf_mode == "both":
        assert "set tf_mode to map_to_odom" in complaint(
            rig, "tracking", "another node publishes the transform odom -> base"
        )


def test_a_broken_transform_is_ignored(rig):
    robot, _ = mounted(rig, tf_mode="map_to_odom")
    robot.broadcast("odom", "base", from_twist(np.array([np.nan, 0, 0, 0, 0, 0])), 0)
    complaint(rig, "tracking", "ignoring the transform odom -> base")
    assert robot.play(range(5)) == [Status.GOOD] * 5
    complaint(rig, "tracking", "waits for the robot's odometry")


def test_a_camera_fixed_to_the_map_makes_no_loop_of_frames(rig):
    robot = start(rig)
    robot.broadcast("map", OPTICAL, np.eye(4))
    robot.settle()
    robot.play(range(3))
    complaint(rig, "tracking", f"another node publishes the transform map -> {OPTICAL}")
    assert (robot.edges(), robot.odometry_at(2).child_frame_id) == (set(), OPTICAL)


def test_another_localiser_is_named(rig):
    robot = start(rig)
    robot.broadcast("map", "odom", np.eye(4))
    robot.settle()
    robot.play(range(3))
    complaint(rig, "tracking", "another node publishes the transform map -> odom")
    assert not robot.edge("map", "odom")


def test_mode_none_publishes_no_transforms(rig):
    robot = start(rig, tf_mode="none")
    robot.play(range(5))
    robot.settle()
    assert (len(robot.odometry), robot.tf) == (5, [])


def test_mapping_from_someone_elses_poses(rig):
    rig.start("slam_node", {"tf_mode": "external"})
    robot = Robot(rig).watch_keyframes().connect()
    assert "waiting for the camera's pose" in robot.send(*robot.images(0)).message
    for index in range(1, 30):
        robot.broadcast("map", OPTICAL, robot.truth[index], index)
        robot.play([index])
    assert difference(robot.pose(29), robot.truth[29]) < 1e-6
    assert robot.edges() == {("map", OPTICAL)}
    robot.wait_for_map("render")
    depth_m = pixels(rig.call(Render, "render", poses=[pose_message(robot.truth[15])]).depth[0])
    assert np.nanmedian(np.abs(depth_m - robot.frames[15].depth / 5000)) < 0.01


def test_two_robots_keep_apart(new_rig):
    with new_rig() as a, new_rig() as b:
        a.start("tracking_node", {"frame_prefix": "a/", "camera_frame": "a/optical"})
        b.start("tracking_node", {"frame_prefix": "b/", "camera_frame": "b/optical"})
        first, second = Robot(a).connect(), Robot(b).connect()
        for index in range(10):
            assert first.play([index]) + second.play([index + 40]) == [Status.GOOD] * 2
        assert max(first.drift(0, 9), second.drift(40, 49)) < 0.003
        assert (len(first.odometry), len(second.odometry)) == (10, 10)
        expected = {
            (f"{n}/{parent}", f"{n}/{child}") for n in "ab" for parent, child in [("map", "odom"), ("odom", "optical")]
        }
        a.wait_for(lambda: first.edges() == expected)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"base_frme": "base"}, "did you mean base_frame"),
        ({"tf_mode": "all"}, "tf_mode = 'all'"),
        ({"sensor": {"max_depth_m": -1}}, "max_depth_m"),
    ],
)
def test_a_mistyped_parameter_stops_the_node_with_one_line(rig, parameters, cause):
    child = rig.start("tracking_node", parameters)
    assert child.wait(60) == 1
    (line,) = rig.log(child).splitlines()
    assert cause in line


def test_parameters_are_described(rig):
    rig.start("tracking_node", {"sensor": {"max_depth_m": 4}})
    (described,) = rig.call(
        DescribeParameters, "tracking/describe_parameters", names=["sensor.max_depth_m"]
    ).descriptors
    assert "depth" in described.description
    assert described.read_only
