"""What the launch files share: their arguments, and how those become nodes."""

import math
from contextlib import suppress
from pathlib import Path
from runpy import run_path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

SHARE = Path(__file__).parents[1]
SLAM = "tracking", "mapping", "render"
PICTURE_SUFFIXES = ".ply", ".nerf"  # the render node serves these alone
FLAG = ["true", "false", "True", "False"]

CAMERAS = run_path(str(Path(__file__).with_name("cameras.py")))["CAMERAS"]
# Argument: the topic that it remaps, and the setting that picks the same in a bag.
INPUTS = {
    "color_topic": ("color/image", "input.color_topic"),
    "depth_topic": ("depth/image", "input.depth_topic"),
    "camera_info_topic": ("color/camera_info", "input.color_info_topic"),
    "depth_info_topic": ("depth/camera_info", "input.depth_info_topic"),
}
TOPICS = {"odom_topic": "odom_prior", "imu_topic": "imu", "map_topic": "map"}
LENGTHS = {"robot_radius": "planning.robot_radius_m", "robot_height": "planning.robot_height_m"}

# Name: default, choices, description. An empty argument sets nothing, and so leaves params_file its say.
ARGUMENTS: dict[str, tuple[str | None, list[str] | None, str]] = {
    "recording": (None, None, "Any input that `splat-slam run` reads."),
    "map": (None, None, "The .splatmap file, which stays as it is. `serve` also takes a splat .ply or a .nerf."),
    "continue_map": ("", None, "A .splatmap file to go on from. Changes are saved to map_folder."),
    "namespace": ("splat_slam", None, "Of the nodes, and so of their topics and services."),
    "camera": ("", ["", *CAMERAS], "A preset of topics and depth range."),
    "color_topic": ("", None, "The colour images. Unset: color/image in the namespace."),
    "depth_topic": ("", None, "The depth images. Unset: depth/image in the namespace."),
    "camera_info_topic": ("", None, "The colour calibration. Unset: camera_info beside the colour images."),
    "depth_info_topic": ("", None, "For depth that is not registered to colour. Unset: camera_info beside the depth."),
    "odom_topic": ("", None, "Wheel odometry, as a prior. Unset: odom_prior in the namespace."),
    "imu_topic": ("", None, "An IMU, as a prior. Unset: imu in the namespace."),
    "map_topic": ("", None, "Where the occupancy grid goes, such as /map for Nav2. Unset: map in the namespace."),
    "robot_radius": ("", None, "In metres, and never rounded up: what the robot has filled counts as free."),
    "robot_height": ("", None, "In metres. The occupancy grid shows the obstacles below it."),
    "params_file": ("", None, "A ROS parameter file, such as a copy of config/default.yaml. Arguments override it."),
    "device": ("", ["", "auto", "cpu", "cuda"], "What draws and optimises the map."),
    "base_frame": ("", None, "The robot's frame. Unset: the root of the camera's static TF tree."),
    "tf_mode": ("", ["", "both", "map_to_odom", "none", "external"], "Which transforms to publish."),
    "frame_prefix": ("", None, "Goes before the frames' names, as in robot1/."),
    "map_folder": ("", None, "Where maps are saved. Unset: splat_slam in ROS's home folder."),
    "use_sim_time": ("", ["", *FLAG], "Follow /clock, which a played recording then publishes."),
    "respawn": ("false", FLAG, "Start a node again when it dies."),
    "composed": ("false", FLAG, "Run tracking, mapping and render in one process, for small computers."),
    "rviz": ("false", FLAG, "Also start RViz."),
}


def describe(*nodes: str, without: tuple[str, ...]) -> LaunchDescription:
    """Starts those nodes, and takes every argument but the ones named."""
    names = [name for name in ARGUMENTS if name not in without]

    def start(context: LaunchContext) -> list[Node]:
        given = dict.fromkeys(ARGUMENTS, "") | {name: context.launch_configurations[name] for name in names}
        if empty := [name for name in names if ARGUMENTS[name][0] is None and not given[name]]:
            raise ValueError(f"{empty[0]}:= needs a path")
        return _nodes(nodes, given)

    return LaunchDescription([*map(_declare, names), OpaqueFunction(function=start)])


def _declare(name: str) -> DeclareLaunchArgument:
    default, choices, description = ARGUMENTS[name]
    return DeclareLaunchArgument(name, default_value=default, choices=choices, description=description)


def _nodes(names: tuple[str, ...], given: dict[str, str]) -> list[Node]:
    files = [str(SHARE / "config" / f"{given['camera']}.yaml")] if given["camera"] else []
    if given["params_file"]:
        files.append(_existing(given, "params_file"))  # launch itself would only warn
    overrides = _overrides(given, playing="play" in names)

    if Path(file := given["map"] or given["continue_map"]).suffix.lower() in PICTURE_SUFFIXES:
        if "tracking" in names:
            raise ValueError(f"{file} holds no keyframes, which tracking needs; use a .splatmap, or serve.launch.py")
        names = ("render",)
    if _is_true(given["composed"]):
        names = ("slam", *(name for name in names if name not in SLAM))
    nodes = [
        Node(
            package="splat_slam",
            executable=f"{name}_node",
            name=None if name == "slam" else name,  # a name would go to all three of its nodes
            namespace=given["namespace"] or None,
            parameters=[*files, overrides] if overrides else files,
            remappings=_remappings(given),
            respawn=_is_true(given["respawn"]) and name != "play",
            respawn_delay=1.0,
            output="screen",
        )
        for name in names
    ]
    return [*nodes, _rviz(given)] if _is_true(given["rviz"]) else nodes


def _remappings(given: dict[str, str]) -> list[tuple[str, str]]:
    """A recording is played on the nodes' own topics, whatever camera it came from."""
    inputs = dict(zip(("color/image", "depth/image"), CAMERAS.get(given["camera"], ())))
    inputs |= {topic: given[name] for name, (topic, _) in INPUTS.items() if given[name]}
    others = [(topic, given[name]) for name, topic in TOPICS.items() if given[name]]
    return others if given["recording"] else [*inputs.items(), *others]


def _overrides(given: dict[str, str], playing: bool) -> dict[str, Any]:
    texts = {name: given[name] for name in ("device", "base_frame", "tf_mode", "frame_prefix") if given[name]}
    values: dict[str, Any] = {setting: _metres(given, name) for name, setting in LENGTHS.items() if given[name]}
    if given["map_folder"]:
        texts["map_folder"] = str(Path(given["map_folder"]).expanduser().absolute())
    if given["recording"]:
        texts["play.recording"] = _existing(given, "recording")
        texts |= {setting: given[name] for name, (_, setting) in INPUTS.items() if given[name]}
    if given["map"]:
        texts["map_file"], values["autosave_s"], values["localize"] = _existing(given, "map"), 0.0, True
    if given["continue_map"]:
        texts["map_file"] = _existing(given, "continue_map")
    if given["use_sim_time"]:
        values["use_sim_time"] = _is_true(given["use_sim_time"])
        if playing:
            values["play.clock"] = values["use_sim_time"]
    # Typed, or a frame called `1` would arrive as a number.
    return values | {name: ParameterValue(text, value_type=str) for name, text in texts.items()}


def _rviz(given: dict[str, str]) -> Node:
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"] or None,  # the layout's topics are relative
        arguments=["-d", str(SHARE / "rviz" / "splat_slam.rviz"), "-f", f"{given['frame_prefix']}map"],
        parameters=[{"use_sim_time": _is_true(given["use_sim_time"])}],
        remappings=[("map", given["map_topic"])] if given["map_topic"] else [],
    )


def _existing(given: dict[str, str], name: str) -> str:
    path = Path(given[name]).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(f"{name}:={given[name]} does not exist")
    return str(path)


def _metres(given: dict[str, str], name: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(given[name])):
            return value
    raise ValueError(f"{name}:={given[name]} is not a number of metres")


def _is_true(text: str) -> bool:
    return text.lower() == "true"
