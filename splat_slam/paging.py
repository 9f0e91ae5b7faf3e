"""Holds the process to its memory budget: bytes that were not read for longest go to disk, and come back when read.

The disk is a private SQLite database in $TMPDIR or /var/tmp, which the system removes however the process ends.
"""

from __future__ import annotations

import itertools
import math
import sqlite3
import threading
from collections import OrderedDict, deque


class Pager:
    """Any thread may call it."""

    def __init__(self) -> None:
        self.budget_bytes = math.inf
        self.memory_bytes = self.disk_bytes = 0
        self.problem = ""
        """Why bytes over the budget are still in memory, if they are."""
        self.released: deque[int] = deque()  # a Blob may die while this thread holds the lock, so it only leaves word
        self._lock, self._keys = threading.Lock(), itertools.count()
        self._in_memory: OrderedDict[int, bytes] = OrderedDict()
        self._sizes_on_disk: dict[int, int] = {}
        self._disk = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._disk.execute("CREATE TABLE blobs (key INTEGER PRIMARY KEY, data BLOB)")

    def hold(self, data: bytes) -> int:
        with self._lock:
            self._keep(key := next(self._keys), data)
        return key

    def read(self, key: int) -> bytes:
        with self._lock:
            if key in self._in_memory:
                self._in_memory.move_to_end(key)
                return self._in_memory[key]
            (data,) = self._disk.execute("SELECT data FROM blobs WHERE key = ?", (key,)).fetchone()
            self._keep(key, data)
            return data

    def _keep(self, key: int, data: bytes) -> None:
        self._in_memory[key], self.memory_bytes = data, self.memory_bytes + len(data)
        try:
            while self.released:
                self._forget(self.released.popleft())
            while self.memory_bytes > self.budget_bytes:
                self._evict(*next(iter(self._in_memory.items())))
            self.problem = ""
        except sqlite3.OperationalError as error:  # going over the budget is better than losing the map
            self.problem = f"cannot page to disk ({error}), so memory_mb is exceeded; free some space, or set TMPDIR"

    def _evict(self, key: int, data: bytes) -> None:
        if key not in self._sizes_on_disk:
            self._disk.execute("INSERT INTO blobs VALUES (?, ?)", (key, data))
            self._sizes_on_disk[key], self.disk_bytes = len(data), self.disk_bytes + len(data)
        self.memory_bytes -= len(self._in_memory.pop(key))

    def _forget(self, key: int) -> None:
        self.memory_bytes -= len(self._in_memory.pop(key, b""))
        if key in self._sizes_on_disk:
            self.disk_bytes -= self._sizes_on_disk.pop(key)
            self._disk.execute("DELETE FROM blobs WHERE key = ?", (key,))


PAGER = Pager()
"""One for the process, because memory is."""


class Blob:
    """Bytes that may be on disk."""

    __slots__ = "_key", "_released", "_size"

    def __init__(self, data: bytes) -> None:
        self._key, self._size, self._released = PAGER.hold(data), len(data), PAGER.released

    def read(self) -> bytes:
        return PAGER.read(self._key)

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[type[Blob], tuple[bytes]]:
        """A copy needs a key of its own."""
        return Blob, (self.read(),)

    def __del__(self) -> None:
        self._released.append(self._key)
