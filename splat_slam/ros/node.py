"""What the nodes share: settings from parameters, health, steady timers, and a thread for the heavy work."""

import operator
import threading
from collections.abc import Callable

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from splat_slam.config.load import build, declared
from splat_slam.config.nodes import NodeSettings
from splat_slam.map.budget import hold_to_budget
from splat_slam.paging import PAGER
from splat_slam.ros.health import Health
from splat_slam.splats.draw import GPU_SHORTAGE

ROS_PARAMETERS = "use_sim_time", "start_type_description_service", "qos_overrides."


class SlamNode(Node):
    """Callbacks run on the node's own executor and must be quick. `work` runs beside them until `stop` is set."""

    def __init__(self, name: str, stop: threading.Event) -> None:
        # Declaring whatever was given is the only way to see a mistyped name.
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.stop, self.settings, self.health = stop, self._declare_settings(), Health(self)
        self.map_frame = self.settings.frame_prefix + self.settings.map_frame
        self.odom_frame = self.settings.frame_prefix + self.settings.odom_frame
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        hold_to_budget(self.settings)
        self._gpu_shortages = 0
        self.every(self.settings.report_period_s, self._report)

    def work(self) -> None:
        raise NotImplementedError

    def tasks(self) -> list[Callable[[], None]]:
        """Each gets a thread. When one ends, so does the process."""
        return [self.work]

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """Runs on while simulated time stands still."""
        self.create_timer(period_s, callback, clock=self._steady_clock)

    def now_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def _report(self) -> None:
        self.health.show(paged_mb=round(PAGER.disk_bytes / 1e6))
        if PAGER.problem:
            self.health.complain("failures to page", PAGER.problem)
        if new := GPU_SHORTAGE.count - self._gpu_shortages:
            self._gpu_shortages += new
            self.health.complain("times out of GPU memory", GPU_SHORTAGE.problem, new)
        self.health.publish()

    def _declare_settings(self) -> NodeSettings:
        parameters = self.get_parameters_by_prefix("")
        given = {name: each.value for name, each in parameters.items() if not name.startswith(ROS_PARAMETERS)}
        settings = build(NodeSettings, given)
        for name, field in declared(NodeSettings):
            if name in given:
                self.undeclare_parameter(name)
            value = operator.attrgetter(name)(settings)
            descriptor = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=value is None
            )
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        return settings
