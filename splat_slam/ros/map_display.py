"""The map as stock RViz can draw it: a thinned point cloud, and a frustum for each keyframe."""

from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Point, Vector3
from sensor_msgs.msg import PointCloud2, PointField
from sensor_msgs_py import point_cloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from splat_slam.geometry.pose import transform
from splat_slam.map.cloud import thinned_cloud
from splat_slam.map.keyframe import WORLD
from splat_slam.map.replica import Replica
from splat_slam.map.update import MapUpdate
from splat_slam.ros import qos
from splat_slam.ros.messages import header
from splat_slam.ros.node import SlamNode

PERIOD_S = 1.0
MAX_POINTS = 200_000
MAX_FRUSTUMS = 500
FIELDS = "x", "y", "z", "rgb"
FRUSTUM = 0.06 * np.array([[0, 0, 0], [-0.6, -0.45, 1], [0.6, -0.45, 1], [0.6, 0.45, 1], [-0.6, 0.45, 1]])
FRUSTUM_LINES = FRUSTUM[[0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]]
LINE_WIDTH_M = 0.004


class MapDisplay:
    """Both topics are latched, and cost nothing while nobody listens."""

    def __init__(self, node: SlamNode, snapshot: Callable[[], MapUpdate]) -> None:
        self._node, self._snapshot = node, snapshot
        self._makers = {
            node.create_publisher(PointCloud2, "cloud", qos.LATCHED): self._cloud,
            node.create_publisher(MarkerArray, "graph", qos.LATCHED): self._graph,
        }
        self._shown: dict[object, tuple[int, int]] = {}
        node.every(PERIOD_S, self._publish)

    def _publish(self) -> None:
        snapshot = self._snapshot()
        version = snapshot.epoch, snapshot.sequence
        for publisher, make in self._makers.items():
            if any(version) and publisher.get_subscription_count() and self._shown.get(publisher) != version:
                self._shown[publisher] = version
                publisher.publish(make(header(self._node.now_ns(), self._node.map_frame), snapshot))

    def _cloud(self, stamp: Header, snapshot: MapUpdate) -> PointCloud2:
        positions, colors = thinned_cloud(
            Replica(snapshot.measured()).table(), self._node.settings.cloud_voxel_m, MAX_POINTS
        )
        points = np.zeros(len(positions), [(name, np.float32) for name in FIELDS])
        points["x"], points["y"], points["z"] = positions.T
        points["rgb"] = (colors @ np.array([1 << 16, 1 << 8, 1], np.uint32)).view(np.float32)  # as PCL packs it
        fields = [
            PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1) for at, name in enumerate(FIELDS)
        ]
        return point_cloud2.create_cloud(stamp, fields, points)

    def _graph(self, stamp: Header, snapshot: MapUpdate) -> MarkerArray:
        poses = [pose for anchor_id, pose in snapshot.anchors.items() if anchor_id != WORLD]
        lines = [transform(pose, FRUSTUM_LINES) for pose in poses[:: len(poses) // MAX_FRUSTUMS + 1]]
        marker = Marker(
            header=stamp,
            ns="keyframes",
            type=Marker.LINE_LIST,
            action=Marker.ADD if lines else Marker.DELETE,
            scale=Vector3(x=LINE_WIDTH_M),
            color=ColorRGBA(r=0.2, g=0.6, b=1.0, a=1.0),
            points=[Point(x=x, y=y, z=z) for x, y, z in np.reshape(lines, (-1, 3)).tolist()],
        )
        return MarkerArray(markers=[marker])
