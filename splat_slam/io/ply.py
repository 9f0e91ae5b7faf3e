"""The PLY layout that splat viewers open, at spherical-harmonic degree 0."""

from pathlib import Path

import numpy as np

from splat_slam.arrays import Array
from splat_slam.io.files import write_atomically
from splat_slam.splats import harmonics
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT


def write_splats(path: Path, table: Array) -> None:
    groups = {
        "x y z": table[MEAN],
        "nx ny nz": np.zeros_like(table[MEAN]),
        "f_dc_0 f_dc_1 f_dc_2": (table[COLOR] - harmonics.COLOR_OFFSET) / harmonics.CONSTANT,
        "opacity": table[LOGIT],
        "scale_0 scale_1 scale_2": table[LOG_SCALE],
        "rot_0 rot_1 rot_2 rot_3": table[QUAT] / np.linalg.norm(table[QUAT], axis=0),
    }
    properties = "".join(f"property float {name}\n" for names in groups for name in names.split())
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {table.shape[1]}\n{properties}end_header\n"
    write_atomically(path, header.encode() + np.concatenate(list(groups.values())).T.astype("<f4").tobytes())
