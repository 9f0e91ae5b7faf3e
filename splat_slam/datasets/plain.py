"""A folder of colour images and a folder of depth images, beside a camera.yaml."""

import itertools
import re
import statistics
from decimal import Decimal
from pathlib import Path

from splat_slam.datasets.folder import CALIBRATION_FILE, ImageFile, Listing
from splat_slam.errors import InputError
from splat_slam.io.calibration import read_calibration
from splat_slam.io.images import SUFFIXES
from splat_slam.io.trajectory import MAX_STAMP_S, parse_stamp

COLOR_FOLDERS, DEPTH_FOLDERS = ("rgb", "color", "colour", "images"), ("depth", "depths")
DEPTH_UNITS_PER_M = 1000.0
MAX_FRAME_NUMBER = 10**9  # a greater number is a time since 1970
MAX_FRAME_INTERVAL_S = 2


def list_plain(folder: Path, rate_hz: float) -> Listing:
    colors, depths = _numbered_images(folder, COLOR_FOLDERS), _numbered_images(folder, DEPTH_FOLDERS)
    camera, units_per_m = read_calibration(folder / CALIBRATION_FILE)
    unit_s = _unit_s(list(colors), rate_hz)
    stamped = [
        [ImageFile(parse_stamp(str(number * unit_s)), path) for number, path in files.items()]
        for files in (colors, depths)
    ]
    return Listing(stamped[0], stamped[1], camera, units_per_m or DEPTH_UNITS_PER_M)


def _numbered_images(folder: Path, names: tuple[str, ...]) -> dict[Decimal, Path]:
    """By the last number in each file's name."""
    found = [each for name in names for each in folder.iterdir() if each.name.lower() == name and each.is_dir()]
    if not found:
        raise InputError(f"{folder}: has neither rgb.txt and depth.txt nor a folder called {' or '.join(names)}")
    files: dict[Decimal, Path] = {}
    for path in sorted(found[0].iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            numbers = re.findall(r"\d+(?:\.\d+)?", path.stem)
            if not numbers:
                raise InputError(f"{path}: its name holds no frame number or time")
            if (twin := files.setdefault(Decimal(numbers[-1]), path)) != path:
                raise InputError(f"{path}: its name ends in the same number as {twin.name}")
    return files


def _unit_s(numbers: list[Decimal], rate_hz: float) -> Decimal:
    """The time that the names count in: frames, or the first of s, ms, µs and ns that gives a plausible recording."""
    if all(number < MAX_FRAME_NUMBER and number == int(number) for number in numbers):
        return 1 / Decimal(rate_hz)
    interval = statistics.median(b - a for a, b in itertools.pairwise(sorted(numbers))) if len(numbers) > 1 else 0
    units = [Decimal(1) / 1000**power for power in range(4)]
    return next(
        (unit for unit in units if interval * unit < MAX_FRAME_INTERVAL_S and max(numbers) * unit < MAX_STAMP_S),
        units[-1],
    )
