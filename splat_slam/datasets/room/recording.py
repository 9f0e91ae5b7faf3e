"""A generated scene as a recording."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from splat_slam.arrays import Array
from splat_slam.config.scene import SceneSettings
from splat_slam.datasets.room import sensor
from splat_slam.datasets.room.floor import build_floor
from splat_slam.datasets.room.floor_plan import draw_plan
from splat_slam.datasets.room.layout import furnish
from splat_slam.datasets.room.moved_box import MovedBox
from splat_slam.datasets.room.path import Walk
from splat_slam.datasets.room.people import Crossing, Leading
from splat_slam.datasets.room.renderer import Renderer, Shot
from splat_slam.datasets.room.ring_walk import RingWalk
from splat_slam.datasets.room.scene import Placement, Scene
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.sensor.frame import Frame, Priors

FRAMES_PER_S = 30
FIRST_STAMP_NS = NS_PER_S
FOCAL_PER_WIDTH = 525 / 640
DEPTH_UNIT_M = 1 / 5000
COVER_S = 2.0
PEOPLE = {"crossing": Crossing, "leading": Leading}


class _Stream(IntEnum):
    """Each use of chance has a stream of its own, so that one option does not change what another draws."""

    FURNITURE, TEXTURES, PATH, EXPOSURE, NOISE, PEOPLE, WHEELS = range(7)


class RoomRecording:
    """A walk through a room or round an office floor. `scene` is its exact geometry, and `walk` its exact path."""

    def __init__(self, settings: SceneSettings) -> None:
        self._settings = settings
        width, height, focal = settings.width, settings.height, FOCAL_PER_WIDTH * settings.width
        self.name = f"generated {settings.layout}"
        self.dropped_frames, self.notes = 0, dict[str, None]()
        self.camera = Camera(Pinhole(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2))
        self.scene, self.walk = self._lay_out()
        frames = settings.frames or round(self.walk.duration_s * FRAMES_PER_S)
        self.stamps_ns: Sequence[int] = [FIRST_STAMP_NS + i * NS_PER_S // FRAMES_PER_S for i in range(frames)]
        self._exposure = sensor.Exposure(self._rng(_Stream.EXPOSURE))
        self._wheels = []
        if settings.odometry:
            self._wheels = sensor.wheel_odometry(self.ground_truth().T_world_camera, self._rng(_Stream.WHEELS))
        kind = PEOPLE.get(settings.people)
        self._people = kind(self.walk, self._rng(_Stream.PEOPLE)) if kind else None
        movable = list(self._people.pieces) if self._people else []
        self.box: MovedBox | None = None
        if settings.move_box_at_s is not None:
            self.box = MovedBox(settings.move_box_at_s, self.scene, self.camera, self.walk.poses(np.zeros(1))[0])
            movable.append(self.box.piece)
        self._renderer = Renderer(self.scene, movable, self.camera.pinhole, self._rng(_Stream.TEXTURES))

    @property
    def look_alikes(self) -> list[tuple[int, int]]:
        """Pairs of frames, half a lap apart, that show the same picture of different places."""
        count = len(self.stamps_ns)
        pairs = np.rint(FRAMES_PER_S * self.walk.look_alike_times(np.arange(count) / FRAMES_PER_S)).astype(int)
        return [(first, second) for first, second in pairs.tolist() if second < count]

    def read(self, index: int) -> Frame:
        settings, stamp_ns = self._settings, self.stamps_ns[index]
        depth_stamp_ns = stamp_ns + round(settings.depth_delay_s * NS_PER_S)
        color, depth_m = self._renderer.color_and_depth(self._shot(stamp_ns))
        if depth_stamp_ns != stamp_ns:
            depth_m = self._renderer.depth(self._shot(depth_stamp_ns))
        if settings.holes:
            depth_m = np.where(sensor.holes(depth_m, color, self.camera.pinhole), 0, depth_m)
        if settings.exposure_changes:
            color = self._exposure.apply(color, (stamp_ns - FIRST_STAMP_NS) / NS_PER_S)
        if settings.noise:
            rng = self._rng(_Stream.NOISE, stamp_ns)
            color, depth_m = sensor.noisy_color(color, rng), sensor.noisy_depth(depth_m, rng)
        depth = np.rint(depth_m / DEPTH_UNIT_M)
        depth[depth > np.iinfo(np.uint16).max] = 0  # out of range
        if settings.cover_at_s is not None and 0 <= index / FRAMES_PER_S - settings.cover_at_s < COVER_S:
            color, depth = color // 64, 0 * depth
        priors = Priors(self._wheels[index] if self._wheels else None)
        return Frame(stamp_ns, color, depth_stamp_ns, depth.astype(np.uint16), DEPTH_UNIT_M, priors)

    def moving_pixels(self, index: int) -> Array:
        """True [H, W] where the colour image shows a person. The box does not count, as it is never seen to move."""
        shot = self._shot(self.stamps_ns[index])
        shown = self._renderer.figure_indices(shot)
        return (shown >= 0) & (shown < len(shot.figures) - (self.box is not None))

    def ground_truth(self) -> Trajectory:
        stamps_ns = np.array(self.stamps_ns, np.int64)
        return Trajectory(stamps_ns, self.walk.poses((stamps_ns - FIRST_STAMP_NS) / NS_PER_S))

    def _lay_out(self) -> tuple[Scene, Walk | RingWalk]:
        rng = self._rng(_Stream.FURNITURE)
        if self._settings.layout == "room":
            return Scene([[Placement(furnish(rng, self._settings.hazards), np.eye(4))]]), Walk(self._rng(_Stream.PATH))
        plan = draw_plan(self._settings.loop_m, rng)
        return build_floor(plan, rng), RingWalk(plan, self._rng(_Stream.PATH))

    def _shot(self, stamp_ns: int) -> Shot:
        height = self._settings.height
        delays_s = self._settings.readout_s * ((np.arange(height) + 0.5) / height - 0.5)
        times_s = (stamp_ns - FIRST_STAMP_NS) / NS_PER_S + delays_s
        figures = self._people.figures(times_s) if self._people else []
        if self.box:
            figures.append(self.box.figure(times_s))
        return Shot(self.walk.poses(times_s), figures)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._settings.seed, spawn_key=stream))
