"""Other tools' files are written here by plyfile."""

import io
from dataclasses import replace

import numpy as np
import pytest
from mutations import accepted, damaged_bytes, damaged_text
from plyfile import PlyData, PlyElement
from scipy.special import expit

from splat_slam.datasets.drawable import open_drawable, open_map, open_splats
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import from_twist
from splat_slam.io import ply_reader
from splat_slam.io.ply import write_mesh, write_splats
from splat_slam.io.splat_file import BASE_NAMES
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.map.update import Chunk, MapUpdate
from splat_slam.splats import harmonics
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT, ROWS, rows

CAMERA = Camera(Pinhole(96, 64, 70.0, 71.0, 48.0, 32.0))


def columns(count=12, degree=0, seed=0):
    rng = np.random.default_rng(seed)
    names = *BASE_NAMES, *(f"f_rest_{number}" for number in range(3 * harmonics.term_count(degree)))
    return {name: np.float32(rng.uniform(-1, 1, count) - 3 * name.startswith("scale")) for name in names}


def encoded(values, kind="f4", before=(), after=(), **form):
    vertex = PlyElement.describe(np.rec.fromarrays(values.values(), [(name, kind) for name in values]), "vertex")
    PlyData([*before, vertex, *after], **form).write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "splats.ply").write_bytes(data)
        return open_splats(tmp_path / "splats.ply")

    return read


@pytest.mark.parametrize("seed", range(40))
def test_every_form_of_a_file_gives_the_same_gaussians(read, seed, monkeypatch):
    rng, degree = np.random.default_rng(seed), seed % 5
    monkeypatch.setattr(ply_reader, "BLOCK_BYTES", 2000)
    values = columns(degree=degree, seed=seed)
    extra = values | dict.fromkeys(rng.choice(["nx", "filter_3D", "red"], rng.integers(3)).tolist(), values["x"])
    cameras = PlyElement.describe(np.zeros(2, [("focal", "f8"), ("id", "u1")]), "camera")
    faces = PlyElement.describe(np.zeros(2, [("vertex_indices", "i4", 3)]), "face")
    is_text = rng.random() < 0.4
    data = encoded(
        {name: extra[name] for name in rng.permutation(list(extra)).tolist()},
        rng.choice(["f4", "f8"]),
        [cameras][: rng.integers(2)],
        [faces][: rng.integers(2)],
        text=is_text,
        byte_order=rng.choice(["<", ">"]),
        comments=["made by end_header"],
    )
    if rng.random() < 0.5:
        data = data.replace(b"\n", b"\r\n", -1 if is_text else data.partition(b"\nend_header")[0].count(b"\n") + 2)
    splats = read(data)
    table = splats.replica.table()
    assert (len(table), splats.camera, splats.notes) == (rows(min(degree, 3)), None, ())

    def given(*names):
        return np.array([values[name] for name in names])

    quaternions, color = given("rot_0", "rot_1", "rot_2", "rot_3"), given("f_dc_0", "f_dc_1", "f_dc_2")
    assert np.array_equal(table[MEAN], given("x", "y", "z"))
    assert np.array_equal(table[LOG_SCALE.start : LOGIT.stop], given("scale_0", "scale_1", "scale_2", "opacity"))
    assert np.allclose(table[QUAT], quaternions / np.linalg.norm(quaternions, axis=0), atol=1e-6)
    assert np.allclose(table[COLOR], 0.5 + 0.28209479 * color, atol=1e-6)
    if degree:
        by_channel = given(*list(values)[ROWS:]).reshape(3, -1, 12)[:, :15]
        assert np.array_equal(table[ROWS:].reshape(-1, 3, 12), by_channel.transpose(1, 0, 2))


def test_odd_numbers_are_mended_or_left_out(read):
    values = columns(10, degree=1)
    values["opacity"][:2], values["scale_1"][2] = (np.inf, -np.inf), -np.inf
    for name in "rot_0", "rot_1", "rot_2", "rot_3":
        values[name][3:5] *= 0, 1e-30
    values["x"][5], values["f_rest_8"][6], values["scale_0"][7], values["rot_2"][8] = np.nan, np.nan, 90, np.inf
    splats = read(encoded(values))
    table = splats.replica.table()
    assert np.array_equal(table[0], values["x"][[0, 1, 2, 3, 4, 9]])
    assert "Left out 4 " in splats.notes[0]
    assert np.allclose(expit(table[LOGIT][0, :2]), (1, 0))
    assert np.isfinite(table).all()
    assert np.allclose(np.linalg.norm(table[QUAT], axis=0), 1)


def test_the_discs_of_2dgs_are_flat(read):
    values = columns()
    del values["scale_2"]
    sizes = np.exp(read(encoded(values)).replica.table()[LOG_SCALE])
    assert (sizes[2] < 0.002 * sizes[:2]).all()


def test_far_flung_splats_share_few_chunks(read):
    values = columns(7000)
    assert len(read(encoded(values | {"x": values["x"] * 9e7})).replica.chunks()) == 2


def test_another_tools_splats_are_drawn_over_black_even_after_an_export(read, tmp_path):
    """Half opaque, at the image's centre. Seen along z, only the second term counts."""
    values = {name: np.zeros(1) for name in columns(degree=1)} | {"z": [4.0], "rot_0": [3.0], "f_rest_4": [0.5]}
    splats = read(encoded(values))
    write_splats(tmp_path / "again.PLY", splats.replica, splats.camera)
    for name in "splats.ply", "again.PLY":
        color = open_drawable(tmp_path / name).view(np.eye(4), CAMERA).color[32, 48]
        assert np.allclose(color, 0.5 * 255 * np.array([0.5, 0.5 + 0.5 * 0.4886, 0.5]), atol=1)


@pytest.mark.parametrize("degree", [0, 3])
def test_our_own_export_gives_the_same_picture(tmp_path, degree):
    rng = np.random.default_rng(degree)
    anchors = {id: from_twist(rng.normal(size=6) * (0.2, 0.2, 0.2, 1.5, 1.5, 1.5)) for id in (1, 2, 3)}
    tables = rng.uniform(-1, 1, (3, rows(degree), 2500)).astype(np.float32)
    tables[:, LOG_SCALE] -= 4
    tables[:, COLOR], tables[:, ROWS:] = tables[:, COLOR] / 2 + 0.5, tables[:, ROWS:] / 4
    chunks = tuple(Chunk.pack(id, 0, id, table) for id, table in zip(anchors, tables))
    replica = Replica(replace(MapUpdate.empty(0), anchors=anchors, chunks=chunks, color_gain=np.array([1.1, 1, 0.8])))
    camera = replace(CAMERA, distortion=(0.1, -0.05, 0.0, 0.0, 0.0))
    write_splats(tmp_path / "map.ply", replica, camera)
    assert (tmp_path / "map.ply").read_bytes().split(b"\n")[2] == b"element vertex 7500"
    assert len(PlyData.read(tmp_path / "map.ply")["vertex"].properties) == rows(degree) + 3

    opened = open_drawable(tmp_path / "map.ply")
    assert opened.camera == camera
    pose = opened.splats.overview().T_world_camera
    before, after = Renderer(replica).view(pose, camera), opened.view(pose, camera)
    assert (before.opacity > 0.5).mean() > 0.3
    assert np.mean((before.color - after.color.astype(float)) ** 2) < 255**2 * 10 ** (-50 / 10)


def test_the_reference_layout_is_written_back_as_it_came(data, tmp_path):
    sample = data / "samples" / "inria_layout_3_splats.ply"
    write_splats(tmp_path / "again.ply", open_splats(sample).replica)
    given, written = (PlyData.read(path)["vertex"].data for path in (sample, tmp_path / "again.ply"))
    assert given.dtype == written.dtype
    for name in given.dtype.names:
        assert name.startswith(("n", "rot")) or np.allclose(given[name], written[name], atol=1e-5)


def without(name, degree=0):
    return encoded({key: value for key, value in columns(degree=degree).items() if key != name})


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not a PLY"),
        (b"ply\nformat ascii 1.0\n", "no end"),
        (encoded({"packed_position": [1], "packed_rotation": [1]}, "u4"), "compressed"),
        (without("opacity"), "lack the properties opacity"),
        (without("f_rest_3", degree=2), "23 f_rest"),
        (encoded(columns(), "i2"), "not a float"),
        (encoded(columns(0)), "no splats"),
        (encoded(columns())[:-1], "cut short"),
        (encoded(columns(), text=True).replace(b"vertex 12", b"vertex 13"), "12 of its 13"),
        (encoded(columns()).replace(b"vertex 12", b"vertex 9999999999999999"), "cut short"),
        (encoded(columns()).replace(b"vertex 12", b"vertex -12"), "unexpected line"),
        (encoded(columns(), comments=["splat_slam camera {}"]), "does not hold a camera"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(read, data, reason):
    with pytest.raises(InputError, match=f"splats.ply: .*{reason}"):
        read(data)


def test_other_kinds_of_file_are_named(tmp_path):
    for faces, kind in (None, "a plain point cloud"), (np.array([[0, 1, 2]]), "a mesh"):
        write_mesh(tmp_path / "a.ply", np.eye(3), np.eye(3, dtype=np.uint8), faces)
        with pytest.raises(InputError, match=kind):
            open_splats(tmp_path / "a.ply")
    with pytest.raises(InputError, match="a NeRF holds no Gaussians"):
        open_splats(tmp_path / "a.nerf")
    with pytest.raises(InputError, match="no keyframes or free space, which --map needs"):
        open_map(tmp_path / "a.ply", "--map")


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_can_be_drawn(read, tmp_path):
    write_splats(tmp_path / "ours.ply", read(encoded(columns(4, degree=1))).replica, CAMERA)
    binary, text = (tmp_path / "ours.ply").read_bytes(), encoded(columns(4), text=True)
    for splats in accepted(read, [*damaged_bytes(binary, 200), *damaged_text(binary, 200), *damaged_text(text, 200)]):
        assert np.isfinite(splats.replica.table()).all()
        view = Renderer(splats.replica).view(splats.overview().T_world_camera, CAMERA)
        assert np.isfinite(view.opacity).all()
