"""A render node alone, with another tool's splats."""

from dataclasses import replace

import numpy as np
from geometry_msgs.msg import Pose
from robot import pixels
from sensor_msgs.msg import Image, PointCloud2
from splat_slam.srv import CheckPath, QueryDistance, Render

from splat_slam.io.ply import write_splats
from splat_slam.map.keyframe import WORLD
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.ros import qos

HALF_OPAQUE_RED_BALL = [0, 0, 2, 1, 0, 0, 0, -2, -2, -2, 0.1, 1, 0, 0]


def test_it_draws_them_and_tells_planners_nothing(rig):
    chunk = Chunk.pack(0, 0, WORLD, np.float32([HALF_OPAQUE_RED_BALL]).T)
    write_splats(rig.folder / "ball.ply", Replica(replace(MapUpdate.empty(0), chunks=(chunk,))))
    node = rig.start("render_node", {"map_file": str(rig.folder / "ball.ply"), "view.width": 64, "view.height": 48})

    drawn = rig.call(Render, "render", poses=[Pose()])
    assert drawn.success
    assert np.allclose(pixels(drawn.color[0])[240, 320], (134, 0, 0), atol=1)
    assert np.isclose(pixels(drawn.depth[0])[240, 320], 2, atol=0.01)
    assert "drawn at 640x480" in rig.log(node)

    for response in (
        rig.call(Render, "render", poses=[Pose()], scores_only=True),
        rig.call(QueryDistance, "query_distance", points=[0.0, 0.0, 0.0], allow_unknown=True),
        path := rig.call(CheckPath, "check_path", poses=[Pose()], radius=0.1, allow_unknown=True),
    ):
        assert not response.success
        assert "no keyframes or free space" in response.message
    assert (path.safe, path.outcome) == (False, CheckPath.Response.UNKNOWN)

    views, clouds = rig.record(Image, "view/image"), rig.record(PointCloud2, "cloud", qos.LATCHED)
    rig.wait_for(lambda: views and clouds, "the live view and the cloud")
    assert pixels(views[0])[24, 32, 0] > 100
    assert clouds[0].width == 1
    assert "silent" not in rig.log(node)
