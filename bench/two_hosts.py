"""The nodes on two hosts, joined by a link with 20 ms of delay and 2% loss each way. Needs root and iproute2.

    bench/two_hosts.py [RECORDING]

First the robot tracks and maps, and a render node starts late on the other host. Then the robot only tracks, and the
other host maps and renders.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from live import load, play, show
from lossy_link import Host, lossy_link, why_not
from splat_slam.srv import Render, SaveMap

from splat_slam.io.map_file import load_map
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.ros.messages import pose_message, to_pose
from splat_slam.ros.rig import Rig


def measure(recording_path: Path | None, robot: Host, other: Host) -> None:
    recording, frames = load(recording_path)
    for mapper_is_remote in False, True:
        print("The other host maps and renders" if mapper_is_remote else "The other host renders, and starts late")
        with tempfile.TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
            rig.start("tracking_node")
            rig.start("mapping_node", prefix=other.prefix if mapper_is_remote else ())
            late_by = "true" if mapper_is_remote else "sleep 15"
            rig.start("render_node", prefix=[*other.prefix, "sh", "-c", f'{late_by}; exec "$@"', "sh"])
            before, duration_s = (
                [host.sent() for host in (robot, other)],
                (frames[-1].stamp_ns - frames[0].stamp_ns) / 1e9,
            )
            poses = play(rig, recording, frames)
            played = time.monotonic()
            for name, host, start in zip(("robot", "other host"), (robot, other), before):
                show(f"on the wire from the {name}, MB/s", (host.sent() - start) / 1e6 / duration_s)
            rig.wait_until_settled("render", "tracking", timeout_s=300)
            show("all hold the final map after, s", time.monotonic() - played)
            show(
                "snapshots fetched", sum(int(rig.health(n).get("snapshots fetched", 0)) for n in ("render", "tracking"))
            )
            show("greatest depth difference from the mapper's, m", difference(rig, list(poses.values())[::100]))


def difference(rig: Rig, poses: list[np.ndarray]) -> float:
    saved, worst = load_map(Path(rig.call(SaveMap, "save_map").path)), 0.0
    for pose in map(pose_message, poses):
        depth_m = np.frombuffer(rig.call(Render, "render", poses=[pose]).depth[0].data, np.float32)
        expected_m = Renderer(Replica(saved.snapshot)).view(to_pose(pose), saved.camera).depth_m.ravel()
        worst = max(worst, np.abs(np.nan_to_num(depth_m) - np.nan_to_num(expected_m)).max())
    return worst


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", nargs="?", type=Path)
    parser.add_argument("--hosts", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.hosts:  # this process is on the robot
        measure(arguments.recording, *(Host(pid, "") for pid in arguments.hosts))
        return 0
    if reason := why_not():
        return reason
    with lossy_link() as (robot, other):
        return subprocess.call([*robot.prefix, sys.executable, *sys.argv, "--hosts", str(robot.pid), str(other.pid)])


if __name__ == "__main__":
    sys.exit(main())
