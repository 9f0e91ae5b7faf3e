"""What the benchmarks share."""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = sys.executable, "-m", "splat_slam"


def show(name: str, value: float) -> None:
    print(f"  {name:56}{value:10.3f}", flush=True)


def run(out: Path, *arguments: object, **scene: object) -> dict[str, float]:
    """`splat-slam run`, and its metrics."""
    options = [part for name, value in scene.items() for part in ("--set", f"scene.{name}={value}")]
    command = [*COMMAND, "run", "--out", out, "--overwrite", *arguments, *options]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return json.loads((out / "metrics.json").read_text())
