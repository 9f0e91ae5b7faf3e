"""A bounded queue of work from a node's callbacks to its working thread."""

import queue
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import QoSProfile
from rclpy.task import Future

from splat_slam.errors import InputError
from splat_slam.ros.node import SlamNode

REQUESTS = QoSProfile(depth=256)  # deep, so that a burst gets refusals and not silence


class Jobs:
    def __init__(self, node: SlamNode, limit: int) -> None:
        self._node, self._limit = node, limit
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def offer(self, job: Callable[[], None]) -> bool:
        """False if the queue is full."""
        if has_room := self._waiting.qsize() < self._limit:
            self._waiting.put(job)
        return has_room

    def run_next(self, wait_s: float) -> bool:
        """False if none came."""
        try:
            job = self._waiting.get(timeout=wait_s)
        except queue.Empty:
            return False
        job()
        return True

    def run_waiting(self) -> None:
        while self.run_next(wait_s=0):
            pass

    def serve(
        self, kind: Any, name: str, answer: Callable[[Any, Any], None], check: Callable[[Any], object] | None = None
    ) -> None:
        """A service whose `answer(request, response)` runs as a job, after `check(request)` has run at once.

        An InputError from either, or a full queue, becomes a response with `success` false and the reason.
        """

        def refusal(reason: object) -> Any:
            self._node.health.complain(f"{name} refusals", f"{name} was refused: {reason}")
            return kind.Response(success=False, message=str(reason))

        def run(request: Any, response: Any, done: Future) -> None:
            try:
                answer(request, response)
                response.success = True
            except InputError as error:
                response = refusal(error)
            except Exception as error:  # no request may take the node, and the map with it, down
                self._node.get_logger().error(traceback.format_exc())
                response = refusal(f"{type(error).__name__}: {error}")
            done.set_result(response)
            self._node.executor.wake()

        async def respond(request: Any, response: Any) -> Any:
            try:
                if check:
                    check(request)
            except InputError as error:
                return refusal(error)
            done = Future(executor=self._node.executor)
            if not self.offer(lambda: run(request, response, done)):
                return refusal(f"busy, with {self._limit} requests waiting; try again later")
            return await done

        self._node.create_service(kind, name, respond, qos_profile=REQUESTS, callback_group=ReentrantCallbackGroup())
