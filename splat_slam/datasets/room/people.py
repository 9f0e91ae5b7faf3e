"""How people move. They keep to an oval round the camera, on which a bearing of 0 is straight ahead."""

import math
from abc import ABC, abstractmethod

import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.path import Walk
from splat_slam.datasets.room.person import Person
from splat_slam.datasets.room.ring_walk import RingWalk
from splat_slam.datasets.room.scene import Figure
from splat_slam.datasets.room.solids import upright_poses

BESIDE_M = 0.62
OUT_OF_VIEW = math.radians(100)
FIRST_ENTRY_S = 1.0
CROSSERS, CROSSING_S, CROSSING_EVERY_S = 5, 4.0, 2.4
FACING_WINDOW_S = 0.4
WALK_IN_S = 1.6
SWAY_HZ, SWAY_BEARING, SWAY_M = (0.23, 0.37), 0.16, 0.05


class People(ABC):
    def __init__(self, count: int, walk: Walk | RingWalk, rng: np.random.Generator) -> None:
        self._walk, self._side = walk, rng.choice([-1, 1])
        self._persons = [Person(rng) for _ in range(count)]
        self.pieces = [person.piece for person in self._persons]

    @abstractmethod
    def figures(self, times_s: Array) -> list[Figure]:
        """Whoever is about, while rows are taken at these times."""

    def _on_oval(self, times_s: Array, bearings: Array, ahead_m: Array | float) -> tuple[Array, Array]:
        """Places [N, 2], and the camera's headings [N]."""
        T_world_camera = self._walk.poses(times_s)
        headings = np.arctan2(T_world_camera[:, 1, 2], T_world_camera[:, 0, 2])
        offsets = np.exp(1j * headings) * (ahead_m * np.cos(bearings) + 1j * self._side * BESIDE_M * np.sin(bearings))
        places = T_world_camera[:, :2, 3] + np.column_stack([offsets.real, offsets.imag])
        # Beside the camera, giving way to furniture would mean walking into the camera.
        share = np.clip(2 * np.cos(bearings), 0, 1)[:, None]
        return places + share * (self._walk.keep_clear(places) - places), headings

    def _figure(self, number: int, times_s: Array, places: Array, headings: Array) -> Figure:
        person = self._persons[number % len(self._persons)]
        return Figure(person.piece, person.solids_at(times_s.mean()), upright_poses(places, headings))


class Crossing(People):
    """One after another, they come up on one side, cut across the view, and drop back on the other."""

    ahead_m = 1.25

    def __init__(self, walk: Walk | RingWalk, rng: np.random.Generator) -> None:
        super().__init__(CROSSERS, walk, rng)

    def figures(self, times_s: Array) -> list[Figure]:
        elapsed_s = times_s.mean()
        first = max(0, math.ceil((elapsed_s - CROSSING_S) / CROSSING_EVERY_S))
        return [self._crosser(number, times_s) for number in range(first, int(elapsed_s // CROSSING_EVERY_S) + 1)]

    def _crosser(self, number: int, times_s: Array) -> Figure:
        around_s = np.append(times_s, times_s.mean() + FACING_WINDOW_S * np.array([-1, 1]))
        progress = (around_s - number * CROSSING_EVERY_S) / CROSSING_S
        places, _ = self._on_oval(around_s, OUT_OF_VIEW * (1 - 2 * progress), self.ahead_m)
        dx, dy = places[-1] - places[-2]
        return self._figure(number, times_s, places[:-2], np.full(len(times_s), math.atan2(dy, dx)))


class Leading(People):
    """One person overtakes the camera, and then stays ahead of it."""

    ahead_m = 1.2

    def __init__(self, walk: Walk | RingWalk, rng: np.random.Generator) -> None:
        super().__init__(1, walk, rng)
        self._phases = rng.random(2)

    def figures(self, times_s: Array) -> list[Figure]:
        if times_s.mean() < FIRST_ENTRY_S:
            return []
        to_go = (1 + np.cos(math.pi * np.clip((times_s - FIRST_ENTRY_S) / WALK_IN_S, 0, 1))) / 2
        sideways, forwards = np.sin(math.tau * (times_s[:, None] * SWAY_HZ + self._phases)).T
        bearings = to_go * OUT_OF_VIEW + (1 - to_go) * SWAY_BEARING * sideways
        return [self._figure(0, times_s, *self._on_oval(times_s, bearings, self.ahead_m + SWAY_M * forwards))]
