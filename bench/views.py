"""Times views of small and large maps, from Python and through the render service. Run it on a quiet machine.

    bench/views.py MAP [--no-ros]

The small map is a sample of MAP's Gaussians. The building is MAP among copies of itself, side by side on three storeys,
and is seen from the same poses. Nothing walls the copies off, so they show through every gap.
"""

import argparse
import itertools
import math
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import median_ms, show

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_twist
from splat_slam.io.map_file import load_map, save_map
from splat_slam.kernels.workers import Workers
from splat_slam.map.renderer import Renderer, warm_up_renderer
from splat_slam.map.replica import Replica
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import Chunk
from splat_slam.process import claim_process
from splat_slam.splats.table import MEAN

SMALL, LARGE = 20_000, 2_000_000
STOREYS, GAP_M = (0, -1, 1), 0.5


def count_of(saved: SavedMap) -> int:
    return sum(chunk.count for chunk in saved.snapshot.chunks)


def sample(saved: SavedMap) -> SavedMap:
    step, chunks = max(1, count_of(saved) / SMALL), saved.snapshot.chunks
    thinned = (Chunk.pack(c.id, 0, c.anchor_id, c.table[:, np.arange(0, c.count, step).astype(int)]) for c in chunks)
    return replace(saved, snapshot=replace(saved.snapshot, chunks=tuple(thinned)))


def building(saved: SavedMap) -> SavedMap:
    snapshot = saved.snapshot
    extent = np.percentile(Replica(snapshot).table()[MEAN], (0.5, 99.5), axis=1)
    size_m = np.ptp(np.vstack([extent, saved.trajectory().T_world_camera[:, :3, 3]]), axis=0) + GAP_M
    places = sorted(itertools.product(range(-9, 10), range(-9, 10), STOREYS), key=lambda each: math.hypot(*each[:2]))
    anchors, chunks, ids = dict(snapshot.anchors), [], itertools.count(max(snapshot.anchors) + 1)
    for place in places[: math.ceil(LARGE / count_of(saved))]:
        shift, copies = from_twist(np.r_[place * size_m, 0, 0, 0]), {c.anchor_id: next(ids) for c in snapshot.chunks}
        anchors |= {copy: shift @ anchors[anchor] for anchor, copy in copies.items()}
        chunks += [Chunk.pack(next(ids), 0, copies[c.anchor_id], c.table) for c in snapshot.chunks]
    return replace(saved, snapshot=replace(snapshot, anchors=anchors, chunks=tuple(chunks)))


def ideal(width: int, height: int) -> Camera:
    return Camera(Pinhole(width, height, 0.8 * width, 0.8 * width, width / 2, height / 2))


def through_service(saved: SavedMap, poses: np.ndarray, cameras: dict[str, Camera]) -> None:
    from splat_slam.srv import Render

    from splat_slam.ros.messages import camera_message, header, pose_message
    from splat_slam.ros.rig import Rig

    with tempfile.TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
        save_map(file := Path(scratch, "map.splatmap"), saved)
        rig.start("mapping_node", {"map_file": str(file), "autosave_s": 0.0, "localize": True})
        rig.start("render_node")
        rig.wait_for(lambda: rig.health("render").get("map version"))
        rig.wait_until_settled("render")

        def time_ms(camera: Camera, count: int) -> float:
            def ask(batch: list) -> None:
                assert rig.call(Render, "render", poses=batch, camera=camera_message(header(0, ""), camera)).success

            messages = list(map(pose_message, poses))
            return median_ms(ask, (messages[first : first + count] for first in range(len(poses) - count + 1)))

        for name, camera in cameras.items():
            show(f"service, {name}, ms", time_ms(camera, 1))
        show("service, 32 views of 160x120, ms", time_ms(ideal(160, 120), 32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map", type=Path)
    parser.add_argument("--no-ros", action="store_true")
    arguments = parser.parse_args()
    claim_process()
    warm_up_renderer("cpu")
    if not arguments.no_ros:
        from splat_slam.ros.rig import keep_to_this_computer

        keep_to_this_computer()
    saved = load_map(arguments.map)
    poses = saved.trajectory().T_world_camera
    poses = poses[np.linspace(0, len(poses) - 1, 40).astype(int)]
    cameras = {"320x240": ideal(320, 240), "the map's camera": saved.camera, "1280x720": ideal(1280, 720)}
    for each in sample(saved), saved, building(saved):
        print(f"{count_of(each):,} Gaussians, {sum(len(c.data) for c in each.snapshot.chunks) / 1e6:.1f} MB")
        for threads, (name, camera) in itertools.product((1, 2), cameras.items()):
            view = partial(Renderer(Replica(each.snapshot), workers=Workers(threads)).view, camera=camera)
            show(f"Python, {threads} threads, {name}, ms", median_ms(view, poses))
        if not arguments.no_ros:
            through_service(each, poses, cameras)


if __name__ == "__main__":
    main()
