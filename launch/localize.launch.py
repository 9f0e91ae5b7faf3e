"""Finds and follows the camera in a saved map, which stays as it is: `map:=FILE`."""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe("tracking", "mapping", "render", without=("recording", "continue_map"))
