"""Plays a recording into the real nodes at its recorded rate, and measures what a robot would get.

    bench/live.py [RECORDING] [--composed] [--flood] [--cpu-share SHARE] [--set KEY=VALUE]...

With no recording it uses the generated room. Frames are decoded first and published from this process, which shares
the cores. Latency runs from publishing a pair's last image to receiving its pose.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from common import show
from geometry_msgs.msg import Pose
from nav_msgs.msg import Odometry
from splat_slam.srv import Relocalize, Render, SaveMap

from splat_slam.cli.settings import gather_settings
from splat_slam.datasets.open import open_recording, read_frames
from splat_slam.datasets.recording import Recording
from splat_slam.evaluation.scores import compare_trajectories, score_view
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.io.map_file import load_map
from splat_slam.map.view import View
from splat_slam.process import claim_process
from splat_slam.ros.camera_output import CameraOutput
from splat_slam.ros.messages import camera_message, header, image_message, pose_message, to_pose
from splat_slam.ros.rig import Rig, keep_to_this_computer
from splat_slam.sensor.decode import to_ns
from splat_slam.sensor.frame import Frame, millimetres

NODES = "tracking", "mapping", "render"


def play(rig: Rig, recording: Recording, frames: list[Frame]) -> dict[int, np.ndarray]:
    """Reports on tracking, and returns the poses as published."""
    camera, sent, received = CameraOutput(rig.node, recording.camera, "camera_optical"), {}, {}

    def hear(message: Odometry) -> None:
        received[to_ns(message.header.stamp)] = time.monotonic(), message

    rig.node.create_subscription(Odometry, "odometry", hear, 100)
    rig.wait_for(lambda: camera.is_heard and rig.health("mapping").get("ready"), "the nodes")
    time.sleep(2)
    started = time.monotonic()
    for frame in frames:
        time.sleep(max(0, started + (frame.stamp_ns - frames[0].stamp_ns) / NS_PER_S - time.monotonic()))
        sent[frame.stamp_ns] = camera.publish(frame)
    time.sleep(0.5)
    show("optimisation steps so far", int(rig.health("mapping")["steps"]))

    latencies_ms = [1000 * (at - sent[stamp_ns]) for stamp_ns, (at, _) in received.items()]
    poses = {stamp_ns: to_pose(message.pose.pose) for stamp_ns, (_, message) in received.items()}
    show("share of frames with a pose", len(poses) / len(frames))
    for percent in 50, 95:
        show(f"image to pose, p{percent}, ms", np.percentile(latencies_ms, percent))
    if truth := recording.ground_truth():
        show("ATE as published, cm", compare_trajectories(Trajectory.of(poses), truth).ate_cm)
    for name in "update bytes sent", "keyframe bytes sent":
        total = sum(int(rig.health(node).get(name, 0)) for node in NODES)
        show(f"{name.removesuffix(' bytes sent')}s, MB/s", total / 1e6 / (time.monotonic() - started))
    return poses


def render(rig: Rig, poses: dict[int, np.ndarray], frames: list[Frame]) -> None:
    times_ms, scores = [], []
    for frame in (each for each in frames[5::10] if each.stamp_ns in poses):
        started = time.perf_counter()
        response = rig.call(Render, "render", poses=[pose_message(poses[frame.stamp_ns])])
        times_ms.append(1000 * (time.perf_counter() - started))
        color = np.frombuffer(response.color[0].data, np.uint8).reshape(frame.color.shape)
        depth_m = np.frombuffer(response.depth[0].data, np.float32).reshape(frame.depth.shape)
        scores.append(score_view(View(color, depth_m, depth_m), frame).psnr_db)
    show("Gaussians", int(rig.health("mapping")["gaussians"]))
    show("PSNR of those views (not held out), dB", np.mean(scores))
    show("render, input camera, median, ms", np.median(times_ms))


def relocalize(rig: Rig, recording: Recording, frames: list[Frame]) -> None:
    """Also scores the map's final trajectory. Frames that became keyframes are left out of the queries."""
    saved, stamp = load_map(Path(rig.call(SaveMap, "save_map").path)), header(0, "")
    show("loops closed", int(rig.health("mapping")["loops"]))
    if truth := recording.ground_truth():
        show("ATE in the saved map, cm", compare_trajectories(saved.trajectory(), truth).ate_cm)
    asked, errors_m, times_ms = saved.poses.keys() - {each.frame.stamp_ns for each in saved.keyframes}, [], []
    for frame in (each for each in frames[5 :: max(1, len(frames) // 60)] if each.stamp_ns in asked):
        color, depth = (
            image_message(stamp, each) for each in (frame.color, millimetres(frame.depth * frame.depth_unit_m))
        )
        started = time.perf_counter()
        answer = rig.call(
            Relocalize, "relocalize", color=color, depth=depth, camera=camera_message(stamp, recording.camera)
        )
        times_ms.append(1000 * (time.perf_counter() - started))
        if answer.is_in_map_frame:
            errors_m.append(
                np.linalg.norm(
                    (to_pose(answer.pose) - saved.poses[frame.stamp_ns].in_world(saved.snapshot.anchors))[:3, 3]
                )
            )
    show("relocalize, share found within 5 cm", np.less(errors_m, 0.05).sum() / len(times_ms))
    show("relocalize, worst accepted, cm", 100 * max(errors_m))
    show("relocalize, slowest, ms", max(times_ms))


def flood(rig: Rig) -> None:
    client, ahead = rig.client(Render, "render"), [Pose()]
    rig.node.create_timer(0.01, lambda: client.call_async(Render.Request(poses=ahead, body_axes=True)))


def peak_memory_mb(rig: Rig) -> float:
    """Each process's peak, summed, so pages that they share count more than once."""
    statuses = (Path(f"/proc/{child.pid}/status").read_text() for child in rig.children)
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) * 1024 / 1e6


def load(path: Path | None, assignments: list[str] | None = None) -> tuple[Recording, list[Frame]]:
    claim_process()
    recording = open_recording(path, gather_settings(None, assignments))
    return recording, list(read_frames(recording, threads=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", nargs="?", type=Path)
    parser.add_argument("--composed", action="store_true", help="run slam_node in place of the three")
    parser.add_argument("--flood", action="store_true", help="ask for 100 views a second meanwhile")
    parser.add_argument("--set", action="append", help="a setting of the generated scene")
    parser.add_argument("--cpu-share", type=float, help="of the mapper")
    arguments = parser.parse_args()
    keep_to_this_computer()
    recording, frames = load(arguments.recording, arguments.set)
    with tempfile.TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
        for name in ("slam",) if arguments.composed else NODES:
            rig.start(f"{name}_node", {"cpu_share": arguments.cpu_share} if arguments.cpu_share else {})
        if arguments.flood:
            flood(rig)
        poses = play(rig, recording, frames)
        rig.wait_until_settled("render")
        show("peak memory of the nodes, MB", peak_memory_mb(rig))
        if not arguments.flood:
            render(rig, poses, frames)
            relocalize(rig, recording, frames)
        started = time.perf_counter()
        for child in rig.children:
            child.terminate()
        assert not any(child.wait() for child in rig.children)
        show("from SIGTERM to exit, with the map saved, s", time.perf_counter() - started)


if __name__ == "__main__":
    main()
