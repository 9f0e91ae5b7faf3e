import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from command import COMMAND, contents, refusal, splat_slam
from numba.core.caching import UserProvidedCacheLocator

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.io.calibration import Calibration, write_calibration
from splat_slam.io.map_file import load_map
from splat_slam.kernels.compiler import CACHE_FOLDER

ROOT = Path(__file__).parents[2]
FILES = {
    "trajectory.txt",
    "trajectory_live.txt",
    "map.splatmap",
    "map.ply",
    "config.yaml",
    "metrics.json",
    "report.html",
}
SMALL_ROOM = "--set", "scene.width=160", "--set", "scene.height=120"
AWKWARD_NAME = "<b onclick=x>[bold]récording & co"


@pytest.fixture(scope="module")
def result(room_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    recording = shutil.copytree(room_folder, folder / AWKWARD_NAME)
    printed = splat_slam("run", recording, "--out", folder / "out", "--holdout", "--device", "cpu").stdout
    return folder / "out", printed


def test_run_writes_everything(result):
    out, printed = result
    assert {path.name for path in out.iterdir()} == {*FILES, "views"}
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["frames"], metrics["views"], metrics["lost_frames"]) == (20, 2, 0)
    assert min(metrics["fps"], metrics["gaussians"], metrics["peak_memory_mb"]) > 0
    assert metrics["ate_cm"] < 0.1
    assert np.loadtxt(out / "trajectory.txt").shape == np.loadtxt(out / "trajectory_live.txt").shape == (20, 8)
    assert AWKWARD_NAME in printed
    assert str(out / "report.html") in printed


def test_held_out_frames_never_reach_the_map(room_folder, tmp_path):
    every_frame_a_keyframe = "--set", "tracking.keyframe_spacing=0.0001"
    splat_slam("run", room_folder, "--out", tmp_path, "--holdout", *every_frame_a_keyframe)
    saved = load_map(tmp_path / "map.splatmap")
    assert saved.held_out_stamps_ns == [1_166_667_000, 1_500_000_000]
    assert saved.snapshot.last_keyframe_id == 18
    assert all(not np.allclose(saved.poses[stamp].T_anchor_camera, np.eye(4)) for stamp in saved.held_out_stamps_ns)


def test_the_report_stands_alone_and_keeps_names_as_text(result):
    page = (result[0] / "report.html").read_text("utf-8")
    sources = re.findall(r'(?:src|href)="(.{5})', page)
    assert sources == ["data:"] * (2 + 4 * 2)
    assert "&lt;b onclick=x&gt;[bold]récording &amp; co" in page
    assert "<b onclick" not in page


def test_the_same_result_with_other_threads_preloading_and_no_ground_truth(result, room_folder, tmp_path):
    recording = shutil.copytree(room_folder, tmp_path / "in", ignore=shutil.ignore_patterns("groundtruth.txt"))
    options = "--holdout", "--preload", "--device", "cpu", "--config", result[0] / "config.yaml", "--set", "threads=3"
    splat_slam("run", recording, "--out", tmp_path, *options)
    for name in "trajectory.txt", "map.ply":
        assert (tmp_path / name).read_bytes() == (result[0] / name).read_bytes()


def test_render_gives_the_runs_own_views(result, tmp_path):
    out = result[0]
    arguments = "render", out / "map.splatmap", "--poses", out / "trajectory.txt", "--out", tmp_path
    splat_slam(*arguments)
    assert len(contents(tmp_path)) == 40
    for name in contents(out / "views"):
        ours, theirs = (cv2.imread(folder / name, cv2.IMREAD_UNCHANGED) for folder in (tmp_path, out / "views"))
        assert ours.dtype == (np.uint16 if name.parent.name == "depth" else np.uint8)
        assert np.abs(ours - theirs.astype(int)).mean() < 0.01
    assert "already exists" in refusal(*arguments)


def test_render_takes_another_camera(result, room_folder, tmp_path):
    write_calibration(tmp_path / "c.yaml", Calibration(Camera(Pinhole(101, 75, 262.5, 262.5, 49.5, 37.5))))
    first = next(line for line in (result[0] / "trajectory.txt").read_text().splitlines() if line[0] != "#")
    (tmp_path / "poses.txt").write_text(f"7 {first.split(maxsplit=1)[1]}")
    options = "--poses", tmp_path / "poses.txt", "--camera", tmp_path / "c.yaml", "--out", tmp_path
    splat_slam("render", result[0] / "map.splatmap", *options)
    depth_mm = cv2.imread(tmp_path / "depth" / "7.000000.png", cv2.IMREAD_UNCHANGED)
    true_mm = cv2.imread(room_folder / "depth" / "1.000000.png", cv2.IMREAD_UNCHANGED)[82:157, 110:211] / 5
    assert np.median(np.abs(depth_mm - true_mm)) < 25


def test_results_are_replaced_only_when_asked(result, room_folder, tmp_path):
    out = shutil.copytree(result[0], tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "--overwrite" in refusal("run", room_folder, "--out", out)
    assert "not a folder" in refusal("run", room_folder, "--out", out / "notes.txt")
    broken = shutil.copytree(room_folder, tmp_path / "broken")
    (broken / "rgb" / "1.400000.png").write_bytes(b"not an image")
    assert "1.400000.png: not a readable image" in refusal("run", broken, "--out", out, "--overwrite")
    (partial,) = out.glob("partial-*")
    assert len(load_map(partial / "map.splatmap").poses) == 12
    shutil.rmtree(partial)
    assert contents(out) == before

    splat_slam("run", "--out", out, "--overwrite", "--set", "scene.frames=3", *SMALL_ROOM)
    assert {path.name for path in out.iterdir()} == {*FILES, "notes.txt"}
    assert len(np.loadtxt(out / "trajectory.txt")) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nowhere"], "nowhere: no such folder"),
        (["run", "--set", "mapping.step=3"], "unknown setting 'mapping.step'"),
        (["run", "--set", "threads"], "KEY=VALUE"),
        (["run", "--config", "nothing.yaml"], "nothing.yaml: No such file"),
        (["render", "map", "--poses", "nothing.txt"], "nothing.txt: No such file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, arguments, cause):
    assert cause in refusal(*arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_bad_option_gets_one_line():
    assert "--out" in refusal("run", status=2)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_is_refused_where_there_is_none(room_folder, tmp_path):
    assert "CUDA was asked for, but" in refusal("run", room_folder, "--out", tmp_path, "--device", "cuda")
    assert re.search(r"Device +cpu \(Numba\), because", splat_slam("doctor").stdout)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_saves_its_work(tmp_path, stop):
    command = [*COMMAND, "run", "--out", tmp_path, "--set", "scene.frames=100000", *SMALL_ROOM]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "100000 frames" in process.stdout.readline()
        for _ in range(2):
            time.sleep(0.5)
            process.send_signal(stop)
        assert process.wait(timeout=60) == 130
    assert json.loads((tmp_path / "metrics.json").read_text())["interrupted"]
    assert len(load_map(tmp_path / "map.splatmap").poses) == len(np.loadtxt(tmp_path / "trajectory.txt", ndmin=2))


def test_a_generated_recording_can_be_run(tmp_path):
    splat_slam("generate", "--out", tmp_path / "in", "--set", "scene.frames=4", *SMALL_ROOM)
    assert "Trajectory error" in splat_slam("run", tmp_path / "in", "--out", tmp_path / "out").stdout


def share_kernels(site, cache):
    """Numba files kernels under their source's path, so it would compile them all again for a copy."""
    for package in (ROOT / "splat_slam").rglob("__init__.py"):
        ours, theirs = map(
            UserProvidedCacheLocator.get_suitable_cache_subpath, (package, site / package.relative_to(ROOT))
        )
        for folder in CACHE_FOLDER.glob(f"*/{ours}"):
            shutil.copytree(folder, cache / CACHE_FOLDER.name / folder.parent.name / theirs)


def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in "splat_slam", "requirements":
        shutil.copytree(ROOT / name, source / name)
    for name in "setup.py", "pyproject.toml":
        shutil.copy(ROOT / name, source)
    install = "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site", source
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    shutil.rmtree(source)
    share_kernels(tmp_path / "site", tmp_path / "cache")
    variables = {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    options = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
    where = subprocess.check_output([sys.executable, "-c", "import splat_slam; print(splat_slam.__file__)"], **options)
    assert where.startswith(str(tmp_path))
    subprocess.check_output(
        ["site/bin/splat-slam", "run", "--out", "out", "--set", "scene.frames=3", *SMALL_ROOM], **options
    )
    assert {path.name for path in (tmp_path / "out").iterdir()} == FILES
