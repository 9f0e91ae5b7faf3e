"""Loss, fixes, fragments, loops and masks, through the nodes."""

import time
from itertools import pairwise

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovariance, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry, Path
from rclpy.duration import Duration
from robot import Robot, complaint, counter, difference, pixels
from scenes import restamped, room
from sensor_msgs.msg import Image
from splat_slam.msg import Keyframe, Status
from splat_slam.srv import Relocalize, Render
from std_srvs.srv import Trigger

from splat_slam.geometry.pose import from_twist, invert
from splat_slam.io.map_file import save_map
from splat_slam.ros import qos
from splat_slam.ros.map_messages import to_keyframe
from splat_slam.ros.messages import camera_message, header, image_message, pose_message, to_pose
from splat_slam.sensor.decode import to_ns
from splat_slam.sensor.frame import MASKED

GOOD, LOST, ADRIFT = Status.GOOD, Status.LOST, Status.ADRIFT


def start(rig, *executables, way=range(240), **parameters):
    """The robot's frames are those of the room, in the given order."""
    children = [rig.start(f"{name}_node", parameters) for name in executables]
    robot = Robot(rig, frames=240).watch_keyframes().connect()
    robot.frames, robot.truth = restamped([robot.frames[index] for index in way]), robot.truth[list(way)]
    rig.wait_for(lambda: rig.health("mapping").get("ready"))
    return robot, children


@pytest.fixture
def map_file(mapped_room, tmp_path):
    save_map(tmp_path / "given.splatmap", mapped_room[2])
    return tmp_path / "given.splatmap"


def test_a_covered_lens_an_unplugged_camera_and_a_looping_bag(rig):
    robot, _ = start(rig, "slam", way=range(0, 240, 2))
    color, depth = robot.images(0)
    blank = [type(each.data)("B", bytes(len(each.data))) for each in (color, depth)]
    color.data, depth.data = blank
    assert robot.send(color, depth).state == LOST
    assert robot.play(range(1, 60)) == [GOOD] * 59
    for index in range(60, 64):
        color, depth = robot.images(index)
        color.data, depth.data = blank
        assert robot.send(color, depth).state == LOST
    assert robot.play(range(64, 100)) == [GOOD] * 36

    rig.wait_for(lambda: robot.statuses[-1].state == Status.STALE)
    assert to_ns(robot.odometry[-1].header.stamp) == robot.frames[99].stamp_ns
    assert robot.play(range(100, 120)) == [GOOD] * 20

    first_time = [robot.pose(index) for index in range(5, 30)]
    robot.wait_for_map("tracking")
    for index in range(4):  # a few stamps from the past are only out of order
        robot.publish(*robot.images(index))
        time.sleep(0.05)
    robot.odometry.clear()
    robot.play([4])
    found = robot.play_until_good(range(5, 30))
    assert difference(robot.pose(found), first_time[found - 5]) < 0.01
    assert counter(rig, "tracking", "jumps back in time") == 1


def test_a_restarted_tracker_finds_itself_in_the_mappers_map(rig):
    robot, (tracker, _) = start(rig, "tracking", "mapping")
    robot.play(range(60))
    robot.wait_for_map("tracking")
    epoch = rig.health("mapping")["map epoch"]
    tracker.kill()
    restarted = rig.start("tracking_node")
    rig.wait_for(lambda: "Tracking on" in rig.log(restarted))
    rig.wait_for(lambda: robot.statuses[-1].state == Status.WAITING)
    robot.connect()
    rig.wait_until_settled("tracking")
    assert robot.play(range(robot.play_until_good(range(70, 95)) + 1, 130))[-30:] == [GOOD] * 30
    assert robot.drift(0, 129) < 0.01
    robot.wait_for_map("tracking")
    assert rig.health("mapping")["map epoch"] == epoch
    assert int(rig.health("mapping")["keyframes"]) > 8


def test_a_fragment_gives_only_local_odometry_until_it_joins_and_then_everything_moves_together(rig):
    local, paths = rig.record(Odometry, "odometry/local"), rig.record(Path, "path")
    robot, _ = start(rig, "slam", way=[*range(30), *range(239, 10, -2)])
    states = robot.play(range(75))
    assert (states[29], states[30], states[-1]) == (GOOD, LOST, ADRIFT)
    assert "not joined" in complaint(rig, "tracking", "adrift")
    assert len(robot.odometry) == 30 < len(local)
    corrections = len(robot.edge("map", "odom"))
    robot.play([75])
    robot.settle()
    assert len(robot.edge("map", "odom")) == corrections

    for index in range(76, 145, 4):
        states += robot.play(range(index, min(index + 4, 145)))
        if states[-1] != GOOD:
            robot.wait_for_mapper()
    assert states[-1] == GOOD
    assert robot.drift(0, 144) < 0.01
    steps = [difference(to_pose(a.pose.pose), to_pose(b.pose.pose)) for a, b in pairwise(local)]
    assert max(steps) < 0.08
    robot.wait_for_map("render", "tracking")
    assert (rig.health("mapping")["loops"], rig.health("mapping")["fragments adrift"]) == ("1", "0")
    unjoined = robot.pose(0) @ invert(robot.truth[0]) @ robot.truth[70]
    depth_m = pixels(rig.call(Render, "render", poses=[pose_message(unjoined)]).depth[0])
    assert np.nanmedian(np.abs(depth_m - robot.frames[70].depth / 5000)) < 0.02
    paths.clear()
    assert difference(to_pose(rig.wait_for(lambda: paths)[0].poses[-1].pose), robot.pose(144)) < 0.1


def test_localising_never_changes_the_map_and_checks_each_initial_pose(rig, map_file):
    hints, before = (
        rig.node.create_publisher(PoseWithCovarianceStamped, "/initialpose", qos.POSES),
        map_file.read_bytes(),
    )
    robot, _ = start(rig, "slam", map_file=str(map_file), localize=True)
    rig.wait_until_settled("tracking")
    version, truth = rig.health("mapping")["map version"], invert(robot.truth[0]) @ robot.truth
    robot.play(range(robot.play_until_good(range(10, 35)) + 1, 40))
    assert difference(robot.pose(39), truth[39]) < 0.01

    def hint(shift_m, indices, outcome):
        T_map_base = truth[indices[0]] @ from_twist(np.array([shift_m, 0, 0, 0, 0.3, 0]))
        pose, before = PoseWithCovariance(pose=pose_message(T_map_base)), rig.health("tracking").get(outcome)
        hints.publish(PoseWithCovarianceStamped(header=header(0, "map"), pose=pose))
        for index in indices:
            assert robot.play([index]) == [GOOD]
            assert difference(robot.pose(index), truth[index]) < 0.01
            robot.wait_for_fix()
            if rig.health("tracking").get(outcome) != before:
                break

    robot.settle()
    fixes = counter(rig, "tracking", "relocalizations")
    for shift_m, first, outcome, now in (
        (5.0, 40, "initial poses rejected", fixes),
        (0.5, 55, "relocalizations", fixes + 1),
    ):
        hint(shift_m, range(first, first + 15), outcome)
        assert (counter(rig, "tracking", "initial poses rejected"), counter(rig, "tracking", "relocalizations")) == (
            1,
            now,
        )

    assert "localize is set" in rig.call(Trigger, "reset").message
    assert not robot.keyframes
    assert (rig.health("mapping")["map version"], map_file.read_bytes()) == (version, before)
    assert not (rig.folder / "maps").exists()


def test_the_relocalize_service(rig, map_file):
    rig.start("mapping_node", {"map_file": str(map_file), "autosave_s": 0.0})
    rig.wait_for(lambda: rig.health("mapping").get("ready"))
    robot = Robot(rig)

    def ask(**fields):
        color, depth = robot.images(25)
        camera = camera_message(color.header, robot.recording.camera)
        return rig.call(Relocalize, "relocalize", **{"color": color, "depth": depth, "camera": camera, **fields})

    assert difference(to_pose(ask().pose), invert(robot.truth[0]) @ robot.truth[25]) < 0.01
    assert "depth:" in ask(depth=Image()).message
    assert "radius_m" in ask(radius_m=-1.0).message
    robot.frames = room(frames=40, seed=1)[1]
    assert ((answer := ask()).success, answer.found) == (True, False)


def test_a_mask_that_was_latched_earlier_is_honoured(rig):
    mask, keyframes = np.zeros((60, 80, 3), np.uint8), rig.record(Keyframe, "keyframe")
    mask[30:, :20] = 255
    publisher = rig.node.create_publisher(Image, "mask", qos.LATCHED)
    publisher.publish(image_message(header(0, ""), mask))
    rig.start("tracking_node")
    robot = Robot(rig).connect()

    def durabilities():
        return [each.qos_profile.durability for each in rig.node.get_subscriptions_info_by_topic(publisher.topic_name)]

    rig.wait_for(lambda: durabilities() == [qos.LATCHED.durability] and publisher.get_subscription_count())
    assert publisher.wait_for_all_acked(Duration(seconds=60))
    robot.settle()
    robot.play([0])
    depth = to_keyframe(rig.wait_for(lambda: keyframes)[0]).frame.unpacked().depth
    np.testing.assert_array_equal(depth == MASKED, mask[..., 0].repeat(4, 0).repeat(4, 1) > 0)
