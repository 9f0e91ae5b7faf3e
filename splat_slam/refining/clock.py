"""Fits training, and the writing after it, into the time that the user gave."""

import threading
import time
from collections.abc import Iterator

WRITING_S = 3.0
MAX_RESERVE = 0.5  # of the time
RECENT_SHARE = 0.02


class Clock:
    def __init__(self, deadline: float, stop: threading.Event) -> None:
        """`deadline` is by `time.monotonic`."""
        self._deadline, self._stop = deadline, stop
        self.steps, self.elapsed_s = 0, 0.0

    def shares(self, closing_steps: float) -> Iterator[float]:
        """The share of the training time that has gone, before each step.

        What follows training is said to last as long as `closing_steps`, so that a slow computer leaves it more time.
        """
        started, step_s, share = time.monotonic(), 0.0, 0.0
        left_s = self._deadline - started
        while not self._stop.is_set():
            allowed_s = left_s - min(WRITING_S + closing_steps * step_s, MAX_RESERVE * left_s)
            if self.elapsed_s >= allowed_s:
                return
            yield (share := max(share, self.elapsed_s / allowed_s))
            self.steps, before_s, self.elapsed_s = self.steps + 1, self.elapsed_s, time.monotonic() - started
            step_s += (self.elapsed_s - before_s - step_s) * max(RECENT_SHARE, 1 / self.steps)
