"""Keyframes, queries and map updates to and from their messages."""

import array
import math
import secrets
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo

from splat_slam import msg
from splat_slam.arrays import Pose
from splat_slam.config.settings import Settings
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe, Source
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.paging import Blob
from splat_slam.ros.messages import (
    byte_field,
    camera_message,
    float_field,
    header,
    image_message,
    pose_message,
    time_message,
    to_pose,
)
from splat_slam.sensor.decode import decode_color, decode_depth, to_camera, to_ns
from splat_slam.sensor.frame import MASKED, Frame, PackedFrame, millimetres
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.sensor.rectify import rectifier_for
from splat_slam.srv import Relocalize
from splat_slam.tracking.result import Query

NO_EPOCH = 0
PART_BYTES = 1_000_000


def new_epoch() -> int:
    return secrets.randbits(62) + 1


def keyframe_message(
    keyframe: Keyframe,
    epoch: int,
    camera_frame: str,
    T_world_anchor: Pose,
    is_adrift: bool,
    poses: dict[int, AnchoredPose],
) -> msg.Keyframe:
    frame = keyframe.frame.packed()
    return msg.Keyframe(
        epoch=epoch,
        id=keyframe.id,
        anchor_id=keyframe.pose.anchor_id,
        anchor_from_camera=keyframe.pose.T_anchor_camera.ravel(),
        map_from_anchor=T_world_anchor.ravel(),
        is_adrift=is_adrift,
        covariance=keyframe.covariance.ravel(),
        source=int(keyframe.source),
        camera=camera_message(header(frame.stamp_ns, camera_frame), keyframe.camera),
        depth_stamp=time_message(frame.depth_stamp_ns),
        color_jpeg=byte_field(frame.color_jpeg.read()),
        depth_png=byte_field(frame.depth_png.read()),
        depth_unit_m=frame.depth_unit_m,
        typical_depth_m=keyframe.depth_m,
        velocity=keyframe.motion.velocity,
        **keyframe.motion.timing._asdict(),
        frame_stamps_ns=list(poses),
        frame_anchor_ids=[pose.anchor_id for pose in poses.values()],
        frame_transforms=_flatten(pose.T_anchor_camera for pose in poses.values()),
    )


def to_keyframe(message: msg.Keyframe) -> Keyframe:
    stamps_ns = to_ns(message.camera.header.stamp), to_ns(message.depth_stamp)
    images = Blob(message.color_jpeg.tobytes()), Blob(message.depth_png.tobytes())
    frame, camera = PackedFrame(*stamps_ns, message.depth_unit_m, *images), to_camera(message.camera)
    pose = AnchoredPose(message.anchor_id, message.anchor_from_camera.reshape(4, 4))
    motion = Motion(message.velocity, Timing(message.readout_s, message.depth_offset_s))
    source, covariance = Source(message.source), message.covariance.reshape(6, 6)
    return Keyframe(message.id, pose, frame, camera, motion, message.typical_depth_m, source, covariance)


def query_request(query: Query) -> Relocalize.Request:
    image, stamp = query.image, header(0, "")
    with np.errstate(divide="ignore"):
        depth_mm = np.where(image.inside > 0, millimetres(1 / image.inverse_depth), np.uint16(MASKED))
    return Relocalize.Request(
        color=image_message(stamp, cv2.convertScaleAbs(cv2.merge(list(image.color)), alpha=255)),
        depth=image_message(stamp, depth_mm),
        camera=camera_message(stamp, Camera(image.camera)),
        near=pose_message(np.eye(4) if query.T_world_near is None else query.T_world_near),
        radius_m=float(query.radius_m),
    )


def to_query(request: Relocalize.Request, settings: Settings) -> Query:
    if not 0 <= request.radius_m < math.inf:
        raise InputError(f"radius_m is {request.radius_m}")
    with blaming("color"):
        color = decode_color(request.color)
    with blaming("depth"):
        depth, unit_m = decode_depth(request.depth, None)
    with blaming("camera"):
        camera = to_camera(request.camera).resized(request.color.width, request.color.height)
    image = rectifier_for(camera, settings.tracking.pixels, settings.sensor).rectify(Frame(0, color, 0, depth, unit_m))
    return Query(image, to_pose(request.near) if request.radius_m else None, request.radius_m)


def to_frame_poses(message: msg.Keyframe) -> dict[int, AnchoredPose]:
    poses = map(AnchoredPose, message.frame_anchor_ids, np.reshape(message.frame_transforms, (-1, 4, 4)))
    return dict(zip(message.frame_stamps_ns, poses))


def chunk_message(chunk: Chunk, with_data: bool = True) -> msg.Chunk:
    data = byte_field(chunk.data.read() if with_data else b"")
    names = {"id": chunk.id, "version": chunk.version, "anchor_id": chunk.anchor_id}
    return msg.Chunk(**names, bounds=chunk.bounds.ravel(), degree=chunk.degree, is_guess=chunk.is_guess, data=data)


def to_chunk(message: msg.Chunk) -> Chunk:
    contents = Blob(message.data.tobytes()), message.degree, message.is_guess
    return Chunk(message.id, message.version, message.anchor_id, message.bounds.reshape(2, 3), *contents)


def in_parts(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """At least one list, each with no more than PART_BYTES of data."""
    part: list[Chunk] = []
    for chunk in chunks:
        if part and sum(len(each.data) for each in part) + len(chunk.data) > PART_BYTES:
            yield part
            part = []
        part.append(chunk)
    yield part


def describe_update(message: msg.MapUpdate, update: MapUpdate, camera: CameraInfo) -> None:
    """Fills in the fields that only a first part has."""
    message.camera, message.color_gain = camera, np.array(update.color_gain, float)
    message.anchor_ids, message.anchor_transforms = list(update.anchors), _flatten(update.anchors.values())
    message.anchor_fragments = [update.fragments.get(id, MAIN) for id in update.anchors]
    message.nearby_anchor_ids = sorted(update.nearby_anchor_ids)
    message.removed_chunk_ids = list(update.removed_chunk_ids)


def to_update(first_part: msg.MapUpdate, chunks: Iterable[Chunk], is_snapshot: bool) -> MapUpdate:
    return MapUpdate(
        epoch=first_part.epoch,
        sequence=first_part.sequence,
        is_snapshot=is_snapshot,
        anchors=dict(zip(first_part.anchor_ids, np.reshape(first_part.anchor_transforms, (-1, 4, 4)))),
        chunks=tuple(chunks),
        removed_chunk_ids=tuple(first_part.removed_chunk_ids),
        color_gain=first_part.color_gain,
        last_keyframe_id=first_part.last_keyframe_id,
        fragments={id: name for id, name in zip(first_part.anchor_ids, first_part.anchor_fragments) if name != MAIN},
        nearby_anchor_ids=frozenset(first_part.nearby_anchor_ids),
    )


def _flatten(transforms: Iterable[Pose]) -> "array.array[float]":
    return float_field(list(transforms), "d")
