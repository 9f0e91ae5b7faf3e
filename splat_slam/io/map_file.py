"""The .splatmap file: safetensors, with a JSON index. docs/files.md describes the format."""

import hashlib
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera
from splat_slam.io.files import blaming, write_atomically
from splat_slam.map.keyframe import AnchoredPose, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.sensor.frame import PackedFrame
from splat_slam.sensor.motion import Motion

FORMAT, VERSION = "splat_slam map", 1


class _ChunkEntry(BaseModel):
    id: int
    version: int
    anchor_id: int


class _KeyframeEntry(BaseModel):
    id: int
    anchor_id: int
    camera: Camera
    stamp_ns: int
    depth_stamp_ns: int
    depth_unit_m: float
    velocity: list[float]
    readout_s: float
    depth_m: float


class _Index(BaseModel):
    camera: Camera
    epoch: int
    sequence: int
    last_keyframe_id: int
    chunks: list[_ChunkEntry]
    keyframes: list[_KeyframeEntry]


def save_map(path: Path, saved: SavedMap) -> None:
    snapshot, poses = saved.snapshot, saved.poses.values()
    index = _Index(
        camera=saved.camera,
        epoch=snapshot.epoch,
        sequence=snapshot.sequence,
        last_keyframe_id=snapshot.last_keyframe_id,
        chunks=[_ChunkEntry(id=each.id, version=each.version, anchor_id=each.anchor_id) for each in snapshot.chunks],
        keyframes=[_describe(keyframe) for keyframe in saved.keyframes],
    )
    tensors = {
        "index": np.frombuffer(index.model_dump_json().encode(), np.uint8),
        "color_gain": np.array(snapshot.color_gain, float),
        "anchors/id": np.array(list(snapshot.anchors), np.int64),
        "anchors/T_world_anchor": np.array(list(snapshot.anchors.values()), float),
        "frames/stamp_ns": np.array(list(saved.poses), np.int64),
        "frames/anchor_id": np.array([pose.anchor_id for pose in poses], np.int64),
        "frames/T_anchor_camera": np.array([pose.T_anchor_camera for pose in poses], float).reshape(-1, 4, 4),
        "held_out_stamp_ns": np.array(saved.held_out_stamps_ns, np.int64),
        **{f"chunks/{chunk.id}": chunk.table for chunk in snapshot.chunks},
    }
    for keyframe in saved.keyframes:
        name, frame = f"keyframes/{keyframe.id}", keyframe.frame.packed()
        tensors[f"{name}/T_anchor_camera"] = np.ascontiguousarray(keyframe.pose.T_anchor_camera)
        tensors[f"{name}/color"] = np.frombuffer(frame.color_jpeg, np.uint8)
        tensors[f"{name}/depth"] = np.frombuffer(frame.depth_png, np.uint8)
    metadata = {"format": FORMAT, "version": str(VERSION), "sha256": _digest(tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def load_map(path: Path) -> SavedMap:
    tensors = _read_tensors(path)
    index = _Index.model_validate_json(tensors["index"].tobytes())
    snapshot = MapUpdate(
        epoch=index.epoch,
        sequence=index.sequence,
        is_snapshot=True,
        anchors=dict(zip(tensors["anchors/id"].tolist(), tensors["anchors/T_world_anchor"])),
        chunks=tuple(Chunk.pack(c.id, c.version, c.anchor_id, tensors[f"chunks/{c.id}"]) for c in index.chunks),
        removed_chunk_ids=(),
        color_gain=tensors["color_gain"],
        last_keyframe_id=index.last_keyframe_id,
    )
    poses = map(AnchoredPose, tensors["frames/anchor_id"].tolist(), tensors["frames/T_anchor_camera"])
    return SavedMap(
        index.camera,
        snapshot,
        [_restore(entry, tensors) for entry in index.keyframes],
        dict(zip(tensors["frames/stamp_ns"].tolist(), poses)),
        tensors["held_out_stamp_ns"].tolist(),
    )


def _describe(keyframe: Keyframe) -> _KeyframeEntry:
    return _KeyframeEntry(
        id=keyframe.id,
        anchor_id=keyframe.pose.anchor_id,
        camera=keyframe.camera,
        stamp_ns=keyframe.frame.stamp_ns,
        depth_stamp_ns=keyframe.frame.depth_stamp_ns,
        depth_unit_m=keyframe.frame.depth_unit_m,
        velocity=keyframe.motion.velocity.tolist(),
        readout_s=keyframe.motion.readout_s,
        depth_m=keyframe.depth_m,
    )


def _restore(entry: _KeyframeEntry, tensors: dict[str, Array]) -> Keyframe:
    name = f"keyframes/{entry.id}"
    encoded = tensors[f"{name}/color"].tobytes(), tensors[f"{name}/depth"].tobytes()
    frame = PackedFrame(entry.stamp_ns, entry.depth_stamp_ns, entry.depth_unit_m, *encoded)
    pose = AnchoredPose(entry.anchor_id, tensors[f"{name}/T_anchor_camera"])
    return Keyframe(
        entry.id, pose, frame, entry.camera, Motion(np.array(entry.velocity), entry.readout_s), entry.depth_m
    )


def _read_tensors(path: Path) -> dict[str, Array]:
    with blaming(path):
        path.open("rb").close()  # for the system's own word on a missing file or a folder
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != FORMAT:
                    raise InputError("not a splat_slam map")
                if (version := metadata.get("version")) != str(VERSION):
                    raise InputError(
                        f"has format version {version}, and this release reads {VERSION}; upgrade splat_slam"
                    )
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        except safetensors.SafetensorError:
            raise InputError("not a splat_slam map, or cut short") from None
        if _digest(tensors) != metadata.get("sha256"):
            raise InputError("damaged: its contents do not match its checksum")
        return tensors


def _digest(tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()
