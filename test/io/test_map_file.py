import errno
import os
import signal
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import plyfile
import pytest
import torch

from splat_slam.config.settings import Settings
from splat_slam.errors import InputError
from splat_slam.evaluation.scores import score_view
from splat_slam.io import map_file
from splat_slam.io.map_file import load_map, save_map
from splat_slam.io.ply import write_splats
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.slam import Slam
from splat_slam.splats.rasterize import rasterize


@pytest.fixture
def path(mapped_room, tmp_path):
    save_map(tmp_path / "map.splatmap", mapped_room[2])
    return tmp_path / "map.splatmap"


def test_a_map_comes_back_whole(mapped_room, path):
    saved, loaded = mapped_room[2], load_map(path)
    assert loaded.camera == saved.camera
    np.testing.assert_array_equal(Replica(loaded.snapshot).table(), Replica(saved.snapshot).table())
    np.testing.assert_array_equal(loaded.trajectory().stamps_ns, saved.trajectory().stamps_ns)
    np.testing.assert_array_equal(loaded.trajectory().T_world_camera, saved.trajectory().T_world_camera)
    assert len(loaded.edges) > len(loaded.keyframes) > 3
    for ours, theirs in zip(saved.edges, loaded.edges, strict=True):
        np.testing.assert_equal(astuple(ours), astuple(theirs))
    for ours, theirs in zip(saved.keyframes, loaded.keyframes, strict=True):
        assert (ours.id, ours.camera, ours.frame.stamp_ns) == (theirs.id, theirs.camera, theirs.frame.stamp_ns)
        np.testing.assert_array_equal(ours.frame.depth, theirs.frame.unpacked().depth)
        np.testing.assert_array_equal(ours.motion.packed(0), theirs.motion.packed(0))
        np.testing.assert_array_equal(loaded.snapshot.anchors[ours.id], saved.snapshot.anchors[ours.id])
        np.testing.assert_array_equal(loaded.corners[ours.id], saved.corners[ours.id])
        assert np.abs(ours.frame.color - theirs.frame.unpacked().color.astype(int)).mean() < 2.5


@pytest.mark.parametrize("version", range(1, map_file.VERSION + 1))
def test_a_file_of_every_format_version_opens(version):
    """Each was written once by the release that brought its version, and is never rewritten."""
    saved = load_map(Path(__file__).parents[1] / "data" / f"version_{version}.splatmap")
    assert (len(saved.poses), len(saved.keyframes), len(saved.held_out_stamps_ns)) == (16, 2, 2)
    for keyframe in saved.keyframes:
        view = Renderer(Replica(saved.snapshot)).view(saved.snapshot.anchors[keyframe.id], saved.camera)
        scores = score_view(view, keyframe.frame.unpacked())
        assert scores.psnr_db > 25
        assert scores.depth_within_2pc > 0.8

    with Slam(saved.camera, Settings(), saved=saved) as slam:
        found = slam.process(saved.keyframes[0].frame.unpacked()).estimate.T_world_camera
        np.testing.assert_allclose(found, saved.snapshot.anchors[saved.keyframes[0].id], atol=0.02)
        assert len(slam.finish().keyframes) == 3


def test_a_kill_while_saving_leaves_the_old_file(path):
    script = f"""
import os, signal
from pathlib import Path
from splat_slam.io import map_file, tensors
saved = map_file.load_map(Path({str(path)!r}))
tensors.PagedTensor.tobytes = lambda _: os.kill(os.getpid(), signal.SIGKILL)
map_file.save_map(Path({str(path)!r}), saved)
"""
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def flip_a_bit(data):
    return data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (flip_a_bit, "checksum"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "not a splat_slam map"),
        (lambda data: data.replace(b"splat_slam map", b"someone else's"), "not a splat_slam map"),
        (lambda data: data.replace(b'"version":"3"', b'"version":"9"'), "version 9.*upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(path, damage, cause):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"map.splatmap: .*{cause}"):
        load_map(path)


def test_a_full_disk_leaves_the_old_file(mapped_room, path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        save_map(path, mapped_room[2])
    assert [(each, each.read_bytes()) for each in path.parent.iterdir()] == [(path, b"old")]


def read_as_a_viewer_would(path):
    vertices = plyfile.PlyData.read(path)["vertex"]

    def columns(*names):
        return torch.from_numpy(np.stack([vertices[name] for name in names], axis=1))

    quats, scales = columns(*(f"rot_{i}" for i in range(4))), columns(*(f"scale_{i}" for i in range(3))).exp()
    coefficients = columns(*(f"f_dc_{i}" for i in range(3)))[:, None]
    return columns("x", "y", "z"), quats, scales, columns("opacity")[:, 0].sigmoid(), coefficients


def test_the_ply_shows_the_same_picture_through_an_independent_reader(mapped_room, tmp_path):
    recording, _, saved = mapped_room
    replica, camera = Replica(saved.snapshot), recording.camera.pinhole
    write_splats(tmp_path / "map.ply", replica)
    drawn = rasterize(*read_as_a_viewer_would(tmp_path / "map.ply"), torch.eye(4), camera, sh_degree=0)
    assert drawn.alpha.mean() > 0.95
    assert np.abs(drawn.channels.numpy() - Renderer(replica).planes(np.eye(4), camera)[:3]).mean() < 1e-5


def test_the_ply_has_the_properties_of_a_real_splat_file(mapped_room, data, tmp_path):
    write_splats(tmp_path / "map.ply", Replica(mapped_room[2].snapshot))
    ours, real = (
        plyfile.PlyData.read(file)["vertex"].data.dtype.descr
        for file in (tmp_path / "map.ply", data / "samples" / "inria_layout_3_splats.ply")
    )
    assert ours == [field for field in real if not field[0].startswith("f_rest_")]
