"""Sends the map to its replicas: updates in bounded parts, heartbeats, and snapshots for those that fell behind."""

import threading
from collections import OrderedDict

from sensor_msgs.msg import CameraInfo

from splat_slam import msg
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.ros import qos
from splat_slam.ros.map_messages import NO_EPOCH, chunk_message, describe_update, in_parts
from splat_slam.ros.node import SlamNode
from splat_slam.srv import GetChunks, GetSnapshot

HEARTBEAT_S = 0.25
KEPT_MANIFESTS = 6


class MapServer:
    def __init__(self, node: SlamNode) -> None:
        self.camera = CameraInfo()
        self.last_saved_keyframe_id = 0
        self._lock = threading.RLock()
        self._replica = Replica(MapUpdate.empty(NO_EPOCH))
        self._manifests: OrderedDict[tuple[int, int], dict[int, Chunk]] = OrderedDict()
        self._publisher = node.create_publisher(msg.MapUpdate, "map_update", qos.MAP_UPDATES)
        node.create_service(GetSnapshot, "get_snapshot", self._get_snapshot)
        node.create_service(GetChunks, "get_chunks", self._get_chunks)
        node.every(HEARTBEAT_S, self._beat)

    def snapshot(self) -> MapUpdate:
        with self._lock:
            return self._replica.snapshot()

    def replace(self, snapshot: MapUpdate, camera: CameraInfo) -> None:
        """A whole map may be large, so replicas fetch it at their own pace."""
        with self._lock:
            self._replica, self.camera = Replica(snapshot), camera
            self.last_saved_keyframe_id = snapshot.last_keyframe_id
            self._beat()

    def publish(self, update: MapUpdate) -> int:
        """Returns its size in bytes."""
        parts = list(in_parts(update.chunks))
        with self._lock:
            self._replica.apply(update)
            for number, chunks in enumerate(parts):
                message = self._standing(part=number, part_count=len(parts), chunks=list(map(chunk_message, chunks)))
                if number == 0:
                    describe_update(message, update, self.camera)
                self._publisher.publish(message)
        return sum(len(chunk.data) for chunk in update.chunks)

    def _standing(self, **fields: object) -> msg.MapUpdate:
        replica = self._replica
        progress = {"last_keyframe_id": replica.last_keyframe_id, "last_saved_keyframe_id": self.last_saved_keyframe_id}
        return msg.MapUpdate(epoch=replica.epoch, sequence=replica.sequence, **progress, **fields)

    def _beat(self) -> None:
        with self._lock:
            self._publisher.publish(self._standing())

    def _get_snapshot(self, _: GetSnapshot.Request, response: GetSnapshot.Response) -> GetSnapshot.Response:
        with self._lock:
            snapshot = self._replica.snapshot()
            response.manifest = self._standing(
                chunks=[chunk_message(each, with_data=False) for each in snapshot.chunks]
            )
            describe_update(response.manifest, snapshot, self.camera)
        self._manifests[snapshot.epoch, snapshot.sequence] = {chunk.id: chunk for chunk in snapshot.chunks}
        if len(self._manifests) > KEPT_MANIFESTS:
            self._manifests.popitem(last=False)
        return response

    def _get_chunks(self, request: GetChunks.Request, response: GetChunks.Response) -> GetChunks.Response:
        key = request.epoch, request.sequence
        response.success = key in self._manifests and self._manifests[key].keys() >= set(request.ids)
        if response.success:
            self._manifests.move_to_end(key)
            response.chunks = list(map(chunk_message, next(in_parts(self._manifests[key][id] for id in request.ids))))
        return response
