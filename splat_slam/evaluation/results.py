"""Writes everything that a finished run leaves behind."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from splat_slam.config.settings import Settings
from splat_slam.datasets.recording import Recording
from splat_slam.evaluation.metrics import Metrics
from splat_slam.evaluation.scores import compare_trajectories
from splat_slam.evaluation.views import Viewer, draw_views, remove_earlier
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.files import write_atomically
from splat_slam.io.map_file import save_map
from splat_slam.io.ply import write_splats
from splat_slam.io.trajectory import write_trajectory
from splat_slam.map.keyframe import MAIN
from splat_slam.map.renderer import Renderer
from splat_slam.map.saved import SavedMap
from splat_slam.paging import PAGER
from splat_slam.process import peak_memory_mb, thread_count
from splat_slam.splats.device import Device
from splat_slam.splats.draw import GPU_SHORTAGE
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
    "fragments",
)
TRAJECTORY, LIVE_TRAJECTORY, MAP, SPLATS, CONFIG, METRICS, REPORT, VIEWS, FRAGMENTS = NAMES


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

    slam, mapper = run.slam, run.slam.backend.mapper
    if not slam.is_localizing:
        save_map(folder / MAP, run.saved)
        write_splats(folder / SPLATS, slam.tracker.map, run.saved.camera)
    trajectory = _write_trajectories(folder, run)
    write_config(folder, run.settings)
    viewer, threads = _viewer(run, trajectory), thread_count(run.settings.threads)
    held_out = viewer.frames.keys() & set(slam.held_out_stamps_ns)
    view_figures, comparisons = draw_views(folder / VIEWS, viewer, held_out, threads, stop)

    error = compare_trajectories(trajectory, run.truth) if run.truth else None
    frames, statuses = len(slam.results), [result.status for result in slam.results]
    metrics = Metrics(
        input=run.recording.name,
        device=run.device.description,
        interrupted=stop.is_set(),
        frames=frames,
        lost_frames=statuses.count(Status.LOST),
        weak_frames=statuses.count(Status.WEAK),
        adrift_frames=frames - statuses.count(Status.LOST) - len(trajectory),
        loops=len(slam.backend.loops.closed),
        relocalizations=sum(result.took_suggestion for result in slam.results),
        gated_priors=slam.tracker.priors.gated.total(),
        dropped_frames=run.recording.dropped_frames,
        fps=frames / run.elapsed_s,
        tracking_ms=1000 * sum(slam.tracking_s) / frames,
        mapping_ms=1000 * sum(slam.mapping_s) / frames,
        peak_memory_mb=peak_memory_mb(),
        paged_mb=round(PAGER.disk_bytes / 1e6),
        gaussians=sum(chunk.count for chunk in run.saved.snapshot.chunks),
        keyframes=len(run.saved.keyframes),
        optimization_steps=mapper.steps,
        skipped_steps=mapper.skipped_steps,
        gpu_shortages=GPU_SHORTAGE.count,
        readout_ms=1000 * slam.tracker.timing.readout_s,
        depth_offset_ms=1000 * slam.tracker.timing.depth_offset_s,
        ate_cm=error.ate_cm if error else None,
        **view_figures,
    )
    shown = trajectory or Trajectory.of({s: pose.in_world(mapper.graph.anchors) for s, pose in slam.poses().items()})
    plots = plot_trajectory(shown, error), plot_timings(slam.tracking_s, slam.mapping_s)
    write_report(folder, metrics, *plots, comparisons)
    return metrics


def write_config(folder: Path, settings: Settings) -> None:
    write_atomically(folder / CONFIG, yaml.safe_dump(settings.model_dump(), sort_keys=False).encode())


def write_report(
    folder: Path, metrics: Metrics, trajectory_svg: bytes, progress_svg: bytes, comparisons: list[Comparison]
) -> None:
    from splat_slam.evaluation.report import report_page

    write_atomically(folder / METRICS, metrics.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")
    write_atomically(folder / REPORT, report_page(metrics, trajectory_svg, progress_svg, comparisons).encode())


def _write_trajectories(folder: Path, run: Run) -> Trajectory:
    """Returns that of this run's frames in the map."""
    snapshot, poses = run.saved.snapshot, run.slam.poses()
    write_trajectory(folder / TRAJECTORY, trajectory := snapshot.trajectory(poses))
    live = {result.stamp_ns: result.estimate.T_world_camera for result in run.slam.results if result.estimate}
    write_trajectory(folder / LIVE_TRAJECTORY, Trajectory.of({stamp: T for stamp, T in live.items() if T is not None}))
    remove_earlier(folder / FRAGMENTS, "trajectory_*.txt")
    for fragment in {snapshot.fragments.get(pose.anchor_id, MAIN) for pose in poses.values()} - {MAIN}:
        write_trajectory(folder / FRAGMENTS / f"trajectory_{fragment}.txt", snapshot.trajectory(poses, fragment))
    return trajectory


def _viewer(run: Run, trajectory: Trajectory) -> Viewer:
    renderer, recording = Renderer(run.slam.tracker.map, run.device.name), run.recording
    poses = dict(zip(trajectory.stamps_ns.tolist(), trajectory.T_world_camera))
    frames = {stamp: partial(recording.read, at) for at, stamp in enumerate(recording.stamps_ns) if stamp in poses}
    return Viewer(lambda stamp_ns: renderer.view(poses[stamp_ns], recording.camera), dict(frames))
