"""Keeps the voxel layer current, on a thread of its own, and publishes the grid."""

import array
import math
import queue
import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Point, Pose
from nav_msgs.msg import MapMetaData, OccupancyGrid, Odometry

from splat_slam.arrays import Array
from splat_slam.errors import InputError
from splat_slam.kernels.workers import Workers
from splat_slam.map.keyframe import Keyframe
from splat_slam.map.saved import SavedMap, SavedSpace
from splat_slam.map.update import MapUpdate
from splat_slam.planning.ground import GRID_UNKNOWN
from splat_slam.planning.layer import SpaceLayer
from splat_slam.planning.space import Space
from splat_slam.planning.warm_up import warm_up_planning
from splat_slam.process import give_way, thread_count
from splat_slam.ros import qos
from splat_slam.ros.messages import header
from splat_slam.ros.node import SlamNode

NICENESS = 7  # before the picture's steps
PERIOD_S, GRID_PERIOD_S = 0.1, 1.0
BUILD_WAIT_S = 30.0
SMALL_SHIFT = 2.0  # in voxels: after less, the layer as it was still answers until the new one is whole
JUMP_S = 1.0  # after more, poses from before it are still under way
MAX_HELD_S = 2.0


class _Life(NamedTuple):
    epoch: int
    saved: SavedMap | None


class _Version(NamedTuple):
    life: _Life
    space: Space
    saved: SavedSpace


class SpaceBuilder:
    def __init__(self, node: SlamNode) -> None:
        self.is_asked = False
        """Once planners ask, each version is made ready for them before it is handed out."""
        self.is_settled = False
        self._node, self._life, self._workers = node, _Life(0, None), Workers(thread_count(node.settings.threads))
        self._version: _Version | None = None
        self._published: _Version | None = None
        self._news: queue.SimpleQueue[tuple[_Life, list[Keyframe], MapUpdate]] = queue.SimpleQueue()
        self._positions: deque[tuple[float, Array]] = deque(maxlen=300)
        self._changed, self._jumped_at, self._grid_due = threading.Condition(), -math.inf, 0.0
        self._grid = node.create_publisher(OccupancyGrid, "map", qos.LATCHED)
        node.create_subscription(Odometry, "odometry", self._hear, qos.POSES)

    def replace(self, epoch: int, saved: SavedMap | None) -> None:
        self._life, self._jumped_at, self.is_settled = (
            _Life(epoch, saved),
            time.monotonic() if self._life.epoch else 0,
            False,
        )

    def follow(self, keyframes: list[Keyframe], snapshot: MapUpdate) -> None:
        self._news.put((self._life, keyframes, snapshot))
        self.is_settled = False

    def saved(self) -> SavedSpace | None:
        life, version = self._life, self._version
        return version.saved if version and version.life is life else life.saved.space if life.saved else None

    def space(self) -> tuple[int, Space]:
        """And its epoch. Waits for that of a map that was just loaded."""
        self.is_asked, deadline = True, time.monotonic() + BUILD_WAIT_S
        with self._changed:
            while not ((version := self._version) and version.life is self._life):
                if self._node.stop.is_set() or time.monotonic() > deadline:
                    raise InputError("the map's keyframes are still being fused; try again")
                self._changed.wait(PERIOD_S)
        if not version.space.bricks:
            raise InputError("there is no map yet")
        return version.life.epoch, version.space

    def run(self) -> None:
        give_way(NICENESS)
        warm_up_planning()
        while not self._node.stop.is_set():
            self._build(self._life)

    def _build(self, life: _Life) -> None:
        layer, stop = SpaceLayer(self._node.settings, life.saved, self._workers), self._node.stop
        is_changed, due = True, math.inf
        while life is self._life and not stop.is_set():
            if shift_m := self._take_news(life, layer):
                is_changed = True
                if shift_m > SMALL_SHIFT * layer.settings.voxel_m:
                    self._jumped_at, due = time.monotonic(), 0.0
                    self._offer(life, layer)
            for _ in range(len(self._positions)):
                heard_at, position = self._positions[0]
                if not layer.has_keyframes and heard_at > time.monotonic() - BUILD_WAIT_S:
                    break
                self._positions.popleft()
                if heard_at > self._jumped_at + JUMP_S:
                    is_changed |= layer.drive(position, is_base=bool(self._node.settings.base_frame))
            is_changed |= layer.work()
            if is_changed and (not layer.waiting or time.monotonic() > due):
                self._offer(life, layer)
                is_changed = False
            if not is_changed:
                due = time.monotonic() + MAX_HELD_S
            self._publish_grid()
            self._node.health.show(keyframes_to_fuse=layer.waiting)
            self.is_settled = not (layer.waiting or is_changed) and self._news.empty() and life is self._life
            if not layer.waiting:
                stop.wait(PERIOD_S)

    def _take_news(self, life: _Life, layer: SpaceLayer) -> float:
        news = [self._news.get() for _ in range(self._news.qsize())]
        if news and news[-1][0] is life:
            return layer.follow(*news[-1][1:])
        if news and news[-1][0] is self._life:  # replaced just now
            self._news.put(news[-1])
        return 0.0

    def _offer(self, life: _Life, layer: SpaceLayer) -> None:
        space = layer.space()
        if self.is_asked:
            _ = space.boundary, space.ground
        with self._changed:
            self._version = _Version(life, space, layer.saved())
            self._changed.notify_all()

    def _publish_grid(self) -> None:
        version, is_heard = self._version, self._grid.get_subscription_count()
        is_current = version and version.life is self._life
        if not version or (is_current and (version is self._published or time.monotonic() < self._grid_due)):
            return
        # What stays latched is withdrawn once it is out of date, if nobody listens or the map was replaced.
        ground = version.space.ground if is_heard and is_current else None
        if not (ground or self._published):
            return
        self._published, self._grid_due = version if ground else None, time.monotonic() + GRID_PERIOD_S * bool(ground)
        cells, (x, y) = (
            (ground.grid, ground.corner_m.tolist()) if ground else (np.full((1, 1), GRID_UNKNOWN), (0.0, 0.0))
        )
        stamp, (width, height) = header(self._node.now_ns(), self._node.map_frame), cells.shape
        origin = Pose(position=Point(x=x, y=y))
        info = MapMetaData(
            map_load_time=stamp.stamp,
            resolution=version.space.settings.voxel_m,
            width=width,
            height=height,
            origin=origin,
        )
        self._grid.publish(
            OccupancyGrid(header=stamp, info=info, data=array.array("b", cells.T.astype(np.int8).tobytes()))
        )

    def _hear(self, message: Odometry) -> None:
        position = message.pose.pose.position
        self._positions.append((time.monotonic(), np.array([position.x, position.y, position.z])))
