"""How far the rasteriser and the tracker's solve are from what this processor could do. Run it on a quiet machine.

    bench/floors.py

A floor is for one thread: the longer of the time for the arithmetic and the time to stream the data once. An operation
is one 16-lane instruction. Their numbers are estimated from the kernels' formulas, without loads, stores or branches.
"""

import timeit
from collections.abc import Callable

import numpy as np
import torch
from common import show

from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, gather_pairs, lane, load, spread, totals
from splat_slam.kernels.workers import Workers
from splat_slam.process import claim_process
from splat_slam.sensor.motion import STILL, Timing
from splat_slam.sensor.rectify import rectifier_for
from splat_slam.splats import table as gaussians
from splat_slam.splats.conventions import FILTER_PX2
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.rasterize import rasterize
from splat_slam.tracking.align import GATES, START_SIGMAS, align
from splat_slam.tracking.pyramid import Pyramid
from splat_slam.tracking.reference import keyframe_reference
from splat_slam.tracking.residuals import normal_equations
from splat_slam.tracking.state import State

SPLATS, SIGMA_PX, CAMERA = 200_000, 1.5, Pinhole(640, 480, 525.0, 525.0, 320.0, 240.0)
# Forward and backward: for a splat in a 4x4 block, a splat in a tile, and sixteen Gaussians.
BLOCK_OPS, ENTRY_OPS, PROJECTION_OPS = np.array([(27, 52), (32, 60), (330, 800)]).sum(axis=1)
# For sixteen points. Each term has 120 products.
POINT_OPS, DEPTH_OPS, COLOR_OPS, DEPTH_GATHERS, COLOR_GATHERS = 70, 230, 220, 3, 6
CHAINS = 10


@kernel
def _multiply_add(rounds: int, start: float) -> float:
    """Enough independent chains to keep every unit busy."""
    x = spread(start)
    a, b, c, d, e, f, g, h, i, j = x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
    for _ in range(rounds):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    return lane(totals((a, b, c, d, e, f, g, h, i, j)), 3)


@kernel
def _gather(image: np.ndarray, pixels: np.ndarray) -> float:
    total = spread(0.0)
    for at in range(0, len(pixels), WIDTH):
        left, right = gather_pairs(image, load(pixels, at), 0)
        total += left + right
    return lane(totals((total,)), 0)


def best_ms(function: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(function, number=1, repeat=20))


def wall_of_discs() -> np.ndarray:
    """An activated table: round, flat and nearly opaque, on a slanted wall that fills the view."""
    random, table = np.random.default_rng(0), np.zeros((gaussians.ROWS, SPLATS), np.float32)
    pixels = np.c_[random.uniform(0, CAMERA.width, SPLATS), np.sort(random.uniform(0, CAMERA.height, SPLATS))]
    z = 2 + pixels[:, 0] / CAMERA.width + random.normal(0, 0.01, SPLATS)
    table[gaussians.MEAN], table[gaussians.QUAT_ROW] = CAMERA.rays(pixels).T * z, 1
    table[gaussians.LOG_SCALE] = np.outer([1, 1, 0.01], SIGMA_PX * z / CAMERA.fx)
    table[gaussians.LOGIT], table[gaussians.COLOR] = 0.731, random.random((3, SPLATS))
    return table


def rasteriser(op_ms: float, byte_ms: float) -> None:
    table, d_image = wall_of_discs(), np.random.default_rng(0).normal(size=(5, 480, 640)).astype(np.float32)
    view = gaussians.Scene([table], np.eye(4)[None]), CAMERA, FILTER_PX2
    drawn = Raster(*view, Workers(), is_activated=True).drawn
    blocks, entries = np.unpackbits(drawn.view(np.uint8)).sum(), len(drawn)
    arithmetic_ms = op_ms * (blocks * BLOCK_OPS + entries * ENTRY_OPS + SPLATS / WIDTH * PROJECTION_OPS)
    # The table thrice; splats written and read twice; keys, and gradients written and read; images.
    memory_ms = byte_ms * (3 * table.nbytes + 3 * 64 * SPLATS + (4 * 8 + 2 * 64) * entries + 3 * d_image.nbytes)
    print(f"Rasteriser, forward and backward: {SPLATS:,} splats in {entries:,} tiles and {blocks:,} blocks")
    show("arithmetic, ms", arithmetic_ms)
    show("memory, ms", memory_ms)
    tensors = [torch.tensor(table[group].T.squeeze(), requires_grad=True) for group in gaussians.GROUPS]
    for workers in Workers(1), Workers(2):

        def through_torch(workers: Workers = workers) -> None:
            images = rasterize(*tensors, torch.eye(4), CAMERA, workers=workers)
            torch.autograd.grad(images, tensors, list(map(torch.from_numpy, (d_image[:3], *d_image[3:]))))

        time_ms = best_ms(lambda workers=workers: Raster(*view, workers, is_activated=True).backward(d_image))
        show(f"{workers.threads} threads, ms", time_ms)
        show(f"{workers.threads} threads, over the floor", workers.threads * time_ms / max(arithmetic_ms, memory_ms))
        show(f"{workers.threads} threads, through torch, ms", best_ms(through_torch))


def solve(op_ms: float, gather_ms: float, byte_ms: float) -> None:
    recording, settings = RoomRecording(SceneSettings(noise=True)), Settings()
    rectifier = rectifier_for(recording.camera, settings.tracking.pixels, settings.sensor)
    first, second = (rectifier.rectify(recording.read(index)) for index in (30, 31))
    reference, pyramid = keyframe_reference(first), Pyramid.of(second, 0.0)
    points = reference.levels[0], reference.keyframe_levels[0]
    images = pyramid.levels[0], pyramid.inverse_depth, pyramid.inside
    mapped, own = (each.shape[1] / WIDTH for each in points)
    arithmetic_ms = op_ms * ((mapped + own) * (POINT_OPS + DEPTH_OPS) + mapped * COLOR_OPS)
    arithmetic_ms += gather_ms * ((mapped + own) * DEPTH_GATHERS + mapped * COLOR_GATHERS)
    memory_ms = byte_ms * sum(each.nbytes for each in (*points, *images))
    state = np.eye(4, dtype=np.float32), STILL.packed(0.0), np.float32([*START_SIGMAS, 1, 0, GATES[0]])
    time_ms = best_ms(lambda: normal_equations(*points, *state, second.camera.intrinsics, 1.0, *images))
    print(f"Tracker, one iteration on the finest level: {WIDTH * (mapped + own):,.0f} points")
    show("arithmetic and gathers, ms", arithmetic_ms)
    show("memory, ms", memory_ms)
    show("measured, ms", time_ms)
    show("over the floor", time_ms / max(arithmetic_ms, memory_ms))
    still = State.at_start().restarted(np.eye(4))
    show("a whole solve from rest, on all levels, ms", best_ms(lambda: align(reference, pyramid, still, Timing())))


def main() -> None:
    claim_process()
    source, pixels = np.ones(1 << 24, np.float32), np.arange(0, 76_000 - 32, 9, dtype=np.float32)[: 512 * WIDTH]
    target = source.copy()
    op_ms = best_ms(lambda: _multiply_add(10**6, 0.5)) / 10**6 / CHAINS
    gather_ms = best_ms(lambda: _gather(source, pixels)) / len(pixels) * WIDTH
    byte_ms = best_ms(lambda: np.copyto(target, source)) / 2 / source.nbytes
    print("This processor")
    show("an operation, ns", 1e6 * op_ms)
    show("a gather of sixteen pairs, ns", 1e6 * gather_ms)
    show("memory, GB/s", 1e-6 / byte_ms)
    rasteriser(op_ms, byte_ms)
    solve(op_ms, gather_ms, byte_ms)


if __name__ == "__main__":
    main()
