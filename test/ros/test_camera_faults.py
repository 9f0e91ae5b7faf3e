"""What cameras and their drivers do to the tracking node."""

import time

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from robot import Robot, complaint, counter, meet, pixels
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from splat_slam.msg import Status
from std_srvs.srv import SetBool

from splat_slam.ros import qos
from splat_slam.ros.messages import byte_field, image_message, time_message


@pytest.fixture
def robot(rig):
    rig.start("tracking_node")
    return Robot(rig).connect()


def test_a_silent_topic_is_named_with_the_topics_of_its_type(rig):
    rig.node.create_publisher(Image, "/camera/image_raw", 1)
    tracker, statuses = rig.start("tracking_node"), rig.record(Status, "status")
    message = complaint(rig, "tracking", f"{rig.namespace}/color/image is silent: nothing publishes it")
    assert "/camera/image_raw" in message
    rig.wait_for(lambda: statuses and "is silent" in statuses[-1].message)
    assert statuses[-1].state == Status.WAITING
    assert rig.log(tracker).count("color/image is silent") == 1


def test_a_late_best_effort_camera_with_one_latched_calibration_connects(rig):
    rig.start("tracking_node")
    rig.wait_for(lambda: rig.health("tracking"))
    robot = Robot(rig, image_qos=qos_profile_sensor_data, info_qos=qos.LATCHED)
    robot.calibrate()
    first = robot.connect(calibrate=False).play_until_good(range(50))  # the latched message follows the match
    assert robot.play(range(first + 1, first + 6)) == [Status.GOOD] * 5


def test_frames_wait_for_a_calibration_which_then_stays(rig):
    rig.start("tracking_node")
    robot = Robot(rig).connect(calibrate=False)
    status = robot.send(*robot.images(0))
    assert (status.state, "waiting for a calibration" in status.message) == (Status.WAITING, True)
    robot.calibrate()  # once, and stamped 0
    assert robot.play(range(1, 6)) == [Status.GOOD] * 5


def test_encodings_may_change_and_bad_images_are_dropped(rig, robot):
    def padded_bgra(color, depth):
        rows = np.pad(pixels(color)[..., [2, 1, 0, 0]].reshape(color.height, -1), ((0, 0), (0, 12)))
        color.encoding, color.step, color.data = "bgra8", rows.shape[1], byte_field(rows)

    def big_endian(color, depth):
        depth.encoding, depth.is_bigendian = "mono16", 1
        depth.data = byte_field(np.frombuffer(depth.data, np.uint16).byteswap())

    def floats_with_holes(color, depth):
        metres = np.frombuffer(depth.data, np.uint16).reshape(depth.height, -1) / np.float32(1000)
        metres[50:60], metres[100:110], metres[150:160], metres[200:210] = np.nan, np.inf, -np.inf, -1
        depth.encoding, depth.step, depth.data = "32FC1", 4 * depth.width, byte_field(metres)

    def saturated_depth(color, depth):
        np.frombuffer(depth.data, np.uint16)[:20_000] = 65535

    def short(color, depth):
        color.data = color.data[:1000]

    def unknown(color, depth):
        color.encoding = "nv24"

    changes = [padded_bgra, big_endian, floats_with_holes, saturated_depth, short, unknown, padded_bgra]
    statuses = []
    for index, change in enumerate(changes):
        change(*(images := robot.images(index)))
        statuses.append(robot.send(*images))
    assert [status.state for status in statuses] == [*[Status.GOOD] * 4, Status.WAITING, Status.WAITING, Status.GOOD]
    assert ("is short" in statuses[4].message, "'nv24'" in statuses[5].message) == (True, True)
    assert robot.drift(0, 6) < 0.003
    rig.wait_for(lambda: counter(rig, "tracking", "frames refused") == 2)


def test_an_implausible_depth_scale_is_named(robot):
    color, depth = robot.images(0)
    in_metres = np.frombuffer(depth.data, np.uint16).reshape(depth.height, -1) // 1000
    status = robot.send(color, image_message(depth.header, in_metres))
    assert (status.state, "depth_units_per_m" in status.message) == (Status.WAITING, True)


def test_stamps_15_ms_apart_pair_and_700_ms_apart_are_refused(rig, robot):
    assert [robot.send(*robot.images(index, 15_000_000)).state for index in range(5)] == [Status.GOOD] * 5
    for index in range(25, 60):
        robot.publish(*robot.images(index, 700_000_000))
        time.sleep(0.1)
    complaint(rig, "tracking", "depth is stamped +700 ms from colour")
    assert len(robot.odometry) == 5


def test_repeated_reordered_and_zero_stamps_are_dropped_and_counted(rig, robot):
    robot.play([0, 1, 3])
    zero = robot.images(4)
    zero[0].header.stamp = zero[1].header.stamp = time_message(0)
    for images in robot.images(3), robot.images(2), zero:
        robot.publish(*images)
    assert robot.play([5]) == [Status.GOOD]
    robot.settle()
    counts = [counter(rig, "tracking", name) for name in ("repeated stamps", "stamps out of order", "zero stamps")]
    assert (counts, len(robot.odometry)) == ([2, 1, 2], 4)


def test_a_flood_drops_old_frames_and_ends_on_the_newest(rig, robot):
    robot.play([0])
    for images in [robot.images(index) for index in range(1, 60)]:
        robot.publish(*images)
    robot.odometry_at(59)
    assert len(robot.odometry) < 45
    assert robot.drift(0, 59) < 0.005


def test_silence_is_stale_and_tracking_resumes(rig, robot):
    robot.play(range(3))
    rig.wait_for(lambda: robot.statuses[-1].state == Status.STALE)
    robot.settle()
    published = len(robot.tf)
    robot.settle()
    assert len(robot.tf) == published  # nothing is extrapolated
    assert robot.play([10]) == [Status.GOOD]


def test_pausing_ignores_frames(rig, robot):
    robot.play([0])
    assert rig.call(SetBool, "pause", data=True).success
    robot.publish(*robot.images(1))
    rig.wait_for(lambda: robot.statuses[-1].state == Status.PAUSED)
    robot.settle()
    rig.call(SetBool, "pause", data=False)
    assert robot.play([2]) == [Status.GOOD]
    robot.odometry_at(2)
    assert len(robot.odometry) == 2


def test_a_clock_that_is_ignored_is_named(rig, robot):
    rig.node.create_publisher(Clock, "/clock", 1)
    complaint(rig, "tracking", "use_sim_time is false")
    assert robot.play([0]) == [Status.GOOD]


def test_simulated_time_that_is_missing_or_paused_is_named_and_is_not_lost(rig):
    rig.start("tracking_node", {"use_sim_time": True})
    robot = Robot(rig).connect()
    complaint(rig, "tracking", "/clock is silent")
    clock = rig.node.create_publisher(Clock, "/clock", 1)
    meet(rig)
    for index in range(10):
        clock.publish(Clock(clock=time_message(robot.frames[index].stamp_ns)))
        robot.play([index])
    rig.wait_for(lambda: robot.statuses[-1].state == Status.PAUSED)
    assert "simulated time is paused" in robot.statuses[-1].message
    assert Status.LOST not in {status.state for status in robot.statuses}
