import json
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from command import COMMAND, refusal, splat_slam
from scenes import room

from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import open_drawable
from splat_slam.datasets.subject import open_subject
from splat_slam.errors import InputError
from splat_slam.evaluation.results import FRAGMENTS, NAMES
from splat_slam.io.map_file import load_map, save_map
from splat_slam.io.output import free_place

BRIEF = "--minutes", 0.05  # a busy computer may take no step in it, and must still write a whole result


@pytest.fixture
def given(mapped_room, tmp_path):
    _, frames, saved = mapped_room
    unused = sorted({each.stamp_ns for each in frames[:20]} - {each.frame.stamp_ns for each in saved.keyframes})
    save_map(tmp_path / "given.splatmap", replace(saved, held_out_stamps_ns=unused[-2:]))
    return tmp_path / "given.splatmap"


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder, size = tmp_path_factory.mktemp("photographs"), ("width=96", "height=72", "frames=8")
    splat_slam("generate", "--colmap", "--out", folder, *(f"--set=scene.{each}" for each in size))
    return folder


def test_a_map_gives_what_a_run_writes_and_its_held_out_views(given, room_folder, tmp_path):
    before, out = given.read_bytes(), tmp_path / "out"
    splat_slam("refine", given, "--out", out, "--holdout", "--recording", room_folder, *BRIEF)
    assert {each.name for each in out.iterdir()} == set(NAMES) - {FRAGMENTS}
    metrics, refined = json.loads((out / "metrics.json").read_text()), load_map(out / "map.splatmap")
    assert (metrics["views"], metrics["frames"], metrics["interrupted"]) == (2, 60, False)
    assert metrics["psnr_db"] > 22 and metrics["ate_cm"] < 0.5
    assert len(list(out.glob("views/*/*.png"))) == 4
    assert np.loadtxt(out / "trajectory.txt").shape == (60, 8)
    assert len(refined.keyframes) == len(load_map(given).keyframes)
    assert given.read_bytes() == before


def test_ctrl_c_keeps_a_whole_map(given, tmp_path):
    with subprocess.Popen([*COMMAND, "refine", given, "--out", tmp_path / "out"], stdout=subprocess.PIPE) as process:
        assert b"Ctrl-C keeps" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"Stopped early" in process.stdout.read()
    assert process.returncode == 130
    view = open_drawable(tmp_path / "out" / "map.splatmap").view(np.eye(4), room()[0].camera)
    assert np.isfinite(view.depth_m).mean() > 0.95


@pytest.mark.parametrize(("model", "name"), [("splats", "map.splatmap"), ("nerf", "map.nerf")])
def test_photographs_give_a_model_that_can_be_drawn(photographs, tmp_path, model, name):
    splat_slam("refine", photographs, "--out", tmp_path, "--model", model, "--holdout", *BRIEF)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["views"], metrics["frames"], metrics["keyframes"]) == (1, 8, 7)
    assert "psnr_raw_db" in metrics and "depth_median_cm" not in metrics
    drawable = open_drawable(tmp_path / name)
    assert drawable.view(np.eye(4), drawable.camera).color.shape == (72, 96, 3)


def test_what_cannot_be_refined_is_refused(given, mapped_room, photographs, tmp_path):
    assert "minutes" in refusal("refine", given, "--out", tmp_path / "out", "--minutes", "nan")
    save_map(whole := tmp_path / "whole.splatmap", mapped_room[2])
    save_map(bare := tmp_path / "bare.splatmap", replace(mapped_room[2], keyframes=[], corners={}))
    assert "holds no keyframes" in refusal("export", bare, "--mesh", tmp_path / "mesh.ply")
    for path, holdout, recording, cause in [
        (whole, True, None, "no held-out frames"),
        (bare, False, None, "no keyframes"),
        (tmp_path, False, None, "name the map in it"),
        (tmp_path / "other.ply", False, None, "holds no keyframes"),
        (photographs, False, tmp_path, "--recording goes with a map"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_subject(path, holdout, recording, Settings())


def test_a_result_that_appeared_meanwhile_is_not_replaced(given, tmp_path):
    assert free_place(tmp_path, [given.name], overwrite=False).parent == tmp_path
    assert free_place(tmp_path, [given.name], overwrite=True) == free_place(tmp_path, ["new"], False) == tmp_path
