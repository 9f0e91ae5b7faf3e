"""All that runs beside the tracker: the mapper, and the loop closer that moves its anchors."""

from splat_slam.config.settings import Settings
from splat_slam.geometry.camera import Camera
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.loops.closer import LoopCloser
from splat_slam.loops.relocalization import relocalize
from splat_slam.map.keyframe import AnchoredPose, Keyframe
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import MapUpdate
from splat_slam.mapping.mapper import Mapper
from splat_slam.tracking.result import Query


class Backend:
    def __init__(
        self,
        settings: Settings,
        device: str = "cpu",
        workers: Workers = SERIAL,
        saved: SavedMap | None = None,
        epoch: int = 0,
        sequence: int = 0,
    ) -> None:
        """The first update has the number after `sequence`, and follows on from the saved map's snapshot."""
        self.mapper = Mapper(settings, device, workers, epoch, sequence)
        self.loops = LoopCloser(self.mapper, settings)
        if saved:
            self.mapper.restore(saved)
            self.loops.restore(saved.corners)

    def integrate(self, keyframe: Keyframe) -> None:
        self.mapper.integrate(keyframe)
        self.loops.add(keyframe)

    def relocalize(self, query: Query) -> AnchoredPose | None:
        return relocalize(self.mapper, self.loops.places, query)

    def saved(
        self, camera: Camera, snapshot: MapUpdate, poses: dict[int, AnchoredPose], held_out_stamps_ns: list[int]
    ) -> SavedMap:
        """`snapshot` is of a replica that has every update."""
        graph, keyframes, corners = self.mapper.graph, self.mapper.keyframes, dict(self.loops.places.corners)
        return SavedMap(
            camera, snapshot, keyframes, poses, held_out_stamps_ns, graph.edges(), dict(graph.hosts), corners
        )
