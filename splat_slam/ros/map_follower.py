"""Keeps a replica's node supplied with whole map updates, in order, whatever the link drops."""

import queue
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rclpy.client import Client
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo

from splat_slam import msg
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.ros import qos
from splat_slam.ros.map_messages import NO_EPOCH, to_chunk, to_update
from splat_slam.ros.node import SlamNode
from splat_slam.srv import GetChunks, GetSnapshot

MAX_EARLY_UPDATES = 8
SILENT_S, MAPPER_START_S = 3.0, 7.0
MIN_PATIENCE_S, MAX_PATIENCE_S = 2.0, 30.0


class Delivery(NamedTuple):
    update: MapUpdate
    camera: CameraInfo


class _Call(NamedTuple):
    client: Client
    future: Future
    started: float


class MapFollower:
    """After a late start or a gap, it fetches the manifest and then the chunks that it lacks."""

    def __init__(self, node: SlamNode, on_message: Callable[[msg.MapUpdate], None] | None = None) -> None:
        self._deliveries: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
        self.is_current = False
        """It has heard from a mapper, and delivered all that it heard of."""
        self._node, self._on_message = node, on_message
        self._position = self._heard = self._last_key = NO_EPOCH, 0
        self._heard_at = time.monotonic() + MAPPER_START_S
        self._chunks: dict[int, Chunk] = {}
        self._chunks_epoch = NO_EPOCH
        self._parts: list[msg.MapUpdate] = []
        self._early: dict[tuple[int, int], Delivery] = {}
        self._call: _Call | None = None
        self._patience_s = MIN_PATIENCE_S
        self._get_snapshot = node.create_client(GetSnapshot, "get_snapshot")
        self._get_chunks = node.create_client(GetChunks, "get_chunks")
        self._subscription = node.create_subscription(msg.MapUpdate, "map_update", self._hear, qos.MAP_UPDATES)
        node.every(0.25, self._give_up_if_late)
        node.every(1.0, self._complain_if_silent)

    @property
    def has_mapper(self) -> bool:
        return self._node.count_publishers(self._subscription.topic_name) > 0

    def deliveries(self) -> Iterator[Delivery]:
        """Those that have come since the last call. For the one thread that owns the replica."""
        while not self._deliveries.empty():
            yield self._deliveries.get()

    def _hear(self, message: msg.MapUpdate) -> None:
        if self._on_message:
            self._on_message(message)
        key = message.epoch, message.sequence
        if key < self._last_key:  # another mapper, whose numbers need not follow on
            self._position = NO_EPOCH, 0
        self._last_key, self._heard_at = key, time.monotonic()
        self._parts = [part for part in self._parts if (part.epoch, part.sequence) == key]
        if message.part_count:
            self._parts.append(message)
            self._node.health.count("update bytes received", sum(len(chunk.data) for chunk in message.chunks))
        if self._parts and len(self._parts) == message.part_count:
            chunks = (to_chunk(chunk) for part in self._parts for chunk in part.chunks)
            self._early[key] = Delivery(to_update(self._parts[0], chunks, is_snapshot=False), self._parts[0].camera)
            self._early, self._parts = dict(list(self._early.items())[-MAX_EARLY_UPDATES:]), []
        more_to_come = message.part + 1 < message.part_count
        self._heard = message.epoch, message.sequence - more_to_come
        self._catch_up()

    def _catch_up(self) -> None:
        while not self._call and (following := self._early.pop((self._position[0], self._position[1] + 1), None)):
            self._deliver(following)
        (epoch, sequence), (heard_epoch, heard_sequence) = self._position, self._heard
        self.is_current = heard_epoch == NO_EPOCH or (heard_epoch == epoch and heard_sequence <= sequence)
        if not self.is_current and not self._call and self._get_snapshot.service_is_ready():
            self._ask(self._get_snapshot, GetSnapshot.Request(), self._take_manifest)

    def _take_manifest(self, response: GetSnapshot.Response) -> None:
        manifest = response.manifest
        self._heard = manifest.epoch, manifest.sequence
        if manifest.epoch != NO_EPOCH:
            self._chunks, self._chunks_epoch = (
                self._chunks if manifest.epoch == self._chunks_epoch else {},
                manifest.epoch,
            )
            self._complete(manifest)

    def _complete(self, manifest: msg.MapUpdate) -> None:
        def take_chunks(response: GetChunks.Response) -> None:
            self._chunks.update((each.id, to_chunk(each)) for each in response.chunks)
            self._node.health.count("update bytes received", sum(len(chunk.data) for chunk in response.chunks))
            if response.success:
                self._complete(manifest)

        held = {(chunk.id, chunk.version) for chunk in self._chunks.values()}
        if lacking := [each.id for each in manifest.chunks if (each.id, each.version) not in held]:
            self._position = NO_EPOCH, 0  # the chunks are between two versions until this ends
            self._ask(
                self._get_chunks,
                GetChunks.Request(epoch=manifest.epoch, sequence=manifest.sequence, ids=lacking),
                take_chunks,
            )
        else:
            self._node.health.count("snapshots fetched")
            snapshot = to_update(manifest, [self._chunks[each.id] for each in manifest.chunks], is_snapshot=True)
            self._chunks = {}
            self._deliver(Delivery(snapshot, manifest.camera))

    def _deliver(self, delivery: Delivery) -> None:
        update = delivery.update
        for chunk_id in update.removed_chunk_ids:
            self._chunks.pop(chunk_id, None)
        self._chunks.update((chunk.id, chunk) for chunk in update.chunks)
        self._position = update.epoch, update.sequence
        self._early = {key: each for key, each in self._early.items() if key[0] != update.epoch or key > self._position}
        self._deliveries.put(delivery)

    def _ask(self, client: Client, request: Any, take: Callable[[Any], None]) -> None:
        def finish(future: Future) -> None:
            if self._call and self._call.future is future:
                self._patience_s = max(MIN_PATIENCE_S, 3 * (time.monotonic() - self._call.started))
                self._call = None
                take(future.result())
                self._catch_up()

        self._call = _Call(client, client.call_async(request), time.monotonic())
        self._call.future.add_done_callback(finish)

    def _complain_if_silent(self) -> None:
        if time.monotonic() - self._heard_at > SILENT_S:
            problem = (
                f"{self._subscription.topic_name} is silent: without the mapping node, the map is not built or saved"
            )
            self._node.health.complain("seconds without a mapper", problem)

    def _give_up_if_late(self) -> None:
        """The next message from the mapper starts again, with the chunks fetched so far."""
        if self._call and time.monotonic() - self._call.started > self._patience_s:
            self._call.client.remove_pending_request(self._call.future)
            self._node.health.complain(
                "map requests timed out", f"{self._call.client.srv_name} did not answer; retrying"
            )
            self._call, self._patience_s = None, min(2 * self._patience_s, MAX_PATIENCE_S)
