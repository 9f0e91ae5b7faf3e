"""The keyframes that the map is optimised against, and which of them to use next."""

from dataclasses import dataclass, replace

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.map.keyframe import Keyframe
from splat_slam.sensor.frame import Frame

WINDOW = 4
RECENT_SHARE = 0.3  # of the steps
REDUNDANT_VIEW_CHANGE = 0.07  # in the measure of `geometry.pose.view_change`


@dataclass(eq=False)
class TrainingView:
    keyframe: Keyframe
    T_world_camera: Pose
    gain: Array
    """[3]: its exposure, relative to the map's colours."""
    loss: float = 0.0
    steps: int = 0
    unpacked: Frame | None = None

    @property
    def blur(self) -> float:
        """How fast the picture moved, in radians a second."""
        velocity = self.keyframe.motion.velocity
        return float(np.linalg.norm(velocity[:3]) / self.keyframe.depth_m + np.linalg.norm(velocity[3:]))


class TrainingViews:
    def __init__(self, random: np.random.Generator, max_unpacked_bytes: float) -> None:
        self.views: list[TrainingView] = []
        self._random, self._max_unpacked_bytes = random, max_unpacked_bytes

    def frame_of(self, view: TrainingView) -> Frame:
        """The newest views keep their images unpacked, as many as the budget allows.

        Of those that came packed only a few do, because letting go of them costs no compression.
        """
        frame = view.unpacked or view.keyframe.frame.unpacked()
        room_for = max(1, int(self._max_unpacked_bytes // (frame.color.nbytes + frame.depth.nbytes)))
        view.unpacked = frame
        for age, old in enumerate(reversed(self.views)):
            if old.unpacked and age >= (room_for if old.unpacked is old.keyframe.frame else min(room_for, 2 * WINDOW)):
                old.keyframe, old.unpacked = replace(old.keyframe, frame=old.keyframe.frame.packed()), None
        return frame

    def add(self, view: TrainingView) -> None:
        """Also looks at the view that leaves the window: of it and an older one just like it, the sharper stays."""
        self.views.append(view)
        if len(self.views) <= WINDOW + 1:
            return
        *older, leaving = self.views[:-WINDOW]
        poses, T = np.array([each.T_world_camera for each in older]), leaving.T_world_camera
        angles = np.arccos((((poses[:, :3, :3] * T[:3, :3]).sum(axis=(1, 2)) - 1) / 2).clip(-1, 1))
        changes = angles + np.linalg.norm(poses[:, :3, 3] - T[:3, 3], axis=1) / leaving.keyframe.depth_m
        twin = int(changes.argmin())
        if changes[twin] < REDUNDANT_VIEW_CHANGE:
            del self.views[twin if older[twin].blur > leaving.blur else len(older)]

    def choose(self, favour_recent: bool) -> TrainingView:
        """A view with no step yet, else a recent one, or any by how badly it fits and how little it was used."""
        recent = self.views[-WINDOW:]
        if unused := [view for view in recent if view.steps == 0]:
            return unused[-1]
        if favour_recent and self._random.random() < RECENT_SHARE:
            return recent[self._random.integers(len(recent))]
        weights = np.array([(view.loss + 1e-6) / view.steps**2 if view.steps else 1.0 for view in self.views])
        return self.views[self._random.choice(len(weights), p=weights / weights.sum())]

    def mean_gain(self) -> Array:
        return np.mean([view.gain for view in self.views], axis=0) if self.views else np.ones(3)
