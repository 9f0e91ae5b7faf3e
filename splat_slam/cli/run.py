"""splat-slam run"""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from splat_slam.arrays import Array
from splat_slam.cli.terminal import console, print_table, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import check_keyframes, open_map
from splat_slam.datasets.open import check_depth, open_recording, read_frames
from splat_slam.datasets.recording import Recording, is_held_out
from splat_slam.errors import InputError
from splat_slam.evaluation.metrics import Metrics
from splat_slam.evaluation.results import FRAGMENTS, MAP, NAMES, REPORT, SPLATS, Run, write_results
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.images import read_mask
from splat_slam.io.output import check_output, free_place
from splat_slam.io.trajectory import format_stamp
from splat_slam.map.budget import hold_to_budget
from splat_slam.paging import PAGER
from splat_slam.process import catch_stop_signals, claim_process, thread_count
from splat_slam.sensor.frame import Frame
from splat_slam.splats.device import choose_device

if TYPE_CHECKING:
    from splat_slam.slam import Slam

INTERRUPTED_STATUS = 130


class RunOptions(NamedTuple):
    out: Path
    holdout: bool
    preload: bool
    device: str
    overwrite: bool
    map_file: Path | None
    localize: bool


def run_slam(path: Path | None, settings: Settings, options: RunOptions) -> None:
    claim_process()
    hold_to_budget(settings)
    if options.localize and not options.map_file:
        raise InputError("--localize needs a --map to find the camera in")
    names = [name for name in NAMES if not (options.localize and name in (MAP, SPLATS))]
    check_output(options.out, names, options.overwrite)
    recording = open_recording(path, settings)
    given = check_keyframes(file, open_map(file, "--map"), "--map") if (file := options.map_file) else None
    mask = read_mask(Path(settings.input.mask_file)) if settings.input.mask_file else None
    count, truth = len(recording.stamps_ns), ground_truth(recording)
    depth_note, device = check_depth(recording, settings.sensor), choose_device(options.device)
    frames: Iterable[Frame] = read_frames(recording, thread_count(settings.threads))
    if options.preload:
        frames = list(with_progress(frames, count, "Decoding"))

    from splat_slam.slam import Slam, warm_up  # loads the solver, which bad input need not wait for

    with console.status("Loading the kernels; the first time, compiling them takes half a minute"):
        warm_up(settings, device.name)
    stop = catch_stop_signals()
    for note in (first_notes := list(recording.notes)):
        console.print(f"{recording.name}: {note}")
    console.print(f"{recording.name}: {count} frames, {depth_note}, on {device.description}")
    with Slam(recording.camera, settings, device.name, given, options.localize, level=True) as slam:
        started = time.perf_counter()
        fault = _feed(slam, with_progress(frames, count, "Mapping"), mask, options.holdout, stop)
        saved = slam.finish(polish=not stop.is_set())
        run = Run(recording, truth, settings, device, slam, saved, time.perf_counter() - started)
    if not slam.poses():
        cause = (
            f"was recognised in {options.map_file}"
            if options.localize
            else "could start a map; each is black or has too little depth"
        )
        raise fault or InputError(f"{recording.name}: no frame {cause}")
    # Half a run replaces nothing, and does not stand in the way of a second try.
    out = options.out / time.strftime("partial-%Y%m%d-%H%M%S") if fault else options.out
    out = free_place(out, names, options.overwrite)
    with console.status("Writing the results"):
        metrics = write_results(out, run, stop)
    if fault:
        raise InputError(f"{fault}; the results for the {metrics.frames} frames before it are in {out}")

    print_table(metrics.rows())
    for note in list(recording.notes)[len(first_notes) :]:
        console.print(f"Warning: {note}")
    if lost := [result.stamp_ns for result in slam.results if result.estimate is None]:
        console.print(
            f"Warning: {len(lost)} of {metrics.frames} frames have no pose, the first at {format_stamp(lost[0])} s."
        )
    if metrics.adrift_frames:
        console.print(
            f"Warning: {metrics.adrift_frames} frames never joined the map; their poses are in {out / FRAGMENTS}"
        )
    if PAGER.problem:
        console.print(f"Warning: {PAGER.problem}")
    finish(out, metrics)


def finish(out: Path, metrics: Metrics) -> None:
    console.print(f"{'Stopped early. ' if metrics.interrupted else ''}The report is {(out / REPORT).absolute()}")
    if metrics.interrupted:
        raise typer.Exit(INTERRUPTED_STATUS)


def _feed(
    slam: Slam, frames: Generator[Frame, None, None], mask: Array | None, holdout: bool, stop: threading.Event
) -> InputError | None:
    """A frame that cannot be read stops the run, and is returned as the fault."""
    try:
        with closing(frames):
            for index, frame in enumerate(frames):
                slam.process(
                    frame if mask is None else frame.without(mask),
                    held_out=holdout and is_held_out(index),
                )
                if stop.is_set():
                    break
    except InputError as fault:
        stop.set()
        return fault
    return None


def ground_truth(recording: Recording) -> Trajectory | None:
    try:
        return recording.ground_truth()
    except InputError as error:
        console.print(f"Warning: the trajectory will not be scored. {error}")
        return None
