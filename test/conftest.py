import os
from pathlib import Path

import pytest

from splat_slam.config.settings import Settings
from splat_slam.map.budget import hold_to_budget
from splat_slam.process import claim_process

DATA_VARIABLE = "SPLAT_SLAM_DATA"

claim_process()


@pytest.fixture(autouse=True)
def _default_budget():
    """It belongs to the process, so one test's would hold for the next."""
    hold_to_budget(Settings())


@pytest.fixture(scope="session")
def data():
    if DATA_VARIABLE not in os.environ:
        pytest.skip(f"set {DATA_VARIABLE} to the folder of real recordings (see docs/development.md)")
    return Path(os.environ[DATA_VARIABLE])


@pytest.fixture(scope="session")
def mapped_room():
    """The recording, its frames, and the map made from them."""
    from scenes import room, run_slam

    recording, frames = room()
    return recording, frames, run_slam(recording.camera, frames)[1]


@pytest.fixture(scope="session")
def room_folder(tmp_path_factory):
    """A short recording in the TUM layout. Copy it before changing it."""
    from scenes import room

    from splat_slam.datasets.tum import write_tum

    folder = tmp_path_factory.mktemp("recordings") / "room"
    write_tum(folder, *room(frames=20))
    return folder
