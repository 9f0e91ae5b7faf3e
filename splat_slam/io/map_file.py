"""The .splatmap file: safetensors, with a JSON index. docs/files.md describes the format."""

import io
import itertools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from splat_slam.arrays import Array, Pose
from splat_slam.config.load import describe
from splat_slam.config.settings import PlanningSettings
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import invert
from splat_slam.io.space_file import space_tensors, to_space
from splat_slam.io.tensors import PagedTensor, expect, read_tensors, take, take_poses, write_tensors
from splat_slam.map.graph import Edge
from splat_slam.map.keyframe import TYPICAL_COVARIANCE, WORLD, AnchoredPose, Keyframe, Source
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import Chunk, MapUpdate, shared_degree
from splat_slam.paging import Blob
from splat_slam.sensor.codec import opened
from splat_slam.sensor.frame import PackedFrame
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.splats.harmonics import MAX_DEGREE
from splat_slam.splats.table import rows
from splat_slam.tracking.features import CORNER

FORMAT, VERSION = "splat_slam map", 3
MAX_ID = 2**31

Id = Annotated[int, Field(ge=0, lt=MAX_ID)]
Count = Annotated[int, Field(ge=0, lt=2**64)]
Stamp = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Form = tuple[str, tuple[int, ...]]
"""The type and size of a table or an image."""


class _ChunkEntry(BaseModel):
    id: Id
    version: Count
    anchor_id: Id
    is_guess: bool = False


class _KeyframeEntry(BaseModel):
    id: Id
    anchor_id: Id
    camera: Camera
    stamp_ns: Stamp
    depth_stamp_ns: Stamp
    depth_unit_m: FiniteFloat = Field(gt=0)
    velocity: list[FiniteFloat] = Field(min_length=6, max_length=6)
    readout_s: FiniteFloat
    depth_m: FiniteFloat = Field(gt=0)
    depth_offset_s: FiniteFloat = 0.0
    source: Source = Source.TRACKED


class _Index(BaseModel):
    camera: Camera
    epoch: Count
    sequence: Count
    last_keyframe_id: Id
    chunks: list[_ChunkEntry]
    keyframes: list[_KeyframeEntry]
    fragments: dict[Id, Id] = {}
    hosts: dict[Id, Id] = {}
    planning: PlanningSettings | None = None
    degree: int = Field(default=0, ge=0, le=MAX_DEGREE)


def save_map(path: Path, saved: SavedMap) -> None:
    snapshot, poses = saved.snapshot, saved.poses.values()
    index = _Index(
        camera=saved.camera,
        epoch=snapshot.epoch,
        sequence=snapshot.sequence,
        last_keyframe_id=snapshot.last_keyframe_id,
        chunks=[_ChunkEntry.model_validate(each, from_attributes=True) for each in snapshot.chunks],
        keyframes=[_describe(keyframe) for keyframe in saved.keyframes],
        fragments=snapshot.fragments,
        hosts=saved.hosts,
        planning=saved.space.settings if saved.space else None,
        degree=shared_degree(snapshot.chunks),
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
        **{
            f"chunks/{chunk.id}": PagedTensor(chunk.data, np.float32, (rows(index.degree),))
            for chunk in snapshot.chunks
        },
        **{f"keyframes/{id}/corners": corners.view(np.uint8) for id, corners in saved.corners.items()},
        **(space_tensors(saved.space) if saved.space else {}),
    }
    for keyframe in saved.keyframes:
        name, frame = f"keyframes/{keyframe.id}", keyframe.frame.packed()
        tensors[f"{name}/T_anchor_camera"] = keyframe.pose.T_anchor_camera
        tensors[f"{name}/color"], tensors[f"{name}/depth"] = PagedTensor(frame.color_jpeg), PagedTensor(frame.depth_png)
    write_tensors(path, tensors, {"format": FORMAT, "version": str(VERSION)})


def load_map(path: Path) -> SavedMap:
    forms: dict[str, Form] = {}
    tensors, blobs = read_tensors(path, FORMAT, _check, partial(_note_if_bulky, forms))
    with blaming(path):
        try:
            index = _Index.model_validate_json(take(tensors, "index", np.uint8, None).tobytes())
        except ValidationError as error:
            raise InputError(f"damaged: its index is wrong at {describe(error)}") from None
        _check_bulk(index, forms)
        _check_ids(saved := _assemble(index, tensors, blobs))
    return saved


def _assemble(index: _Index, tensors: dict[str, Array], blobs: dict[str, Blob]) -> SavedMap:
    ids = take(tensors, "anchors/id", np.int64, None).tolist()
    expect(len(set(ids)) == len(ids) and all(0 <= id < MAX_ID for id in ids), "anchors/id repeats or is out of range")
    snapshot = MapUpdate(
        epoch=index.epoch,
        sequence=index.sequence,
        is_snapshot=True,
        anchors=dict(zip(ids, take_poses(tensors, "anchors/T_world_anchor", len(ids)))),
        chunks=tuple(
            replace(Chunk.of(c.id, c.version, c.anchor_id, blobs[f"chunks/{c.id}"], index.degree), is_guess=c.is_guess)
            for c in index.chunks
        ),
        removed_chunk_ids=(),
        color_gain=take(tensors, "color_gain", np.float64, 3),
        last_keyframe_id=index.last_keyframe_id,
        fragments=index.fragments,
    )
    stamps_ns = take(tensors, "frames/stamp_ns", np.int64, None).tolist()
    anchor_ids = take(tensors, "frames/anchor_id", np.int64, len(stamps_ns)).tolist()
    poses = map(AnchoredPose, anchor_ids, take_poses(tensors, "frames/T_anchor_camera", len(stamps_ns)))
    names = {entry.id: f"keyframes/{entry.id}/corners" for entry in index.keyframes}
    corners = {id: take(tensors, name, np.uint8, None) for id, name in names.items() if name in tensors}
    expect(all(len(each) % CORNER.itemsize == 0 for each in corners.values()), "a keyframe's corners are cut short")
    return SavedMap(
        index.camera,
        snapshot,
        [_restore(entry, tensors, blobs) for entry in index.keyframes],
        dict(zip(stamps_ns, poses)),
        take(tensors, "held_out_stamp_ns", np.int64, None).tolist(),
        _edges(tensors, snapshot.anchors),
        index.hosts,
        {id: each.view(CORNER) for id, each in corners.items()},
        to_space(tensors, index.planning) if index.planning else None,
    )


def _check(metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise InputError(f"not a {FORMAT}")
    if (version := metadata.get("version")) not in [str(each + 1) for each in range(VERSION)]:
        raise InputError(f"has format version {version}, and this release reads up to {VERSION}; upgrade splat_slam")


def _note_if_bulky(forms: dict[str, Form], name: str, tensor: Array) -> bool:
    """Takes down its form now, as it may be on disk later. Of an image, only the header is read."""
    if name.startswith("chunks/"):
        forms[name] = tensor.dtype.name, tensor.shape[:-1] if tensor.size else ()
    elif name.endswith(("/color", "/depth")):
        forms[name] = "", ()
        with suppress(InputError), opened(io.BytesIO(tensor.tobytes()), ("JPEG", "PNG")) as image:
            forms[name] = image.mode.partition(";")[0], image.size
    return name in forms


def _check_bulk(index: _Index, forms: dict[str, Form]) -> None:
    for chunk in index.chunks:
        name = f"chunks/{chunk.id}"
        expect(
            forms.get(name) == ("float32", (rows(index.degree),)), f"{name} is missing, or is not a table of Gaussians"
        )
    for keyframe in index.keyframes:
        size = keyframe.camera.pinhole.width, keyframe.camera.pinhole.height
        for kind, mode in ("color", "RGB"), ("depth", "I"):
            name = f"keyframes/{keyframe.id}/{kind}"
            expect(forms.get(name) == (mode, size), f"{name} is missing, or is not an image of its camera")


def _check_ids(saved: SavedMap) -> None:
    snapshot, anchors = saved.snapshot, saved.snapshot.anchors.keys()
    placed = anchors - {WORLD}
    for kind, ids in ("chunk", [c.id for c in snapshot.chunks]), ("keyframe", [k.id for k in saved.keyframes]):
        expect(len(set(ids)) == len(ids), f"a {kind} is listed twice")
    for what, named, known in (
        ("a chunk", [chunk.anchor_id for chunk in snapshot.chunks], anchors),
        ("a keyframe", [keyframe.id for keyframe in saved.keyframes], placed),
        ("a keyframe's pose", [keyframe.pose.anchor_id for keyframe in saved.keyframes], anchors),
        ("a frame", [pose.anchor_id for pose in saved.poses.values()], anchors),
        ("an edge", [end for edge in saved.edges for end in (edge.first, edge.second)], placed),
        ("a fragment", list(snapshot.fragments), placed),
        ("a tie", list(saved.hosts), placed),
        ("a tie", list(saved.hosts.values()), placed - saved.hosts.keys()),
        ("last_keyframe_id", [snapshot.last_keyframe_id], anchors | {WORLD}),
    ):
        if unknown := set(named) - known:
            raise InputError(f"damaged: {what} names anchor {min(unknown)}, which is missing or cannot be used so")


def _matrices(matrices: Iterable[Array], side: int = 4) -> Array:
    return np.array(list(matrices), float).reshape(-1, side, side)


def _edges(tensors: dict[str, Array], anchors: dict[int, Pose]) -> list[Edge]:
    if "edges/ends" not in tensors:  # version 1, where each anchor follows from the one before
        pairs = itertools.pairwise(sorted(anchors.keys() - {WORLD}))
        return [Edge(a, b, invert(anchors[a]) @ anchors[b], TYPICAL_COVARIANCE) for a, b in pairs]
    ends = take(tensors, "edges/ends", np.int64, None, 3).tolist()
    covariances = take(tensors, "edges/covariance", np.float64, len(ends), 6, 6)
    expect((covariances.trace(axis1=1, axis2=2) >= 0).all(), "edges/covariance is negative")
    rows = zip(ends, take_poses(tensors, "edges/T_first_second", len(ends)), covariances)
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
    pose = AnchoredPose(entry.anchor_id, take_poses(tensors, f"{name}/T_anchor_camera"))
    motion = Motion(np.array(entry.velocity), Timing(entry.readout_s, entry.depth_offset_s))
    return Keyframe(entry.id, pose, frame, entry.camera, motion, entry.depth_m, entry.source)
