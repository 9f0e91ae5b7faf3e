"""Spreads serial kernels over threads. The parts depend only on the data, so results never depend on the threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Workers:
    """`threads` counts the caller, which always takes part. Several callers may share one instance."""

    def __init__(self, threads: int = 1, on_start: Callable[[], None] | None = None) -> None:
        self._helper_count = threads - 1
        self._pool = ThreadPoolExecutor(max(1, self._helper_count), "kernel", on_start)

    def run(self, kernel: Callable[..., Any], count: int, part_size: int, *arguments: Any) -> None:
        """Calls `kernel(first, end, *arguments)` for consecutive parts of range(count)."""
        firsts = range(0, count, part_size)
        unclaimed = iter(firsts)

        def work() -> None:
            for first in unclaimed:
                kernel(first, min(first + part_size, count), *arguments)

        helpers = [self._pool.submit(work) for _ in range(min(self._helper_count, len(firsts) - 1))]
        work()
        for helper in helpers:
            if not helper.cancel():  # one that has not started has nothing left to do
                helper.result()

    def close(self) -> None:
        self._pool.shutdown()


SERIAL = Workers()
