"""A splat PLY or a NeRF, which a render node serves without a mapper."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from splat_slam.datasets.drawable import DEFAULT_CAMERA, open_drawable, why_only_drawn
from splat_slam.kernels.workers import Workers
from splat_slam.map.update import MapUpdate
from splat_slam.ros.map_display import MapDisplay
from splat_slam.ros.map_messages import new_epoch
from splat_slam.ros.messages import camera_message, header
from splat_slam.ros.node import SlamNode
from splat_slam.srv import CheckPath, LoadMap, QueryDistance, Relocalize, SaveMap

PLANNING = {"query_distance": QueryDistance, "check_path": CheckPath, "relocalize": Relocalize}
KEEPING = {"save_map": SaveMap, "load_map": LoadMap, "reset": Trigger}


class ServedFile:
    """It also refuses the mapper's services, whose clients would otherwise wait for ever."""

    def __init__(self, node: SlamNode, path: Path, device: str, workers: Workers) -> None:
        drawable = open_drawable(path, device, workers)
        splats, self.path, self.view = drawable.splats, path, drawable.view
        self.camera = camera_message(header(0, ""), drawable.camera or DEFAULT_CAMERA)
        self.T_map_overview = splats.overview().T_world_camera if splats else None
        self.snapshot = replace(splats.replica.snapshot() if splats else MapUpdate.empty(0), epoch=new_epoch())
        MapDisplay(node, lambda: self.snapshot)
        for name, kind in PLANNING.items():
            node.create_service(kind, name, partial(_refuse, why_only_drawn(path, name)))
        for name, kind in KEEPING.items():
            node.create_service(kind, name, partial(_refuse, f"{path} is served without the mapping node's {name}"))
        for note in splats.notes if splats else ():
            node.get_logger().warning(note)
        if not drawable.camera:
            size = f"{self.camera.width}x{self.camera.height}"
            node.get_logger().info(f"{path} names no camera, so a request without one is drawn at {size}")


def _refuse(reason: str, _: Any, response: Any) -> Any:
    response.success, response.message = False, reason
    return response
