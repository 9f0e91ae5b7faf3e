"""splat-slam run"""

import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import typer

from splat_slam.cli.terminal import console, print_table, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets.open import check_depth, open_recording, read_frames
from splat_slam.errors import InputError
from splat_slam.evaluation.results import NAMES, REPORT, Run, write_results
from splat_slam.io.output import check_output
from splat_slam.process import catch_stop_signals, claim_process, thread_count
from splat_slam.sensor.frame import Frame
from splat_slam.splats.device import choose_device

HOLDOUT_PERIOD, HOLDOUT_PLACE = 10, 5
INTERRUPTED_STATUS = 130


class RunOptions(NamedTuple):
    out: Path
    holdout: bool
    preload: bool
    device: str
    overwrite: bool


def run_slam(path: Path | None, settings: Settings, options: RunOptions) -> None:
    claim_process()
    check_output(options.out, NAMES, options.overwrite)
    recording = open_recording(path, settings)
    truth, count = recording.ground_truth(), len(recording.stamps_ns)
    check_depth(recording, settings.sensor)
    device = choose_device(options.device)
    frames: Iterable[Frame] = read_frames(recording, thread_count(settings.threads) if options.preload else 1)
    if options.preload:
        frames = list(with_progress(frames, count, "Decoding"))

    from splat_slam.slam import Slam, warm_up  # loads torch, which bad input need not wait for

    with console.status("Loading the kernels; the first time, compiling them takes half a minute"):
        warm_up(device.name)
    stop = catch_stop_signals()
    console.print(f"{recording.name}: {count} frames on {device.description}")
    with Slam(recording.camera, settings, device.name) as slam:
        started = time.perf_counter()
        with closing(with_progress(frames, count, "Mapping")) as shown:
            for index, frame in enumerate(shown):
                slam.process(frame, held_out=options.holdout and index % HOLDOUT_PERIOD == HOLDOUT_PLACE)
                if stop.is_set():
                    break
        saved = slam.finish(polish=not stop.is_set())
        run = Run(recording, truth, settings, device, slam, saved, time.perf_counter() - started)
        if not saved.poses:
            raise InputError(f"{recording.name}: no frame could start a map; each is black or has too little depth")
        check_output(options.out, NAMES, options.overwrite)  # another run may have written there since
        with console.status("Writing the results"):
            metrics = write_results(options.out, run, stop)
    print_table(metrics.rows())
    console.print(
        f"{'Stopped early. ' if metrics.interrupted else ''}The report is {(options.out / REPORT).absolute()}"
    )
    if metrics.interrupted:
        raise typer.Exit(INTERRUPTED_STATUS)
