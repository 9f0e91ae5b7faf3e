"""What the benchmarks share."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

COMMAND = sys.executable, "-m", "splat_slam"


def show(name: str, value: float) -> None:
    print(f"  {name:56}{value:10.3f}", flush=True)


def median_ms(function: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    times_s = []
    for each in inputs:
        started = time.perf_counter()
        function(each)
        times_s.append(time.perf_counter() - started)
    return 1000 * statistics.median(times_s)


def scene_options(scene: dict[str, object]) -> list[str]:
    return [f"--set=scene.{name}={value}" for name, value in scene.items()]


def run(out: Path, *arguments: object, **scene: object) -> dict[str, float]:
    """`splat-slam run`, and its metrics."""
    command = [*COMMAND, "run", "--out", out, "--overwrite", *arguments, *scene_options(scene)]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return json.loads((out / "metrics.json").read_text())
