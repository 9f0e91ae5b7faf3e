"""A recording with ground truth, as each driver would send it: python bench/forms.py RECORDING [--whole-view] [FORM...]

Each form is one bag, deleted after its run, and the bag formats take turns. The frames keep their own stamps. The Azure
Kinect's 1536p is halved, which keeps its bag to a few GB. A 16:9 form crops a 4:3 recording, and the form `crop` shows
what that alone costs. With --whole-view nothing is cropped, and the pixels are not square.
"""

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from common import run

from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording, read_frames
from splat_slam.evaluation.results import TRAJECTORY
from splat_slam.evaluation.scores import compare_trajectories
from splat_slam.io.trajectory import read_trajectory

sys.path.append(str(Path(__file__).parents[1] / "test"))
from drivers import DRIVERS, PLAIN, Form, write_bag

COMPRESSED = replace(
    PLAIN,
    color=f"{PLAIN.color}/compressed",
    depth=f"{PLAIN.depth}/compressedDepth",
    encodings=("jpeg", "compressedDepth"),
)
FORMS = {"plain": PLAIN, **DRIVERS, "compressed": COMPRESSED, "crop": replace(PLAIN, size=(640, 360))}
FORMS["azure_kinect"] = replace(FORMS["azure_kinect"], size=(1024, 768))
STORAGES = "ros1", "mcap", "sqlite3"


def main(path: Path, names: list[str], keeps_view: bool) -> None:
    recording = open_recording(path, Settings())
    truth = recording.ground_truth() or sys.exit(f"{path} has no ground truth")

    def score(source: Path, folder: str) -> tuple[float, int]:
        run(Path(folder, "out"), source)
        trajectory = read_trajectory(Path(folder, "out", TRAJECTORY))
        return compare_trajectories(trajectory, truth).ate_cm, len(trajectory.stamps_ns)

    with tempfile.TemporaryDirectory() as folder:
        plain_cm, poses = score(path, folder)
    print(f"{'form':14}{'bag':9}{'poses':>6}{'ATE, cm':>9}{'ratio':>7}")
    print(f"{'folder':23}{poses:6}{plain_cm:9.3f}{1:7.2f}", flush=True)
    for (name, driver), storage in zip(FORMS.items(), itertools.cycle(STORAGES)):
        if name in (names or FORMS):
            with tempfile.TemporaryDirectory() as folder:
                log = Form(replace(driver, keeps_view=keeps_view), recording.camera).log(read_frames(recording))
                ate_cm, poses = score(write_bag(Path(folder, name), log, storage), folder)
            print(f"{name:14}{storage:9}{poses:6}{ate_cm:9.3f}{ate_cm / plain_cm:7.2f}", flush=True)


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--whole-view"]
    if not words or not set(words[1:]) <= set(FORMS):
        sys.exit(f"usage: {sys.argv[0]} RECORDING [--whole-view] [{' '.join(FORMS)}]")
    main(Path(words[0]), words[1:], "--whole-view" in sys.argv)
