"""Bags that are whole, but whose names, clocks or other topics are odd."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from drivers import PLAIN, Form, header, pose_fields, write_bag

from splat_slam.config.load import build_settings
from splat_slam.datasets.bag import realsense
from splat_slam.datasets.bag.reader import Bag
from splat_slam.datasets.open import open_recording
from splat_slam.errors import InputError
from splat_slam.sensor.frame import Frame
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames

START_NS, STEP_NS, ODOMETRY = 10**10, 100_000_000, "nav_msgs/msg/Odometry"


def log(count, depth_lead_ns=0):
    (base,), stamps_ns = sample_frames(1), range(START_NS, START_NS + count * STEP_NS, STEP_NS)
    frames = (Frame(ns, base.color, ns + depth_lead_ns, base.depth, base.depth_unit_m) for ns in stamps_ns)
    return list(Form(PLAIN, SAMPLE_CAMERA).log(frames))


def without_last_depth(messages, count):
    last_ns = messages[-1][0] - count * STEP_NS
    return [each for each in messages if each[1][0] != PLAIN.depth or each[0] <= last_ns]


def opened(path, **settings):
    return open_recording(path, build_settings({"input": settings}))


def notes(recording):
    return "\n".join(recording.notes)


@pytest.mark.parametrize("name", ["walk.bag", "run #2?", "a%20b"])
def test_any_name_serves_for_a_ros2_folder(tmp_path, name):
    bag = write_bag(tmp_path / "bag", log(2), "sqlite3").rename(tmp_path / name)
    assert len(opened(bag).stamps_ns) == len(opened(bag / "bag.db3").stamps_ns) == 2


def test_an_odd_definition_on_another_topic_does_no_harm(tmp_path):
    bag = write_bag(tmp_path / "bag", [*log(2), (2 * START_NS, ("/text", "std_msgs/msg/String", {}))], "sqlite3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoded_message_definition='?' WHERE topic_type LIKE 'std%'")
    assert len(opened(bag).stamps_ns) == 2


def test_depth_on_another_clock_is_refused_unless_it_only_came_late(tmp_path):
    bag = write_bag(tmp_path / "apart", without_last_depth(log(12, 703_000_000), 1))
    with pytest.raises(InputError, match=r"depth is stamped \+700 ms"):
        opened(bag)
    assert "stamps are trusted" in notes(opened(bag, max_pair_gap_s=0.02))
    late = [(log_ns + 7 * STEP_NS * (message[0] == PLAIN.depth), message) for log_ns, message in log(3)]
    assert opened(write_bag(tmp_path / "late", sorted(late, key=lambda each: each[0]))).dropped_frames == 0


def test_depth_that_stops_is_named(tmp_path):
    recording = opened(write_bag(tmp_path / "bag", without_last_depth(log(6), 2)))
    assert f"dropping 2 of 6 colour images, as none of the 4 on {PLAIN.depth}" in notes(recording)


@pytest.mark.parametrize("lead_ns", [0, 100 * 10**9])
def test_odometry_on_another_clock_is_named(tmp_path, lead_ns):
    messages, pose = log(3), {"pose": pose_fields(np.eye(4), ("position", "orientation"))}
    for ns in range(START_NS, START_NS + 4 * STEP_NS, STEP_NS):
        fields = {"header": header(ns + lead_ns, "odom"), "child_frame_id": PLAIN.root, "pose": pose}
        messages.append((ns, ("/odom", ODOMETRY, fields)))
    recording = opened(write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[0])))
    assert ("/odom is of no use for 3 of 3 frames" in notes(recording)) == bool(lead_ns)


def test_a_calibration_whose_p_alone_changes_is_followed(tmp_path):
    messages = log(2)
    info = [fields for _, (topic, _, fields) in messages if topic == "/camera/color/camera_info"][-1]
    info["p"] = info["p"] * [[1.5, 1, 1, 1], [1, 1.5, 1, 1], [1, 1, 1, 1]]
    recording = opened(write_bag(tmp_path / "bag", messages), rectified=True)
    assert not np.array_equal(recording.read(0).color, recording.read(1).color)


def test_damaged_extras_of_the_realsense_sdk_are_passed_over(tmp_path):
    sensor = "/device_0/sensor_0"
    extras = {"Depth_0/tf/0": "geometry_msgs/msg/Transform", "option/Depth Units/value": "std_msgs/msg/Float32"}
    messages = [(1, (f"{sensor}/{name}", kind, b"\0")) for name, kind in extras.items()]
    bag, depth = Bag(write_bag(tmp_path / "bag", messages, "ros1")), f"{sensor}/Depth_0/image/data"
    assert (realsense.mount_of(bag, depth), realsense.depth_units_per_m(bag, depth)) == (None, None)
