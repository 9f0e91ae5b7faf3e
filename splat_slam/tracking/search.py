"""Looks for a lost camera anywhere in the map, a few places for each frame."""

from collections.abc import Iterator

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.map.keyframe import WORLD
from splat_slam.map.renderer import Renderer, View
from splat_slam.map.replica import Replica
from splat_slam.sensor.rectify import IdealImage, Rectifier
from splat_slam.tracking.features import Features
from splat_slam.tracking.reference import Reference, build_reference

PLACES_PER_FRAME = 2
ANCHOR_STEP = 3  # neighbouring anchors see much the same, so each round takes every third


class MapSearch:
    def __init__(self, replica: Replica, renderer: Renderer) -> None:
        self._replica, self._renderer = replica, renderer
        self._untried: list[int] = []

    def candidates(self, features: Features, rectifier: Rectifier) -> Iterator[tuple[int, Reference, Pose]]:
        """Anchors whose view of the map has the frame's corners, each with that view and a rough T_anchor_camera."""
        anchor_ids = sorted(self._replica.anchors.keys() - {WORLD})
        for _ in range(min(PLACES_PER_FRAME, len(anchor_ids))):
            if not self._untried:  # taken from the end, so the newest comes first
                self._untried = sorted(anchor_ids, key=lambda id: (-((anchor_ids[-1] - id) % ANCHOR_STEP), id))
            anchor_id = self._untried.pop()
            planes = self._renderer.planes(self._replica.anchors[anchor_id], rectifier.pinhole, rectifier.stride)
            view = View.of(planes)
            image = IdealImage(
                rectifier.pinhole, view.color, np.nan_to_num(1 / view.depth_m), np.ones_like(view.opacity)
            )
            if (T_anchor_camera := Features(image).locate(features)) is not None:
                yield anchor_id, build_reference(planes, image), T_anchor_camera
