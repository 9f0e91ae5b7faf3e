"""The launch files, run by the real `launch` on executables that only write down their arguments."""

import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from splat_slam.config.load import build
from splat_slam.config.nodes import NodeSettings

# Not `launch` itself: the repository's folder of that name would import.
pytest.importorskip("launch_ros.actions", reason="launch has no wheel; source a ROS install to test the launch files")

LAUNCH = Path(__file__).parents[2] / "launch"
SLAM = {"tracking_node", "mapping_node", "render_node"}
RUN = """
import sys, launch
source = launch.launch_description_sources.PythonLaunchDescriptionSource(sys.argv[1])
service = launch.LaunchService()
arguments = [each.split(":=", 1) for each in sys.argv[2:]]
service.include_launch_description(launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments))
sys.exit(service.run())
"""
RECORDER = f"""#!{sys.executable}
import json, os, sys
json.dump(sys.argv[1:], open(os.path.basename(sys.argv[0]) + ".json", "w"))
"""


class Started:
    def __init__(self, arguments):
        self.arguments = arguments
        pairs = list(pairwise(arguments))
        self.remaps = dict(value.split(":=") for flag, value in pairs if flag == "-r")
        self.parameters = {}
        for path in (value for flag, value in pairs if flag == "--params-file"):
            (section,) = yaml.safe_load(Path(path).read_text()).values()
            self.parameters |= section["ros__parameters"]

    @property
    def settings(self):
        return build(NodeSettings, {name: value for name, value in self.parameters.items() if name != "use_sim_time"})


@pytest.fixture
def launch(tmp_path):
    index = tmp_path / "share" / "ament_index" / "resource_index" / "packages"
    index.mkdir(parents=True)
    for package, names in {"splat_slam": [*SLAM, "slam_node", "play_node"], "rviz2": ["rviz2"]}.items():
        (index / package).touch()
        (tmp_path / "lib" / package).mkdir(parents=True)
        for name in names:
            (tmp_path / "lib" / package / name).write_text(RECORDER)
            (tmp_path / "lib" / package / name).chmod(0o755)

    def run(name, *arguments, refusal=None):
        prefixes = f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}"
        variables = {"AMENT_PREFIX_PATH": prefixes, "ROS_LOG_DIR": str(tmp_path), "TMPDIR": str(tmp_path)}
        command = [sys.executable, "-c", RUN, LAUNCH / f"{name}.launch.py", *arguments]
        result = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert bool(result.returncode) == bool(refusal), result.stdout + result.stderr
        assert (refusal or "") in result.stdout + result.stderr
        return {path.stem: Started(json.loads(path.read_text())) for path in tmp_path.glob("*.json")}

    return run


def test_with_no_arguments_the_three_start_and_nothing_is_set(launch):
    started = launch("slam")
    assert set(started) == SLAM
    for executable, node in started.items():
        assert node.remaps == {"__node": executable.removesuffix("_node"), "__ns": "/splat_slam"}
        assert node.parameters == {}


def test_arguments_override_the_file_which_overrides_the_preset(launch, tmp_path):
    values = {"base_frame": "mine", "tf_mode": "none", "use_sim_time": True, "sensor": {"max_depth_m": 2.5}}
    (tmp_path / "mine.yaml").write_text(yaml.dump({"/**": {"ros__parameters": values}}))
    arguments = "camera:=realsense", "params_file:=mine.yaml", "tf_mode:=both", "frame_prefix:=1", "depth_topic:=/d"
    node = launch("slam", *arguments)["tracking_node"]
    assert node.parameters == values | {"tf_mode": "both", "frame_prefix": "1"}
    assert str(LAUNCH.with_name("config") / "realsense.yaml") in node.arguments
    assert (node.remaps["color/image"], node.remaps["depth/image"]) == ("/camera/camera/color/image_raw", "/d")


def test_a_robot_names_its_topics_and_its_size(launch):
    topics = "depth_info_topic:=/i", "odom_topic:=/odom", "imu_topic:=/imu/data", "map_topic:=/map"
    started = launch("slam", "camera:=isaac", *topics, "robot_radius:=1", "robot_height:=0.4", "rviz:=true")
    node = started["mapping_node"]
    assert {name: topic for name, topic in node.remaps.items() if not name.startswith("__")} == {
        "color/image": "/rgb",
        "depth/image": "/depth",
        "depth/camera_info": "/i",
        "odom_prior": "/odom",
        "imu": "/imu/data",
        "map": "/map",
    }
    assert started["rviz2"].remaps["map"] == "/map"
    assert (node.settings.planning.robot_radius_m, node.settings.planning.robot_height_m) == (1, 0.4)
    assert isinstance(node.parameters["planning.robot_radius_m"], float)


def test_with_a_recording_the_topics_are_those_in_the_bag(launch):
    node = launch("recording", "recording:=share", "camera:=zed", "color_topic:=/left")["play_node"]
    assert (set(node.remaps), node.settings.input.color_topic) == ({"__node", "__ns"}, "/left")


def test_a_recording_drives_simulated_time(launch, tmp_path):
    started = launch("recording", "recording:=share", "use_sim_time:=true")
    assert set(started) == {*SLAM, "play_node"}
    assert all(node.parameters["use_sim_time"] is True for node in started.values())
    play = started["play_node"].settings.play
    assert (play.recording, play.clock) == (str(tmp_path / "share"), True)


def test_a_served_map_is_never_saved_again(launch, tmp_path):
    (tmp_path / "a.splatmap").touch()
    started = launch("serve", "map:=a.splatmap")
    assert set(started) == {"mapping_node", "render_node"}
    settings = started["mapping_node"].settings
    assert (settings.map_file, settings.autosave_s) == (str(tmp_path / "a.splatmap"), 0)


def test_a_ply_is_served_by_the_render_node_alone(launch, tmp_path):
    (tmp_path / "a.ply").touch()
    assert launch("localize", "map:=a.ply", refusal="holds no keyframes") == {}
    ((executable, node),) = launch("serve", "map:=a.ply").items()
    assert (executable, node.settings.map_file) == ("render_node", str(tmp_path / "a.ply"))


def test_the_composed_demo_and_rviz_follow_the_namespace(launch):
    started = launch("demo", "composed:=true", "rviz:=true", "namespace:=one", "frame_prefix:=one/")
    assert set(started) == {"slam_node", "play_node", "rviz2"}
    assert started["slam_node"].remaps == started["rviz2"].remaps == {"__ns": "/one"}
    _, layout, _, frame = started["rviz2"].arguments[:4]
    assert frame == "one/map"
    manager = yaml.safe_load(Path(layout).read_text())["Visualization Manager"]
    topics = {each["Topic"]["Value"] for each in manager["Displays"] + manager["Tools"] if "Topic" in each}
    assert topics == {"cloud", "graph", "map", "path", "odometry", "view/image", "view/pose", "/initialpose"}


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        (["slam", "params_file:=gone.yaml"], "gone.yaml does not exist"),
        (["slam", "camera:=webcam"], "realsense"),
        (["slam", "robot_radius:=30cm"], "not a number of metres"),
        (["serve"], "'map'"),
        (["recording", "recording:="], "needs a path"),
    ],
)
def test_a_bad_argument_starts_nothing(launch, arguments, refusal):
    assert launch(*arguments, refusal=refusal) == {}


def test_localising_pins_the_map_and_continuing_does_not(launch, tmp_path):
    (tmp_path / "a.splatmap").touch()
    for name, argument, expected in ("localize", "map", (True, 0.0)), ("slam", "continue_map", (False, 30.0)):
        started = launch(name, f"{argument}:=a.splatmap")
        assert set(started) == SLAM
        for node in started.values():
            assert (node.settings.localize, node.settings.autosave_s) == expected
            assert node.settings.map_file == str(tmp_path / "a.splatmap")
