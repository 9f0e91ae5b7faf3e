"""Finds out what kind of recording a path holds."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from splat_slam.config.settings import SensorSettings, Settings
from splat_slam.datasets.bag.damage import MAX_FAILURES, UnreadableFrame
from splat_slam.datasets.folder import FolderRecording
from splat_slam.datasets.plain import list_plain
from splat_slam.datasets.recording import Recording
from splat_slam.datasets.replica import is_replica, list_replica
from splat_slam.datasets.tum import COLOR_INDEX, DEPTH_INDEX, list_tum
from splat_slam.errors import InputError, blaming
from splat_slam.sensor.frame import Frame, check_depth_range

READ_AHEAD = 8
SAMPLED_FRAMES = 3
BAG_SUFFIXES, BAG_INDEX = (".bag", ".db3", ".mcap"), "metadata.yaml"


def open_recording(path: Path | None, settings: Settings) -> Recording:
    """With no path, the generated room."""
    if path is None:
        from splat_slam.datasets.room.recording import RoomRecording

        return RoomRecording(settings.scene)
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if bag := _bag_at(path):
        from splat_slam.datasets.bag.recording import BagRecording

        return BagRecording(bag, settings.input)
    if not path.is_dir():
        raise InputError(f"{path}: not a folder, nor a bag ({', '.join(BAG_SUFFIXES)})")
    if is_replica(path):
        return FolderRecording(path, list_replica(path, settings.input.rate_hz), settings.input)
    is_tum = (path / COLOR_INDEX).exists() or (path / DEPTH_INDEX).exists()
    return FolderRecording(path, list_tum(path) if is_tum else list_plain(path, settings.input.rate_hz), settings.input)


def _bag_at(path: Path) -> Path | None:
    if path.is_file():
        return path.parent if path.name == BAG_INDEX else path if path.suffix in BAG_SUFFIXES else None
    files = [each for each in path.iterdir() if each.suffix in (*BAG_SUFFIXES, ".zstd")]
    if files and (path / BAG_INDEX).exists():
        return path
    if len(files) > 1 and all(each.is_file() for each in path.iterdir()) and not (path / COLOR_INDEX).exists():
        raise InputError(
            f"{path}: holds {len(files)} bag files and no {BAG_INDEX}; name one, or run `ros2 bag reindex`"
        )
    # A recorder that was killed leaves its file without the index.
    return files[0] if len(files) == 1 and not any(each.is_dir() for each in path.iterdir()) else None


def check_depth(recording: Recording, sensor: SensorSettings) -> str:
    """Refuses a recording whose depth, in a few frames from across it, is mostly out of range.

    No file says for sure which unit depth is in, so this returns a few words by which the user can tell.
    """
    count, frames = len(recording.stamps_ns), list[Frame]()
    for start in sorted({count * place // SAMPLED_FRAMES for place in range(SAMPLED_FRAMES)}):
        with suppress(UnreadableFrame):  # the run will come to it, and keep what it has by then
            frames += itertools.islice(_readable(partial(recording.read, index) for index in range(start, count)), 1)
    readings_m = np.concatenate([frame.readings_m() for frame in frames])
    with blaming(recording.name):
        check_depth_range(readings_m, sensor)
    typical = f"typically {np.median(readings_m):.2f} m" if len(readings_m) else "none in the frames sampled"
    return f"depth read as {1 / frames[0].depth_unit_m:g} units a metre ({typical})"


def read_frames(recording: Recording, threads: int = 2) -> Iterator[Frame]:
    """Every frame in order, but for those that a bag drops, read a little ahead on other threads."""

    def reads(readers: ThreadPoolExecutor) -> Iterator[Callable[[], Frame]]:
        ahead: deque[Future[Frame]] = deque()
        for index in range(len(recording.stamps_ns)):
            ahead.append(readers.submit(recording.read, index))
            if len(ahead) > READ_AHEAD:
                yield ahead.popleft().result
        while ahead:
            yield ahead.popleft().result

    with ThreadPoolExecutor(threads, thread_name_prefix="reader") as readers:
        yield from _readable(reads(readers))


def _readable(reads: Iterable[Callable[[], Frame]]) -> Iterator[Frame]:
    failures = 0
    for read in reads:
        try:
            frame, failures = read(), 0
        except UnreadableFrame as fault:
            if (failures := failures + 1) == MAX_FAILURES:
                raise UnreadableFrame(f"{fault} (the last of {failures} unreadable frames in a row)") from None
        else:
            yield frame
