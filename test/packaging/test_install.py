"""The two ways to install: pip with no ROS, and colcon in a workspace."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NODES = "tracking_node", "mapping_node", "render_node", "slam_node", "play_node"
WHEELS = find_spec("ros_wheels_bootstrapper") is not None


def clone(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out"))
    return folder


def run(command, folder, **variables):
    """Without the checkout and its built interfaces, which scripts/with-env puts on every path."""
    environment = dict(os.environ)
    for name in "PYTHONPATH", "AMENT_PREFIX_PATH", "LD_LIBRARY_PATH", "PATH":
        paths = environment.get(name, "").split(":")
        environment[name] = ":".join(p for p in paths if Path(p) != ROOT and ROOT / ".venv/ros" not in Path(p).parents)
    result = subprocess.run(["bash", "-c", command], cwd=folder, env=environment | variables, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout.decode()


def test_the_wheel_is_whole_and_asks_for_no_ros(tmp_path):
    source = clone(tmp_path / "source")
    run(f"'{sys.executable}' -m pip wheel --no-deps --no-index --no-build-isolation --wheel-dir .. .", source)
    (path,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        names = set(wheel.namelist())
        (metadata,) = (wheel.read(name).decode() for name in names if name.endswith("/METADATA"))
    files = [each for each in (source / "splat_slam").rglob("*") if each.is_file()]
    assert {str(each.relative_to(source)) for each in files} <= names
    needs = [line.split()[1] for line in metadata.splitlines() if line.startswith("Requires-Dist:")]
    assert any(name.startswith("torch") for name in needs)
    assert not any(name.startswith(("ros-", "rclpy")) for name in needs)


@pytest.mark.skipif(not shutil.which("colcon"), reason="needs colcon")
def test_colcon_sees_one_package(tmp_path):
    source = clone(tmp_path / "src" / "splat_slam")
    shutil.copytree(source / "cmake" / "wheels" / "tf2_msgs", source / ".venv" / "share" / "tf2_msgs")
    assert run("colcon list", tmp_path).split() == ["splat_slam", "src/splat_slam", "(ros.ament_cmake)"]


@pytest.mark.skipif(not os.environ.get("SPLAT_SLAM_COLCON"), reason="compiles for a minute; run `make test-colcon`")
def test_a_bare_colcon_build_installs_everything(tmp_path):
    source = clone(tmp_path / "src" / "splat_slam")
    variables = {}
    if WHEELS:  # mended from outside, so that the command stays bare
        toolchain = tmp_path / "wheels.cmake"
        toolchain.write_text(f'set(CMAKE_PROJECT_INCLUDE "{ROOT}/cmake/wheels/includes.cmake")')
        variables = {"CMAKE_TOOLCHAIN_FILE": str(toolchain), "CMAKE_PREFIX_PATH": sys.prefix}
    for option in "", "--symlink-install":
        run(f"colcon build {option}", tmp_path, **variables)
        check_workspace(tmp_path, source)
        # What was compiled stays. The copy of the Python package would be in the way of a link.
        for folder in "install", "build/splat_slam/ament_cmake_python/splat_slam/splat_slam":
            subprocess.run(["rm", "-r", tmp_path / folder], check=True)


def check_workspace(workspace, source):
    prefix = workspace / "install" / "splat_slam"
    assert all(os.access(prefix / "lib" / "splat_slam" / name, os.X_OK) for name in NODES)
    shared = [*source.glob("launch/*"), *source.glob("config/*"), *source.glob("rviz/*")]
    for path in *shared, source / "requirements" / "runtime.in":
        assert (prefix / "share" / "splat_slam" / path.relative_to(source)).read_bytes() == path.read_bytes()

    sourced = ". install/setup.bash && "
    assert run(sourced + "command -v splat-slam", workspace).strip() == str(prefix / "bin" / "splat-slam")
    assert "doctor" in run(sourced + "splat-slam --help", workspace)
    check = (
        "import splat_slam.srv, rclpy.serialization as s; s.serialize_message(splat_slam.srv.Render.Request());"
        "print(splat_slam.__path__[0])"
    )
    package = Path(run(f'{sourced}python -c "{check}"', workspace).strip())
    assert prefix in package.parents
    assert (package / "evaluation" / "report.html").is_file()
    run(f'{sourced}cd "{source}" && python -c "{check}"', workspace)  # where the sources come first on the path
