"""Map files whose checksum is right and whose contents are not. Kernels read raw memory, so none may get through."""

import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from mutations import accepted, damaged_bytes, damaged_text

from splat_slam.backend import Backend
from splat_slam.config.settings import PlanningSettings, Settings
from splat_slam.errors import InputError
from splat_slam.io.map_file import FORMAT, VERSION, load_map, save_map
from splat_slam.io.tensors import write_tensors
from splat_slam.map.saved import SavedSpace
from splat_slam.planning.voxels import SIDE, Voxels
from splat_slam.sensor.codec import encode_png

BRICKS = dict(zip([(0, 0, 0), (-1, 2, 0)], np.random.default_rng(0).integers(0, 3, (2, SIDE, SIDE, SIDE), np.uint8)))
SPACE = SavedSpace(PlanningSettings(), BRICKS, {1: np.eye(4)}, 1, {1: np.ones((3, 4))}, {1: np.eye(4)})


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "good.splatmap"
    save_map(path, replace(load_map(Path(__file__).parents[1] / "data" / "version_2.splatmap"), space=SPACE))
    return path


@pytest.fixture
def tensors(good):
    return safetensors.numpy.load_file(good)


@pytest.fixture
def load(tmp_path, tensors, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)

    def load_with(changes):
        changed = {name: each for name, each in (tensors | changes).items() if each is not None}
        write_tensors(tmp_path / "wrong.splatmap", changed, {"format": FORMAT, "version": str(VERSION)})
        return load_map(tmp_path / "wrong.splatmap")

    return load_with


def as_tensor(data):
    return np.frombuffer(data, np.uint8)


def assert_usable(saved):
    anchors = saved.snapshot.anchors
    assert np.isfinite(saved.trajectory().T_world_camera).all()
    assert all(chunk.count > 0 and chunk.anchor_id in anchors for chunk in saved.snapshot.chunks)
    assert all(np.isfinite(each.blur) and each.pose.in_world(anchors).shape == (4, 4) for each in saved.keyframes)
    if saved.space:
        assert Voxels.of(saved.space.bricks).addresses.ndim == 3
    assert Backend(Settings(), saved=saved).mapper.publish().last_keyframe_id in anchors


def test_the_voxel_layer_comes_back(load):
    space = load({}).space
    for part in "bricks", "fused", "newest_id", "trails", "swept":
        np.testing.assert_equal(getattr(space, part), getattr(SPACE, part))


def test_no_tensor_passes_in_another_shape_or_type(load, tensors):
    for name, tensor in tensors.items():
        other = np.zeros(tensor.shape, np.float32 if tensor.dtype != np.float32 else np.float64)
        wrong = [] if name.endswith(("/color", "/depth")) else [tensor[None], np.ones((), tensor.dtype)]
        wrong += [other] + [tensor.ravel(), tensor.T[1:].T if tensor.ndim > 2 else tensor.T] * (tensor.ndim > 1)
        for each in wrong:
            if each.shape != tensor.shape or each.dtype != tensor.dtype:
                with pytest.raises(InputError, match=r"wrong\.splatmap: damaged"):
                    load({name: each})


def test_a_missing_short_or_altered_tensor_gives_a_usable_map_or_is_refused(load, tensors):
    def changes():
        rng = np.random.default_rng(0)
        for name, tensor in tensors.items():
            yield from ({name: each} for each in (None, tensor[:-1], tensor[:0]))
            values = {"f": [np.nan, np.inf, -1e30, 7], "i": [-1, 0, 99, 2**62]}.get(tensor.dtype.kind, [])
            for value in values if tensor.size else ():
                (altered := tensor.copy()).flat[rng.integers(tensor.size)] = value
                yield {name: altered}

    for saved in accepted(load, changes()):
        assert_usable(saved)


def test_a_damaged_index_gives_a_usable_map_or_is_refused(load, tensors):
    texts = damaged_text(tensors["index"].tobytes(), 200)
    for saved in accepted(load, ({"index": as_tensor(text)} for text in texts)):
        assert_usable(saved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index: index["chunks"][0].update(anchor_id=77), "a chunk names anchor 77"),
        (lambda index: index["chunks"][0].update(id=7777), "chunks/7777 is missing"),
        (lambda index: index["chunks"].append(index["chunks"][0]), "listed twice"),
        (lambda index: index["keyframes"][0].update(anchor_id=77), "pose names anchor 77"),
        (lambda index: index["keyframes"][0].update(velocity=[0, 0]), "velocity"),
        (lambda index: index.update(hosts={1: 2, 2: 1}), "a tie"),
        (lambda index: index.update(last_keyframe_id=77), "last_keyframe_id"),
    ],
)
def test_a_wrong_id_is_named(load, tensors, change, cause):
    change(index := json.loads(tensors["index"].tobytes()))
    with pytest.raises(InputError, match=cause):
        load({"index": as_tensor(json.dumps(index).encode())})


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("keyframes/1/depth", as_tensor(encode_png(np.ones((20, 20), np.uint16)))),
        ("space/keys", np.array([[0, 0, 0], [10**6, 10**6, 0]])),
        ("space/voxels", as_tensor(zlib.compress(bytes(3 * SIDE**3)))),
        ("space/swept", np.array([[9, *np.eye(4).ravel()]])),
    ],
)
def test_parts_that_do_not_fit_together_are_named(load, name, tensor):
    with pytest.raises(InputError, match=f"damaged: {name}"):
        load({name: tensor})


def test_damaged_bytes_give_a_usable_map_or_are_refused(good, tmp_path):
    def load_bytes(data):
        (tmp_path / "damaged").write_bytes(data)
        return load_map(tmp_path / "damaged")

    end = 8 + int.from_bytes((data := good.read_bytes())[:8], "little")
    headers = [*damaged_text(data[8:end], 150), *(data[8:end].replace(b'"U8"', t) for t in (b'"BOOL"', b'"F8_E4M3"'))]
    rewritten = (len(header).to_bytes(8, "little") + header + data[end:] for header in headers)
    for saved in accepted(load_bytes, damaged_bytes(data, 50)) + accepted(load_bytes, rewritten):
        assert_usable(saved)
