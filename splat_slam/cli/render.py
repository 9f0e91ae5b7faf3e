"""splat-slam render"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from splat_slam.arrays import Pose
from splat_slam.cli.terminal import console, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import DEFAULT_CAMERA, open_drawable
from splat_slam.errors import InputError
from splat_slam.io.calibration import read_calibration
from splat_slam.io.output import check_output, view_names, write_view
from splat_slam.io.trajectory import read_trajectory
from splat_slam.map.budget import hold_to_budget
from splat_slam.process import claim_process, thread_count
from splat_slam.splats.device import choose_device


def render_poses(
    map_file: Path, poses: Path, calibration: Path | None, out: Path, device: str, overwrite: bool
) -> None:
    claim_process()
    hold_to_budget(Settings())
    trajectory = read_trajectory(poses)
    names = Counter(name for stamp_ns in trajectory.stamps_ns for name in view_names(stamp_ns))
    if (repeated := names.most_common(1)[0])[1] > 1:
        raise InputError(f"{poses}: {repeated[1]} poses share a stamp, and each would be written to {repeated[0]}")
    check_output(out, names, overwrite)
    given = read_calibration(calibration).camera if calibration else None
    drawable = open_drawable(map_file, choose_device(device).name)
    camera = given or drawable.camera or DEFAULT_CAMERA
    for note in drawable.splats.notes if drawable.splats else ():
        console.print(note)
    if camera is DEFAULT_CAMERA:
        size = f"{camera.pinhole.width}x{camera.pinhole.height} with a focal length of {camera.pinhole.fx:g}"
        console.print(f"{map_file} names no camera, so it is drawn at {size}; --camera gives another")

    def draw(stamp_ns: int, T_world_camera: Pose) -> None:
        write_view(out, stamp_ns, drawable.view(T_world_camera, camera))

    with ThreadPoolExecutor(thread_count(None)) as pool:
        list(with_progress(pool.map(draw, trajectory.stamps_ns, trajectory.T_world_camera), len(trajectory), "Drawing"))
    console.print(f"Drew {len(trajectory)} views into {out.absolute()}")
