"""The .splatmap file: safetensors, with a JSON index. docs/files.md describes the format."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import PlanningSettings
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import invert
from splat_slam.io.space_file import space_tensors, to_space
from splat_slam.io.tensors import PagedTensor, read_tensors, write_tensors
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import TYPICAL_COVARIANCE, WORLD, AnchoredPose, Keyframe, Source
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.paging import Blob
from splat_slam.sensor.frame import PackedFrame
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.splats.table import ROWS
from splat_slam.tracking.features import CORNER

FORMAT, VERSION = "splat_slam map", 2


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
    depth_offset_s: float = 0.0
    source: Source = Source.TRACKED


class _Index(BaseModel):
    camera: Camera
    epoch: int
    sequence: int
    last_keyframe_id: int
    chunks: list[_ChunkEntry]
    keyframes: list[_KeyframeEntry]
    fragments: dict[int, int] = {}
    hosts: dict[int, int] = {}
    planning: PlanningSettings | None = None


def save_map(path: Path, saved: SavedMap) -> None:
    snapshot, poses = saved.snapshot, saved.poses.values()
    index = _Index(
        camera=saved.camera,
        epoch=snapshot.epoch,
        sequence=snapshot.sequence,
        last_keyframe_id=snapshot.last_keyframe_id,
        chunks=[_ChunkEntry(id=each.id, version=each.version, anchor_id=each.anchor_id) for each in snapshot.chunks],
        keyframes=[_describe(keyframe) for keyframe in saved.keyframes],
        fragments=snapshot.fragments,
        hosts=saved.hosts,
        planning=saved.space.settings if saved.space else None,
    )
    ends = [(edge.first, edge.second, edge.is_trusted) for edge in saved.edges]
    tensors: dict[str, Array | PagedTensor] = {
        "index": np.frombuffer(index.model_dump_json().encode(), np.uint8),
        "color_gain": np.array(snapshot.color_gain, float),
        "anchors/id": np.array(list(snapshot.anchors), np.int64),
        "anchors/T_world_anchor": _matrices(snapshot.anchors.values()),
        "edges/ends": np.array(ends, np.int64).reshape(-1, 3),
        "edges/T_first_second": _matrices(edge.T_first_second for edge in saved.edges),
        "edges/covariance": _matrices((edge.covariance for edge in saved.edges), side=6),
        "frames/stamp_ns": np.array(list(saved.poses), np.int64),
        "frames/anchor_id": np.array([pose.anchor_id for pose in poses], np.int64),
        "frames/T_anchor_camera": _matrices(pose.T_anchor_camera for pose in poses),
        "held_out_stamp_ns": np.array(saved.held_out_stamps_ns, np.int64),
        **{f"chunks/{chunk.id}": PagedTensor(chunk.data, np.float32, (ROWS,)) for chunk in snapshot.chunks},
        **{f"keyframes/{id}/corners": corners.view(np.uint8) for id, corners in saved.corners.items()},
        **(space_tensors(saved.space) if saved.space else {}),
    }
    for keyframe in saved.keyframes:
        name, frame = f"keyframes/{keyframe.id}", keyframe.frame.packed()
        tensors[f"{name}/T_anchor_camera"] = keyframe.pose.T_anchor_camera
        tensors[f"{name}/color"], tensors[f"{name}/depth"] = PagedTensor(frame.color_jpeg), PagedTensor(frame.depth_png)
    write_tensors(path, tensors, {"format": FORMAT, "version": str(VERSION)})


def load_map(path: Path) -> SavedMap:
    tensors, blobs = read_tensors(path, FORMAT, _check, _is_bulky)
    index = _Index.model_validate_json(tensors["index"].tobytes())
    snapshot = MapUpdate(
        epoch=index.epoch,
        sequence=index.sequence,
        is_snapshot=True,
        anchors=dict(zip(tensors["anchors/id"].tolist(), tensors["anchors/T_world_anchor"])),
        chunks=tuple(Chunk.of(c.id, c.version, c.anchor_id, blobs[f"chunks/{c.id}"]) for c in index.chunks),
        removed_chunk_ids=(),
        color_gain=tensors["color_gain"],
        last_keyframe_id=index.last_keyframe_id,
        fragments=index.fragments,
    )
    poses = map(AnchoredPose, tensors["frames/anchor_id"].tolist(), tensors["frames/T_anchor_camera"])
    corners = {entry.id: tensors.get(f"keyframes/{entry.id}/corners") for entry in index.keyframes}
    return SavedMap(
        index.camera,
        snapshot,
        [_restore(entry, tensors, blobs) for entry in index.keyframes],
        dict(zip(tensors["frames/stamp_ns"].tolist(), poses)),
        tensors["held_out_stamp_ns"].tolist(),
        _edges(tensors, snapshot.anchors),
        index.hosts,
        {id: each.view(CORNER) for id, each in corners.items() if each is not None},
        to_space(tensors, index.planning) if index.planning else None,
    )


def _check(metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise InputError(f"not a {FORMAT}")
    if (version := metadata.get("version")) not in [str(each + 1) for each in range(VERSION)]:
        raise InputError(f"has format version {version}, and this release reads up to {VERSION}; upgrade splat_slam")


def _is_bulky(name: str) -> bool:
    return name.startswith("chunks/") or name.endswith(("/color", "/depth"))


def _matrices(matrices: Iterable[Array], side: int = 4) -> Array:
    return np.array(list(matrices), float).reshape(-1, side, side)


def _edges(tensors: dict[str, Array], anchors: dict[int, Pose]) -> list[Edge]:
    if "edges/ends" not in tensors:  # version 1, where each anchor follows from the one before
        pairs = itertools.pairwise(sorted(anchors.keys() - {WORLD}))
        return [Edge(a, b, invert(anchors[a]) @ anchors[b], TYPICAL_COVARIANCE) for a, b in pairs]
    rows = zip(tensors["edges/ends"].tolist(), tensors["edges/T_first_second"], tensors["edges/covariance"])
    return [Edge(first, second, T, covariance, bool(is_trusted)) for (first, second, is_trusted), T, covariance in rows]


def _describe(keyframe: Keyframe) -> _KeyframeEntry:
    return _KeyframeEntry(
        id=keyframe.id,
        anchor_id=keyframe.pose.anchor_id,
        camera=keyframe.camera,
        stamp_ns=keyframe.frame.stamp_ns,
        depth_stamp_ns=keyframe.frame.depth_stamp_ns,
        depth_unit_m=keyframe.frame.depth_unit_m,
        velocity=keyframe.motion.velocity.tolist(),
        depth_m=keyframe.depth_m,
        source=keyframe.source,
        **keyframe.motion.timing._asdict(),
    )


def _restore(entry: _KeyframeEntry, tensors: dict[str, Array], blobs: dict[str, Blob]) -> Keyframe:
    name = f"keyframes/{entry.id}"
    images = blobs[f"{name}/color"], blobs[f"{name}/depth"]
    frame = PackedFrame(entry.stamp_ns, entry.depth_stamp_ns, entry.depth_unit_m, *images)
    pose = AnchoredPose(entry.anchor_id, tensors[f"{name}/T_anchor_camera"])
    motion = Motion(np.array(entry.velocity), Timing(entry.readout_s, entry.depth_offset_s))
    return Keyframe(entry.id, pose, frame, entry.camera, motion, entry.depth_m, entry.source)
