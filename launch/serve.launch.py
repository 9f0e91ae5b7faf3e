"""Serves a saved map, a splat PLY or a NeRF to planners and RViz, with no camera: `map:=FILE`."""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    unused = "recording", "continue_map", "camera", "composed", "odom_topic", "imu_topic"
    inputs = "color_topic", "depth_topic", "camera_info_topic", "depth_info_topic"
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe("mapping", "render", without=(*unused, *inputs))
