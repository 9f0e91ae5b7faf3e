"""The three nodes together, with a finished map: what planners and operators get."""

import cv2
import numpy as np
import pytest
from command import splat_slam
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from rclpy.qos import QoSProfile
from robot import OPTICAL, Robot, meet, pixels
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from splat_slam.srv import Render, SaveMap
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from splat_slam import msg
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist, invert, transform
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.trajectory import write_trajectory
from splat_slam.ros import qos
from splat_slam.ros.messages import header, pose_message

SMALL = {"width": 101, "height": 75, "k": np.array([262.5, 0, 49.5, 0, 262.5, 37.5, 0, 0, 1])}


@pytest.fixture(scope="module")
def robot(new_rig):
    with new_rig() as rig:
        for name in "tracking_node", "mapping_node", "render_node":
            rig.start(name)
        robot = Robot(rig, frames=120)
        robot.updates = rig.record(msg.MapUpdate, "map_update")
        robot.watch_keyframes().connect().play(range(100))
        robot.wait_for_map("render", "tracking")
        yield robot


def render(robot, *poses, **fields):
    return robot.rig.call(Render, "render", poses=list(map(pose_message, poses)), **fields)


def test_a_batch_shows_the_room_from_one_version(robot):
    indices = 5, 45, 85
    response = render(robot, *map(robot.pose, indices))
    assert response.success
    assert str(response.map_version) == robot.rig.health("mapping")["map version"]
    for place, index in enumerate(indices):
        frame, depth_m = robot.frames[index], pixels(response.depth[place])
        assert np.abs(pixels(response.color[place]) - frame.color.astype(int)).mean() < 5
        assert np.nanmedian(np.abs(depth_m - frame.depth / 5000)) < 0.01
        assert np.array_equal(np.isnan(depth_m), pixels(response.opacity[place]) <= 0.5)
        assert 0.95 < response.coverage[place] == pytest.approx(np.isfinite(depth_m).mean())


def test_it_equals_the_command_line(robot, tmp_path):
    saved = robot.rig.call(SaveMap, "save_map")
    write_trajectory(tmp_path / "poses.txt", Trajectory.of({10**9: robot.pose(30)}))
    splat_slam("render", saved.path, "--poses", tmp_path / "poses.txt", "--out", tmp_path)
    response = render(robot, robot.pose(30))
    color, depth_mm = (cv2.imread(tmp_path / kind / "1.000000.png", cv2.IMREAD_UNCHANGED) for kind in ("rgb", "depth"))
    assert np.abs(pixels(response.color[0]) - color[..., ::-1].astype(int)).max() <= 1
    assert np.abs(np.nan_to_num(pixels(response.depth[0])) * 1000 - depth_mm).max() <= 1


def test_other_intrinsics_frames_and_axes(robot):
    whole, T_map_dock = pixels(render(robot, robot.pose(30)).depth[0]), from_twist(np.array([1, 2, 3, 0.1, 0.2, 2.0]))
    robot.broadcast("map", "dock", T_map_dock)
    robot.settle("render")
    T_dock_body = invert(T_map_dock) @ robot.pose(30) @ invert(T_BODY_OPTICAL)
    part = render(robot, T_dock_body, frame_id="dock", body_axes=True, camera=CameraInfo(**SMALL))
    assert np.nanmedian(np.abs(pixels(part.depth[0]) - whole[82:157, 110:211])) < 1e-4


def test_the_robots_frame_is_refused_once_its_pose_has_stopped(robot):
    robot.rig.wait_for(lambda: "has stopped" in render(robot, np.eye(4), frame_id=OPTICAL).message)


def test_a_view_of_nothing_is_unknown(robot):
    response = render(robot, from_twist(np.array([0, 0, 50.0, 0, 0, 0])))
    assert (response.success, list(response.coverage)) == (True, [0])
    assert np.isnan(pixels(response.depth[0])).all()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"poses": []}, "1 to 64 poses"),
        ({"poses": [Pose()] * 65}, "1 to 64 poses"),
        ({"poses": [Pose(), Pose(orientation=Quaternion(w=0.0))]}, "pose 1: the quaternion"),
        ({"poses": [Pose(orientation=Quaternion(x=float("nan")))]}, "not finite"),
        ({"frame_id": "moon"}, "'moon'"),
        ({"camera": CameraInfo(**SMALL | {"width": 100_000, "height": 100_000})}, "8192"),
        (
            {"camera": CameraInfo(width=4000, height=4000, k=np.array([3e3, 0, 2e3, 0, 3e3, 2e3, 0, 0, 1]))},
            "max_pixels",
        ),
        ({"camera": CameraInfo(**SMALL, d=[0.0, 0.0, 50.0, 50.0, 0.0])}, "lens"),
        ({"camera": CameraInfo(width=64, height=48)}, "focal lengths"),
        ({"camera": CameraInfo(**SMALL, distortion_model="omni")}, "omni"),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(robot, fields, cause):
    response = robot.rig.call(Render, "render", **{"poses": [Pose()]} | fields)
    assert (response.success, response.color) == (False, [])
    assert cause in response.message


def test_updates_are_numbered_and_bounded(robot):
    parts = [message for message in robot.updates if message.part_count]
    assert max(sum(len(chunk.data) for chunk in part.chunks) for part in parts) <= 1_000_000
    assert set(np.diff([part.sequence for part in parts if part.part == 0])) == {1}


def test_a_late_viewer_gets_the_cloud_and_the_keyframes(robot):
    clouds, graphs = (
        robot.rig.record(PointCloud2, "cloud", qos.LATCHED),
        robot.rig.record(MarkerArray, "graph", qos.LATCHED),
    )
    robot.rig.wait_for(lambda: clouds and graphs)
    cloud, (marker,) = clouds[-1], graphs[-1].markers
    assert [(field.name, field.offset) for field in cloud.fields] == [("x", 0), ("y", 4), ("z", 8), ("rgb", 12)]
    points = np.frombuffer(cloud.data, [("xyz", "3f4"), ("bgr", "3u1"), ("unused", "u1")])
    assert 3000 < len(points) < int(robot.rig.health("mapping")["gaussians"])
    in_room = transform(robot.truth[0] @ invert(robot.pose(0)), points["xyz"])
    assert np.median(robot.recording.scene.distance(in_room)) < 0.01
    blue, _, red = points["bgr"][in_room[:, 2] < 0.02].mean(axis=0)
    assert red > blue + 20  # a wooden floor
    assert (cloud.header.frame_id, len(marker.points)) == ("map", 16 * int(robot.rig.health("mapping")["keyframes"]))


def test_the_live_view_follows_from_behind_or_goes_where_it_is_sent(robot):
    rig = robot.rig
    views, jpegs = rig.record(Image, "view/image", 1), rig.record(CompressedImage, "view/image/compressed", 1)
    infos = rig.record(CameraInfo, "view/camera_info", 1)

    def view_is_at(position):
        sent = robot.edge("map", "render_view")
        found = sent and sent[-1].transform.translation
        return found and np.linalg.norm([found.x, found.y, found.z] - position) < 1e-4

    forward = robot.pose(99)[:3, 2] * [1, 1, 0]
    behind = robot.pose(99)[:3, 3] - 0.5 * forward / np.linalg.norm(forward) + [0, 0, 0.2]
    rig.wait_for(lambda: views and jpegs and infos and view_is_at(behind))
    assert (
        np.abs(
            cv2.imdecode(np.frombuffer(jpegs[-1].data, np.uint8), 1)[..., ::-1] - pixels(views[-1]).astype(int)
        ).mean()
        < 4
    )

    publisher = rig.node.create_publisher(PoseStamped, "view/pose", 1)
    rig.wait_for(publisher.get_subscription_count)
    publisher.publish(PoseStamped(header=header(0, "map"), pose=pose_message(robot.pose(10) @ invert(T_BODY_OPTICAL))))
    expected = pixels(render(robot, robot.pose(10), camera=infos[-1]).color[0]).astype(int)
    rig.wait_for(lambda: np.abs(pixels(views[-1]) - expected).mean() < 0.1)
    assert rig.call(Trigger, "view/follow").success
    rig.wait_for(lambda: view_is_at(behind))


def test_a_flood_of_requests_is_refused_in_part_while_tracking_goes_on(robot):
    client = robot.rig.node.create_client(Render, "render", qos_profile=QoSProfile(depth=100))
    meet(robot.rig, Render, "render")
    futures = [client.call_async(Render.Request(poses=[pose_message(robot.pose(30))] * 4)) for _ in range(100)]
    assert robot.play(range(100, 120)) == [msg.Status.GOOD] * 20
    robot.rig.wait_for(lambda: all(future.done() for future in futures))
    refusals = [future.result().message for future in futures if not future.result().success]
    assert 0 < len(refusals) <= 100 - 8
    assert all("busy" in message for message in refusals)
