"""Opens a splat PLY, whichever tool wrote it. docs/imports.md says what is read."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from splat_slam.arrays import Array
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.io.ply import MARK
from splat_slam.io.ply_reader import PlyReader
from splat_slam.io.trajectory import MAX_POSITION_M
from splat_slam.map.keyframe import WORLD
from splat_slam.map.update import MapUpdate, chunks_of
from splat_slam.splats import harmonics
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, QUAT, ROWS

MAX_SPLATS = 50_000_000
BASE_NAMES = (
    *("x", "y", "z", "rot_0", "rot_1", "rot_2", "rot_3", "scale_0", "scale_1", "scale_2"),
    *("opacity", "f_dc_0", "f_dc_1", "f_dc_2"),
)
"""In the order of a table's rows."""
MAX_FILE_DEGREE = 4
MAX_LOGIT, MIN_LOG_SCALE, MAX_LOG_SCALE = 30.0, -20.0, 15.0
LOG_DISC_THICKNESS = np.log(1e-3)  # of its shorter radius


class SplatFile(NamedTuple):
    snapshot: MapUpdate
    camera: Camera | None
    """Only our own files name one."""
    left_out: int
    """Splats with a number that is NaN or out of all range."""


def read_splats(path: Path) -> SplatFile:
    with blaming(path), path.open("rb") as file:
        reader = PlyReader(file)
        names, camera = _row_names(reader), _marked_camera(reader.comments)
        count, blocks = reader.elements["vertex"].rows, reader.vertices()
        if count > MAX_SPLATS:
            raise InputError(f"holds {count:,} splats; the limit is {MAX_SPLATS:,}")
        table, end = np.empty((len(names), count), np.float32), 0
        for block in blocks:
            part = _to_table(block, names, is_foreign=camera is None)
            table[:, end : (end := end + part.shape[1])] = part
        if not end:
            raise InputError("holds no splats" + (" whose numbers are finite" if count else ""))
    chunks = chunks_of(
        table if end == count else table[:, :end].copy(), WORLD, max_extent_m=np.inf
    )  # a file's unit is not known
    return SplatFile(replace(MapUpdate.empty(0), chunks=tuple(chunks)), camera, count - end)


def _row_names(reader: PlyReader) -> list[str]:
    """The property behind each row of the table."""
    given = reader.elements["vertex"].properties if "vertex" in reader.elements else {}
    if "packed_position" in given:
        raise InputError("is a compressed PLY of PlayCanvas; save it uncompressed, from SuperSplat or splat-transform")
    if missing := [name for name in BASE_NAMES if name not in given and name != "scale_2"]:
        if "rot_0" in given or "scale_0" in given:
            raise InputError(f"its splats lack the properties {', '.join(missing)}")
        kind = "a mesh" if "face" in reader.elements and reader.elements["face"].rows else "a plain point cloud"
        raise InputError(f"is {kind}, not Gaussian splats: it has no scale_0 and rot_0")
    rest = {name for name in given if name.startswith("f_rest_")}
    terms = len(rest) // 3
    is_a_degree = terms in map(harmonics.term_count, range(MAX_FILE_DEGREE + 1))
    if not is_a_degree or rest != {f"f_rest_{number}" for number in range(3 * terms)}:
        raise InputError(f"its {len(rest)} f_rest properties are not the harmonics of a degree up to {MAX_FILE_DEGREE}")
    kept = range(min(terms, harmonics.term_count(harmonics.MAX_DEGREE)))
    names = [*BASE_NAMES, *(f"f_rest_{channel * terms + term}" for term in kept for channel in range(3))]
    if whole := [name for name in names if given.get(name, "f")[0] != "f"]:
        raise InputError(f"its property {whole[0]} is not a float, and its encoding is not known")
    return names


def _marked_camera(comments: list[str]) -> Camera | None:
    mark = next((comment for comment in comments if comment.startswith(MARK)), None)
    try:
        return TypeAdapter(Camera).validate_json(mark.removeprefix(MARK)) if mark else None
    except ValidationError:
        raise InputError(f"damaged: its comment `{MARK}` does not hold a camera") from None


@np.errstate(all="ignore")
def _to_table(block: Array, names: list[str], is_foreign: bool) -> Array:
    """Without the splats that cannot be drawn."""
    given = block.dtype.names or ()
    table = np.array([block[name] if name in given else _thickness(block) for name in names], np.float32)
    # The reference rasteriser's formula gives no rotation for a quaternion of zero.
    length = np.linalg.norm(table[QUAT].astype(float), axis=0)
    table[QUAT] = np.where(length == 0, [[1], [0], [0], [0]], table[QUAT] / length)
    table[LOGIT], table[LOG_SCALE] = table[LOGIT].clip(-MAX_LOGIT, MAX_LOGIT), table[LOG_SCALE].clip(MIN_LOG_SCALE)
    table[COLOR] = table[COLOR] * harmonics.CONSTANT + harmonics.COLOR_OFFSET
    usable = (np.abs(table) < MAX_POSITION_M).all(axis=0) & (table[LOG_SCALE] < MAX_LOG_SCALE).all(axis=0)
    if is_foreign and len(table) == ROWS:  # with harmonics, the rasteriser does this
        table[COLOR] = table[COLOR].clip(0)
    return table if usable.all() else table[:, usable]


def _thickness(block: Array) -> Array:
    """2DGS has discs, with two scales."""
    return np.minimum(block["scale_0"], block["scale_1"]) + LOG_DISC_THICKNESS
