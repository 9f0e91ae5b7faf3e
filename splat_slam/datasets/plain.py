"""A folder of colour images and a folder of depth images, beside a camera.yaml."""

import itertools
import re
import statistics
from decimal import Decimal
from pathlib import Path

from splat_slam.datasets.folder import CALIBRATION_FILE, ImageFile, Listing
from splat_slam.errors import InputError, blaming
from splat_slam.io.calibration import read_calibration
from splat_slam.io.images import SUFFIXES
from splat_slam.io.trajectory import MAX_STAMP_S, parse_stamp

COLOR_FOLDERS, DEPTH_FOLDERS = ("rgb", "color", "colour", "images"), ("depth", "depths")
DEPTH_UNITS_PER_M = 1000.0
MAX_FRAME_NUMBER = 10**9  # a greater number is a time since 1970
MAX_FRAME_INTERVAL_S = 2


Numbers = tuple[Decimal, ...]


def list_plain(folder: Path, rate_hz: float) -> Listing:
    colors, depths = _numbered_images(folder, COLOR_FOLDERS), _numbered_images(folder, DEPTH_FOLDERS)
    camera, units_per_m = read_calibration(folder / CALIBRATION_FILE)
    times_s = _times_s(colors.keys() | depths.keys(), list(colors), rate_hz)
    with blaming(folder):
        stamped = [
            [ImageFile(parse_stamp(str(times_s[key])), path) for key, path in files.items()]
            for files in (colors, depths)
        ]
    return Listing(stamped[0], stamped[1], camera, units_per_m or DEPTH_UNITS_PER_M)


def _numbered_images(folder: Path, names: tuple[str, ...]) -> dict[Numbers, Path]:
    """By the numbers in each file's name, without those that all the files share."""
    found = [each for name in names for each in folder.iterdir() if each.name.lower() == name and each.is_dir()]
    if not found:
        raise InputError(f"{folder}: has neither rgb.txt and depth.txt nor a folder called {' or '.join(names)}")
    files: dict[Numbers, Path] = {}
    for path in sorted(found[0].iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            if not (numbers := tuple(map(Decimal, re.findall(r"\d+(?:\.\d+)?", path.stem)))):
                raise InputError(f"{path}: its name holds no frame number or time")
            if (twin := files.setdefault(numbers, path)) != path:
                raise InputError(f"{path}: its name has the same numbers as {twin.name}")
    varying = [place for place, column in enumerate(zip(*files)) if len(set(column)) > 1] or [-1]
    return {tuple(numbers[place] for place in varying): path for numbers, path in files.items()}


def _times_s(keys: set[Numbers], color_keys: list[Numbers], rate_hz: float) -> dict[Numbers, Decimal]:
    """One number is a time, or else counts frames. Several, such as the parts of a date, give only the order."""
    if any(len(key) > 1 for key in keys):
        return {key: rank / Decimal(rate_hz) for rank, key in enumerate(sorted(keys))}
    numbers = sorted(number for (number,) in color_keys) or [Decimal(0)]
    step = statistics.median([b - a for a, b in itertools.pairwise(numbers)] or [Decimal(1)])
    if numbers[-1] < MAX_FRAME_NUMBER and all(number == int(number) for number in numbers):
        unit_s = 1 / (step * Decimal(rate_hz))
    else:  # the first of s, ms, µs and ns that gives a plausible recording
        units_s = [Decimal(1) / 1000**power for power in range(4)]
        fitting = (each for each in units_s if step * each < MAX_FRAME_INTERVAL_S and numbers[-1] * each < MAX_STAMP_S)
        unit_s = next(fitting, units_s[-1])
    return {key: key[0] * unit_s for key in keys}
