"""Times the command line on recordings, and a peer system beside it. Run it on a quiet machine.

    bench/offline.py [RECORDING...] [--peer COMMAND]

With no recording it uses the generated room. The peer's command gets a recording and a scratch folder as its last two
arguments, and prints a JSON object with `fps` and `ate_cm` as its last line. Every figure is a median.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import COMMAND

QUALITY = "frames", "lost_frames", "ate_cm", "psnr_db", "psnr_raw_db", "depth_within_2pc", "gaussians"


def run(recording: Path, out: Path, *options: str) -> dict[str, float]:
    command = [*COMMAND, "run", str(recording), "--out", str(out), "--overwrite", "--holdout", *options]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "PYTHONUNBUFFERED": "1"}) as process:
        process.stdout.readline()  # printed just before the first frame
        start_up_s = time.perf_counter() - started
        process.communicate()
    if process.returncode:
        sys.exit(process.returncode)
    times = {"start_up_s": start_up_s, "command_s": time.perf_counter() - started}
    return json.loads((out / "metrics.json").read_text()) | times


def measure(recording: Path, out: Path, peer: str | None) -> dict[str, float]:
    preloaded, streamed = run(recording, out, "--preload"), run(recording, out)
    figures = {name: preloaded[name] for name in (*QUALITY, "fps") if name in preloaded}
    figures |= {f"{name} (no preload)": streamed[name] for name in ("fps", "peak_memory_mb", "start_up_s", "command_s")}

    started = time.perf_counter()
    files = out / "map.splatmap", "--poses", out / "trajectory.txt", "--out", out / "drawn"
    subprocess.run([*COMMAND, "render", *files, "--overwrite"], check=True, stdout=subprocess.DEVNULL)
    figures["render_ms a view, to files"] = 1000 * (time.perf_counter() - started) / preloaded["frames"]

    if peer:
        printed = subprocess.check_output([*shlex.split(peer), recording, out / "peer"], stderr=subprocess.DEVNULL)
        theirs = json.loads(printed.splitlines()[-1])
        figures |= {
            "peer ate_cm": theirs["ate_cm"],
            "peer fps": theirs["fps"],
            "fps / peer's": figures["fps"] / theirs["fps"],
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    subprocess.run([*COMMAND, "doctor"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.recordings:
            arguments.recordings = [Path(scratch, "room")]
            subprocess.run([*COMMAND, "generate", "--out", arguments.recordings[0]], check=True)
        for recording in arguments.recordings:
            rounds = [measure(recording, Path(scratch, "out"), arguments.peer) for _ in range(arguments.repeats)]
            print(f"\n{recording.name}")
            for name in rounds[0]:
                print(f"  {name:30}{statistics.median(each[name] for each in rounds):10.3f}")


if __name__ == "__main__":
    main()
