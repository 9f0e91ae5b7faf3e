"""A hand-held walk round an office floor's ring of corridors."""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from splat_slam.arrays import Array
from splat_slam.datasets.room.floor_plan import LEFT, RIGHT, FloorPlan
from splat_slam.datasets.room.path import Wobble, camera_poses
from splat_slam.datasets.room.ring import SAMPLES_PER_CELL

SPEED_M_S, OVERLAP_M = 1.1, 8.0
HEIGHT_M, PITCH = (1.3, 1.4), math.radians(-9)
WOBBLE_SIZES = np.array(
    [
        [0.050, 0.050, 0.030, 0.050, 0.035, 0.020],
        [0.015, 0.015, 0.010, 0.015, 0.015, 0.012],
        [0.008, 0.008, 0.010, 0.005, 0.005, 0.005],
    ]
)
GLANCE, GLANCE_CHANCE = (math.radians(22), math.radians(38)), 0.3
PERSON_TO_WALL_M = 0.56  # half a person, and the depth of the furniture
TURN_SIGMA_M, BLEND_S = 1.03, 2.0
# These are in cells.
START, LOOK_AHEAD = 0.7, 0.1
GLANCE_SIGMA, GLANCE_AT = 0.35, 0.3
ALIKE_MARGINS = (0.7, 1.0)  # nearer to a corner, the camera sees into the next leg


class RingWalk:
    """It goes on round the ring for as long as it is asked to."""

    def __init__(self, plan: FloorPlan, rng: np.random.Generator) -> None:
        ring = plan.ring
        self._line_m = plan.cell_m * ring.line
        self._nearest = cKDTree(self._line_m[:-1])
        self._leeway_m = plan.width_m / 2 - PERSON_TO_WALL_M
        times_s = plan.cell_m * ring.distances / SPEED_M_S
        times_s -= times_s[round((plan.start + START) * SAMPLES_PER_CELL)]
        self.lap_s = float(times_s[-1] - times_s[0])
        self.duration_s = self.lap_s + OVERLAP_M / SPEED_M_S
        alike = (plan.look_alike[0] + ALIKE_MARGINS[0], plan.look_alike[-1] - ALIKE_MARGINS[1])
        self._alike_s = [times_s[round(place * SAMPLES_PER_CELL)] for place in alike]
        # Less its steady growth of one turn a lap, the heading is periodic.
        self._turn_rate = ring.sense * math.tau / self.lap_s
        headings = _headings(plan) + _glances(plan, rng) - self._turn_rate * times_s[:-1]
        samples = np.column_stack([self._line_m, np.append(headings, headings[0])])
        self._spline = CubicSpline(times_s, samples, bc_type="periodic")
        self._height_m, self._wobble = rng.uniform(*HEIGHT_M), Wobble(WOBBLE_SIZES, rng)

    def poses(self, times_s: Array) -> Array:
        """T_world_camera [N, 4, 4] at times [N] since the start."""
        x, y, headings = self._spline(times_s).T
        positions = np.column_stack([x, y, np.full_like(x, self._height_m)])
        return camera_poses(positions, headings + self._turn_rate * times_s, PITCH, self._sway(times_s))

    def keep_clear(self, places: Array) -> Array:
        """Places [N, 2] near the camera, moved to where a person can stand."""
        nearest = self._nearest.query(places)[1]
        along = self._line_m[nearest + 1] - self._line_m[nearest]
        normals = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True)
        across = np.sum((places - self._line_m[nearest]) * normals, axis=1, keepdims=True)
        return places + normals * (across / (1 + (across / self._leeway_m) ** 6) ** (1 / 6) - across)

    def look_alike_times(self, times_s: Array) -> Array:
        """[M, 2]: those of the times that fall in the first look-alike leg, each with its match in the second."""
        first = times_s[(self._alike_s[0] <= times_s) & (times_s <= self._alike_s[1])]
        return np.column_stack([first, first + self.lap_s / 2])

    def _sway(self, times_s: Array) -> Array:
        """In the second look-alike leg the hand does what it did in the first, so that the pictures match."""
        earlier_s = times_s - self.lap_s / 2
        outside_s = np.maximum(self._alike_s[0] - earlier_s, earlier_s - self._alike_s[1])
        share = (1 + np.cos(math.pi * np.clip(outside_s / BLEND_S, 0, 1)))[:, None] / 2
        turned_round = np.array([-1, -1, 1, 1, 1, 1])
        return (1 - share) * self._wobble.at(times_s) + share * turned_round * self._wobble.at(earlier_s)


def _headings(plan: FloorPlan) -> Array:
    """At each point of the line. The head turns a little before the body, and more gently."""
    ring, sigma = plan.ring, TURN_SIGMA_M / plan.cell_m * SAMPLES_PER_CELL
    laps = np.concatenate([ring.headings + 4 * ring.sense * lap for lap in (-1, 0, 1)])
    smooth = gaussian_filter1d(math.pi / 2 * laps.repeat(SAMPLES_PER_CELL), sigma)
    return np.split(np.roll(smooth, -round(LOOK_AHEAD * SAMPLES_PER_CELL)), 3)[1]


def _glances(plan: FloorPlan, rng: np.random.Generator) -> Array:
    """Towards each doorway ahead, and now and then towards a wall; never at a corner, nor at the start."""
    ring, sigma = plan.ring, GLANCE_SIGMA * SAMPLES_PER_CELL
    peaks = np.zeros((len(ring), SAMPLES_PER_CELL))
    for cell in range(len(ring) - 1):
        if ring.turns[cell] or ring.turns[cell + 1] or cell == plan.start + 1:
            continue
        side = plan.doorways.get(cell + 1) or rng.choice([LEFT, RIGHT]) * (rng.random() < GLANCE_CHANCE)
        peaks[cell, round(GLANCE_AT * SAMPLES_PER_CELL)] = side * rng.uniform(*GLANCE)
    for cell in plan.look_alike[:-1]:
        peaks[cell + len(ring) // 2] = peaks[cell]
    return gaussian_filter1d(peaks.ravel(), sigma, mode="wrap") * sigma * math.sqrt(math.tau)
