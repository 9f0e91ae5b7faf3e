"""Where the mapping node keeps its files."""

import os
import time
from pathlib import Path

from splat_slam.errors import InputError

SUFFIX = ".splatmap"


class MapFolder:
    def __init__(self, setting: str) -> None:
        ros_home = os.environ.get("ROS_HOME") or "~/.ros"
        self._folder = Path(setting or Path(ros_home, "splat_slam")).expanduser().resolve()

    def to_read(self, path: str) -> Path:
        if "\0" in path:
            raise InputError("the path holds a NUL character")
        return self._folder / (Path(path).expanduser() if path.startswith("~/") else path)

    def to_write(self, path: str, overwrite: bool) -> Path:
        """Anyone on the network can call a service, so none writes outside the folder."""
        name = path or f"map_{_now()}"
        file = self.to_read(name if name.endswith(SUFFIX) else name + SUFFIX).resolve()
        if not file.is_relative_to(self._folder):
            raise InputError(f"{file} is outside the map_folder, {self._folder}")
        if os.path.lexists(file) and not overwrite:
            raise InputError(f"{file} already exists; choose another name, or set overwrite")
        return file

    def has_autosaves(self) -> bool:
        return any(self._folder.glob(f"autosave_*{SUFFIX}"))

    def find_autosave(self, epoch: int) -> Path | None:
        return next(self._folder.glob(f"autosave_*_{epoch:016x}{SUFFIX}"), None)

    def autosave(self, epoch: int) -> Path:
        """Each life of the map has a file of its own."""
        return self.find_autosave(epoch) or self._folder / f"autosave_{_now()}_{epoch:016x}{SUFFIX}"


def _now() -> str:
    return time.strftime("%Y-%m-%d_%H-%M-%S")
