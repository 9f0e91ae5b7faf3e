"""One wild stamp, and a reader that stops reading, leave tracking as it was."""

import os
import signal
import subprocess
import sys

import pytest
from robot import Robot, counter
from splat_slam.msg import Status

from splat_slam.ros.messages import time_message

READER = """
import os, signal, sys, rclpy
from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import PointCloud2
from splat_slam.msg import MapUpdate, Status
from splat_slam.ros import qos
rclpy.init()
node, heard = rclpy.create_node("reader", namespace=sys.argv[1]), set()
kinds = {"odometry": Odometry, "path": Path, "status": Status, "map_update": MapUpdate, "cloud": PointCloud2}
for name, kind in kinds.items():
    node.create_subscription(kind, name, lambda _, name=name: heard.add(name), qos.LATCHED if name == "cloud" else 1)
while not {"status", "cloud"} <= heard:
    rclpy.spin_once(node)
os.kill(os.getpid(), signal.SIGSTOP)
heard.clear()
while not {"odometry", "cloud"} <= heard:
    rclpy.spin_once(node)
"""


@pytest.fixture(scope="module")
def robot(new_rig):
    with new_rig() as rig:
        rig.start("slam_node")
        yield Robot(rig).connect()


def test_frames_pass_after_one_stamp_far_in_the_future(robot):
    robot.play(range(3))
    color, depth = robot.images(3)
    color.header.stamp = depth.header.stamp = time_message(robot.frames[3].stamp_ns + 10**17)
    robot.publish(color, depth)
    assert robot.play(range(4, 8)) == [Status.GOOD] * 4
    assert counter(robot.rig, "tracking", "stamps far in the future") == 1
    assert color.header.stamp not in [each.header.stamp for each in robot.odometry]


def test_a_reader_that_stalls_holds_up_nothing_and_then_gets_the_map(robot):
    rig = robot.rig
    robot.play([8])
    reader = subprocess.Popen([sys.executable, "-c", READER, rig.namespace])
    try:
        rig.wait_for(lambda: os.waitid(os.P_PID, reader.pid, os.WSTOPPED | os.WNOHANG), "the reader to stall")
        keyframes = counter(rig, "mapping", "keyframes")
        assert robot.play(range(9, 45)) == [Status.GOOD] * 36  # more than any queue holds
        rig.wait_for(lambda: counter(rig, "mapping", "keyframes") > keyframes)
        reader.send_signal(signal.SIGCONT)
        assert robot.play(range(45, 50)) == [Status.GOOD] * 5
        assert reader.wait(60) == 0
    finally:
        reader.kill()
        reader.wait()
