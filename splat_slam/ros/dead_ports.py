"""Keeps a restarted node off the shared-memory port of the one that was killed.

Fast DDS would take that port and make it anew. If the old listener died at work, the other processes never notice, and
go on writing to the old one: the new node is discovered, and hears nothing. A port whose lock is held is passed over.
"""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

MAX_HELD = 60  # Fast DDS tries a hundred ports


def hold_dead_ports() -> None:
    """Until this process ends. Only ports that some process still has open are a danger."""
    in_use = set[str]()
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):  # it has ended, or is another user's
            in_use.update(re.findall(r"/dev/shm/fast\w+_port\d+", maps.read_text(errors="replace")))
    held = 0
    for port in sorted(in_use):
        held += held < MAX_HELD and _take(f"{port}_el")


def _take(path: str) -> bool:
    try:
        lock = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # its owner lives
        os.close(lock)
        return False
    return True
