"""What camera drivers send, made from any recording's frames, for a publisher or a bag. It needs no ROS.

Topics, encodings, sizes, lens models and frames follow the drivers' sources. Focal lengths do not: each form sees as
much of the recording's view as fills its image.
"""

import struct
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist, to_position_quaternion

IMAGE, COMPRESSED, INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
TF = "tf2_msgs/msg/TFMessage"
IDEAL, IDEAL_8 = ("plumb_bob", (0.0,) * 5), ("rational_polynomial", (0.0,) * 8)
RATIONAL = 0.45, -2.6, 0.0006, -0.0002, 1.55, 0.33, -2.42, 1.47
MARGIN = 1.04  # so that no lens looks past the recording's edge


@dataclass(frozen=True)
class Driver:
    color: str
    depth: str
    frame: str
    size: tuple[int, int] | None = None
    """None keeps the recording's own camera."""
    encodings: tuple[str, str] = "rgb8", "16UC1"
    lens: tuple = IDEAL
    is_rectified: bool = False
    own_depth: tuple | None = None
    """The frame, size, lens and twist from the colour camera, of depth that is not registered."""
    root: str = "camera_link"
    has_body_axes: bool = False
    no_reading: float = 0.0
    depth_delay_s: float = 0.0
    """Typical of the driver. Messages keep the stamps of the frames that they are made from."""
    is_latched: bool = False
    """As Fast DDS makes a publisher that asks for the system's default QoS."""
    keeps_view: bool = False
    """Another shape of image gets pixels that are not square, in place of a crop."""


PLAIN = Driver("/camera/color/image_raw", "/camera/depth/image_raw", "camera_optical")
DRIVERS = {
    "realsense": Driver(
        "/camera/camera/color/image_raw",
        "/camera/camera/depth/image_rect_raw",
        "camera_color_optical_frame",
        (1280, 720),
        own_depth=("camera_depth_optical_frame", (848, 480), IDEAL, (0.015, 0, 0, 0.003, -0.004, 0.005)),
        depth_delay_s=0.012,
        is_latched=True,
    ),
    "zed": Driver(
        "/zed/zed_node/rgb/color/rect/image",
        "/zed/zed_node/depth/depth_registered",
        "zed_left_camera_frame_optical",
        (1280, 720),
        ("bgra8", "32FC1"),
        IDEAL_8,
        is_rectified=True,
        root="zed_camera_link",
        no_reading=np.nan,
    ),
    "orbbec": Driver(
        "/camera/color/image_raw",
        "/camera/depth/image_raw",
        "camera_color_optical_frame",
        (1280, 720),
        lens=("plumb_bob", (0.075, -0.105, -0.0002, 0.0003, 0.043, 0.0, 0.0, 0.0)),
        own_depth=("camera_depth_optical_frame", (640, 576), ("plumb_bob", RATIONAL), (0.032, 0, 0.002, -0.1, 0, 0)),
    ),
    "oak": Driver(
        "/oak/rgb/image_rect",
        "/oak/stereo/image_raw",
        "oak_rgb_camera_optical_frame",
        (1280, 720),
        ("bgr8", "16UC1"),
        ("rational_polynomial", RATIONAL),
        is_rectified=True,
        root="oak-d-base-frame",
        depth_delay_s=0.012,
    ),
    "azure_kinect": Driver(
        "/rgb/image_raw",
        "/depth_to_rgb/image_raw",
        "rgb_camera_link",
        (2048, 1536),
        ("bgra8", "16UC1"),
        ("rational_polynomial", RATIONAL),
        root="camera_base",
    ),
    "gazebo": Driver(
        "/rgbd_camera/image",
        "/rgbd_camera/depth_image",
        "robot/link/rgbd_camera",
        (640, 480),
        ("rgb8", "32FC1"),
        root="base_link",
        has_body_axes=True,
        no_reading=np.inf,
    ),
    "isaac": Driver("/rgb", "/depth", "sim_camera", (1280, 720), ("rgb8", "32FC1"), root="", no_reading=np.inf),
}


def header(stamp_ns, frame):
    return {"stamp": {"sec": stamp_ns // 10**9, "nanosec": stamp_ns % 10**9}, "frame_id": frame}


def pose_fields(T, names=("translation", "rotation")):
    numbers = to_position_quaternion(T)
    return dict(zip(names, (dict(zip("xyz", numbers)), dict(zip("xyzw", numbers[3:])))))


def image(topic, head, pixels, encoding):
    """A message is its topic, its type and its fields. The encoding may name a compression."""
    if encoding in ("bgr8", "bgra8", "jpeg", "png") and pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA if encoding == "bgra8" else cv2.COLOR_RGB2BGR)
    if encoding == "compressedDepth":
        data = np.frombuffer(struct.pack("<iff", 0, 0, 0) + cv2.imencode(".png", pixels)[1].tobytes(), np.uint8)
        return topic, COMPRESSED, {"header": head, "format": "16UC1; compressedDepth png", "data": data}
    if encoding in ("jpeg", "png"):
        source = f"rgb8; {encoding} compressed bgr8" if pixels.ndim == 3 else f"16UC1; {encoding} compressed "
        data = cv2.imencode(f".{encoding}", pixels if pixels.ndim == 3 or encoding == "png" else np.uint8(pixels >> 5))
        return topic, COMPRESSED, {"header": head, "format": source, "data": data[1].ravel()}
    layout = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes, "encoding": encoding}
    return topic, IMAGE, {"header": head, "data": pixels.ravel().view(np.uint8), **layout}


class Form:
    """Turns the frames of the `source` camera into a driver's messages."""

    def __init__(self, driver, source):
        self.driver, self._source, self._lookup = driver, source, None
        self._told = self.camera = self._filling(driver.size, driver.lens) if driver.size else source
        if driver.is_rectified:
            self.camera = Camera(self._told.pinhole)
        if driver.size:
            self._lookup = _lookup(self.camera, source)
        if driver.own_depth:
            self._depth_frame, size, lens, twist = driver.own_depth
            self.T_color_depth = from_twist(np.array(twist, float))
            self.depth_camera = self._filling(size, lens, fit=min, margin=0.9)
            self._ideal = source.covering_pinhole()
            self._to_ideal = _lookup(Camera(self._ideal), source)
            rays = self.depth_camera.rays(self.depth_camera.pinhole.pixels()) @ self.T_color_depth[:3, :3].T
            self._rays = np.ascontiguousarray(rays.transpose(2, 0, 1), np.float32)

    def _filling(self, size, lens, fit=max, margin=MARGIN):
        p, (width, height) = self._source.pinhole, size
        scales = np.array([width / p.width, height / p.height]) * margin
        fx, fy = ((scales if self.driver.keeps_view else fit(scales)) * np.array([p.fx, p.fy])).tolist()
        cx, cy = (p.cx + 0.5) * width / p.width - 0.5, (p.cy + 0.5) * height / p.height - 0.5
        return Camera(Pinhole(width, height, fx, fy, cx, cy), *lens)

    def transforms(self):
        driver = self.driver
        edges = [(driver.root, driver.frame, np.eye(4) if driver.has_body_axes else T_BODY_OPTICAL)]
        if driver.own_depth:
            edges.append((driver.root, self._depth_frame, T_BODY_OPTICAL @ self.T_color_depth))
        fields = [{"header": header(0, a), "child_frame_id": b, "transform": pose_fields(T)} for a, b, T in edges]
        return [("/tf_static", TF, {"transforms": fields})] if driver.root else []

    def calibrations(self, stamp_ns=0):
        driver = self.driver
        depth = (self._depth_frame, self.depth_camera) if driver.own_depth else (driver.frame, self.camera)
        found = {}
        for topic, (frame, camera) in (driver.depth, depth), (driver.color, (driver.frame, self._told)):
            p, name = camera.pinhole, topic.split("/compressed")[0].rpartition("/")[0] + "/camera_info"
            fields = {"header": header(stamp_ns, frame), "width": p.width, "height": p.height, "r": np.eye(3), "k": p.K}
            fields |= {"distortion_model": camera.model, "d": camera.distortion, "p": np.c_[p.K, np.zeros(3)]}
            found[name] = name, INFO, fields
        return list(found.values())

    def images(self, frame):
        """Depth, and then colour."""
        driver, color, depth_m = self.driver, frame.color, frame.depth * np.float32(frame.depth_unit_m)
        if self._lookup is not None:
            color = cv2.remap(color, self._lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if driver.own_depth:
            depth_m = self._from_the_depth_camera(depth_m)
        elif self._lookup is not None:
            depth_m = cv2.remap(depth_m, self._lookup, None, cv2.INTER_NEAREST)
        if driver.encodings[1] == "32FC1":
            depth = np.where(depth_m > 0, depth_m, np.float32(driver.no_reading))
        else:
            depth = (depth_m * 1000 + 0.5).astype(np.uint16)
        depth_header = header(frame.depth_stamp_ns, self._depth_frame if driver.own_depth else driver.frame)
        return [
            image(driver.depth, depth_header, depth, driver.encodings[1]),
            image(driver.color, header(frame.stamp_ns, driver.frame), color, driver.encodings[0]),
        ]

    def _from_the_depth_camera(self, depth_m):
        """Walks each ray to the surface, which is the other way round from how the package registers depth."""
        surface, p = cv2.remap(depth_m, self._to_ideal, None, cv2.INTER_NEAREST), self._ideal
        origin, z = self.T_color_depth[:3, 3].tolist(), np.full(self._rays.shape[1:], 1.5, np.float32)
        for _ in range(3):
            x, y, along = (ray * z + start for ray, start in zip(self._rays, origin))
            seen = cv2.remap(surface, x / along * p.fx + p.cx, y / along * p.fy + p.cy, cv2.INTER_NEAREST)
            step = (seen - along) * (seen > 0) / self._rays[2]
            z += step
        return z * ((seen > 0) & (np.abs(step) < 0.02 * z))

    def log(self, frames):
        """The time and message of all that a recorder would hear. Depth that two frames share comes once."""
        depth_ns = None
        for frame in frames:
            depth, color = self.images(frame)
            messages = [*(self.transforms() if depth_ns is None else []), *self.calibrations(frame.stamp_ns)]
            messages += [color] if frame.depth_stamp_ns == depth_ns else [depth, color]
            depth_ns = frame.depth_stamp_ns
            yield from ((frame.stamp_ns + 30_000_000, message) for message in messages)


def _lookup(camera, source):
    """Where each of a camera's pixels lies in the source's image, from a coarse grid, as lenses are slow and smooth."""
    p, step = camera.pinhole, 4
    coarse = replace(p, width=p.width // step + 2, height=p.height // step + 2).pixels() * step
    lookup = source.project(camera.rays(coarse)).astype(np.float32)
    return cv2.remap(lookup, (p.pixels() / step).astype(np.float32), None, cv2.INTER_LINEAR)


@cache
def _store(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    if TF not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def _built(store, kind, fields):
    """Fields that are not given are zero."""
    values = {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        value = fields.get(name.lower())
        if node == Nodetype.NAME:
            values[name] = _built(store, detail, value or {})
        elif node == Nodetype.BASE:
            values[name] = value or ("" if detail[0] == "string" else 0)
        elif detail[0][0] == Nodetype.NAME:
            values[name] = [_built(store, detail[0][1], each) for each in value]
        else:
            values[name] = np.asarray(np.zeros(detail[1]) if value is None else value, detail[0][1][0]).ravel()
    return store.types[kind](**values)


def serialized(kind, fields, is_ros1=False):
    store = _store(is_ros1)
    if isinstance(fields, bytes):
        return fields
    return (store.serialize_ros1 if is_ros1 else store.serialize_cdr)(_built(store, kind, fields), kind)


def write_bag(path, log, storage="mcap", compression=""):
    """`storage` is ros1, sqlite3 or mcap; `compression` is bz2 or lz4, or else file, message or storage."""
    if is_ros1 := storage == "ros1":
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for log_ns, (topic, kind, fields) in log:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=_store(is_ros1))
            writer.write(connections[topic], log_ns, serialized(kind, fields, is_ros1))
    return path
