"""What the doctor heard, and the form of what it says about that."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.geometry.transform_tree import TransformTree
from splat_slam.sensor.stream import Topics

CLOCK = "/clock"


class Level(Enum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "FAULT"
    """The tracker would not work."""


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


@dataclass
class Heard:
    """Of one topic. Only its newest message is kept."""

    stamps_ns: list[int] = field(default_factory=list)
    arrivals_ns: list[int] = field(default_factory=list)
    """On this computer's clock."""
    newest: Any = None

    def add(self, stamp_ns: int, message: Any) -> None:
        self.stamps_ns.append(stamp_ns)
        self.arrivals_ns.append(time.time_ns())
        self.newest = message

    @property
    def rate(self) -> str:
        span_s = (self.arrivals_ns[-1] - self.arrivals_ns[0]) / NS_PER_S
        return f"{(len(self.arrivals_ns) - 1) / span_s:.1f} Hz" if span_s > 0 else "once"

    @property
    def lead_s(self) -> float:
        """How far the stamps are ahead of this computer's clock."""
        return float(np.median(np.subtract(self.stamps_ns, self.arrivals_ns))) / NS_PER_S


@dataclass
class Survey:
    types: dict[str, str]
    """Of the topics that have a publisher."""
    topics: Topics
    priors: list[str]
    prior_notes: list[str]
    heard: defaultdict[str, Heard]
    dropped: Counter[str]
    """As `Pairer` counts them."""
    pair: tuple[Any, Any] | None = None
    pair_gaps_ns: list[int] = field(default_factory=list)
    tree: TransformTree = field(default_factory=TransformTree)
    parents: dict[str, str] = field(default_factory=dict)
    bad_transforms: dict[str, str] = field(default_factory=dict)
