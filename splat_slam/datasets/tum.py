"""The layout of the TUM RGB-D benchmark: rgb.txt and depth.txt list `seconds path` for each image."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from splat_slam.datasets.folder import CALIBRATION_FILE, GROUND_TRUTH_FILE, ImageFile, Listing
from splat_slam.datasets.recording import Recording
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.io.calibration import Calibration, read_calibration, write_calibration
from splat_slam.io.files import read_rows, write_atomically
from splat_slam.io.trajectory import format_stamp, parse_stamp, write_trajectory
from splat_slam.sensor.codec import encode_png
from splat_slam.sensor.frame import Frame

COLOR_INDEX, DEPTH_INDEX = "rgb.txt", "depth.txt"
NAMES = COLOR_INDEX, DEPTH_INDEX, CALIBRATION_FILE, GROUND_TRUTH_FILE, "rgb", "depth"
DEPTH_UNITS_PER_M = 5000.0

# The colour cameras, as the benchmark publishes them (Sturm et al., IROS 2012). Freiburg 3's images are undistorted.
FREIBURG_CAMERAS = {
    "1": Camera(Pinhole(640, 480, 517.3, 516.5, 318.6, 255.3), distortion=(0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "2": Camera(Pinhole(640, 480, 520.9, 521.0, 325.1, 249.7), distortion=(0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "3": Camera(Pinhole(640, 480, 535.4, 539.2, 320.1, 247.6)),
}


def list_tum(folder: Path) -> Listing:
    colors, depths = _read_index(folder / COLOR_INDEX), _read_index(folder / DEPTH_INDEX)
    has_file = (folder / CALIBRATION_FILE).exists()
    camera, units_per_m = read_calibration(folder / CALIBRATION_FILE) if has_file else _freiburg_calibration(folder)
    return Listing(colors, depths, camera, units_per_m or DEPTH_UNITS_PER_M)


def write_tum(folder: Path, recording: Recording, frames: Iterable[Frame]) -> None:
    """Writes the recording's frames, which must share one depth unit."""
    lines: dict[str, list[str]] = {"rgb": [], "depth": []}
    for frame in frames:
        for kind, stamp_ns, image in ("rgb", frame.stamp_ns, frame.color), ("depth", frame.depth_stamp_ns, frame.depth):
            stamp = format_stamp(stamp_ns)
            write_atomically(folder / kind / f"{stamp}.png", encode_png(image))
            lines[kind].append(f"{stamp} {kind}/{stamp}.png\n")
    write_calibration(folder / CALIBRATION_FILE, Calibration(recording.camera, round(1 / frame.depth_unit_m, 6)))
    if truth := recording.ground_truth():
        write_trajectory(folder / GROUND_TRUTH_FILE, truth)
    for kind, index in lines.items():
        write_atomically(folder / f"{kind}.txt", "".join(["# timestamp filename\n", *index]).encode())


def _read_index(path: Path) -> list[ImageFile]:
    files = []
    for place, (stamp, name) in read_rows(path, 2):
        with blaming(place):
            files.append(ImageFile(parse_stamp(stamp), path.parent / name.replace("\\", "/")))
    return files


def _freiburg_calibration(folder: Path) -> Calibration:
    """A download names its sequence in the index's header, which survives a renamed folder."""
    with (folder / COLOR_INDEX).open(encoding="utf-8-sig") as index:
        header = "".join(itertools.takewhile(lambda line: line.startswith("#"), index))
    if found := re.search(r"(?:freiburg|\bfr)[ _]?([123])(?!\d)", f"{header} {folder.resolve().name}", re.IGNORECASE):
        return Calibration(FREIBURG_CAMERAS[found[1]])
    raise InputError(f"{folder}: has no {CALIBRATION_FILE}, and its name gives no Freiburg number (freiburg1, 2 or 3)")
