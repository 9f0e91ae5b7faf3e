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

    slam, mapper = run.slam, run.slam.backend.mapper
    if not slam.is_localizing:
        save_map(folder / MAP, run.saved)
        write_splats(folder / SPLATS, slam.tracker.map)
    trajectory = _write_trajectories(folder, run)
    write_atomically(folder / CONFIG, yaml.safe_dump(run.settings.model_dump(), sort_keys=False).encode())
    scores, comparisons = _draw_views(folder / VIEWS, run, trajectory, stop)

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
    write_atomically(folder / METRICS, metrics.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")
    shown = trajectory or Trajectory.of({s: pose.in_world(mapper.graph.anchors) for s, pose in slam.poses().items()})
    plots = plot_trajectory(shown, error), plot_timings(slam.tracking_s, slam.mapping_s)
    write_atomically(folder / REPORT, report_page(metrics, *plots, comparisons).encode())
    return metrics


def _write_trajectories(folder: Path, run: Run) -> Trajectory:
    """Returns that of this run's frames in the map."""
    snapshot, poses = run.saved.snapshot, run.slam.poses()
    write_trajectory(folder / TRAJECTORY, trajectory := snapshot.trajectory(poses))
    live = {result.stamp_ns: result.estimate.T_world_camera for result in run.slam.results if result.estimate}
    write_trajectory(folder / LIVE_TRAJECTORY, Trajectory.of({stamp: T for stamp, T in live.items() if T is not None}))
    _remove_earlier(folder / FRAGMENTS, "trajectory_*.txt")
    for fragment in {snapshot.fragments.get(pose.anchor_id, MAIN) for pose in poses.values()} - {MAIN}:
        write_trajectory(folder / FRAGMENTS / f"trajectory_{fragment}.txt", snapshot.trajectory(poses, fragment))
    return trajectory


def _remove_earlier(folder: Path, pattern: str) -> None:
    """Another run's files would be taken for this one's."""
    for file in folder.glob(pattern):
        file.unlink()
    with suppress(OSError):  # it is missing, or holds something else
        folder.rmdir()


def _draw_views(
    folder: Path, run: Run, trajectory: Trajectory, stop: threading.Event
) -> tuple[list[ViewScores], list[Comparison]]:
    """Writes and scores the held-out views, and picks some for the report. With none, it shows other frames."""
    from splat_slam.evaluation.report import Comparison

    for kind in "rgb", "depth":
        _remove_earlier(folder / kind, "*.png")
    with suppress(OSError):
        folder.rmdir()
    renderer = Renderer(run.slam.tracker.map, run.device.name)
    poses = dict(zip(trajectory.stamps_ns.tolist(), trajectory.T_world_camera))
    held_out = poses.keys() & set(run.slam.held_out_stamps_ns)
    candidates = sorted(held_out or poses)
    places = range(REPORT_VIEWS if candidates else 0)
    shown = {candidates[(2 * place + 1) * len(candidates) // (2 * REPORT_VIEWS)] for place in places}
    indices = {stamp_ns: index for index, stamp_ns in enumerate(run.recording.stamps_ns)}

    def draw(stamp_ns: int) -> tuple[ViewScores | None, Comparison | None]:
        if stop.is_set():
            return None, None
        view = renderer.view(poses[stamp_ns], run.recording.camera)
        if held_out:
            write_view(folder, stamp_ns, view)
        frame = run.recording.read(indices[stamp_ns])
        scores = score_view(view, frame)
        return scores, Comparison.of(view, frame, scores) if scores and stamp_ns in shown else None

    with ThreadPoolExecutor(thread_count(run.settings.threads)) as pool:
        drawn = list(pool.map(draw, sorted(held_out or shown)))
    return [scores for scores, _ in drawn if scores and held_out], [each for _, each in drawn if each]
