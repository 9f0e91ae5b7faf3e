import json

import cv2
import numpy as np
import pytest
from command import refusal, splat_slam

from splat_slam.io.map_file import load_map, save_map
from splat_slam.sensor.frame import MASKED

SMALL = "--set", "scene.width=320", "--set", "scene.height=240"


@pytest.fixture
def given(mapped_room, tmp_path):
    save_map(tmp_path / "map.splatmap", mapped_room[2])
    return tmp_path / "map.splatmap"


def test_localising_writes_this_runs_poses_and_no_map(given, room_folder):
    before = given.read_bytes()
    splat_slam("run", room_folder, "--out", given.parent, "--map", given, "--localize", "--holdout")
    metrics = json.loads((given.parent / "metrics.json").read_text())
    assert (metrics["lost_frames"], metrics["relocalizations"], metrics["views"]) == (0, 1, 2)
    assert metrics["ate_cm"] < 0.2
    assert np.loadtxt(given.parent / "trajectory.txt").shape == (20, 8)
    assert given.read_bytes() == before


def test_a_map_is_continued_into_a_new_file(given, tmp_path):
    assert "already exists" in refusal("run", "--out", tmp_path, "--map", given)
    splat_slam("run", "--out", tmp_path / "out", "--map", given, *SMALL, "--set", "scene.frames=120")
    old, new = load_map(given), load_map(tmp_path / "out" / "map.splatmap")
    assert len(new.keyframes) > len(old.keyframes) + 3
    assert not new.snapshot.fragments


def test_another_place_is_refused_or_becomes_a_fragment(given, tmp_path):
    elsewhere = (
        "run",
        "--out",
        tmp_path / "out",
        "--map",
        given,
        *SMALL,
        "--set",
        "scene.frames=45",
        "--set",
        "scene.seed=1",
    )
    assert "no frame was recognised" in refusal(*elsewhere, "--localize")
    assert "never joined" in splat_slam(*elsewhere).stdout
    (fragment,) = (tmp_path / "out" / "fragments").iterdir()
    assert 10 < len(np.loadtxt(fragment)) < 20
    assert not [line for line in (tmp_path / "out" / "trajectory.txt").read_text().splitlines() if line[0] != "#"]


def test_bad_options_are_named(tmp_path):
    assert "needs a --map" in refusal("run", "--out", tmp_path, "--localize")
    assert "nothing: No such file" in refusal("run", "--out", tmp_path, "--map", tmp_path / "nothing")
    assert "arm.png: No such file" in refusal("run", "--out", tmp_path, "--set", "input.mask_file=arm.png")


def test_a_mask_file_is_honoured(room_folder, tmp_path):
    mask = np.zeros((240, 320), np.uint8)
    mask[150:, :100] = 1
    cv2.imwrite(str(tmp_path / "arm.png"), mask)
    splat_slam("run", room_folder, "--out", tmp_path, "--set", f"input.mask_file={tmp_path / 'arm.png'}")
    for keyframe in load_map(tmp_path / "map.splatmap").keyframes:
        np.testing.assert_array_equal(keyframe.frame.unpacked().depth == MASKED, mask)
