"""A recording whose frames are image files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splat_slam.config.settings import InputSettings
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory, nearest_stamps
from splat_slam.io.files import blaming
from splat_slam.io.images import image_size, read_color, read_depth
from splat_slam.io.trajectory import read_trajectory
from splat_slam.sensor.frame import Frame

CALIBRATION_FILE, GROUND_TRUTH_FILE = "camera.yaml", "groundtruth.txt"
MAX_CLOCK_OFFSET_S = 0.15


class ImageFile(NamedTuple):
    stamp_ns: int
    path: Path


class Listing(NamedTuple):
    """What a layout says about its folder."""

    colors: list[ImageFile]
    depths: list[ImageFile]
    camera: Camera
    depth_units_per_m: float


class FolderRecording:
    def __init__(self, folder: Path, listing: Listing, settings: InputSettings) -> None:
        self.name, self._folder = folder.resolve().name, folder
        self._depth_units_per_m = settings.depth_units_per_m or listing.depth_units_per_m
        with blaming(folder):
            self._pairs = _pair(listing.colors, listing.depths, settings.max_pair_gap_s)
        self.stamps_ns: Sequence[int] = [color.stamp_ns for color, _ in self._pairs]
        self.dropped_frames = len(listing.colors) - len(self._pairs)
        if missing := next((file.path for pair in self._pairs for file in pair if not file.path.is_file()), None):
            raise InputError(f"{missing}: listed, but there is no such file")
        size = image_size(self._pairs[0][0].path)
        with blaming(folder):
            self.camera = listing.camera.resized(*size)

    def read(self, index: int) -> Frame:
        color_file, depth_file = self._pairs[index]
        color, (depth, unit_m) = read_color(color_file.path), read_depth(depth_file.path, self._depth_units_per_m)
        width, height = self.camera.pinhole.width, self.camera.pinhole.height
        for file, image in (color_file, color), (depth_file, depth):
            if image.shape[:2] != (height, width):
                raise InputError(
                    f"{file.path}: is {image.shape[1]}x{image.shape[0]}, but the first image is {width}x{height}; "
                    "all images must be one size, with depth registered to colour"
                )
        return Frame(color_file.stamp_ns, color, depth_file.stamp_ns, depth, unit_m)

    def ground_truth(self) -> Trajectory | None:
        path = self._folder / GROUND_TRUTH_FILE
        return read_trajectory(path) if path.exists() else None


def _pair(colors: list[ImageFile], depths: list[ImageFile], max_gap_s: float) -> list[tuple[ImageFile, ImageFile]]:
    """Each colour image, once and in order of time, with the nearest depth image."""
    if not colors or not depths:
        raise InputError(f"found {len(colors)} colour and {len(depths)} depth images")
    shifts_s = [(pick(depths).stamp_ns - pick(colors).stamp_ns) / NS_PER_S for pick in (min, max)]
    if (
        len(colors) == len(depths)
        and abs(shifts_s[0]) > MAX_CLOCK_OFFSET_S
        and abs(shifts_s[1] - shifts_s[0]) < max_gap_s
    ):
        raise InputError(
            f"every depth stamp is about {1000 * shifts_s[0]:+.0f} ms from its colour stamp; put them on one clock"
        )
    colors = sorted({file.stamp_ns: file for file in reversed(colors)}.values())
    nearest, gaps_ns = nearest_stamps(*(np.array([file.stamp_ns for file in files]) for files in (colors, depths)))
    pairs = [(color, depths[at]) for color, at, gap in zip(colors, nearest, gaps_ns) if gap < max_gap_s * NS_PER_S]
    if not pairs:
        raise InputError(
            f"no depth image is within {max_gap_s * 1000:g} ms (input.max_pair_gap_s) of a colour image; "
            f"the nearest is {gaps_ns.min() / 1e6:.0f} ms away"
        )
    return pairs
