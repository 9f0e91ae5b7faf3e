"""Loops, relocalisation, movers, a covered lens and scale, with the default settings. Run it on a quiet machine.

    bench/lasting.py loops [--seeds 10]
    bench/lasting.py movers [--seeds 3]
    bench/lasting.py covered [--seeds 3]
    bench/lasting.py area
    bench/lasting.py relocalize RECORDING [OTHER_RECORDING_OF_THE_SAME_PLACE]
    bench/lasting.py sparse RECORDING

bench/live.py runs the same scenes through the nodes.
"""

import argparse
import itertools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from common import run, show
from scipy.spatial import KDTree

from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.pose import invert, to_twist, transform
from splat_slam.geometry.trajectory import nearest_stamps
from splat_slam.io.map_file import load_map
from splat_slam.io.trajectory import read_trajectory
from splat_slam.map.replica import Replica
from splat_slam.map.saved import SavedMap
from splat_slam.process import claim_process
from splat_slam.slam import Slam, warm_up
from splat_slam.splats.table import MEAN

NOISY = {"noise": True, "holes": True}
OFF_SURFACE_M = 0.1


def true_anchors(saved: SavedMap, recording: RoomRecording) -> dict[int, np.ndarray]:
    truth = recording.ground_truth()
    poses = dict(zip(truth.stamps_ns.tolist(), truth.T_world_camera))
    return {pose.anchor_id: poses[stamp_ns] for stamp_ns, pose in reversed(saved.poses.items())}


def loops(out: Path, arguments: argparse.Namespace) -> None:
    """Walls are judged as the start of the walk has them placed, so what the return laid beside them counts as off."""
    print("seed  frames  lost  loops  ATE cm  worst edge cm  off the walls at the seam %")
    for seed in range(arguments.seeds or 10):
        scene = {"layout": "floor", "seed": seed, **NOISY}
        metrics, recording = run(out, **scene), RoomRecording(SceneSettings(**scene))
        saved = load_map(out / "map.splatmap")
        true, anchors = true_anchors(saved, recording), saved.snapshot.anchors
        errors = (invert(true[edge.second]) @ true[edge.first] @ edge.T_first_second for edge in saved.edges)
        worst_m = max(np.linalg.norm(error[:3, 3]) for error in errors)
        means = transform(true[1] @ invert(anchors[1]), Replica(saved.snapshot).table()[MEAN].T)
        walked_twice = recording.ground_truth().T_world_camera[-200:, :3, 3]
        at_seam = means[KDTree(walked_twice).query(means)[0] < 2.0]
        off = np.mean(recording.scene.distance(at_seam) > OFF_SURFACE_M / 2)
        counts = metrics["frames"], metrics["lost_frames"] + metrics["adrift_frames"], metrics["loops"]
        row = "{:4} {:7} {:5} {:6} {:7.2f} {:14.1f} {:12.2f}"
        print(row.format(seed, *counts, metrics["ate_cm"], 100 * worst_m, 100 * off), flush=True)


def movers(out: Path, arguments: argparse.Namespace) -> None:
    """A ghost is a Gaussian off every true surface. Far, noisy depth leaves a few in the still scene too."""
    for layout, frames in ("room", 300), ("floor", 500):
        for people in "none", "crossing", "leading":
            figures = []
            for seed in range(arguments.seeds or 3):
                scene = {"layout": layout, "frames": frames, "people": people, "seed": seed, **NOISY}
                metrics, recording = run(out, **scene), RoomRecording(SceneSettings(**scene))
                saved = load_map(out / "map.splatmap")
                true = true_anchors(saved, recording)
                means = np.vstack([transform(true[c.anchor_id], c.table[MEAN].T) for c in saved.snapshot.chunks])
                ghosts = np.mean(recording.scene.signed_distance(means) > OFF_SURFACE_M)
                figures.append((metrics["ate_cm"], 100 * ghosts, metrics["lost_frames"] + metrics["adrift_frames"]))
            for name, values in zip(("ATE, cm", "ghosts, %", "frames lost"), np.transpose(figures)):
                show(f"{layout}, people {people}: {name} {values.round(2)}", values.mean())


def covered(out: Path, arguments: argparse.Namespace) -> None:
    """Errors are from the first frame, with no alignment. A seam leaves Gaussians off the true surfaces."""
    print("scene  seed  covered  no pose  worst as published, cm  worst in the end, cm  off the walls %")
    for layout, seed, cover in itertools.product(("room", "floor"), range(arguments.seeds or 3), ("null", 3)):
        scene = {"layout": layout, "frames": 240, "seed": seed, "odometry": True, **NOISY}
        metrics, recording = run(out, cover_at_s=cover, **scene), RoomRecording(SceneSettings(**scene))
        saved, truth = load_map(out / "map.splatmap"), recording.ground_truth()
        T_true_map, worst_cm = truth.T_world_camera[0] @ invert(saved.snapshot.anchors[1]), []
        for estimate in (read_trajectory(out / name) for name in ("trajectory_live.txt", "trajectory.txt")):
            true = truth.T_world_camera[nearest_stamps(estimate.stamps_ns, truth.stamps_ns)[0]]
            worst_cm.append(100 * np.linalg.norm((T_true_map @ estimate.T_world_camera - true)[:, :3, 3], axis=1).max())
        gaps_m = recording.scene.distance(transform(T_true_map, Replica(saved.snapshot).table()[MEAN].T))
        missing, off = metrics["lost_frames"] + metrics["adrift_frames"], 100 * np.mean(gaps_m > OFF_SURFACE_M / 2)
        row = "{:6} {:4} {!s:>8} {:8} {:14.1f} {:22.1f} {:20.2f}"
        print(row.format(layout, seed, cover != "null", missing, *worst_cm, off), flush=True)


def area(out: Path, _: argparse.Namespace) -> None:
    for loop_m in 32, 320:
        metrics = run(out, layout="floor", loop_m=loop_m, **NOISY)
        print(f"A ring of {loop_m} m")
        for name in "frames", "gaussians", "ate_cm", "tracking_ms", "mapping_ms", "peak_memory_mb", "paged_mb":
            show(name, metrics[name])


def relocalize(out: Path, arguments: argparse.Namespace) -> None:
    """Each frame gets a new tracker. Errors are from the pose that it had when the map was made."""
    run(out, arguments.recordings[0], "--holdout")
    saved, recording = load_map(out / "map.splatmap"), open_recording(arguments.recordings[0], Settings())
    warm_up(Settings(), "cpu")

    def find(camera: object, frame: object) -> tuple[np.ndarray | None, float]:
        with Slam(camera, Settings(), saved=saved, localize=True) as slam:
            started, estimate = time.perf_counter(), slam.process(frame).estimate
            return estimate.T_world_camera if estimate else None, 1000 * (time.perf_counter() - started)

    errors, times_ms = [], []
    for stamp_ns in saved.held_out_stamps_ns:
        pose, time_ms = find(recording.camera, recording.read(recording.stamps_ns.index(stamp_ns)))
        times_ms.append(time_ms)
        if pose is not None:
            twist = to_twist(invert(pose) @ saved.poses[stamp_ns].in_world(saved.snapshot.anchors))
            errors.append(np.linalg.norm(twist.reshape(2, 3), axis=1) * (100, 180 / np.pi))
    show("held-out frames", len(times_ms))
    show("share found within 5 cm and 5 degrees", (np.array(errors) < 5).all(axis=1).sum() / len(times_ms))
    show("worst accepted, cm", np.max(errors, axis=0)[0])
    show("median, ms", np.median(times_ms))
    show("slowest, ms", max(times_ms))
    others = [RoomRecording(SceneSettings(seed=n, layout=kind, **NOISY)) for n in (0, 1) for kind in ("room", "floor")]
    foreign = [find(each.camera, each.read(index))[0] is not None for each in others for index in range(0, 300, 12)]
    show(f"accepted, of {len(foreign)} frames from other scenes", sum(foreign))
    for other in arguments.recordings[1:]:
        metrics = run(out / "other", other, "--map", out / "map.splatmap", "--localize")
        print(f"{other.name}, localised in that map")
        for name in "frames", "lost_frames", "weak_frames", "relocalizations", "ate_cm", "fps":
            show(name, metrics[name])


def sparse(out: Path, arguments: argparse.Namespace) -> None:
    """A recording in the TUM layout, with every third colour image."""
    source = arguments.recordings[0]
    copy = shutil.copytree(source, out / source.name)
    lines = [line for line in (source / "rgb.txt").read_text().splitlines() if not line.startswith("#")]
    for first in range(3):
        (copy / "rgb.txt").unlink()
        (copy / "rgb.txt").write_text("\n".join(lines[first::3]))
        metrics = run(out / "run", copy)
        show(
            f"from frame {first}: ATE, cm, with {metrics['lost_frames'] + metrics['adrift_frames']} lost",
            metrics["ate_cm"],
        )


def main() -> None:
    parts = {part.__name__: part for part in (loops, movers, covered, area, relocalize, sparse)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.part in ("relocalize", "sparse") and not arguments.recordings:
        parser.error(f"{arguments.part} needs a recording")
    claim_process()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](Path(scratch), arguments)


if __name__ == "__main__":
    main()
