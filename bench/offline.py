"""Times whole runs, from the command line and from Python, with peer systems beside them. Run it on a quiet machine.

    bench/offline.py RECORDING... [--peer COMMAND]... [--limit one-core|avx2] [--brief]

A peer's command gets a recording and a scratch folder as its last two arguments, and prints a JSON object with `peer`,
`fps` and `ate_cm` as its last line. Every figure is the median of the rounds, and so is every ratio.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import COMMAND, run, show

QUALITY = "frames", "lost_frames", "ate_cm", "psnr_db", "psnr_raw_db", "depth_within_2pc", "gaussians"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "OPENCV_CPU_DISABLE": "AVX512-SKX"}


def from_python(path: Path) -> float:
    """Frames a second, as docs/command-line.md shows it."""
    from splat_slam.config.settings import Settings
    from splat_slam.datasets.open import open_recording, read_frames
    from splat_slam.process import claim_process
    from splat_slam.slam import Slam, warm_up

    claim_process()
    warm_up(Settings(), "cpu")
    recording = open_recording(path, Settings())
    with Slam(recording.camera, Settings()) as slam:
        started = time.perf_counter()
        for frame in read_frames(recording):
            slam.process(frame)
        slam.finish()
        return len(slam.results) / (time.perf_counter() - started)


def race(recording: Path, out: Path, peers: list[str]) -> dict[str, float]:
    ours = run(out, recording, "--holdout", "--preload")
    figures = {name: ours[name] for name in (*QUALITY, "fps") if name in ours}
    for peer in peers:
        printed = subprocess.check_output([*shlex.split(peer), recording, out / "peer"], stderr=subprocess.DEVNULL)
        theirs = json.loads(printed.splitlines()[-1])
        figures |= {f"{theirs['peer']} {name}": theirs[name] for name in (*QUALITY, "fps") if name in theirs}
        figures[f"fps over {theirs['peer']}'s"] = ours["fps"] / theirs["fps"]
    return figures


def other_interfaces(recording: Path, out: Path) -> None:
    started = time.perf_counter()
    streamed = run(out, recording, "--holdout")
    show("the whole command, s", time.perf_counter() - started)
    for name in "fps", "peak_memory_mb":
        show(f"{name}, decoding too", streamed[name])
    show("fps from Python, decoding too", from_python(recording))
    poses = (out / "trajectory.txt").read_text().splitlines()[:200]
    (out / "poses.txt").write_text("\n".join(poses))
    started = time.perf_counter()
    files = out / "map.splatmap", "--poses", out / "poses.txt", "--out", out / "drawn"
    subprocess.run([*COMMAND, "render", *files, "--overwrite"], check=True, stdout=subprocess.DEVNULL)
    show("render, ms a view as two PNG files, with the start-up", 1000 * (time.perf_counter() - started) / len(poses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", choices=("one-core", "avx2"), help="the first binds the peers too")
    parser.add_argument("--brief", action="store_true", help="only the command line, with --preload")
    arguments = parser.parse_args()
    if arguments.limit == "one-core":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    os.environ.update(AVX2 if arguments.limit == "avx2" else {})
    with tempfile.TemporaryDirectory() as scratch:
        for recording in arguments.recordings:
            print(recording.name, arguments.limit or "", flush=True)
            rounds = [race(recording, Path(scratch), arguments.peer) for _ in range(arguments.repeats)]
            for name in rounds[0]:
                show(name, statistics.median(each[name] for each in rounds))
            if not arguments.brief:
                other_interfaces(recording, Path(scratch))


if __name__ == "__main__":
    main()
