"""Writes what `refine` leaves beside its model."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from splat_slam.config.settings import Settings
from splat_slam.evaluation.metrics import Metrics
from splat_slam.evaluation.results import LIVE_TRAJECTORY, TRAJECTORY, VIEWS, write_config, write_report
from splat_slam.evaluation.scores import compare_trajectories
from splat_slam.evaluation.views import Viewer, draw_views
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.trajectory import write_trajectory
from splat_slam.process import peak_memory_mb, thread_count


class Training(NamedTuple):
    before: Trajectory
    after: Trajectory
    truth: Trajectory | None
    viewer: Viewer
    held_out_stamps_ns: set[int]
    losses: list[float]
    figures: dict[str, Any]
    """Fields of `Metrics`."""


def write_training(folder: Path, training: Training, settings: Settings, stop: threading.Event) -> Metrics:
    from splat_slam.evaluation.plots import plot_losses, plot_trajectory  # matplotlib is slow to load

    write_trajectory(folder / TRAJECTORY, training.after)
    write_trajectory(folder / LIVE_TRAJECTORY, training.before)
    write_config(folder, settings)
    held_out, threads = training.held_out_stamps_ns, thread_count(settings.threads)
    view_figures, comparisons = draw_views(folder / VIEWS, training.viewer, held_out, threads, stop)
    error = compare_trajectories(training.after, training.truth) if training.truth else None
    metrics = Metrics(
        device="cpu (Numba)",
        interrupted=stop.is_set(),
        frames=len(training.after),
        peak_memory_mb=peak_memory_mb(),
        ate_cm=error.ate_cm if error else None,
        **training.figures,
        **view_figures,
    )
    progress = plot_losses(training.losses) if training.losses else b""
    write_report(folder, metrics, plot_trajectory(training.after, error), progress, comparisons)
    return metrics
