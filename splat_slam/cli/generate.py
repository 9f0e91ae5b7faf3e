"""splat-slam generate"""

from pathlib import Path

from splat_slam.cli.terminal import console, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets import colmap_writer, tum
from splat_slam.datasets.open import open_recording, read_frames
from splat_slam.io.output import check_output
from splat_slam.process import claim_process, thread_count


def generate_room(settings: Settings, out: Path, as_colmap: bool, overwrite: bool) -> None:
    claim_process()
    check_output(out, colmap_writer.NAMES if as_colmap else tum.NAMES, overwrite)
    room = open_recording(None, settings)
    count = len(room.stamps_ns)
    frames = with_progress(read_frames(room, thread_count(settings.threads)), count, "Generating")
    if as_colmap and (truth := room.ground_truth()):
        points = colmap_writer.write_colmap(out, room.camera.pinhole, frames, truth.T_world_camera)
        console.print(f"Wrote {count} images and {points:,} points into {out.absolute()}")
    else:
        tum.write_tum(out, room, frames)
        console.print(f"Wrote {count} frames into {out.absolute()}")
