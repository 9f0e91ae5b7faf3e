"""What it takes for a node to be killed and started again, over Fast DDS's shared memory.

Each process listens on a port there, which is a file. Left to Fast DDS, the port of a killed process harms the rest:
- A writer that finds it without an owner, and its listener at work, may spin for ever.
- If the listener died between two messages, the writers never notice, and the port's next owner hears nothing.
- Otherwise they make and delete the file at every message until the lease ends. That may delete the next owner's, and
  one that is itself killed halfway leaves a file that the others wait on for ever.

So a folder takes the file's place. Writers cannot open that and pass on, and a new process takes the next port.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BLOCKED_S = 60.0  # others take a silent process for alive for 20 s
AFTER_A_KILL = """
read -r _ && exit
for file; do
    rm -f "$file" "$file"_el
    case $file in *_port*) mkdir "$file" ;; esac
done
"""


@contextmanager
def blocking_ports_if_killed() -> Iterator[None]:
    """A shell outlives this process to do so, and to free its segments. Enter once the first node is made."""
    command = "/bin/sh", "-c", AFTER_A_KILL, "sh", *map(str, owned_memory())
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")


def free_blocked_ports() -> None:
    """Those that nothing writes to any longer."""
    if blocked := [port for port in Path("/dev/shm").glob("fast*_port*") if port.is_dir()]:
        still_open = _open_ports()
        for port in blocked:
            with suppress(OSError):  # another node was first, or it is another user's
                if port not in still_open and time.time() - port.stat().st_mtime > BLOCKED_S:
                    port.rmdir()


def owned_memory(process: int | str = "self") -> list[Path]:
    """Its ports and segments. Fast DDS holds a lock file beside each."""
    files = []
    for descriptor in Path(f"/proc/{process}/fdinfo").glob("*"):
        with suppress(OSError):  # closed since
            path = os.path.realpath(f"/proc/{process}/fd/{descriptor.name}")
            # A writer also opens the locks of others for a moment, to see whether they live.
            if re.fullmatch(r"/dev/shm/fast\w+_el", path) and "FLOCK" in descriptor.read_text():
                files.append(Path(path.removesuffix("_el")))
    return files


def _open_ports() -> set[Path]:
    """Also those whose file is gone."""
    ports = set[Path]()
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):  # it has ended, or is another user's
            ports.update(map(Path, re.findall(r"/dev/shm/fast\w+_port\d+", maps.read_text(errors="replace"))))
    return ports
