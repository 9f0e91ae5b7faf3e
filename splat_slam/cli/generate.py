"""splat-slam generate"""

from pathlib import Path

from splat_slam.cli.terminal import console, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets import tum
from splat_slam.datasets.open import open_recording, read_frames
from splat_slam.io.output import check_output
from splat_slam.process import claim_process, thread_count


def generate_room(settings: Settings, out: Path, overwrite: bool) -> None:
    claim_process()
    check_output(out, tum.NAMES, overwrite)
    room = open_recording(None, settings)
    count = len(room.stamps_ns)
    tum.write_tum(out, room, with_progress(read_frames(room, thread_count(settings.threads)), count, "Generating"))
    console.print(f"Wrote {count} frames into {out.absolute()}")
