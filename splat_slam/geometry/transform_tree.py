"""Named frames and the transforms between them over time, as on ROS's /tf and /tf_static."""

import bisect
import threading
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.geometry.pose import (
    check_position_quaternion,
    from_position_quaternion,
    from_twist,
    invert,
    to_position_quaternion,
    to_twist,
)
from splat_slam.geometry.trajectory import NS_PER_S

HISTORY_NS = 10 * NS_PER_S
RESTING_NS = 2 * NS_PER_S  # how long a transform that was not moving is taken to hold


class TransformError(InputError):
    """There is no such transform, or not at that time."""


@dataclass
class _Edge:
    parent: str
    is_static: bool
    heard_at: float = 0.0
    stamps_ns: list[int] = field(default_factory=list)
    samples: list[Sequence[float]] = field(default_factory=list)


class TransformTree:
    """One thread may add while others look up."""

    def __init__(self) -> None:
        self._edges: dict[str, _Edge] = {}
        self._changed = threading.Condition()

    def add(self, parent: str, child: str, stamp_ns: int, sample: Sequence[float], is_static: bool) -> None:
        """`sample` is T_parent_child as x y z qx qy qz qw. Most are never looked up, so none is converted here."""
        check_position_quaternion(sample)
        with self._changed:
            edge = self._edges.get(child)
            time_went_back = edge and stamp_ns < edge.stamps_ns[-1] - HISTORY_NS
            if not edge or is_static or edge.is_static or edge.parent != parent or time_went_back:
                edge = self._edges[child] = _Edge(parent, is_static)
            edge.heard_at = time.monotonic()
            place = bisect.bisect(edge.stamps_ns, stamp_ns)
            edge.stamps_ns.insert(place, stamp_ns)
            edge.samples.insert(place, sample)
            expired = bisect.bisect_left(edge.stamps_ns, edge.stamps_ns[-1] - HISTORY_NS)
            del edge.stamps_ns[:expired], edge.samples[:expired]
            self._changed.notify_all()

    def add_static(self, parent: str, child: str, T_parent_child: Pose) -> None:
        self.add(parent, child, 0, to_position_quaternion(T_parent_child), is_static=True)

    def forget_motion(self) -> None:
        """For when time has gone back. Static transforms are sent only once, and stay."""
        with self._changed:
            self._edges = {child: edge for child, edge in self._edges.items() if edge.is_static}

    def static_root(self, frame: str, below: Container[str] = ()) -> str:
        """The furthest ancestor that `frame` is fixed to, short of the frames named."""
        with self._changed:
            chain = self._ancestors(frame)
            return next(
                (each for each in chain[:-1] if not self._edges[each].is_static or self._edges[each].parent in below),
                chain[-1],
            )

    def lookup(
        self, target: str, source: str, stamp_ns: int | None = None, wait_s: float = 0.0, heard_since: float = 0.0
    ) -> Pose:
        """T_target_source at a time, or from the newest of each edge. Waits for a transform that is a little late.

        Every edge that is not static must have arrived after `heard_since`, on the steady clock.
        """
        deadline = time.monotonic() + wait_s
        with self._changed:
            while True:
                try:
                    return self._lookup(target, source, stamp_ns, heard_since)
                except TransformError:
                    if not self._changed.wait(deadline - time.monotonic()) or time.monotonic() > deadline:
                        raise

    def _lookup(self, target: str, source: str, stamp_ns: int | None, heard_since: float) -> Pose:
        chains = self._ancestors(target), self._ancestors(source)
        common = next((frame for frame in chains[0] if frame in chains[1]), None)
        if common is None:
            raise TransformError(f"no transform joins {target!r} and {source!r}")
        T_common = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for child in chain[: chain.index(common)]:
                if not (edge := self._edges[child]).is_static and edge.heard_at < heard_since:
                    raise TransformError(
                        f"the transform {edge.parent!r} -> {child!r} has stopped; is the tracker lost?"
                    )
                T_common[side] = self._at(child, stamp_ns) @ T_common[side]
        return invert(T_common[0]) @ T_common[1]

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while (edge := self._edges.get(chain[-1])) and edge.parent not in chain:
            chain.append(edge.parent)
        return chain

    def _at(self, child: str, stamp_ns: int | None) -> Pose:
        edge = self._edges[child]
        stamps_ns, samples = edge.stamps_ns, edge.samples
        if edge.is_static or stamp_ns is None or stamp_ns == stamps_ns[-1]:
            return from_position_quaternion(samples[-1])
        if 0 < stamp_ns - stamps_ns[-1] < RESTING_NS and samples[-2:-1] == samples[-1:]:
            return from_position_quaternion(samples[-1])
        after = bisect.bisect(stamps_ns, stamp_ns)
        if not 0 < after < len(stamps_ns):
            gap_s = (stamps_ns[-1 if after else 0] - stamp_ns) / NS_PER_S
            raise TransformError(f"the nearest transform {edge.parent!r} -> {child!r} is {gap_s:+.3f} s from the image")
        a, b = map(from_position_quaternion, samples[after - 1 : after + 1])
        share = (stamp_ns - stamps_ns[after - 1]) / (stamps_ns[after] - stamps_ns[after - 1])
        return a @ from_twist(share * to_twist(invert(a) @ b))
