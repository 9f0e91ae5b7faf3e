"""A planner's use of the render service: look all around from one place, and see what is ahead each way."""

import argparse
import math
import sys
from pathlib import Path

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, Quaternion
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from splat_slam.srv import Render

HEADINGS_DEG = range(0, 360, 45)
CAMERA = CameraInfo(width=480, height=480, k=[340.0, 0.0, 239.5, 0.0, 340.0, 239.5, 0.0, 0.0, 1.0])
AHEAD = np.s_[220:300, 200:280]
TIMEOUT_S = 30.0


def look_around(node: Node, position: Point, folder: Path) -> None:
    """`position` is in the map frame."""
    halves = [math.radians(heading) / 2 for heading in HEADINGS_DEG]
    poses = [Pose(position=position, orientation=Quaternion(z=math.sin(half), w=math.cos(half))) for half in halves]
    client = node.create_client(Render, "/splat_slam/render")
    if not client.wait_for_service(TIMEOUT_S):
        sys.exit("the render node is not running")
    future = client.call_async(Render.Request(poses=poses, body_axes=True, camera=CAMERA))
    rclpy.spin_until_future_complete(node, future, timeout_sec=TIMEOUT_S)
    if not (response := future.result()) or not response.success:
        sys.exit(response.message if response else "the render node did not answer")

    folder.mkdir(parents=True, exist_ok=True)
    for heading, color, depth, coverage in zip(HEADINGS_DEG, response.color, response.depth, response.coverage):
        rgb = np.frombuffer(color.data, np.uint8).reshape(color.height, color.width, 3)
        depth_m = np.frombuffer(depth.data, np.float32).reshape(depth.height, depth.width)
        clear_m = depth_m[AHEAD].min()  # NaN if any of it was never seen, and unseen is not free
        verdict = "unknown" if math.isnan(clear_m) else f"nearest surface {clear_m:.1f} m ahead"
        print(f"{heading:3}°: {coverage:4.0%} mapped, {verdict}")
        cv2.imwrite(str(folder / f"color_{heading:03}.png"), rgb[..., ::-1])
        np.save(folder / f"depth_{heading:03}.npy", depth_m)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the views are saved")
    parser.add_argument("position", type=float, nargs=3, help="x y z in the map frame")
    arguments = parser.parse_args()
    rclpy.init()
    look_around(rclpy.create_node("planner"), Point(**dict(zip("xyz", arguments.position))), arguments.folder)


if __name__ == "__main__":
    main()
