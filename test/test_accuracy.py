"""Whole runs with the default settings."""

import json

import pytest
from command import splat_slam


def run(out, *recording):
    splat_slam("run", *recording, "--out", out, "--holdout")
    return json.loads((out / "metrics.json").read_text())


def test_the_generated_room(tmp_path):
    metrics = run(tmp_path)
    assert (metrics["frames"], metrics["lost_frames"]) == (300, 0)
    assert metrics["ate_cm"] <= 0.15
    assert metrics["psnr_db"] >= 30


@pytest.mark.parametrize(
    ("name", "frames", "ate_cm", "psnr_db", "depth_within_2pc"),
    [("freiburg1_desk", 596, 1.1, 21.0, 0.80), ("freiburg1_xyz_15hz", 399, 0.85, 23.0, 0.86)],
)
def test_a_real_recording(data, tmp_path, name, frames, ate_cm, psnr_db, depth_within_2pc):
    metrics = run(tmp_path, data / name)
    assert (metrics["frames"], metrics["lost_frames"]) == (frames, 0)
    assert metrics["ate_cm"] <= ate_cm
    assert metrics["psnr_db"] >= psnr_db
    assert metrics["depth_within_2pc"] >= depth_within_2pc
