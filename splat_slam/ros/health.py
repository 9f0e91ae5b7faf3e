"""A node's problems and counters, in its log and on /diagnostics."""

import threading
import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from splat_slam.ros.messages import header

PROBLEM_LASTS_S = 2.5
LOG_PERIOD_S = 15.0


class Health:
    """Any thread may call it."""

    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._values: dict[str, object] = {}
        self._problems: dict[str, tuple[float, str]] = {}
        self._logged_at: dict[str, float] = {}

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def show(self, **values: object) -> None:
        with self._lock:
            self._values.update((name.replace("_", " "), value) for name, value in values.items())

    def complain(self, kind: str, message: str, amount: int = 1) -> None:
        """Counts a problem under its kind, which stands for a moment and is logged now and then."""
        now = time.monotonic()
        with self._lock:
            self._counts[kind] += amount
            self._problems[kind] = now, message
            if now - self._logged_at.get(kind, -LOG_PERIOD_S) >= LOG_PERIOD_S:
                self._logged_at[kind] = now
                self._node.get_logger().warning(message)

    def problems(self) -> str:
        with self._lock:
            return "; ".join(text for at, text in self._problems.values() if time.monotonic() - at < PROBLEM_LASTS_S)

    def publish(self) -> None:
        problems = self.problems()
        with self._lock:
            values = [KeyValue(key=name, value=str(value)) for name, value in {**self._values, **self._counts}.items()]
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message=problems or "ok",
            hardware_id=self._node.get_namespace(),
            values=values,
        )
        self._publisher.publish(
            DiagnosticArray(header=header(self._node.get_clock().now().nanoseconds, ""), status=[status])
        )
