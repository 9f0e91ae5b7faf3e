import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovariance
from nav_msgs.msg import Odometry
from robot import OPTICAL, Robot, complaint
from sensor_msgs.msg import Imu
from splat_slam.msg import Status

from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist, invert
from splat_slam.ros.messages import header, image_message, pose_message, vector_message

MOUNT = from_twist(np.array([0.2, 0, 0.4, 0, 0.2, 0])) @ T_BODY_OPTICAL


def test_odometry_carries_a_covered_camera_and_a_jump_in_it_is_gated(rig):
    rig.start("tracking_node", {"base_frame": "base"})
    robot, wheels = Robot(rig), rig.node.create_publisher(Odometry, "odom_prior", 10)
    robot.connect().broadcast("base", OPTICAL, MOUNT)
    robot.settle()

    def report(index):
        T = from_twist(np.array([5.0 * (index >= 10), 0, 0, 0, 0, 0])) @ robot.truth[index] @ invert(MOUNT)
        stamp, pose = header(robot.frames[index].stamp_ns, "odom"), PoseWithCovariance(pose=pose_message(T))
        wheels.publish(Odometry(header=stamp, child_frame_id="base", pose=pose))

    report(0)
    states = []
    for index in range(59):
        report(index + 1)
        color, depth = robot.images(index)
        if 20 <= index < 50:
            color = image_message(color.header, 0 * robot.frames[index].color)
            depth = image_message(depth.header, 0 * robot.frames[index].depth)
        states.append(robot.send(color, depth).state)
        if index == 12:
            assert "jumps" in complaint(rig, "tracking", "odometry")
    assert states == [Status.GOOD] * 20 + [Status.WEAK] * 30 + [Status.GOOD] * 9
    for index in 49, 58:
        true = MOUNT @ invert(robot.truth[0]) @ robot.truth[index] @ invert(MOUNT)
        np.testing.assert_allclose(robot.pose(index), true, atol=0.02)


def test_the_imu_levels_a_robot_that_starts_on_a_ramp(rig):
    rig.start("tracking_node", {"base_frame": "base"})
    robot, imu = Robot(rig), rig.node.create_publisher(Imu, "imu", 10)
    robot.connect().broadcast("base", OPTICAL, MOUNT)
    robot.broadcast("base", "imu", from_twist(np.array([0, 0, 0, np.pi, 0, 0])))
    up = np.array([np.sin(0.15), 0, np.cos(0.15)])
    force = vector_message(9.81 * up * (1, -1, -1))
    for before_ns in 20_000_000, 10_000_000, 0:  # best effort promises no single one
        imu.publish(Imu(header=header(robot.frames[0].stamp_ns - before_ns, "imu"), linear_acceleration=force))
        robot.settle()
    robot.play([0])
    assert robot.pose(0)[2, :3] == pytest.approx(up, abs=1e-3)
