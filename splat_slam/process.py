"""Process-wide settings that a driver applies once, at its start."""

import ctypes
import os
import platform
import resource
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import threadpoolctl

MAX_DEFAULT_THREADS = 8
MAX_CREDIT_S, MAX_DEBT_S = 0.2, 5.0
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def claim_process() -> None:
    """Leaves all threading to the driver. The libraries' own pools spin while they wait, and starve the tracker."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # for those not yet loaded
    threadpoolctl.threadpool_limits(1)
    cv2.setNumThreads(0)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if platform.libc_ver()[0] == "glibc":
        # Every step frees and allocates the same few large arrays. Handing them back costs a page fault for each 4 kB.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)


def thread_count(wanted: int | None) -> int:
    return wanted or min(core_count(), MAX_DEFAULT_THREADS)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def catch_stop_signals() -> threading.Event:
    """From now on, Ctrl-C and SIGTERM only set the event, so that the work so far can be saved whole."""
    stop, signals = threading.Event(), (signal.SIGINT, signal.SIGTERM)

    def request_stop(*_: object) -> None:
        stop.set()
        for each in signals:
            signal.signal(each, signal.SIG_IGN)

    for each in signals:
        signal.signal(each, request_stop)
    return stop


def give_way(niceness: int) -> None:
    """Lowers the calling thread's priority, so that it gets only the time that tracking leaves."""
    if sys.platform == "linux":
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + niceness)


class Allowance:
    """Holds some work to a share of all the cores, over time."""

    def __init__(self, share: float) -> None:
        self._cores, self._free_at = share * core_count(), 0.0

    def wait_s(self) -> float:
        return max(0.0, self._free_at - time.monotonic())

    @contextmanager
    def spending(self, threads: int) -> Iterator[None]:
        """Each of the threads counts as busy while the calling one is."""
        started, used_s = time.monotonic(), time.thread_time()
        yield
        cost_s = threads * (time.thread_time() - used_s) / self._cores
        self._free_at = min(max(self._free_at, started - MAX_CREDIT_S) + cost_s, time.monotonic() + MAX_DEBT_S)
