"""The tracker's side of relocalisation: it asks the mapper where a frame is, and hears /initialpose."""

import queue
import time

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.task import Future

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.map.keyframe import AnchoredPose
from splat_slam.ros import qos
from splat_slam.ros.map_messages import query_request
from splat_slam.ros.messages import to_pose
from splat_slam.ros.node import SlamNode
from splat_slam.sensor.decode import frame_name
from splat_slam.srv import Relocalize
from splat_slam.tracking.result import Query

PATIENCE_S = 2.0
HINT_RADIUS_M = 2.0  # a click in RViz is rough, and on the floor


class Relocalizer:
    """One question is open at a time, and tracking never waits for its answer."""

    def __init__(self, node: SlamNode) -> None:
        self._node, self._client = node, node.create_client(Relocalize, "relocalize")
        self._hints: queue.SimpleQueue[Pose] = queue.SimpleQueue()
        self._question: Future | None = None
        self._asked_at, self._is_hinted = 0.0, False
        node.create_subscription(PoseWithCovarianceStamped, "/initialpose", self._hear_hint, qos.POSES)

    @property
    def is_waiting(self) -> bool:
        return self._question is not None

    @property
    def is_free(self) -> bool:
        return not self.is_waiting and self._client.service_is_ready()

    def take_hint(self) -> Pose | None:
        """T_map_base, as the user last gave it."""
        hint = None
        while not self._hints.empty():
            hint = self._hints.get()
        return hint

    def ask(self, query: Query, is_hinted: bool = False) -> None:
        self._question, self._asked_at = self._client.call_async(query_request(query)), time.monotonic()
        self._is_hinted = is_hinted

    def answer(self, epoch: int) -> AnchoredPose | None:
        if not (question := self._question):
            return None
        if not question.done():
            if time.monotonic() - self._asked_at > PATIENCE_S:
                self._client.remove_pending_request(question)
                self._question = None
                self.refuse_hint("the mapping node does not answer")
            return None
        response, self._question = question.result(), None
        if response.found and response.map_epoch == epoch:
            return AnchoredPose(response.anchor_id, np.reshape(response.anchor_from_camera, (4, 4)))
        self.refuse_hint(f"what the camera sees is nowhere within {HINT_RADIUS_M:g} m of it")
        return None

    def refuse_hint(self, reason: str) -> None:
        if self._is_hinted:
            self._node.health.complain("initial poses rejected", f"/initialpose was rejected: {reason}")

    def _hear_hint(self, message: PoseWithCovarianceStamped) -> None:
        frame, map_frame = frame_name(message.header.frame_id), self._node.map_frame
        try:
            if frame not in ("", map_frame):
                raise InputError(f"it is in the frame {frame}, not {map_frame}")
            self._hints.put(to_pose(message.pose.pose))
        except InputError as error:
            self._node.health.complain("initial poses rejected", f"/initialpose was rejected: {error}")
