"""Late starts, kills, resets, saves and exits."""

import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from robot import Robot, complaint, counter, difference, meet, pixels
from rosgraph_msgs.msg import Clock
from splat_slam.srv import LoadMap, Render, SaveMap
from std_srvs.srv import Trigger

from splat_slam import msg
from splat_slam.geometry.pose import invert
from splat_slam.io.map_file import load_map, save_map
from splat_slam.map.keyframe import WORLD
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk
from splat_slam.ros import qos
from splat_slam.ros.messages import pose_message, to_pose
from splat_slam.sensor.decode import to_ns
from splat_slam.splats.table import with_degree

GOOD = msg.Status.GOOD


def assert_renderer_has_the_mappers_map(robot, *indices):
    saved = load_map(Path(robot.rig.call(SaveMap, "save_map", path="check", overwrite=True).path))
    for index in indices:
        response = robot.rig.call(Render, "render", poses=[pose_message(robot.pose(index))])
        expected = Renderer(Replica(saved.snapshot)).view(to_pose(pose_message(robot.pose(index))), saved.camera)
        assert (response.map_epoch, response.map_version) == (saved.snapshot.epoch, saved.snapshot.sequence)
        assert response.coverage[0] > 0.9
        np.testing.assert_allclose(pixels(response.depth[0]), expected.depth_m, atol=1e-4)
    return saved


def start(rig, *executables, **parameters):
    children = [rig.start(f"{name}_node", parameters) for name in executables]
    robot = Robot(rig, frames=120).watch_keyframes().connect()
    return robot, robot.keyframes, children


def test_a_renderer_that_starts_late_stalls_or_is_killed_ends_with_the_same_map(rig):
    robot, _, _ = start(rig, "tracking", "mapping")
    robot.play(range(40))
    robot.wait_for_map()
    renderer = rig.start("render_node")
    robot.wait_for_map("render")
    assert_renderer_has_the_mappers_map(robot, 5)

    renderer.send_signal(signal.SIGSTOP)
    robot.play(range(40, 80))
    robot.wait_for_map()
    time.sleep(5)  # so that heartbeats push the updates out of every queue
    renderer.send_signal(signal.SIGCONT)
    robot.wait_for_map("render")
    assert counter(rig, "render", "snapshots fetched") > 1
    assert_renderer_has_the_mappers_map(robot, 75)

    renderer.kill()
    assert robot.play(range(80, 120)) == [GOOD] * 40
    rig.start("render_node")
    robot.wait_for_map("render")
    assert_renderer_has_the_mappers_map(robot, 5, 115)


@pytest.mark.parametrize("autosave_s", [0.0, 0.5, 1000.0])
def test_a_killed_mapper_catches_up_and_no_map_is_lost(rig, autosave_s):
    robot, keyframes, (_, mapper, _) = start(rig, "tracking", "mapping", "render", autosave_s=autosave_s)
    robot.play(range(50))
    robot.wait_for_map("render")
    mapper.kill()
    assert robot.play(range(50, 90)) == [GOOD] * 40
    assert rig.call(Render, "render", poses=[pose_message(robot.pose(5))]).coverage[0] > 0.95

    complaint(rig, "tracking", "without the mapping node")
    restarted = rig.start("mapping_node", {"autosave_s": autosave_s})
    assert robot.play(range(90, 120)) == [GOOD] * 30
    rig.wait_for(lambda: int(rig.health("mapping").get("keyframes", 0)) > 10)
    robot.wait_for_map("render", "tracking")
    saved = assert_renderer_has_the_mappers_map(robot, 0, 60, 115)
    assert sorted(saved.snapshot.anchors) == list(range(keyframes[-1].id + 1))
    assert len(saved.poses) > 100
    assert ("Resuming" in rig.log(restarted)) == (autosave_s > 0)
    assert robot.drift(0, 119) < 0.01


def test_a_mapper_that_began_from_a_file_resumes_its_later_work(rig, mapped_room, tmp_path):
    save_map(tmp_path / "given.splatmap", mapped_room[2])
    parameters = {"map_file": str(tmp_path / "given.splatmap")}
    robot, _, _ = start(rig, "tracking", "render", **parameters)
    assert "waiting for the mapping node" in robot.send(*robot.images(9)).message
    mapper = rig.start("mapping_node", parameters)
    rig.wait_for(lambda: rig.health("tracking").get("map epoch"))
    robot.play_until_good(range(10, 40))
    robot.play(range(40, 120))
    robot.wait_for_map("render")
    mapper.kill()
    complaint(rig, "render", "without the mapping node")
    restarted = rig.start("mapping_node", parameters)
    rig.wait_for(lambda: "Resuming" in rig.log(restarted))
    robot.wait_for_map("render")
    assert_renderer_has_the_mappers_map(robot, 40, 115)


def test_a_map_that_cannot_be_saved_is_not_dropped_silently(rig, tmp_path):
    (tmp_path / "file").touch()
    robot, keyframes, (child,) = start(rig, "slam", map_folder=str(tmp_path / "file" / "maps"))
    robot.play([0])
    complaint(rig, "mapping", "cannot save the map")
    assert not rig.call(SaveMap, "save_map", path="~nobody/a").success
    assert [rig.call(Trigger, "reset").success for _ in range(2)] == [False, True]
    rig.wait_until_settled("tracking")
    robot.play([1])
    rig.wait_for(lambda: len(keyframes) > 1 and rig.health("mapping").get("keyframes") == "1")
    child.terminate()
    assert child.wait(60) == 1
    assert "slam_node: cannot save the map" in rig.log(child)


def test_a_reset_discards_earlier_keyframes_and_keeps_the_old_map_on_disk(rig):
    local = rig.record(Odometry, "odometry/local")
    robot, keyframes, _ = start(rig, "slam")
    robot.play(range(40))
    robot.wait_for_map("tracking")
    old_keyframe, old_pose = keyframes[0], robot.pose(39)
    response = rig.call(Trigger, "reset")
    assert len(load_map(Path(response.message.partition(" is in ")[2])).keyframes) == keyframes[-1].id
    late = rig.node.create_publisher(msg.Keyframe, "keyframe", qos.KEYFRAMES)
    rig.wait_for(lambda: late.get_subscription_count() == 2)
    late.publish(old_keyframe)
    assert counter(rig, "mapping", "keyframes of another map") == 1
    rig.wait_until_settled("render", "tracking")
    assert "no map yet" in rig.call(Render, "render", poses=[pose_message(old_pose)]).message

    robot.play(range(100, 110))
    robot.wait_for_map("render")
    saved = assert_renderer_has_the_mappers_map(robot, 105)
    assert min(keyframe.frame.stamp_ns for keyframe in saved.keyframes) == robot.frames[100].stamp_ns
    assert difference(to_pose(local[39].pose.pose), to_pose(local[40].pose.pose)) < 1e-9


def as_if_refined(saved):
    """With harmonics, and a guess that hangs in front of the first camera."""
    snapshot, guess = saved.snapshot, np.float32([[0, 0, 0.5, 1, 0, 0, 0, -4, -4, -4, 9, 1, 0, 0]]).T
    chunks = [Chunk.pack(c.id, c.version, c.anchor_id, with_degree(c.table, 2)) for c in snapshot.chunks]
    chunks.append(replace(Chunk.pack(999, 0, WORLD, with_degree(guess, 2)), is_guess=True))
    return replace(saved, snapshot=replace(snapshot, chunks=tuple(chunks)))


def test_a_loaded_map_is_served_found_again_and_continued(rig, mapped_room, tmp_path):
    save_map(tmp_path / "given.splatmap", as_if_refined(mapped_room[2]))
    before = (tmp_path / "given.splatmap").read_bytes()
    robot, _, _ = start(rig, "slam")
    assert "No such file" in rig.call(LoadMap, "load_map", path="nothing").message
    assert "no map to save" in rig.call(SaveMap, "save_map").message
    assert rig.call(LoadMap, "load_map", path=str(tmp_path / "given.splatmap")).success
    rig.wait_until_settled("render", "tracking")
    first = rig.call(Render, "render", poses=[pose_message(np.eye(4))])
    assert first.coverage[0] > 0.95
    assert pixels(first.color[0])[120, 160, 1] < 10 and pixels(first.depth[0])[120, 160] > 1

    robot.play_until_good(range(10, 40))
    assert robot.play(range(40, 120)) == [GOOD] * 80
    assert difference(robot.pose(119), invert(robot.truth[0]) @ robot.truth[119]) < 0.01
    robot.wait_for_map("render")
    assert_renderer_has_the_mappers_map(robot, 40, 115)
    assert (tmp_path / "given.splatmap").read_bytes() == before

    assert rig.call(SaveMap, "save_map", path="floor 2/é").path == str(rig.folder / "maps" / "floor 2" / "é.splatmap")
    assert "already exists" in rig.call(SaveMap, "save_map", path="floor 2/é").message
    for outside in "../escaped", str(tmp_path / "given.splatmap"):
        assert "outside the map_folder" in rig.call(SaveMap, "save_map", path=outside, overwrite=True).message


@pytest.mark.parametrize(
    ("executables", "signals"), [(["slam"], [signal.SIGINT] * 2), (["tracking", "mapping", "render"], [signal.SIGTERM])]
)
def test_a_stop_is_clean_and_saves_the_map(rig, executables, signals):
    robot, keyframes, children = start(rig, *executables)
    robot.play(range(40))
    robot.wait_for_mapper()
    for each in signals:
        for child in children:
            child.send_signal(each)
        time.sleep(0.05)
    assert [child.wait(60) for child in children] == [0] * len(children)
    assert not any("Traceback" in rig.log(child) for child in children)
    (autosave,) = (rig.folder / "maps").iterdir()
    assert load_map(autosave).snapshot.last_keyframe_id == keyframes[-1].id


def test_the_player_feeds_the_nodes_with_its_clock_and_exits(rig, room_folder):
    odometry = rig.record(Odometry, "odometry")
    rig.start("tracking_node", {"use_sim_time": True})
    meet(rig)
    clock = rig.record(Clock, "/clock")
    player = rig.start("play_node", {"play": {"recording": str(room_folder), "clock": True, "speed": 0.25}})
    assert player.wait(120) == 0
    rig.wait_for(lambda: to_ns(clock[-1].clock) == to_ns(odometry[-1].header.stamp) == 1_633_333_000)
    assert len(odometry) > 10
