"""The map as the tracker has it: a replica, and the keyframes that have not reached that yet."""

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Pinhole
from splat_slam.map.frustum import Boxes
from splat_slam.map.keyframe import MAIN, AnchoredPose, Keyframe, Source
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import MapUpdate


class LocalMap(Replica):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._renderer = Renderer(self, device)
        self._awaited: dict[int, tuple[AnchoredPose, Source]] = {}

    def expect(self, keyframe: Keyframe) -> None:
        """Poses may hang on its anchor from now on."""
        self._awaited[keyframe.id] = keyframe.pose, keyframe.source

    def apply(self, update: MapUpdate) -> None:
        super().apply(update)
        self._awaited = {id: each for id, each in self._awaited.items() if id not in self.anchors}

    def resolve(self, pose: AnchoredPose) -> tuple[AnchoredPose, int]:
        """The same pose on an anchor that the replica has, and its fragment."""
        fragment, awaited = None, self._awaited
        while pose.anchor_id not in self.anchors:
            parent, source = awaited[pose.anchor_id]
            fragment = fragment or (pose.anchor_id if source is Source.GUESSED else None)
            pose = parent.moved(pose.T_anchor_camera)
        return pose, fragment or self.fragments.get(pose.anchor_id, MAIN)

    def in_world(self, pose: AnchoredPose) -> Pose:
        return self.resolve(pose)[0].in_world(self.anchors)

    def planes(self, pose: AnchoredPose, camera: Pinhole, stride: int) -> Array:
        """A pose that follows from the last keyframe sees only the chunks that agree with that."""
        pose, fragment = self.resolve(pose)
        chunks = [chunk for chunk in self.chunks(fragment) if not chunk.is_guess]
        if pose.anchor_id == self.last_keyframe_id and self.nearby_anchor_ids:
            chunks = [chunk for chunk in chunks if chunk.anchor_id in self.nearby_anchor_ids]
        return self._renderer.planes(pose.in_world(self.anchors), camera, stride, Boxes(chunks, self.anchors))
