"""What a moving camera does to a picture: each row is taken at its own time, and is smeared while it is exposed."""

import math

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.lanes import WIDTH, load, spread
from splat_slam.kernels.maths import lerp, write_row
from splat_slam.kernels.workers import Workers
from splat_slam.map.view import FADE_ALPHA
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE

CELL_ROWS = 4  # a cell of so many rows of WIDTH pixels shares one streak
MAX_STREAK_PX, TAP_SPACING_PX, MAX_TAPS = 64, 1.5, 16
MARGIN = MAX_STREAK_PX // 2 + WIDTH + 1
ROWS_PER_CALL = 360


def flow_jacobian(camera: Pinhole, u: Array, v: Array, inverse_depth: Array) -> Array:
    """[2, 6, ...]: how far the points at some pixels move in the image, for a small twist of the camera."""
    x, y, near = np.broadcast_arrays((u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, inverse_depth)
    along_u = -near, 0 * x, x * near, x * y, -1 - x * x, y
    along_v = 0 * x, -near, y * near, 1 + y * y, -x * y, -x
    return np.array([camera.fx * np.array(along_u), camera.fy * np.array(along_v)], np.float32)


def nearing_jacobian(camera: Pinhole, u: Array, v: Array, inverse_depth: Array) -> Array:
    """[6, ...]: by what share their inverse depth grows."""
    x, y, near = np.broadcast_arrays((u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, inverse_depth)
    return np.array([0 * x, 0 * x, near, y, -x, 0 * x], np.float32)


def cell_flow(planes: Array, camera: Pinhole, velocity: Array) -> Array:
    """[3, rows, columns], each second, at the middle of each cell of a render: pixels along u and v, and nearing."""
    v = np.minimum(np.arange(0, camera.height, CELL_ROWS) + CELL_ROWS // 2, camera.height - 1)[:, None]
    u = np.minimum(np.arange(0, camera.width, WIDTH) + WIDTH // 2, camera.width - 1)
    inverse_depth = planes[DEPTH_PLANE, v, u] / np.maximum(planes[ALPHA_PLANE, v, u], FADE_ALPHA)
    place = camera, u, v, inverse_depth
    return np.einsum("ijrc,j->irc", [*flow_jacobian(*place), nearing_jacobian(*place)], velocity.astype(np.float32))


def smear(planes: Array, streaks: Array, workers: Workers) -> None:
    """Averages the colour, in place, along each cell's streak. As that is symmetric, it serves gradients too."""
    if np.hypot(streaks[0], streaks[1]).max() > TAP_SPACING_PX:
        rows = planes[:DEPTH_PLANE].reshape(-1, planes.shape[2])
        padded = cv2.copyMakeBorder(rows, 0, 0, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
        bounded = np.nan_to_num(streaks).clip(-MAX_STREAK_PX, MAX_STREAK_PX).astype(np.float32, order="C")
        workers.run(_smear, len(rows), ROWS_PER_CALL, padded, bounded, rows)


@kernel
def _smear(first: int, end: int, padded: Array, streaks: Array, rows: Array) -> None:
    height, stride = len(rows) // DEPTH_PLANE, padded.shape[1]
    for row in range(first, end):
        v = row % height
        for cell in range(streaks.shape[2]):
            du, dv = streaks[0, v // CELL_ROWS, cell], streaks[1, v // CELL_ROWS, cell]
            taps, total = min(int(math.hypot(du, dv) / TAP_SPACING_PX) + 1, MAX_TAPS), spread(0.0)
            for tap in range(taps):
                place = (tap + 0.5) / taps - 0.5
                x, y = MARGIN + cell * WIDTH + place * du, min(max(v + place * dv, 0.0), height - 1.001)
                at, right, down = (row - v + int(y)) * stride + int(x), spread(x - int(x)), spread(y - int(y))
                top = lerp(load(padded, at), load(padded, at + 1), right)
                total += lerp(top, lerp(load(padded, at + stride), load(padded, at + stride + 1), right), down)
            write_row(rows, row, cell * WIDTH, total * (1 / taps))
