"""The doctor's findings on the robot around the camera, and the launch command that follows from them all."""

import math
import shlex
from collections.abc import Iterator

from splat_slam.config.nodes import NodeSettings
from splat_slam.errors import InputError
from splat_slam.ros.doctor_camera import MAX_CLOCK_GAP_S, check_camera
from splat_slam.ros.doctor_survey import CLOCK, Finding, Level, Survey
from splat_slam.sensor.decode import frame_name
from splat_slam.sensor.priors import GRAVITY, PriorLog
from splat_slam.sensor.stream import info_topic, optical_turn
from splat_slam.sensor.topics import ODOMETRY_TYPE

USUAL_BASES = "base_footprint", "base_link"
MOUNT_REMEDY = "publish it from the robot's URDF, or with tf2_ros static_transform_publisher"
LAUNCHED_SETTINGS = "device", "base_frame", "tf_mode", "frame_prefix", "map_folder"


class Diagnosis:
    def __init__(self, found: Survey, settings: NodeSettings) -> None:
        self._found, self._settings, topics = found, settings, found.topics
        self._arguments = {"color_topic": topics.color, "depth_topic": topics.depth}
        self._arguments["camera_info_topic"] = topics.color_info
        if topics.depth_info != info_topic(topics.depth):
            self._arguments["depth_info_topic"] = topics.depth_info
        self.findings = list(check_camera(found, settings))
        if color := found.heard[topics.color].newest:
            info = found.heard[topics.color_info].newest or color
            frame = settings.camera_frame or frame_name(color.header.frame_id or info.header.frame_id)
            self.findings += [*self._priors(frame), *self._mount(frame)]
        self.findings += self._rival_edge()
        self.findings += [Finding(Level.WARNING, "Frames", text) for text in found.bad_transforms.values()]
        if CLOCK in found.types:
            self._arguments["use_sim_time"] = "true"
        for name in LAUNCHED_SETTINGS:
            if name in settings.model_fields_set and getattr(settings, name):
                self._arguments[name] = getattr(settings, name)

    @property
    def command(self) -> str:
        arguments = (f"{name}:={value}" for name, value in self._arguments.items())
        return shlex.join(["ros2", "launch", "splat_slam", "slam.launch.py", *arguments])

    def _mount(self, frame: str) -> Iterator[Finding]:
        found, settings, prefix = self._found, self._settings, self._settings.frame_prefix
        if not frame:
            level = Level.FAULT if settings.base_frame else Level.WARNING
            yield Finding(level, "Frames", "the images name no frame; set camera_frame to the camera's optical one")
            return
        odom_frame = prefix + settings.odom_frame
        root = found.tree.static_root(frame, below=(prefix + settings.map_frame, odom_frame))
        usual = [prefix + name for name in USUAL_BASES if prefix + name in {*found.parents, *found.parents.values()}]
        driven = [child for child, parent in found.parents.items() if parent == odom_frame]
        base = prefix + settings.base_frame if settings.base_frame else [*driven, *usual, root][0]
        try:
            T = found.tree.lookup(base, frame)
        except InputError as error:
            yield Finding(Level.FAULT if settings.base_frame else Level.WARNING, "Frames", f"{error}; {MOUNT_REMEDY}")
            return
        if base == frame:
            doubt = "" if "optical" in frame else "; if its z does not point forward, set input.axes to body"
            yield Finding(Level.OK, "Frames", f"no transform leads to {frame!r}, so poses are the camera's own{doubt}")
            return
        x, y, z = T[:3, 3]
        yield Finding(Level.OK, "Frames", f"{frame!r} is at ({x:.2f}, {y:.2f}, {z:.2f}) m in {base!r}")
        if settings.input.axes == "auto" and optical_turn(frame, T, "auto") is not None:
            text = f"{frame!r} has z up, so it is taken as a body frame that looks along x; set input.axes to say so"
            yield Finding(Level.WARNING, "Frames", text)
        if base in usual:  # a base that is named is taken to be level, which a camera's own link need not be
            self._arguments["base_frame"] = base.removeprefix(prefix)
        if base in driven and odom_frame not in found.parents:  # with a parent, it may be a running tracker's
            self._arguments["tf_mode"] = "map_to_odom"

    def _rival_edge(self) -> Iterator[Finding]:
        settings, odom_frame = self._settings, self._settings.frame_prefix + self._settings.odom_frame
        if (parent := self._found.parents.get(odom_frame)) and settings.tf_mode in ("both", "map_to_odom"):
            text = (
                f"{parent!r} -> {odom_frame!r} is published already; unless that is splat_slam itself, turn it off "
                "(publish_tf:=false on a ZED), or set tf_mode to none or external"
            )
            yield Finding(Level.WARNING, "Frames", text)

    def _priors(self, camera_frame: str) -> Iterator[Finding]:
        found = self._found
        for note in found.prior_notes:
            if note.startswith("no "):
                yield Finding(Level.WARNING, "Priors", note)
        if not found.priors:
            yield Finding(Level.OK, "Priors", "no wheel odometry or IMU is used; both are optional")
        for name in sorted(found.priors, key=lambda name: "gyro" in name):  # of an IMU's halves, the later one counts
            is_odometry = found.types[name] == ODOMETRY_TYPE
            subject, argument = ("Odometry", "odom_topic") if is_odometry else ("IMU", "imu_topic")
            try:
                yield Finding(Level.OK, subject, f"{name}: {self._describe_prior(name, is_odometry, camera_frame)}")
            except InputError as error:
                yield Finding(Level.WARNING, subject, f"{name} is left out: {error}")
                continue
            if argument in self._arguments:
                text = "the nodes take one topic; have the driver unite its gyroscope and accelerometer"
                yield Finding(Level.WARNING, subject, text)
            self._arguments[argument] = name

    def _describe_prior(self, name: str, is_odometry: bool, camera_frame: str) -> str:
        found = self._found
        if not (message := (heard := found.heard[name]).newest):
            raise InputError("it is silent")
        if is_odometry:
            PriorLog().add_odometry(message)
        else:
            PriorLog().add_imu(message)
        if abs(lead_s := heard.lead_s - found.heard[found.topics.color].lead_s) > MAX_CLOCK_GAP_S:
            raise InputError(f"it is stamped {lead_s:+.1f} s from the images; put both on one clock")
        if frame := frame_name(message.child_frame_id if is_odometry else message.header.frame_id):
            try:
                found.tree.lookup(frame, camera_frame)
            except InputError as error:
                raise InputError(f"{error}; {MOUNT_REMEDY}") from None
        text = f"{heard.rate}, in {repr(frame) if frame else 'the base frame'}"
        if not is_odometry:
            force = math.hypot(*(getattr(message.linear_acceleration, axis) for axis in "xyz"))
            if not GRAVITY / 2 < force < 2 * GRAVITY:
                text += f"; it reads {force:.1f} m/s², not gravity, so it cannot level the map"
        return text
