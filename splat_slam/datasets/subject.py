"""What `refine` works on: a saved map, or a COLMAP folder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import open_map
from splat_slam.datasets.open import open_recording
from splat_slam.datasets.recording import Recording, is_held_out
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory, nearest_stamps
from splat_slam.map.photos import PhotoSet
from splat_slam.map.replica import Replica
from splat_slam.map.saved import SavedMap
from splat_slam.refining.maps import start_from
from splat_slam.sensor.frame import Frame

SAME_STAMP_NS = 1_000_000


@dataclass(frozen=True)
class Subject:
    photos: PhotoSet
    """To train on."""
    trajectory: Trajectory
    """Of every frame, by rising stamp."""
    cameras: dict[int, Camera]
    held_out_stamps_ns: set[int]
    frames: dict[int, Callable[[], Frame]]
    """The real images that there are, for scoring alone."""
    saved: SavedMap | None = None
    replica: Replica | None = None
    recording: Recording | None = None


def open_subject(path: Path, holdout: bool, recording: Path | None, settings: Settings) -> Subject:
    if not path.is_dir():
        subject = _of_map(path, holdout)
        return _with_recording(subject, open_recording(recording, settings)) if recording else subject
    if maps := sorted(path.glob("*.splatmap")):
        raise InputError(f"{path} is a folder; name the map in it, such as {maps[0]}")
    if recording:
        raise InputError("--recording goes with a map; a COLMAP folder has its own photographs")
    return _of_colmap(path, holdout)


def _of_map(path: Path, holdout: bool) -> Subject:
    saved = open_map(path, "refine")
    with blaming(path):
        photos, replica, trajectory = start_from(saved)
        stamps_ns = trajectory.stamps_ns.tolist()
        unfitted = set(stamps_ns) - {photo.stamp_ns for photo in photos.photos}  # an earlier run may have fitted it
        if not (held_out := set(saved.held_out_stamps_ns if holdout else ()) & unfitted) and holdout:
            raise InputError("has no held-out frames; make it with `run --holdout`, or leave out --holdout")
    cameras = dict.fromkeys(stamps_ns, saved.camera) | {photo.stamp_ns: photo.camera for photo in photos.photos}
    frames = {photo.stamp_ns: photo.read for photo in photos.photos}
    return Subject(photos, trajectory, cameras, held_out, frames, saved, replica)


def _with_recording(subject: Subject, recording: Recording) -> Subject:
    stamps_ns = subject.trajectory.stamps_ns
    pairs = zip(stamps_ns.tolist(), *nearest_stamps(stamps_ns, np.array(recording.stamps_ns)))
    frames = {
        stamp_ns: partial(recording.read, int(index))
        for stamp_ns, index, gap_ns in pairs
        if gap_ns < SAME_STAMP_NS and subject.cameras[stamp_ns].pinhole == recording.camera.pinhole
    }
    if not frames:
        raise InputError(f"{recording.name}: the map was not made from it; no frame has the same stamp and camera")
    return replace(subject, frames=subject.frames | frames, recording=recording)


def _of_colmap(folder: Path, holdout: bool) -> Subject:
    from splat_slam.datasets.colmap import read_colmap

    whole = read_colmap(folder)
    photos = {photo.stamp_ns: photo for photo in whole.photos}
    held_out = {stamp_ns for index, stamp_ns in enumerate(photos) if holdout and is_held_out(index)}
    if holdout and not held_out:
        raise InputError(f"{folder}: {len(photos)} photographs are too few to hold one out")
    return Subject(
        replace(whole, photos=[photo for photo in whole.photos if photo.stamp_ns not in held_out]),
        Trajectory.of({stamp_ns: photo.T_world_camera for stamp_ns, photo in photos.items()}),
        {stamp_ns: photo.camera for stamp_ns, photo in photos.items()},
        held_out,
        {stamp_ns: photo.read for stamp_ns, photo in photos.items()},
    )
