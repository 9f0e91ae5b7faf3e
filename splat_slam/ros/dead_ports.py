"""Keeps a restarted node off the shared-memory port of the one that was killed.

Fast DDS would take that port and make it anew. If the old listener died at work, the other processes never notice, and
go on writing to the old one: the new node is discovered, and hears nothing. A port whose lock is held is passed over.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

MAX_HELD = 60  # Fast DDS tries a hundred ports


def hold_dead_ports() -> None:
    """Until this process ends."""
    dead = []
    for path in Path("/dev/shm").glob("fast*_port*_el"):
        with suppress(OSError):  # it has gone, or is another user's
            dead.append((path.stat().st_mtime, os.open(path, os.O_RDONLY)))
    held = 0
    for _, lock in sorted(dead, reverse=True):
        if held < MAX_HELD and _take(lock):
            held += 1
        else:
            os.close(lock)


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # its owner lives
        return False
    return True
