"""The executable, installed beside a stand-in for the nodes and started by a Python that has no packages."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NODES = """
import json, os, sys
import {needs}

def main(name):
    print(json.dumps([name, sys.argv[1:], sys.prefix, os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")]))
    return 7
"""


@pytest.fixture
def start(tmp_path):
    package = tmp_path / "python" / "splat_slam"
    (package / "ros").mkdir(parents=True)
    for name in "__init__.py", "ros/__init__.py", "ros/entry.py":
        shutil.copy(ROOT / "splat_slam" / name, package / name)
    executable = tmp_path / "lib" / "splat_slam" / "render_node"
    executable.parent.mkdir(parents=True)
    shutil.copy(ROOT / "scripts" / "executable", executable)

    for name in "system", "robot":
        venv.create(tmp_path / name, symlinks=True)
    (site_packages,) = (tmp_path / "robot" / "lib").glob("*/site-packages")
    (site_packages / "torch.py").touch()

    def run(needs="os", python="system", **variables):
        (package / "ros" / "main.py").write_text(NODES.format(needs=needs))
        path = f"{tmp_path / python / 'bin'}:{os.defpath}"
        environment = {"PATH": path, "PYTHONPATH": str(package.parent), **variables}
        environment["LD_LIBRARY_PATH"] = f"{sys.base_prefix}/lib"
        command = [executable, "--ros-args", "-p", "base_frame:=a b"]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize("way", ["path", "active venv", "variable", "variable over venv"])
def test_a_node_starts_in_the_venv_that_has_torch(start, tmp_path, way):
    robot = tmp_path / "robot"
    chosen = {"SPLAT_SLAM_PYTHON": str(robot / "bin" / "python")}
    variables = {
        "path": {"python": "robot"},
        "active venv": {"VIRTUAL_ENV": str(robot)},
        "variable": chosen,
        "variable over venv": {**chosen, "VIRTUAL_ENV": str(tmp_path / "system")},
    }
    result = start("torch", **variables[way])
    assert result.returncode == 7, result.stderr
    assert json.loads(result.stdout)[:3] == ["render_node", ["--ros-args", "-p", "base_frame:=a b"], str(robot)]


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("torch", "system/bin/python3 -m pip install -r {prefix}/share/splat_slam/requirements/runtime.in"),
        ("sensor_msgs_py", "sudo apt install ros-kilted-sensor-msgs-py"),
        ("rclpy", "sudo apt install ros-kilted-rclpy"),
        ("splat_slam.srv", "colcon build"),
    ],
)
def test_a_missing_dependency_is_one_line_with_the_command(start, tmp_path, module, advice):
    result = start(module, ROS_DISTRO="kilted")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"cannot import {module}" in line
    assert advice.format(prefix=tmp_path) in line


def test_a_python_that_is_not_there_is_named(start, tmp_path):
    (line,) = start(SPLAT_SLAM_PYTHON=str(tmp_path / "gone")).stderr.splitlines()
    assert f"cannot start {tmp_path / 'gone'}" in line


def test_the_profile_gives_way_to_the_users(start, tmp_path):
    def profile(**variables):
        return json.loads(start(**variables).stdout)[3]

    assert profile() == str(tmp_path / "share" / "splat_slam" / "config" / "fastdds.xml")
    assert profile(FASTRTPS_DEFAULT_PROFILES_FILE="mine.xml") == "mine.xml"
    assert profile(FASTDDS_DEFAULT_PROFILES_FILE="mine.xml") is None
    assert profile(ROS_DISTRO="humble", ROS_LOCALHOST_ONLY="1") is None
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert profile() is None
