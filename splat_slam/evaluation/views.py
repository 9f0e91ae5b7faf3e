"""Draws, writes and scores the views of a result."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from splat_slam.evaluation.scores import ViewScores, score_view
from splat_slam.io.output import write_view
from splat_slam.map.view import View
from splat_slam.sensor.frame import Frame

if TYPE_CHECKING:
    from splat_slam.evaluation.report import Comparison

REPORT_VIEWS = 8


class Viewer(NamedTuple):
    draw: Callable[[int], View]
    """The model at a frame's stamp. Any thread may call it."""
    frames: dict[int, Callable[[], Frame]]
    """Those whose real images can be read, by stamp."""
    has_depth: bool = True


def draw_views(
    folder: Path, viewer: Viewer, held_out: Collection[int], threads: int, stop: threading.Event
) -> tuple[dict[str, Any], list[Comparison]]:
    """Writes the held-out views. Returns their figures and some for the report, or else other frames for that."""
    from splat_slam.evaluation.report import Comparison  # matplotlib is slow to load

    for kind in "rgb", "depth":
        remove_earlier(folder / kind, "*.png")
    with suppress(OSError):
        folder.rmdir()
    candidates = sorted(viewer.frames.keys() & set(held_out) or viewer.frames)
    places = range(REPORT_VIEWS if candidates else 0)
    shown = {candidates[(2 * place + 1) * len(candidates) // (2 * REPORT_VIEWS)] for place in places}

    def draw(stamp_ns: int) -> tuple[ViewScores | None, Comparison | None]:
        if stop.is_set():
            return None, None
        view = viewer.draw(stamp_ns)
        if stamp_ns in held_out:
            write_view(folder, stamp_ns, view)
        if stamp_ns not in viewer.frames:
            return None, None
        scores = score_view(view, frame := viewer.frames[stamp_ns](), viewer.has_depth)
        comparison = Comparison.of(view, frame, scores) if scores and stamp_ns in shown else None
        return scores if stamp_ns in held_out else None, comparison

    with ThreadPoolExecutor(threads) as pool:
        drawn = list(pool.map(draw, sorted({*held_out, *shown})))
    scores = [each for each, _ in drawn if each]
    means = zip(ViewScores._fields, np.mean(scores, axis=0)) if scores else ()
    figures = {name: mean for name, mean in means if not np.isnan(mean)}
    return figures | {"views": len(scores) or None}, [each for _, each in drawn if each]


def remove_earlier(folder: Path, pattern: str) -> None:
    """Another run's files would be taken for this one's."""
    for file in folder.glob(pattern):
        file.unlink()
    with suppress(OSError):  # it is missing, or holds something else
        folder.rmdir()
