"""Sets the live map, the refined map and the NeRF side by side, on held-out views. Run it on a quiet machine.

    bench/refine.py [RECORDING]... [--room] [--models splats nerf] [--minutes N] [--nerf-minutes N] [--keep DIR]

--room adds the generated room, as a COLMAP folder of colour images only.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import COMMAND, median_ms, run, show
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import open_drawable
from splat_slam.datasets.subject import Subject, open_subject
from splat_slam.evaluation.scores import score_view
from splat_slam.io.output import view_names
from splat_slam.io.trajectory import read_trajectory
from splat_slam.kernels.workers import Workers
from splat_slam.process import claim_process, thread_count
from splat_slam.sensor.codec import decode

FIGURES = "psnr_db", "psnr_raw_db", "depth_median_cm", "depth_within_2pc", "ate_cm", "gaussians", "peak_memory_mb"
FILES = {"splats": "map.splatmap", "nerf": "map.nerf"}


def command(*arguments: object) -> float:
    """Its seconds."""
    started = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments), "--overwrite"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def report(model: Path, subject: Subject) -> None:
    out, stamps_ns = model.parent, sorted(subject.held_out_stamps_ns)
    metrics = json.loads((out / "metrics.json").read_text())
    for name in (name for name in (*FIGURES, "optimization_steps") if name in metrics):
        show(name, metrics[name])
    frames = [subject.frames[stamp_ns]() for stamp_ns in stamps_ns]
    written = [decode((out / "views" / view_names(stamp_ns)[0]).read_bytes()) for stamp_ns in stamps_ns]
    window = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    show("SSIM", np.mean([structural_similarity(a, b.color, **window) for a, b in zip(written, frames)]))

    trajectory, workers = read_trajectory(out / "trajectory.txt"), Workers(thread_count(None))
    poses = [trajectory.T_world_camera[np.abs(trajectory.stamps_ns - each).argmin()] for each in stamps_ns]
    drawable, views = open_drawable(model, workers=workers), []
    show("a view from Python, ms", median_ms(lambda T: views.append(drawable.view(T, drawable.camera)), poses))
    scores = [score_view(*pair, subject.saved is not None) for pair in zip(views, frames)]
    show("psnr_db as by a still camera", np.mean([each.psnr_db for each in scores if each]))
    show("the file, MB", model.stat().st_size / 1e6)
    if drawable.splats:
        show("its Gaussians alone, MB", sum(len(chunk.data) for chunk in drawable.splats.replica.chunks()) / 1e6)
        again = open_drawable(out / "map.ply", workers=workers)
        pairs = ((view.color, again.view(T, drawable.camera).color) for view, T in zip(views, poses))
        show("its PLY against it, worst dB", min(peak_signal_noise_ratio(*pair) for pair in pairs))


def compare(source: Path, recording: Path | None, out: Path, minutes: dict[str, float]) -> None:
    subject = open_subject(source, True, recording, Settings())
    if recording:
        report(source, subject)
    for model, allowed in minutes.items():
        print(out.name, model, flush=True)
        options = "--holdout", "--model", model, "--minutes", allowed, *(("--recording", recording) * bool(recording))
        show("the whole command, s", command("refine", source, "--out", out / model, *options))
        report(out / model / FILES[model], subject)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--room", action="store_true")
    parser.add_argument("--models", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--nerf-minutes", type=float, default=5)
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    arguments = parser.parse_args()
    claim_process()
    minutes = {model: arguments.nerf_minutes if model == "nerf" else arguments.minutes for model in arguments.models}
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for recording in arguments.recordings:
            print(recording.name, "live", flush=True)
            live = run(folder / recording.name / "live", recording, "--holdout")
            show("mapping, s", live["frames"] / live["fps"])
            compare(folder / recording.name / "live" / FILES["splats"], recording, folder / recording.name, minutes)
        if arguments.room:
            command("generate", "--colmap", "--out", folder / "room" / "colmap")
            compare(folder / "room" / "colmap", None, folder / "room", minutes)


if __name__ == "__main__":
    main()
