import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scenes import true_poses

from splat_slam.geometry.pose import from_twist, invert
from splat_slam.kernels.workers import SERIAL
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import MissedUpdateError, Replica
from splat_slam.splats.draw import draw
from splat_slam.splats.table import Scene


def following(snapshot, **changes):
    return replace(snapshot, **{"is_snapshot": False, "sequence": snapshot.sequence + 1, "chunks": (), **changes})


def test_moving_the_anchors_moves_the_whole_map(mapped_room):
    recording, _, saved = mapped_room
    replica, T, pose = (
        Replica(saved.snapshot),
        from_twist(np.array([3, -1, 2, 0.5, 2, -1.0])),
        true_poses(recording)[30],
    )
    before = Renderer(replica).view(pose, recording.camera)
    replica.apply(following(saved.snapshot, anchors={id: T @ each for id, each in saved.snapshot.anchors.items()}))
    after = Renderer(replica).view(T @ pose, recording.camera)
    assert np.abs(after.color - before.color.astype(int)).mean() < 0.05
    assert np.nanmedian(np.abs(after.depth_m - before.depth_m)) < 1e-5


@pytest.mark.parametrize("turn", [0, 0.7, -0.9, 1.3])
def test_a_view_skips_chunks_and_loses_nothing(mapped_room, turn):
    recording, _, saved = mapped_room
    replica, camera = Replica(saved.snapshot), recording.camera.pinhole
    pose = from_twist(np.array([0, 0, 0.5, 0, turn, 0]))
    everything = draw(Scene([replica.table()], invert(pose)[None]), camera, 0.3, "cpu", SERIAL)
    np.testing.assert_allclose(Renderer(replica).planes(pose, camera), everything, atol=0.02)
    assert np.abs(Renderer(replica).planes(pose, camera) - everything).mean() < 1e-5


def test_looking_away_touches_no_chunk_and_shows_nothing(mapped_room):
    recording, _, saved = mapped_room
    replica, away = Replica(saved.snapshot), from_twist(np.array([0, 0, -5, 0, np.pi, 0]))
    assert replica.boxes().in_view(away, recording.camera.pinhole)[0] == []
    view = Renderer(replica).view(away, recording.camera)
    assert np.isnan(view.depth_m).all()
    assert not view.color.any()


@pytest.mark.parametrize("changes", [{"sequence": 10_000}, {"epoch": 77}])
def test_an_update_out_of_turn_is_refused(mapped_room, changes):
    snapshot = mapped_room[2].snapshot
    replica = Replica(snapshot)
    with pytest.raises(MissedUpdateError):
        replica.apply(following(snapshot, removed_chunk_ids=(snapshot.chunks[0].id,), **changes))
    assert len(replica.snapshot().chunks) == len(snapshot.chunks)


def test_a_run_on_the_cpu_does_not_load_torch():
    script = """
import sys
from splat_slam.config.settings import Settings
from splat_slam.slam import warm_up
warm_up(Settings(), "cpu")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
