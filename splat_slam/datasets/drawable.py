"""Opens whatever can be drawn: a saved map, a splat PLY or a NeRF."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist
from splat_slam.io.map_file import load_map
from splat_slam.io.splat_file import read_splats
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.saved import SavedMap
from splat_slam.map.view import View
from splat_slam.splats.table import MEAN

PLY, NERF = ".ply", ".nerf"
PICTURE_KINDS = {PLY: "a PLY file", NERF: "a NeRF"}
DEFAULT_CAMERA = Camera(Pinhole(640, 480, 525.0, 525.0, 319.5, 239.5))
OVERVIEW_SAMPLES, OVERVIEW_SHARE, OVERVIEW_RADII, MIN_OVERVIEW_M = 20_000, 0.8, 2.0, 0.5
LOOK_DOWN = np.array([0, 0, 0, -0.4, 0, 0])  # a twist, without which tables and floors are seen edge-on


class Draw(Protocol):
    def __call__(self, T_world_camera: Pose, camera: Camera, with_normals: bool = False) -> View: ...


class Overview(NamedTuple):
    T_world_camera: Pose
    depth_m: float


@dataclass(frozen=True)
class Splats:
    replica: Replica
    camera: Camera | None
    """None for another tool's, which were also fitted over black."""
    saved: SavedMap | None = None
    notes: tuple[str, ...] = ()
    """For the user to read."""

    def overview(self) -> Overview:
        """A look at most of them. Our maps have z up. Other tools' mostly have COLMAP's y down."""
        chunks, anchors = self.replica.chunks(), self.replica.anchors
        step = sum(chunk.count for chunk in chunks) // OVERVIEW_SAMPLES + 1
        parts = ((anchors[chunk.anchor_id], chunk.table[MEAN, ::step]) for chunk in chunks)
        means = np.hstack([T[:3, :3] @ part + T[:3, 3:] for T, part in parts]).T
        centre = np.median(means, axis=0)
        radius_m = np.quantile(np.linalg.norm(means - centre, axis=1), OVERVIEW_SHARE)
        depth_m = max(OVERVIEW_RADII * radius_m, MIN_OVERVIEW_M)
        T = (T_BODY_OPTICAL if self.camera else np.eye(4)) @ from_twist(LOOK_DOWN)
        T[:3, 3] = centre - depth_m * T[:3, 2]
        return Overview(T, float(depth_m))


@dataclass(frozen=True)
class Drawable:
    view: Draw
    camera: Camera | None
    splats: Splats | None = None
    """None for a NeRF."""


def is_picture_only(path: Path) -> bool:
    """Whether it has no keyframes and no voxels."""
    return path.suffix.lower() in PICTURE_KINDS


def why_only_drawn(path: Path, need: str) -> str:
    kind = PICTURE_KINDS[path.suffix.lower()]
    return f"{path}: {kind} holds no keyframes or free space, which {need} needs; use a .splatmap"


def open_map(path: Path, need: str) -> SavedMap:
    """For what `need`s more than a picture."""
    if is_picture_only(path):
        raise InputError(why_only_drawn(path, need))
    return load_map(path)


def check_keyframes(path: Path, saved: SavedMap, need: str) -> SavedMap:
    if not saved.keyframes:
        raise InputError(f"{path}: a map of photographs holds no keyframes or free space, which {need} needs")
    return saved


def open_splats(path: Path) -> Splats:
    if path.suffix.lower() == NERF:
        raise InputError(f"{path}: a NeRF holds no Gaussians; draw it with `splat-slam render` or the render node")
    if path.suffix.lower() == PLY:
        snapshot, camera, left_out = read_splats(path)
        notes = (f"Left out {left_out:,} splats whose numbers are NaN or out of range",) if left_out else ()
        return Splats(Replica(snapshot), camera, notes=notes)
    saved = load_map(path)
    return Splats(Replica(saved.snapshot), saved.camera, saved)


def open_drawable(path: Path, device: str = "cpu", workers: Workers = SERIAL) -> Drawable:
    if path.suffix.lower() == NERF:
        from splat_slam.nerf.file import load_field

        field = load_field(path)
        return Drawable(partial(field.view, workers=workers), field.camera)
    splats = open_splats(path)
    renderer = Renderer(splats.replica, device, workers, over_black=splats.camera is None)
    return Drawable(renderer.view, splats.camera, splats)
