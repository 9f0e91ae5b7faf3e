"""A planner's use of the render service: look all around from where the robot stands, and see what is ahead.

Run it beside the nodes, with a folder to save the views in: `python3 planner.py views`
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, Quaternion
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.wait_for_message import wait_for_message
from sensor_msgs.msg import CameraInfo
from splat_slam.srv import Render

HEADINGS_DEG = range(0, 360, 45)
CAMERA = CameraInfo(width=480, height=480, k=[340.0, 0.0, 239.5, 0.0, 340.0, 239.5, 0.0, 0.0, 1.0])
AHEAD = np.s_[220:300, 200:280]
TIMEOUT_S = 30.0


def look_around(node: Node, position: Point, folder: Path) -> None:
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
    rclpy.init()
    node = rclpy.create_node("planner")
    heard, odometry = wait_for_message(Odometry, node, "/splat_slam/odometry", time_to_wait=TIMEOUT_S)
    if not heard:
        sys.exit("the tracker gives no pose")
    look_around(node, odometry.pose.pose.position, Path(sys.argv[1] if len(sys.argv) > 1 else "views"))


if __name__ == "__main__":
    main()
