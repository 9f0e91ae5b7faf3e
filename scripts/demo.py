"""Runs the real nodes on the generated room, calls the render service as a planner would, and saves what came back."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from splat_slam.srv import SaveMap

from splat_slam.cli.terminal import console, with_progress
from splat_slam.ros.rig import Rig, keep_to_this_computer

FRAMES = 560  # once around the room
PLANNER = Path(__file__).parents[1] / "examples" / "planner.py"


def main(out: Path) -> None:
    keep_to_this_computer()
    with Rig(out / "nodes") as rig:
        poses = rig.record(Odometry, "odometry")
        for node in "tracking_node", "mapping_node", "render_node":
            rig.start(node, {"map_folder": str(out), "autosave_s": 0.0})
        rig.wait_for(lambda: rig.health("mapping").get("ready"), "the mapper", timeout_s=300)
        player = rig.start("play_node", {"scene": {"frames": FRAMES}})
        console.print("Playing the generated room into the tracking, mapping and render nodes.")
        for frame in with_progress(range(FRAMES), FRAMES, "Mapping"):
            rig.wait_for(lambda frame=frame: len(poses) > frame or player.poll() is not None, "a pose")
        rig.wait_until_settled("render")
        console.print(
            f"{len(poses)} of {FRAMES} frames got a pose. The map has {rig.health('mapping')['gaussians']} Gaussians."
        )

        console.print("The example planner looks around:")
        here = poses[-1].pose.pose.position
        subprocess.run(
            [sys.executable, PLANNER, out / "planner", *(f"{n:f}" for n in (here.x, here.y, here.z))], check=True
        )
        views = rig.record(Image, "view/image", 1)
        view = rig.wait_for(lambda: views, "the live view")[-1]
        cv2.imwrite(str(out / "live_view.png"), np.reshape(view.data, (view.height, view.width, 3))[..., ::-1])
        if not (saved := rig.call(SaveMap, "save_map", path="map")).success:
            sys.exit(saved.message)
    console.print(f"The planner's views, the operator's view and the map are in {out}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
