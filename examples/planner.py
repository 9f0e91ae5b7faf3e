"""A planner's use of the services: look around, find the view that would show most, and check the way there."""

import argparse
import array
import math
import sys
from pathlib import Path

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, Quaternion
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from splat_slam.srv import CheckPath, QueryDistance, Render

HEADINGS_DEG = range(0, 360, 45)
CAMERA = CameraInfo(width=480, height=480, k=[340.0, 0.0, 239.5, 0.0, 340.0, 239.5, 0.0, 0.0, 1.0])
AHEAD = np.s_[220:300, 200:280]
RADIUS_M, REACH_M = 0.05, 1.0
TIMEOUT_S = 60.0


def call(node: Node, kind: type, name: str, **fields: object):
    client = node.create_client(kind, f"/splat_slam/{name}")
    if not client.wait_for_service(TIMEOUT_S):
        sys.exit(f"nothing serves {name}")
    future = client.call_async(kind.Request(**fields))
    rclpy.spin_until_future_complete(node, future, timeout_sec=TIMEOUT_S)
    if not (response := future.result()) or not response.success:
        sys.exit(response.message if response else f"{name} did not answer")
    return response


def pose_at(position: np.ndarray, heading_deg: float = 0.0) -> Pose:
    (x, y, z), half = position.tolist(), math.radians(heading_deg) / 2
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(z=math.sin(half), w=math.cos(half)))


def look_around(node: Node, position: np.ndarray, folder: Path) -> None:
    poses = [pose_at(position, heading) for heading in HEADINGS_DEG]
    response = call(node, Render, "render", poses=poses, body_axes=True, camera=CAMERA, with_normals=True)
    folder.mkdir(parents=True, exist_ok=True)
    for number, heading in enumerate(HEADINGS_DEG):
        shape = CAMERA.height, CAMERA.width
        rgb = np.frombuffer(response.color[number].data, np.uint8).reshape(*shape, 3)
        depth_m = np.frombuffer(response.depth[number].data, np.float32).reshape(shape)
        normals = np.frombuffer(response.normals[number].data, np.float32).reshape(*shape, 3)
        nearest_m = depth_m[AHEAD].min()  # NaN if any of it was never seen, and unseen is not free
        verdict = "unknown" if math.isnan(nearest_m) else f"nearest surface {nearest_m:.1f} m ahead"
        print(f"{heading:3}°: {response.coverage[number]:4.0%} mapped, {verdict}")
        cv2.imwrite(str(folder / f"color_{heading:03}.png"), rgb[..., ::-1])
        cv2.imwrite(str(folder / f"normals_{heading:03}.png"), np.uint8(np.nan_to_num(127.5 - 127.5 * normals)))
        np.save(folder / f"depth_{heading:03}.npy", depth_m)


def explore(node: Node, start: np.ndarray) -> None:
    places = start + np.random.default_rng(0).uniform(-REACH_M, REACH_M, (500, 3)) * (1, 1, 0.3)
    room = call(node, QueryDistance, "query_distance", points=array.array("f", places.ravel()))
    places = places[np.array(room.distance) > RADIUS_M + room.voxel_size][:12]
    print(f"{sum(room.known)} of 500 places nearby were seen; trying {len(places)} with room to stand")
    views = [(place, heading) for place in places for heading in HEADINGS_DEG]
    if not views:
        return
    scores = call(node, Render, "render", poses=[pose_at(*each) for each in views], body_axes=True, scores_only=True)
    for number in scores.ranking:
        place, heading = views[number]
        check = call(node, CheckPath, "check_path", poses=[pose_at(start), pose_at(place)], radius=RADIUS_M)
        if check.safe:
            print(f"Go to {place.round(2)}, which keeps {check.clearance:.2f} m clear, and face {heading}°")
            print(f"That may show {scores.unseen_volume[number]:.1f} m³ that were never seen")
            return
    print(f"No straight way is safe; the last {'collides' if check.outcome == check.COLLISION else 'is unseen'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the views are saved")
    parser.add_argument("position", type=float, nargs=3, help="x y z in the map frame")
    arguments = parser.parse_args()
    rclpy.init()
    node, position = rclpy.create_node("planner"), np.array(arguments.position)
    look_around(node, position, arguments.folder)
    explore(node, position)


if __name__ == "__main__":
    main()
