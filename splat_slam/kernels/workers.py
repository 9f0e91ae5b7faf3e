"""Spreads serial kernels over threads. No kernel's result depends on how its work is parted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Workers:
    """`threads` counts the caller, which always takes part. Several callers may share one instance."""

    def __init__(self, threads: int = 1, on_start: Callable[[], None] | None = None) -> None:
        self.threads = threads
        """May be lowered while another thread needs a core, and raised again."""
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "kernel", on_start)

    def run(self, kernel: Callable[..., None], count: int, part_size: int, *arguments: Any) -> None:
        """Calls `kernel(first, end, *arguments)` for consecutive parts of range(count), or for all at once."""
        if self.threads == 1:
            return kernel(0, count, *arguments)
        firsts = range(0, count, part_size)
        unclaimed = iter(firsts)

        def work() -> None:
            for first in unclaimed:
                kernel(first, min(first + part_size, count), *arguments)

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, len(firsts)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():  # one that has not started has nothing left to do
                helper.result()
        return None

    def close(self) -> None:
        self._pool.shutdown()


SERIAL = Workers()
