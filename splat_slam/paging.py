"""Holds the process to its memory budget: bytes that were not read for longest go to disk, and come back when read.

The disk is a nameless file, which the system removes however the process ends.
"""

from __future__ import annotations

import errno
import itertools
import math
import os
import tempfile
import threading
from collections import OrderedDict, deque
from functools import cached_property
from typing import IO

PAGE_BYTES = 1 << 15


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
        self._on_disk: dict[int, tuple[list[int], int]] = {}
        self._free_pages: list[int] = []
        self._page_count = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(buffering=0, dir=os.environ.get("TMPDIR") or "/var/tmp")  # /tmp may be memory

    def hold(self, data: bytes) -> int:
        with self._lock:
            self._keep(key := next(self._keys), data)
        return key

    def read(self, key: int) -> bytes:
        with self._lock:
            if key in self._in_memory:
                self._in_memory.move_to_end(key)
                return self._in_memory[key]
            pages, size = self._on_disk[key]
            data = b"".join(
                os.pread(self._file.fileno(), min(PAGE_BYTES, size - first), page * PAGE_BYTES)
                for page, first in zip(pages, range(0, size, PAGE_BYTES))
            )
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
        except OSError as error:  # going over the budget is better than losing the map
            cause = f"cannot page to disk ({error.strerror}), so memory_mb is exceeded"
            self.problem = f"{cause}; free some space, or set TMPDIR"

    def _evict(self, key: int, data: bytes) -> None:
        if key not in self._on_disk:
            count = -(-len(data) // PAGE_BYTES)
            while len(self._free_pages) < count:
                self._free_pages.insert(0, self._page_count)
                self._page_count += 1
            pages = self._free_pages[len(self._free_pages) - count :]
            for page, first in zip(pages, range(0, len(data), PAGE_BYTES)):
                part = memoryview(data)[first : first + PAGE_BYTES]
                if os.pwrite(self._file.fileno(), part, page * PAGE_BYTES) < len(part):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            del self._free_pages[len(self._free_pages) - count :]
            self._on_disk[key], self.disk_bytes = (pages, len(data)), self.disk_bytes + len(data)
        self.memory_bytes -= len(self._in_memory.pop(key))

    def _forget(self, key: int) -> None:
        pages, size = self._on_disk.pop(key, ([], 0))
        self._free_pages += pages
        self.memory_bytes, self.disk_bytes = (
            self.memory_bytes - len(self._in_memory.pop(key, b"")),
            self.disk_bytes - size,
        )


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
