"""The tracker's status topic and pause service. Silence is judged by arrival on the steady clock, never by stamps."""

import time

from std_msgs.msg import Header
from std_srvs.srv import SetBool

from splat_slam.msg import Status
from splat_slam.ros import qos
from splat_slam.ros.camera_input import CameraInput, Pair
from splat_slam.ros.node import SlamNode

STALE_S = 1.0
DISCOVERY_S = 2.5


class StatusOutput:
    def __init__(self, node: SlamNode, camera: CameraInput) -> None:
        self.is_paused = False
        self._node, self._camera, self._header = node, camera, Header()
        self._clock_ns, self._started = 0, time.monotonic()
        self._publisher = node.create_publisher(Status, "status", qos.POSES)
        node.create_service(SetBool, "pause", self._pause)
        node.every(1.0, self._watch)

    def publish(self, state: int, pair: Pair | None = None, inlier_share: float = 0.0) -> None:
        self._header = pair.color.header if pair else self._header
        latency_s, message = time.monotonic() - pair.arrived if pair else 0.0, self._node.health.problems()
        self._publisher.publish(
            Status(header=self._header, state=state, message=message, inlier_share=inlier_share, latency_s=latency_s)
        )

    def _watch(self) -> None:
        paired_at, clock_stands_still = self._camera.paired_at, self._check_clock()
        is_silent = paired_at is None or time.monotonic() - paired_at > STALE_S
        if self.is_paused or (is_silent and clock_stands_still):
            self.publish(Status.PAUSED)
        elif is_silent:
            self._camera.explain_silence()
            self.publish(Status.WAITING if paired_at is None else Status.STALE)

    def _check_clock(self) -> bool:
        """Whether simulated time is paused."""
        node, before_ns = self._node, self._clock_ns
        self._clock_ns = node.now_ns()
        if not node.get_parameter("use_sim_time").value:
            if node.count_publishers("/clock"):
                node.health.complain("clock problems", "/clock is published but use_sim_time is false; set it")
        elif self._clock_ns == 0:
            if time.monotonic() - self._started > DISCOVERY_S:
                node.health.complain(
                    "clock problems", "use_sim_time is true but /clock is silent; play with --clock, or unset it"
                )
        elif self._clock_ns == before_ns:
            node.health.complain("clock problems", "simulated time is paused")
            return True
        return False

    def _pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self.is_paused = request.data
        response.success, response.message = True, "paused" if request.data else "tracking"
        return response
