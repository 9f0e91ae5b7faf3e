"""Sends keyframes, and sends them again until the mapper has them, and holds them until it has saved them."""

import threading
import time
from collections import deque

from splat_slam import msg
from splat_slam.ros import qos
from splat_slam.ros.map_messages import NO_EPOCH
from splat_slam.ros.node import SlamNode

MAX_HELD = 400  # about 80 MB at 640x480
MAX_UNACKNOWLEDGED = 12
RESEND_AFTER_S = 3.0


class KeyframeSender:
    def __init__(self, node: SlamNode) -> None:
        self._node, self._publisher = node, node.create_publisher(msg.Keyframe, "keyframe", qos.KEYFRAMES)
        self._lock = threading.Lock()
        self._held: deque[msg.Keyframe] = deque(maxlen=MAX_HELD)
        self._acknowledged_id = self._sent_id = 0
        self._epoch, self._has_map, self._progress_at = NO_EPOCH, False, time.monotonic()

    def start_map(self, epoch: int, last_keyframe_id: int) -> None:
        with self._lock:
            self._held.clear()
            self._epoch, self._acknowledged_id, self._sent_id = epoch, last_keyframe_id, last_keyframe_id
            self._has_map = last_keyframe_id > 0

    def add(self, message: msg.Keyframe) -> None:
        with self._lock:
            if len(self._held) == MAX_HELD and self._held[0].id > self._acknowledged_id:
                self._node.health.complain("keyframes dropped", "the mapper is so far behind that keyframes are lost")
            self._held.append(message)
            self._has_map = True
            self._send()

    def hear(self, news: msg.MapUpdate) -> None:
        """Takes any message from the mapper."""
        with self._lock:
            if news.epoch == NO_EPOCH and self._has_map:
                self._publisher.publish(msg.Keyframe(epoch=self._epoch))
                self._sent_id = self._acknowledged_id = 0
            elif news.epoch == NO_EPOCH:  # so that the mapper need not wait to hear of a map
                self._publisher.publish(msg.Keyframe(epoch=NO_EPOCH))
            if news.epoch != self._epoch:
                return
            while self._held and self._held[0].id <= news.last_saved_keyframe_id:
                self._held.popleft()
            has_restarted = news.last_keyframe_id < self._acknowledged_id
            if news.last_keyframe_id != self._acknowledged_id:
                self._acknowledged_id, self._progress_at = news.last_keyframe_id, time.monotonic()
            is_overdue = self._sent_id > self._acknowledged_id and time.monotonic() - self._progress_at > RESEND_AFTER_S
            if has_restarted or is_overdue:
                self._node.health.count("keyframe resends")
                self._sent_id = self._acknowledged_id
            self._send()

    def _send(self) -> None:
        oldest_id = self._held[0].id if self._held else 0
        limit = max(self._acknowledged_id, oldest_id - 1) + MAX_UNACKNOWLEDGED
        for message in self._held if self._publisher.get_subscription_count() else ():
            if max(self._sent_id, self._acknowledged_id) < message.id <= limit:
                if self._sent_id <= self._acknowledged_id:
                    self._progress_at = time.monotonic()
                message.oldest_held_id, self._sent_id = oldest_id, message.id
                self._publisher.publish(message)
                self._node.health.count("keyframe bytes sent", len(message.color_jpeg) + len(message.depth_png))
