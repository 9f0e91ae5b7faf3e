"""Finds a camera's topics among others, by their types, names and first messages."""

import itertools
import re
from collections.abc import Callable, Mapping
from typing import Any

from splat_slam.config.settings import InputSettings
from splat_slam.errors import InputError
from splat_slam.sensor.decode import DEPTH_ENCODINGS
from splat_slam.sensor.stream import Topics, info_topic, is_named_rectified, raw_topic

IMAGE_TYPES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INFO_TYPE, ODOMETRY_TYPE, IMU_TYPE = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry", "sensor_msgs/msg/Imu"
NEITHER = r"infra|(^|[/_])ir\d?($|[/_])|confidence|disparity|mask|/view/"
ALIGNED = r"aligned|registered|to_rgb|to_color"
NOT_MEASURED = r"truth|(^|[/_])gt($|[/_])|mocap|vicon|optitrack|slam"
MAX_LISTED = 12


def choose_topics(types: Mapping[str, str], first: Callable[[str], Any], settings: InputSettings) -> Topics:
    """`types` has the type of each topic, and `first` gives a message of one."""
    images = sorted(name for name, kind in types.items() if kind in IMAGE_TYPES)
    usable = [name for name in images if not re.search(NEITHER, name, re.IGNORECASE)]
    encodings = {name: _encoding(first(name)) for name in usable}
    depths = [name for name in usable if encodings[name] in DEPTH_ENCODINGS or "depth" in name.lower()]
    colors = [name for name in usable if name not in depths or (encodings[name].startswith(("rgb", "bgr")))]
    depths = [name for name in depths if name not in colors]

    def is_raw(name: str) -> bool:
        return raw_topic(name) == name or raw_topic(name) not in types

    def has_no_rectified_twin(name: str) -> bool:  # aligned depth is aligned to the rectified image
        twins = [each for each in colors if info_topic(each) == info_topic(name) and "mono" not in encodings[each]]
        return is_named_rectified(name) or not any(map(is_named_rectified, twins))

    color_tests = is_raw, lambda name: "mono" not in encodings[name], _lacks(f"{ALIGNED}|to_depth|right|preview")
    color = _only("input.color_topic", settings.color_topic, colors, images, *color_tests, has_no_rectified_twin)
    depth_tests = is_raw, _closest_to(color, depths), _has(ALIGNED), _has("compressedDepth$")
    depth = _only("input.depth_topic", settings.depth_topic, depths, images, *depth_tests)
    infos = sorted(name for name, kind in types.items() if kind == INFO_TYPE)

    def own_infos(image: str) -> list[str]:
        stream = raw_topic(image).removesuffix("/image/data")  # as the RealSense SDK names them
        return [
            name for name in (f"{stream}/camera_info", f"{stream}/info/camera_info", info_topic(image)) if name in infos
        ][:1]

    others = own_infos(color) or [name for name in infos if [name] != own_infos(depth)] or infos
    color_info = _only("input.color_info_topic", settings.color_info_topic, others, infos, _closest_to(color, others))
    if settings.depth_info_topic:
        return Topics(color, depth, color_info, _only("input.depth_info_topic", settings.depth_info_topic, [], infos))
    return Topics(color, depth, color_info, next(iter(own_infos(depth)), info_topic(depth)))


def choose_priors(types: Mapping[str, str], settings: InputSettings, note: Callable[[str], None]) -> list[str]:
    """Those that were named, or that are the only ones of their kind. Nothing that may be ground truth is taken."""
    chosen = []
    for key, given, kind in ("odometry", settings.odometry_topic, ODOMETRY_TYPE), ("imu", settings.imu_topic, IMU_TYPE):
        names = sorted(name for name in types if types[name] == kind)
        found = [name for name in names if not re.search(NOT_MEASURED, name, re.IGNORECASE)]
        halves = [name for name in found if re.search("gyro|accel", name, re.IGNORECASE)]
        found = [name for name in found if name not in halves] or halves
        if given:
            found = [] if given == "none" else [_only(f"input.{key}_topic", given, [], names)]
        elif len(found) > (2 if found == halves else 1):
            note(f"no {key} is used, because there are several: set input.{key}_topic to one of {_listed(found)}")
            found = []
        if found:
            note(f"{key} from {_listed(found)}")
        chosen += found
    return chosen


def _only(setting: str, given: str, candidates: list[str], every: list[str], *tests: Callable[[str], bool]) -> str:
    """Each test in turn keeps the candidates that pass it, if any do."""
    if given:
        if not (named := [name for name in every if name.strip("/") == given.strip().strip("/")]):
            raise InputError(f"{setting} is {given}, but the topics of that type are: {_listed(every)}")
        return named[0]
    for test in tests:
        candidates = list(filter(test, candidates)) or candidates
    if len(candidates) != 1:
        choice = f"it could be any of {_listed(candidates)}" if candidates else f"topics of that type: {_listed(every)}"
        raise InputError(f"cannot tell {setting}; {choice}")
    return candidates[0]


def _encoding(message: Any) -> str:
    return getattr(message, "encoding", None) or getattr(message, "format", "").partition(";")[0]


def _has(pattern: str) -> Callable[[str], bool]:
    return lambda name: bool(re.search(pattern, name))


def _lacks(pattern: str) -> Callable[[str], bool]:
    return lambda name: not re.search(pattern, name)


def _closest_to(topic: str, names: list[str]) -> Callable[[str], bool]:
    """Those that share most of its namespace."""

    def shared(name: str) -> int:
        pairs = zip(topic.strip("/").split("/"), name.strip("/").split("/"))
        return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

    return lambda name: shared(name) == max(map(shared, names))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED] + ["..."] * (len(names) > MAX_LISTED)) or "none"
