"""Plays the generated room into the nodes."""

from pathlib import Path
from runpy import run_path

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe("tracking", "mapping", "render", "play", without=("recording", "map", "continue_map", "camera"))
