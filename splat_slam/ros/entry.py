"""Where every installed executable starts. It needs only the standard library, so that it can say what is missing."""

import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from shlex import quote

PYTHON_VARIABLE = "SPLAT_SLAM_PYTHON"
SWITCHED_VARIABLE = "_SPLAT_SLAM_SWITCHED"
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"  # Fast DDS 2 and 3
ROS_PREFIXES = "ament_", "rcl", "ros", "rpy"
ROS_SUFFIXES = "_interfaces", "_msgs", "_msgs_py", "_srvs"


def start() -> int:
    executable = Path(sys.argv[0]).absolute()  # not resolved: a symlink install points out of its prefix
    is_node = executable.name != "splat-slam"
    share = executable.parents[2 if is_node else 1] / "share" / "splat_slam"
    try:
        _switch_python()
    except OSError as error:
        return _fail(executable, f"cannot start {error.filename}: {error.strerror}. Check {PYTHON_VARIABLE}.")
    try:
        if not is_node:
            return _load("splat_slam.cli.main")()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback from a Ctrl-C during the imports
        apply_profile(share / "config" / "fastdds.xml")
        return _load("splat_slam.ros.main")(executable.name)
    except ModuleNotFoundError as error:
        if not error.name:
            raise
        return _fail(executable, _advice(error.name, share))


def _load(module: str) -> Callable[..., int]:
    return import_module(module).main


def _switch_python() -> None:
    """Starts again in the Python that has torch, which is rarely the one that ROS and colcon use."""
    if os.environ.pop(SWITCHED_VARIABLE, None):
        return
    python = os.environ.get(PYTHON_VARIABLE)
    if not python:
        venv = os.environ.get("VIRTUAL_ENV")
        if not venv or Path(venv).resolve() == Path(sys.prefix).resolve():
            return
        python = f"{venv}/bin/python"
    environment = {**os.environ, SWITCHED_VARIABLE: "1"}
    environment.pop("_ROS_WHEELS_BOOTSTRAP_COMPLETE", None)  # or the ROS wheels there would not find their libraries
    python = str(Path(python).expanduser())
    try:
        os.execvpe(python, [python, *sys.argv], environment)
    except OSError as error:
        error.filename = python
        raise


def apply_profile(profile: Path) -> None:
    chosen = any(os.environ.get(name) for name in PROFILE_VARIABLES) or any(
        Path(f"DEFAULT_{name}_PROFILES.xml").exists() for name in ("FASTRTPS", "FASTDDS")
    )
    # Humble keeps to loopback by adding a transport of its own, which the profile's would undo.
    confined = os.environ.get("ROS_DISTRO") == "humble" and os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    if not chosen and not confined:
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))


def _advice(module: str, share: Path) -> str:
    package = module.partition(".")[0]
    missing = f"{sys.executable} cannot import {module}."
    if package == "splat_slam":
        return f"{missing} Build the workspace again: colcon build --packages-select splat_slam"
    if module == "rclpy._rclpy_pybind11":
        return f"{missing} ROS was built for another version of Python; make the venv with /usr/bin/python3."
    if package.startswith(ROS_PREFIXES) or package.endswith(ROS_SUFFIXES):
        distro = os.environ.get("ROS_DISTRO", "jazzy")
        return f"{missing} Source ROS, after: sudo apt install ros-{distro}-{package.replace('_', '-')}"
    install = f"-m pip install -r {quote(str(share / 'requirements' / 'runtime.in'))}"
    if sys.prefix != sys.base_prefix:
        return f"{missing} Run: {quote(sys.executable)} {install}"
    venv = "~/splat_slam_venv"  # a distribution's own Python refuses pip
    create = f"{quote(sys.executable)} -m venv --system-site-packages {venv}"
    return f"{missing} Activate your venv, or make one: {create} && . {venv}/bin/activate && python {install}"


def _fail(executable: Path, message: str) -> int:
    print(f"{executable.name}: {message}", file=sys.stderr)
    return 1
