"""Pairs live colour and depth images by their stamps, as soon as two are close enough."""

import itertools
import math
import statistics
from collections import Counter, deque
from typing import Generic, TypeVar

from splat_slam.geometry.trajectory import NS_PER_S

Image = TypeVar("Image")

COLOR, DEPTH = range(2)
UNPAIRED = "unpaired images"
MAX_WAITING = 10
MAX_WAIT_NS = 3 * NS_PER_S // 10  # streams further apart have different clocks, and equal stamps would mislead
NEAREST_PERIODS = 0.65  # half a period, and some jitter
TIME_JUMP_PAIRS = 5  # so many pairs in a row from the past mean that time itself went back
MAX_LEAP_NS = 60 * NS_PER_S  # a pair further ahead is believed only once the next one follows it


class Pairer(Generic[Image]):
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_ns = max_gap_s * NS_PER_S
        self._waiting: list[dict[int, Image]] = [{}, {}]
        self._seen_ns: list[deque[int]] = [deque(maxlen=MAX_WAITING), deque(maxlen=MAX_WAITING)]
        self._last_pair_ns, self._pairs_in_the_past = 0, 0
        self._leap_ns: int | None = None
        self.dropped: Counter[str] = Counter()
        """By cause."""

    @property
    def offset_s(self) -> float | None:
        """The newest depth stamp minus the newest colour stamp."""
        return (self._seen_ns[DEPTH][-1] - self._seen_ns[COLOR][-1]) / NS_PER_S if all(self._seen_ns) else None

    def add(self, stream: int, stamp_ns: int, image: Image) -> list[tuple[Image, Image]]:
        """Returns the new pairs of colour and depth. One depth image may serve two colour images."""
        if stamp_ns <= 0 or stamp_ns in self._seen_ns[stream]:
            self.dropped["zero stamps" if stamp_ns <= 0 else "repeated stamps"] += 1
            return []
        self._seen_ns[stream].append(stamp_ns)
        waiting = self._waiting[stream]
        waiting[stamp_ns] = image
        for old_ns in list(waiting):
            if abs(stamp_ns - old_ns) > MAX_WAIT_NS or len(waiting) > MAX_WAITING:
                del waiting[old_ns]
                if stream == COLOR:
                    self.dropped[UNPAIRED] += 1

        (colors, depths), pairs = self._waiting, []
        for color_ns in sorted(colors) if depths else ():
            gap_ns, depth_ns = min((abs(each - color_ns), each) for each in depths)
            if gap_ns < self._close_enough_ns():
                color = colors.pop(color_ns)
                if self._is_in_order(color_ns):
                    pairs.append((color, depths[depth_ns]))
        return pairs

    def _close_enough_ns(self) -> float:
        """From a fast camera, the depth image before the right one would be within the set gap too."""
        periods_ns = [abs(b - a) for a, b in itertools.pairwise(self._seen_ns[DEPTH])]
        return min(self._max_gap_ns, NEAREST_PERIODS * statistics.median(periods_ns or [math.inf]))

    def _is_in_order(self, stamp_ns: int) -> bool:
        leap_ns, self._leap_ns = self._leap_ns, None
        if self._last_pair_ns and stamp_ns - self._last_pair_ns > MAX_LEAP_NS and not (leap_ns and stamp_ns > leap_ns):
            self._leap_ns = stamp_ns
            self.dropped["stamps far in the future"] += 1
            return False
        self._pairs_in_the_past = self._pairs_in_the_past + 1 if stamp_ns <= self._last_pair_ns else 0
        if 0 < self._pairs_in_the_past < TIME_JUMP_PAIRS:
            self.dropped["stamps out of order"] += 1
            return False
        self._last_pair_ns, self._pairs_in_the_past = stamp_ns, 0
        return True
