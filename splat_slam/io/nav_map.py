"""An occupancy grid as Nav2's map server loads it."""

from pathlib import Path

import numpy as np
import yaml

from splat_slam.io.files import write_atomically
from splat_slam.planning.ground import GRID_FREE, GRID_OCCUPIED, Ground

FREE_GREY, UNKNOWN_GREY, OCCUPIED_GREY = 254, 205, 0
FREE_THRESHOLD = 0.1  # of darkness. Nav2's usual 0.25 would read the unknown grey as free


def image_path(path: Path) -> Path:
    return path.with_suffix(".pgm")


def write_nav_map(path: Path, ground: Ground) -> None:
    cells = ground.grid.T[::-1]
    grey = np.select([cells == GRID_FREE, cells == GRID_OCCUPIED], [FREE_GREY, OCCUPIED_GREY], UNKNOWN_GREY)
    write_atomically(image_path(path), b"P5\n%d %d\n255\n" % grey.shape[::-1] + grey.astype(np.uint8).tobytes())
    description = {
        "image": image_path(path).name,
        "mode": "trinary",
        "resolution": ground.settings.voxel_m,
        "origin": [*ground.corner_m.round(6).tolist(), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": FREE_THRESHOLD,
    }
    write_atomically(path, yaml.safe_dump(description, sort_keys=False, allow_unicode=True, encoding="utf-8"))
