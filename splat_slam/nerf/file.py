"""The .nerf file: safetensors. docs/nerf.md describes the format."""

import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from splat_slam.arrays import Array
from splat_slam.config.load import describe
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.io.tensors import expect, read_tensors, take, write_tensors
from splat_slam.kernels.memory import aligned_empty
from splat_slam.nerf.encoding import FEATURES, LEVELS, TABLE_SHAPE
from splat_slam.nerf.field import COLOR_SHAPE, DENSITY_SHAPE, Field
from splat_slam.nerf.network import HIDDEN, Network
from splat_slam.nerf.region import MAX_HALF_SIDE, MIN_HALF_SIDE, Region

SUFFIX = ".nerf"
FORMAT, VERSION = "splat_slam radiance field", 1
MAX_CELLS = 2**24  # the kernels index cells with float32
MAX_MAGNITUDE = 1e6  # of a weight or a feature: far above any that training gives, and too little to overflow
ZERO_CODE = 127


class _Index(BaseModel):
    camera: Camera


def save_field(path: Path, field: Field) -> None:
    """The hash grid is rounded to a byte for each feature."""
    steps = np.maximum(np.abs(field.table).max(axis=1, keepdims=True), np.float32(1e-6)) / ZERO_CODE
    tensors = {
        "index": np.frombuffer(_Index(camera=field.camera).model_dump_json().encode(), np.uint8),
        "region/centre": field.region.centre,
        "region/unit_m": np.array([field.region.unit_m]),
        "region/half_sides": field.region.half_sides,
        "coarse/shape": np.array(field.chances.shape, np.int64),
        "coarse/chances": _deflated(field.chances),
        "table/steps": steps,
        "table/codes": _deflated(np.rint(field.table / steps + ZERO_CODE).astype(np.uint8)),
        **{f"density/{name}": layer for name, layer in field.density._asdict().items()},
        **{f"color/{name}": layer for name, layer in field.color._asdict().items()},
    }
    write_tensors(path, {**tensors}, {"format": FORMAT, "version": str(VERSION)})


def load_field(path: Path) -> Field:
    tensors, _ = read_tensors(path, FORMAT, _check, lambda name, tensor: False)
    with blaming(path):
        try:
            index = _Index.model_validate_json(take(tensors, "index", np.uint8, None).tobytes())
        except ValidationError as error:
            raise InputError(f"damaged: its index is wrong at {describe(error)}") from None
        nx, ny, nz = take(tensors, "coarse/shape", np.int64, 3).tolist()
        expect(min(nx, ny, nz) > 0 and nx * ny * nz <= MAX_CELLS, "coarse/shape is out of range")
        chances, table = _inflated(tensors, "coarse/chances", nx, ny, nz), aligned_empty(*TABLE_SHAPE)
        table[:] = _inflated(tensors, "table/codes", *TABLE_SHAPE)
        table -= ZERO_CODE
        table *= _bounded(tensors, "table/steps", LEVELS, 1, FEATURES)
        density, color = _network(tensors, "density", *DENSITY_SHAPE), _network(tensors, "color", *COLOR_SHAPE)
        return Field(index.camera, _region(tensors), chances, table, density, color)


def _check(metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise InputError(f"not a {FORMAT}")
    if (version := metadata.get("version")) != str(VERSION):
        raise InputError(f"has format version {version}, and this release reads {VERSION}; upgrade splat_slam")


def _region(tensors: dict[str, Array]) -> Region:
    unit_m = float(take(tensors, "region/unit_m", np.float64, 1)[0])
    half_sides = take(tensors, "region/half_sides", np.float64, 3)
    expect(unit_m > 0, "region/unit_m is not positive")
    expect(((half_sides >= MIN_HALF_SIDE) & (half_sides <= MAX_HALF_SIDE)).all(), "region/half_sides is out of range")
    return Region(take(tensors, "region/centre", np.float64, 3), unit_m, half_sides)


def _network(tensors: dict[str, Array], name: str, inputs: int, outputs: int) -> Network:
    first = _bounded(tensors, f"{name}/first", inputs, HIDDEN)
    return Network(first, _bounded(tensors, f"{name}/second", HIDDEN, outputs))


def _bounded(tensors: dict[str, Array], name: str, *shape: int) -> Array:
    tensor = take(tensors, name, np.float32, *shape)
    expect(np.abs(tensor).max() <= MAX_MAGNITUDE, f"{name} is out of range")
    return tensor


def _deflated(codes: Array) -> Array:
    return np.frombuffer(zlib.compress(codes.tobytes(), 1), np.uint8)


def _inflated(tensors: dict[str, Array], name: str, *shape: int) -> Array:
    size = int(np.prod(shape))
    try:
        data = zlib.decompressobj().decompress(take(tensors, name, np.uint8, None).tobytes(), size + 1)
    except zlib.error:
        data = b""
    expect(len(data) == size, f"{name} does not unpack to {list(shape)}")
    return np.frombuffer(data, np.uint8).reshape(shape).copy()
