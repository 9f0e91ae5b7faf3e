"""Each driver's messages, and the other forms that images come in, through the tracking node."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
import yaml
from drivers import COMPRESSED, DRIVERS, IMAGE, INFO, PLAIN, TF, Form, serialized, write_bag
from nav_msgs.msg import Odometry
from robot import complaint, difference, meet, settle
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from splat_slam.msg import Status
from tf2_msgs.msg import TFMessage

from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.pose import T_BODY_OPTICAL, invert
from splat_slam.ros import qos
from splat_slam.ros.messages import to_pose
from splat_slam.sensor.decode import to_ns

ROOT = Path(__file__).parents[2]
CAMERAS = run_path(str(ROOT / "launch" / "cameras.py"))["CAMERAS"]
KINDS = {IMAGE: Image, COMPRESSED: CompressedImage, INFO: CameraInfo, TF: TFMessage}
INDICES = range(20, 36, 2)
OWN = replace(PLAIN, color="color/image", depth="depth/image")
PACKED = replace(OWN, encodings=("jpeg", "compressedDepth"))
SUFFIXED = replace(PACKED, color="color/image/compressed", depth="depth/image/compressedDepth")


@cache
def scene(depth_delay_s=0.0):
    recording = RoomRecording(SceneSettings(frames=60, depth_delay_s=depth_delay_s))
    frames = [recording.read(index) for index in INDICES]
    return recording.camera, frames, recording.ground_truth().T_world_camera[INDICES]


class Camera:
    def __init__(self, rig, driver):
        self.rig, (self._source, self._frames, self._truth) = rig, scene(driver.depth_delay_s)
        self._statuses, self.odometry = rig.record(Status, "status"), rig.record(Odometry, "odometry")
        self._publishers = {}
        self.become(driver)

    def become(self, driver, transforms=True):
        self.form = Form(driver, self._source)
        lasting = [*self.form.calibrations(), *(self.form.transforms() if transforms else [])]
        for topic, kind, _ in *lasting, *self.form.images(self._frames[0]):
            if topic not in self._publishers:
                is_latched = kind == TF or (driver.is_latched and kind == IMAGE)
                profile = qos.LATCHED if is_latched else qos.IMAGES
                self._publishers[topic] = self.rig.node.create_publisher(KINDS[kind], topic, profile)
        meet(self.rig)
        for _ in range(2):  # the tracker looks for publishers five times a second, and a new type takes it two looks
            settle(self.rig)
        self.rig.wait_for(lambda: all(each.get_subscription_count() for each in self._publishers.values()))
        self._publish(lasting)
        settle(self.rig)

    def _publish(self, messages):
        for topic, kind, fields in messages:
            self._publishers[topic].publish(bytes(serialized(kind, fields)))

    def send(self, index):
        frame = self._frames[index]
        self._publish([*self.form.calibrations(frame.stamp_ns), *self.form.images(frame)])
        return self.rig.wait_for(
            lambda: next((s for s in self._statuses[:] if to_ns(s.header.stamp) == frame.stamp_ns and s.latency_s), 0)
        )

    def check(self, indices, first=0, T_base_camera=T_BODY_OPTICAL):
        """The frames are tracked, and the base has moved since the `first` as it really did."""
        assert [self.send(index).state for index in indices] == [Status.GOOD] * len(indices)
        ends = [first, indices[-1]]
        start, end = (self._pose(index) @ T_base_camera for index in ends)
        true_motion = invert(self._truth[ends[0]]) @ self._truth[ends[1]]
        assert difference(true_motion, np.eye(4)) > 0.02
        assert difference(invert(start) @ end, true_motion) < 0.004

    def _pose(self, index):
        stamp_ns = self._frames[index].stamp_ns
        found = self.rig.wait_for(lambda: [m for m in self.odometry[:] if to_ns(m.header.stamp) == stamp_ns])
        return to_pose(found[0].pose.pose)


def test_every_preset_has_a_driver_here_and_its_images_keep_large_datagrams():
    profiles = (ROOT / "config" / "fastdds.xml").read_text()
    assert CAMERAS.keys() == DRIVERS.keys()
    assert [topic for pair in CAMERAS.values() for topic in pair if f'profile_name="{topic}"' not in profiles] == []


@pytest.mark.parametrize("name", CAMERAS)
def test_a_preset_tracks_what_its_driver_sends(rig, name):
    settings = yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text())["/**"]["ros__parameters"]
    rig.start("tracking_node", settings, remaps=dict(zip(("color/image", "depth/image"), CAMERAS[name])))
    driver = DRIVERS[name]
    camera = Camera(rig, driver)
    camera.check(range(6), T_base_camera=T_BODY_OPTICAL if driver.root else np.eye(4))
    assert camera.odometry[-1].child_frame_id == (driver.root or driver.frame)
    assert ("is taken as a body frame" in rig.log(rig.children[0])) == driver.has_body_axes


def test_compressed_topics_may_be_named(rig):
    rig.start("tracking_node", remaps={OWN.color: SUFFIXED.color, OWN.depth: SUFFIXED.depth})
    Camera(rig, SUFFIXED).check(range(5))


def test_compressed_topics_are_found_beside_silent_ones_and_an_empty_frame_id_is_named(rig):
    rig.start("tracking_node")
    Camera(rig, replace(SUFFIXED, frame="", root="")).check(range(5), T_base_camera=np.eye(4))
    complaint(rig, "tracking", "set camera_frame")


def test_a_plain_name_may_carry_compressed_images_but_depth_is_never_jpeg(rig):
    rig.start("tracking_node")
    camera = Camera(rig, replace(OWN, encodings=("jpeg", "jpeg")))
    status = camera.send(0)
    assert (status.state, "/compressedDepth" in status.message, camera.odometry) == (Status.WAITING, True, [])
    camera.become(PACKED)
    camera.check(range(1, 6), first=1)


def test_unregistered_depth_waits_for_its_transform_and_a_new_odd_size_keeps_the_map(rig):
    rig.start("tracking_node")
    camera, apart = Camera(rig, OWN), replace(OWN, size=(427, 321), own_depth=DRIVERS["orbbec"].own_depth)
    camera.check(range(4))
    camera.become(apart, transforms=False)
    status = camera.send(4)
    assert (status.state, "no transform joins" in status.message) == (Status.WAITING, True)
    camera.become(apart)
    camera.check(range(5, 8))


def test_settings_override_the_frame_and_its_axes(rig):
    tracker = rig.start("tracking_node", {"camera_frame": "head", "input": {"axes": "body"}})
    camera = Camera(rig, replace(OWN, frame="", root=""))
    camera.check(range(4))
    assert (camera.odometry[-1].child_frame_id, "camera_frame" in rig.log(tracker)) == ("head", False)


def test_a_bag_plays_into_the_tracker_on_remapped_topics(rig, tmp_path):
    source, frames, truth = scene()
    bag = write_bag(tmp_path / "bag", Form(replace(DRIVERS["orbbec"], size=(640, 480)), source).log(frames))
    odometry, remaps = rig.record(Odometry, "odometry"), {"color/image": "elsewhere/image"}
    rig.start("tracking_node", remaps=remaps)
    meet(rig)  # the player waits for the tracker, and not for us
    player = rig.start("play_node", {"play": {"recording": str(bag), "speed": 0.3}}, remaps=remaps)
    rig.wait_for(lambda: odometry and to_ns(odometry[-1].header.stamp) == frames[-1].stamp_ns)
    first = [frame.stamp_ns for frame in frames].index(to_ns(odometry[0].header.stamp))
    motion = invert(to_pose(odometry[0].pose.pose)) @ to_pose(odometry[-1].pose.pose)
    assert first < 4
    assert difference(motion, invert(truth[first]) @ truth[-1]) < 0.005
    assert (player.wait(30), "depth from /camera/depth/image_raw" in rig.log(player)) == (0, True)
