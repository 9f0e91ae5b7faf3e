"""PLY files: meshes, point clouds, and the layout that splat viewers open."""

from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Camera
from splat_slam.io.files import replacing
from splat_slam.map.replica import Replica
from splat_slam.splats import harmonics
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT, ROWS, empty

MARK = "splat_slam camera"
"""Starts the comment by which our own splats are known."""


def write_splats(path: Path, replica: Replica, camera: Camera | None = None) -> None:
    """The map's `camera` marks them as ours. Without, they are opened as another tool's, and drawn over black."""
    comments = [f"{MARK} {TypeAdapter(Camera).dump_json(camera).decode()}"] if camera else []
    properties = [f"float {name}" for names in _groups(empty(replica.degree)) for name in names.split()]
    count = sum(chunk.count for chunk in replica.chunks())
    with replacing(path) as file:
        file.write(_header({f"vertex {count}": properties}, *comments))
        for table in replica.tables():
            file.write(np.concatenate(list(_groups(table).values())).T.astype("<f4").tobytes())


def write_mesh(path: Path, vertices: Array, colors: Array, faces: Array | None) -> None:
    """Without faces, a point cloud."""
    elements = {f"vertex {len(vertices)}": ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue"]}
    if faces is not None:
        elements[f"face {len(faces)}"] = ["list uchar int vertex_indices"]
    with replacing(path) as file:
        file.write(_header(elements))
        file.write(np.hstack([np.ascontiguousarray(vertices, "<f4").view(np.uint8), colors]).tobytes())
        if faces is not None:
            corners = np.ascontiguousarray(faces, "<i4").view(np.uint8)
            file.write(np.pad(corners, ((0, 0), (1, 0)), constant_values=3).tobytes())


def _header(elements: dict[str, list[str]], *comments: str) -> bytes:
    """Comments come last, because the reference viewer takes the count from the third line."""
    lines = ["ply", "format binary_little_endian 1.0"]
    for element, properties in elements.items():
        lines += [f"element {element}", *(f"property {each}" for each in properties)]
    return "\n".join([*lines, *(f"comment {each}" for each in comments), "end_header\n"]).encode()


def _groups(table: Array) -> dict[str, Array]:
    rest = np.concatenate([table[ROWS + channel :: 3] for channel in range(3)])  # all of red come first
    return {
        "x y z": table[MEAN],
        "nx ny nz": np.zeros_like(table[MEAN]),
        "f_dc_0 f_dc_1 f_dc_2": (table[COLOR] - harmonics.COLOR_OFFSET) / harmonics.CONSTANT,
        " ".join(f"f_rest_{number}" for number in range(len(rest))): rest,
        "opacity": table[LOGIT],
        "scale_0 scale_1 scale_2": table[LOG_SCALE],
        "rot_0 rot_1 rot_2 rot_3": table[QUAT] / np.linalg.norm(table[QUAT], axis=0),
    }
