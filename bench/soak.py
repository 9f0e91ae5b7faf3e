"""A long run through the nodes, with kills, restarts, dropped frames and floods of requests at random.

    bench/soak.py [--minutes 30] [--seed 0]

The camera goes back and forth round the generated room. Nothing is killed in the last third, so that memory has time to
show a leak. It fails if a node gets stuck or exits, memory keeps rising, or the map does not load and fit the room.
"""

import argparse
import re
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import show
from geometry_msgs.msg import Pose
from live import NODES, load
from splat_slam.msg import Status
from splat_slam.srv import QueryDistance, Render

from splat_slam.geometry.pose import invert, transform
from splat_slam.io.map_file import load_map
from splat_slam.map.replica import Replica
from splat_slam.ros.camera_output import CameraOutput
from splat_slam.ros.messages import float_field
from splat_slam.ros.rig import Rig, keep_to_this_computer
from splat_slam.splats.table import MEAN

SCENE = ["scene.frames=540", "scene.width=320", "scene.height=240", "scene.noise=true", "scene.holes=true"]
PERIOD_NS = 33_333_333
STUCK_S, MAX_GROWTH = 120.0, 0.1


class Soak:
    def __init__(self, rig: Rig, seed: int) -> None:
        self.rig, self.random, (self.recording, self._frames) = rig, np.random.default_rng(seed), load(None, SCENE)
        self.nodes = {name: rig.start(f"{name}_node") for name in NODES}
        self.sent = self.good = 0
        self.memories_mb: list[list[float]] = []
        self._drop_share, self.is_done = 0.0, False
        self._camera = CameraOutput(rig.node, self.recording.camera, "camera_optical")
        rig.node.create_subscription(Status, "status", self._hear, 100)

    def _hear(self, status: Status) -> None:
        self.good += status.state == Status.GOOD

    def play(self) -> None:
        self.rig.wait_for(lambda: self._camera.is_heard and self.rig.health("mapping").get("ready"), "", STUCK_S)
        started, lap, random = time.monotonic(), [*self._frames, *self._frames[-2:0:-1]], np.random.default_rng(0)
        while not self.is_done:
            self.sent += 1
            time.sleep(max(0, started + self.sent * PERIOD_NS / 1e9 - time.monotonic()))
            if random.random() >= self._drop_share:
                stamp_ns = self.sent * PERIOD_NS
                self._camera.publish(
                    replace(lap[(self.sent - 1) % len(lap)], stamp_ns=stamp_ns, depth_stamp_ns=stamp_ns)
                )

    def drop(self) -> None:
        self._drop_share = self.random.choice([0.3, 0.7, 1.0])
        time.sleep(self.random.uniform(0.3, 3))
        self._drop_share = 0.0

    def flood(self) -> None:
        client = self.rig.client(Render, "render")
        for _ in range(200):
            client.call_async(Render.Request(poses=[Pose()] * 4, body_axes=True))
            time.sleep(0.01)

    def kill(self) -> None:
        node = self.nodes[name := self.random.choice(NODES)]
        node.kill()
        node.wait()
        time.sleep(self.random.uniform(0, 3))
        self.nodes[name] = self.rig.start(f"{name}_node")

    def recover(self) -> float:
        """The time until all three do their work again."""
        started, good = time.monotonic(), self.good

        def answers(kind: type, service: str, **fields: object) -> bool:
            try:
                return self.rig.call(kind, service, timeout_s=3, **fields).success
            except TimeoutError:
                return False

        for what, works in {
            "tracking": lambda: self.good > good + 15,
            "mapping": lambda: answers(QueryDistance, "query_distance", points=float_field([0, 0, 0])),
            "rendering": lambda: answers(Render, "render", poses=[Pose()]),
        }.items():
            try:
                self.rig.wait_for(works, what, STUCK_S)
            except TimeoutError:
                print(*map(self.rig.health, NODES), sep="\n")
                raise
        assert all(node.poll() is None for node in self.nodes.values()), "a node exited"
        return time.monotonic() - started

    def watch_memory(self, after_s: float) -> None:
        time.sleep(after_s)
        while not self.is_done:
            self.memories_mb.append(self._memory_mb())
            time.sleep(1)

    def _memory_mb(self) -> list[float]:
        """Of each node's own. Shared memory fills once, whatever the nodes do."""
        statuses = (Path(f"/proc/{node.pid}/status").read_text() for node in self.nodes.values())
        return [int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024 / 1e6 for status in statuses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the logs and the map")
    arguments = parser.parse_args()
    keep_to_this_computer()
    with tempfile.TemporaryDirectory() as scratch, Rig(arguments.keep or Path(scratch)) as rig:
        soak, waits_s = Soak(rig, arguments.seed), {"drop": [], "flood": [], "kill": []}
        threading.Thread(target=soak.play, daemon=True).start()
        soak.recover()
        started = time.monotonic()
        threading.Thread(target=soak.watch_memory, args=[60 * arguments.minutes * 5 / 6], daemon=True).start()
        while (share := (time.monotonic() - started) / 60 / arguments.minutes) < 1:
            time.sleep(soak.random.uniform(3, 15))
            getattr(soak, event := soak.random.choice(list(waits_s)[: 3 if share < 2 / 3 else 2]))()
            waits_s[event].append(soak.recover())
        soak.is_done, keyframes = True, int(rig.health("mapping")["keyframes"])
        for node in soak.nodes.values():
            node.terminate()
        assert not any(node.wait(10) for node in soak.nodes.values())
        (file,) = rig.folder.glob("maps/*.splatmap")
        saved = load_map(file)

    for event, each in waits_s.items():
        show(f"longest recovery from {len(each)} {event}s, s", max(each, default=0))
    show(f"share of {soak.sent} frames with a good pose", soak.good / soak.sent)
    first_mb, *_, last_mb = (np.median(part, axis=0) for part in np.array_split(soak.memories_mb, 5))
    for name, first, last in zip(NODES, first_mb, last_mb):
        show(f"{name}, MB: {first:.0f} as the last sixth begins, and as it ends", last)
    show(f"keyframes kept, of {keyframes}", len(saved.keyframes))
    first_ns, poses = min(saved.poses), soak.recording.ground_truth().T_world_camera
    T_true_map = poses[first_ns // PERIOD_NS - 1] @ invert(saved.poses[first_ns].in_world(saved.snapshot.anchors))
    gaps_m = soak.recording.scene.distance(transform(T_true_map, Replica(saved.snapshot).table()[MEAN].T))
    show(f"share of {len(gaps_m)} Gaussians within 5 cm of the room", np.mean(gaps_m < 0.05))
    assert sum(last_mb) < (1 + MAX_GROWTH) * sum(first_mb), "memory keeps rising"
    assert np.mean(gaps_m < 0.05) > 0.95, "the map does not fit the room"


if __name__ == "__main__":
    main()
