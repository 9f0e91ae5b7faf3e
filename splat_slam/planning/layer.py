"""Keeps the voxels in step with the keyframes. Where their anchors move, the voxels are cleared and fused again."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import Settings
from splat_slam.geometry.pose import invert, transform, view_change, view_changes
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.keyframe import MAIN, WORLD, Keyframe
from splat_slam.map.saved import SavedMap, SavedSpace
from splat_slam.map.update import MapUpdate
from splat_slam.planning.depth import fine_rectifier, smooth_image
from splat_slam.planning.fusion import bricks_in_view, bricks_of_bodies, fuse, sweep
from splat_slam.planning.space import Finders, Space
from splat_slam.planning.voxels import Bricks, Key

LEVER_M = 3.0  # a turn of an anchor counts as what it does this far away
MAX_SHIFT = 0.4  # in voxels
TRAIL_STEP = 0.4


class SpaceLayer:
    """`follow` says what there is to fuse, and `work` fuses it. What is still waiting is unknown in the meantime."""

    def __init__(self, settings: Settings, saved: SavedMap | None = None, workers: Workers = SERIAL) -> None:
        """A saved layer's settings hold, but for those that were given."""
        kept, given = saved.space if saved else None, settings.planning
        self.settings = kept.settings.model_copy(update=given.model_dump(exclude_unset=True)) if kept else given
        self._sensor, self._workers, self._finders = settings.sensor, workers, Finders(self.settings)
        self._bricks: Bricks = {}
        self._anchors: dict[int, Pose] = {}
        self._keyframes: dict[int, Keyframe] = {}
        self._fused: dict[int, Pose] = {}
        self._trails: dict[int, Array] = dict(kept.trails) if kept else {}
        self._swept: dict[int, Pose] = {}
        self._touched: dict[int, set[Key]] = {}
        self._due: set[int] = set()
        self._newest, self._waiting, self._last_place = WORLD, list[int](), np.full(3, np.inf)
        if kept and kept.settings == self.settings:
            self._bricks, self._fused, self._swept = dict(kept.bricks), dict(kept.fused), dict(kept.swept)
            self._newest = kept.newest_id
        self._trail = self._all_places()
        if saved:
            self._take_trails(saved)
            self.follow(saved.keyframes, saved.snapshot)

    @property
    def waiting(self) -> int:
        """Keyframes."""
        return len(self._waiting)

    @property
    def has_keyframes(self) -> bool:
        return bool(self._keyframes)

    def follow(self, keyframes: Iterable[Keyframe], snapshot: MapUpdate) -> float:
        """Returns how far anything that was fused has moved, in metres, or 0 if nothing has to be fused again."""
        fragments, known = snapshot.fragments, self._keyframes
        self._anchors = {id: T for id, T in snapshot.anchors.items() if fragments.get(id, MAIN) == MAIN}
        wanted = {each.id: each for each in keyframes if each.id in self._anchors}
        self._keyframes = known | wanted
        self._hand_down([id for id in self._fused if id not in wanted], [id for id in self._fused if id in wanted])
        self._keyframes = wanted
        moved, strayed = self._moved(self._fused), self._moved(self._swept)
        # A keyframe that comes out of turn, with its fragment, cannot be put between the others.
        late = [
            id for id in self._keyframes if id < self._newest and id not in self._fused and known and id not in known
        ]
        stale = set[Key]().union(
            *map(self._bricks_of, moved),
            *(self._bricks_from(id, self._anchors[id]) for id in (*moved, *late)),
            *(bricks_of_bodies(self._places(id, self._swept[id]), self.settings) for id in strayed),
        )
        if stale:
            self._bricks = {key: brick for key, brick in self._bricks.items() if key not in stale}
            # One that has not moved stays fused where it was, because other bricks still hold what it saw.
            self._fused, self._swept = {id: T for id, T in self._fused.items() if id not in moved}, {}
            self._touched = {id: keys for id, keys in self._touched.items() if id in self._fused}
            self._due |= {id for id in self._fused if stale & self._bricks_of(id)}
        if unswept := [id for id in self._trails if id in self._anchors and id not in self._swept]:
            sweep(self._bricks, np.vstack([self._places(id, self._anchors[id]) for id in unswept]), self.settings)
            self._swept |= {id: self._anchors[id] for id in unswept}
            self._trail = self._all_places()
        # From the end: new keyframes in their order, and then old ones, the newest first.
        self._due &= self._fused.keys()
        unfused = self._keyframes.keys() - self._fused.keys() | self._due
        self._waiting = sorted(unfused, key=lambda id: (1, -id) if id > self._newest else (0, id))
        return max([0.0, *moved.values(), *strayed.values()])

    def work(self) -> bool:
        """Fuses one keyframe. False if none was waiting."""
        if not self._waiting:
            return False
        id = self._waiting.pop()
        image = smooth_image(self._keyframes[id], self._sensor, with_color=False)
        fuse(self._bricks, image, self._fused.setdefault(id, self._anchors[id]), self.settings, id <= self._newest)
        self._newest = max(self._newest, id)
        self._due.discard(id)
        return True

    def drive(self, position: Array, is_base: bool) -> bool:
        """The robot's base, or else its camera, is here now. True if that opened any space."""
        if not self._keyframes or np.linalg.norm(position - self._last_place) < TRAIL_STEP * self.settings.voxel_m:
            return False
        self._last_place, place, id = position, self._footed(position[None], is_base), max(self._keyframes)
        # Floor that is driven over is known to bear, even where the space above it was seen before.
        is_new = (np.abs(self._trail[:, :3] - place[:, :3]) > self.settings.voxel_m).any(axis=1).all()
        if not (sweep(self._bricks, place, self.settings) or is_new):
            return False
        self._trail = np.vstack([self._trail, place])
        place = self._anchored(place, self._swept.setdefault(id, self._anchors[id]))
        self._trails[id] = np.vstack([self._trails.get(id, place[:0]), place])
        return True

    def space(self) -> Space:
        return Space(dict(self._bricks), self._trail, self.settings, self._finders, self._workers)

    def finished(self) -> Space:
        while self.work():
            pass
        return self.space()

    def saved(self) -> SavedSpace:
        if self._due:  # half rebuilt, so whoever loads it starts again
            return SavedSpace(self.settings, {}, {}, WORLD, dict(self._trails), {})
        parts = dict(self._bricks), dict(self._fused), self._newest, dict(self._trails), dict(self._swept)
        return SavedSpace(self.settings, *parts)

    def _hand_down(self, dropped: list[int], kept: list[int]) -> None:
        """What a dropped keyframe saw stays in the bricks, and from now on goes stale with its nearest neighbour."""
        for id in dropped:
            if kept and id in self._keyframes:
                heir = kept[view_changes(self._fused[id], [self._fused[each] for each in kept], LEVER_M).argmin()]
                self._bricks_of(heir).update(self._bricks_of(id))
            del self._fused[id]
            self._touched.pop(id, None)

    def _moved(self, poses: dict[int, Pose]) -> dict[int, float]:
        changed = ((id, T) for id, T in poses.items() if T is not self._anchors.get(id, T))
        shifts_m = {id: LEVER_M * view_change(invert(T) @ self._anchors[id], LEVER_M) for id, T in changed}
        return {id: shift_m for id, shift_m in shifts_m.items() if shift_m > MAX_SHIFT * self.settings.voxel_m}

    def _bricks_of(self, id: int) -> set[Key]:
        if id not in self._touched:
            self._touched[id] = self._bricks_from(id, self._fused[id])
        return self._touched[id]

    def _bricks_from(self, id: int, T_world_camera: Pose) -> set[Key]:
        camera = fine_rectifier(self._keyframes[id].camera, self._sensor).pinhole
        return bricks_in_view(T_world_camera, camera, self.settings)

    def _places(self, id: int, T_world_anchor: Pose) -> Array:
        return np.column_stack([transform(T_world_anchor, self._trails[id][:, :3]), self._trails[id][:, 3]])

    def _all_places(self) -> Array:
        return np.vstack([np.empty((0, 4)), *(self._places(id, self._swept[id]) for id in sorted(self._swept))])

    def _footed(self, positions: Array, is_base: bool) -> Array:
        """As `sweep` takes them."""
        height_m = self.settings.base_height_m
        stands = np.full(len(positions), is_base or height_m is not None)
        return np.column_stack([positions - np.array([0, 0, height_m or 0]), stands])

    def _take_trails(self, saved: SavedMap) -> None:
        """Where a map was made without a layer, the camera's path stands in."""
        anchors, height_m, positions = saved.snapshot.anchors, self.settings.base_height_m, defaultdict(list)
        if saved.space and height_m not in (None, old_m := saved.space.settings.base_height_m):
            for id in self._trails:
                self._trails[id] = self._anchored(
                    self._footed(self._places(id, anchors[id])[:, :3] + (0, 0, old_m or 0), True), anchors[id]
                )
        last_id = max([*self._trails, saved.space.newest_id if self._trails and saved.space else WORLD])
        for pose in saved.poses.values():
            if pose.anchor_id > last_id:
                positions[pose.anchor_id].append(pose.in_world(anchors)[:3, 3])
        for id, each in positions.items():
            self._trails[id] = self._anchored(self._footed(np.array(each), is_base=False), anchors[id])

    @staticmethod
    def _anchored(places: Array, T_world_anchor: Pose) -> Array:
        return np.column_stack([transform(invert(T_world_anchor), places[:, :3]), places[:, 3]])


def space_of(saved: SavedMap, settings: Settings, workers: Workers = SERIAL) -> Space:
    """The saved layer, or one that is built from the keyframes now."""
    return SpaceLayer(settings, saved, workers).finished()
