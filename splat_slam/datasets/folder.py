"""A recording whose frames are image files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from splat_slam.config.settings import InputSettings
from splat_slam.datasets.pairs import pair_stamps
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.images import image_size, read_color, read_depth
from splat_slam.io.trajectory import read_trajectory
from splat_slam.sensor.frame import Frame

CALIBRATION_FILE, GROUND_TRUTH_FILE = "camera.yaml", "groundtruth.txt"


class ImageFile(NamedTuple):
    stamp_ns: int
    path: Path


class Listing(NamedTuple):
    """What a layout says about its folder."""

    colors: list[ImageFile]
    depths: list[ImageFile]
    camera: Camera
    depth_units_per_m: float
    read_truth: Callable[[], Trajectory] | None = None


class FolderRecording:
    def __init__(self, folder: Path, listing: Listing, settings: InputSettings) -> None:
        self.name, self._folder, self.notes = folder.resolve().name, folder, dict[str, None]()
        self._read_truth = listing.read_truth
        self._depth_units_per_m = settings.depth_units_per_m or listing.depth_units_per_m
        with blaming(folder):
            colors, depths = ([file.stamp_ns for file in files] for files in (listing.colors, listing.depths))
            self._pairs = [(listing.colors[i], listing.depths[j]) for i, j in pair_stamps(colors, depths, settings)]
        self.stamps_ns: Sequence[int] = [color.stamp_ns for color, _ in self._pairs]
        self.dropped_frames = len(listing.colors) - len(self._pairs)
        with blaming(folder):  # a listed name may be too long for the system
            missing = next((file.path for pair in self._pairs for file in pair if not file.path.is_file()), None)
        if missing:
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
        return read_trajectory(path) if path.exists() else self._read_truth() if self._read_truth else None
