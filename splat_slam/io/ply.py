"""The PLY layout that splat viewers open, at spherical-harmonic degree 0."""

from pathlib import Path

import numpy as np

from splat_slam.arrays import Array
from splat_slam.io.files import replacing
from splat_slam.map.replica import Replica
from splat_slam.splats import harmonics
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT, empty


def write_splats(path: Path, replica: Replica) -> None:
    properties = "".join(f"property float {name}\n" for names in _groups(empty()) for name in names.split())
    count = sum(chunk.count for chunk in replica.chunks())
    with replacing(path) as file:
        file.write(f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n".encode())
        for table in replica.tables():
            file.write(np.concatenate(list(_groups(table).values())).T.astype("<f4").tobytes())


def _groups(table: Array) -> dict[str, Array]:
    return {
        "x y z": table[MEAN],
        "nx ny nz": np.zeros_like(table[MEAN]),
        "f_dc_0 f_dc_1 f_dc_2": (table[COLOR] - harmonics.COLOR_OFFSET) / harmonics.CONSTANT,
        "opacity": table[LOGIT],
        "scale_0 scale_1 scale_2": table[LOG_SCALE],
        "rot_0 rot_1 rot_2 rot_3": table[QUAT] / np.linalg.norm(table[QUAT], axis=0),
    }
