"""Writes everything that a finished run leaves behind."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from splat_slam.config.settings import Settings
from splat_slam.datasets.recording import Recording
from splat_slam.evaluation.metrics import Metrics
from splat_slam.evaluation.scores import ViewScores, compare_trajectories, score_view
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.files import write_atomically
from splat_slam.io.map_file import save_map
from splat_slam.io.output import write_view
from splat_slam.io.ply import write_splats
from splat_slam.io.trajectory import write_trajectory
from splat_slam.map.renderer import Renderer
from splat_slam.map.saved import SavedMap
from splat_slam.process import peak_memory_mb, thread_count
from splat_slam.splats.device import Device
from splat_slam.tracking.result import Status

if TYPE_CHECKING:
    from splat_slam.evaluation.report import Comparison
    from splat_slam.slam import Slam

NAMES = (
    "trajectory.txt",
    "trajectory_live.txt",
    "map.splatmap",
    "map.ply",
    "config.yaml",
    "metrics.json",
    "report.html",
    "views",
)
TRAJECTORY, LIVE_TRAJECTORY, MAP, SPLATS, CONFIG, METRICS, REPORT, VIEWS = NAMES
REPORT_VIEWS = 8


@dataclass(frozen=True)
class Run:
    recording: Recording
    truth: Trajectory | None
    settings: Settings
    device: Device
    slam: Slam
    saved: SavedMap
    elapsed_s: float


def write_results(folder: Path, run: Run, stop: threading.Event) -> Metrics:
    """The map comes first. Once `stop` is set, no more views are drawn."""
    from splat_slam.evaluation.plots import plot_timings, plot_trajectory  # matplotlib is slow to load
    from splat_slam.evaluation.report import report_page

    slam, trajectory, table = run.slam, run.saved.trajectory(), run.slam.tracker.map.table()
    save_map(folder / MAP, run.saved)
    write_trajectory(folder / TRAJECTORY, trajectory)
    live = {result.stamp_ns: result.estimate.T_world_camera for result in slam.results if result.estimate}
    write_trajectory(folder / LIVE_TRAJECTORY, Trajectory.of(live))
    write_splats(folder / SPLATS, table)
    write_atomically(folder / CONFIG, yaml.safe_dump(run.settings.model_dump(), sort_keys=False).encode())
    scores, comparisons = _draw_views(folder / VIEWS, run, stop)

    error = compare_trajectories(trajectory, run.truth) if run.truth else None
    frames, statuses = len(slam.results), [result.status for result in slam.results]
    view_figures: dict[str, Any] = (
        dict(zip(ViewScores._fields, np.mean(scores, axis=0)), views=len(scores)) if scores else {}
    )
    metrics = Metrics(
        input=run.recording.name,
        device=run.device.description,
        interrupted=stop.is_set(),
        frames=frames,
        lost_frames=statuses.count(Status.LOST),
        weak_frames=statuses.count(Status.WEAK),
        dropped_frames=run.recording.dropped_frames,
        fps=frames / run.elapsed_s,
        tracking_ms=1000 * sum(slam.tracking_s) / frames,
        mapping_ms=1000 * sum(slam.mapping_s) / frames,
        peak_memory_mb=peak_memory_mb(),
        gaussians=table.shape[1],
        keyframes=len(run.saved.keyframes),
        optimization_steps=slam.mapper.steps,
        skipped_steps=slam.mapper.skipped_steps,
        readout_ms=1000 * slam.tracker.readout_s,
        ate_cm=error.ate_cm if error else None,
        **view_figures,
    )
    write_atomically(folder / METRICS, metrics.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")
    plots = plot_trajectory(trajectory, error), plot_timings(slam.tracking_s, slam.mapping_s)
    write_atomically(folder / REPORT, report_page(metrics, *plots, comparisons).encode())
    return metrics


def _draw_views(folder: Path, run: Run, stop: threading.Event) -> tuple[list[ViewScores], list[Comparison]]:
    """Writes and scores the held-out views, and picks some for the report. With none, it shows other frames."""
    from splat_slam.evaluation.report import Comparison

    for stale in [*folder.glob("rgb/*.png"), *folder.glob("depth/*.png")]:  # they would be scored as this run's
        stale.unlink()
    for emptied in folder / "rgb", folder / "depth", folder:
        with suppress(OSError):  # it is missing, or holds something else
            emptied.rmdir()
    saved, renderer = run.saved, Renderer(run.slam.tracker.map, run.device.name)
    held_out = {stamp_ns for stamp_ns in saved.held_out_stamps_ns if stamp_ns in saved.poses}
    candidates = sorted(held_out or saved.poses)
    shown = {candidates[(2 * place + 1) * len(candidates) // (2 * REPORT_VIEWS)] for place in range(REPORT_VIEWS)}
    indices = {stamp_ns: index for index, stamp_ns in enumerate(run.recording.stamps_ns)}

    def draw(stamp_ns: int) -> tuple[ViewScores | None, Comparison | None]:
        if stop.is_set():
            return None, None
        view = renderer.view(saved.poses[stamp_ns].in_world(saved.snapshot.anchors), saved.camera)
        if held_out:
            write_view(folder, stamp_ns, view)
        frame = run.recording.read(indices[stamp_ns])
        scores = score_view(view, frame)
        return scores, Comparison.of(view, frame, scores) if scores and stamp_ns in shown else None

    with ThreadPoolExecutor(thread_count(run.settings.threads)) as pool:
        drawn = list(pool.map(draw, sorted(held_out or shown)))
    return [scores for scores, _ in drawn if scores and held_out], [each for _, each in drawn if each]
