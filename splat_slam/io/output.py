"""A folder of results, in which nothing is replaced unless the user asked."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from splat_slam.errors import InputError
from splat_slam.io.files import write_atomically
from splat_slam.io.trajectory import format_stamp
from splat_slam.map.view import View
from splat_slam.sensor.codec import encode_png
from splat_slam.sensor.frame import millimetres


def check_output(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Fails now, and not after the work, if the files cannot or may not be written."""
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(each))
    if not existing.is_dir():
        raise InputError(f"{existing}: not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing}: no permission to write here")
    for name in () if overwrite else names:
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} already exists; choose another place, or pass --overwrite")


def free_place(folder: Path, names: Iterable[str], overwrite: bool) -> Path:
    """After long work: the folder, or a new one inside it if something else has written there since."""
    is_taken = not overwrite and any(os.path.lexists(folder / name) for name in names)
    return folder / time.strftime("later-%Y%m%d-%H%M%S") if is_taken else folder


def view_names(stamp_ns: int) -> tuple[str, str]:
    return f"rgb/{format_stamp(stamp_ns)}.png", f"depth/{format_stamp(stamp_ns)}.png"


def write_view(folder: Path, stamp_ns: int, view: View) -> None:
    for name, image in zip(view_names(stamp_ns), (view.color, millimetres(view.depth_m))):
        write_atomically(folder / name, encode_png(image))
