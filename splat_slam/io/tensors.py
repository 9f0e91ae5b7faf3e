"""safetensors files with a checksum, written and read one tensor at a time so that none need fit in memory."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors

from splat_slam.arrays import Array
from splat_slam.errors import InputError, blaming
from splat_slam.io.files import replacing
from splat_slam.io.trajectory import are_rigid
from splat_slam.paging import Blob

TYPE_NAMES = {"uint8": "U8", "int64": "I64", "float32": "F32", "float64": "F64"}


class PagedTensor:
    def __init__(self, data: Blob, dtype: type = np.uint8, rows: tuple[int, ...] = ()) -> None:
        """`rows` is its shape but for the last axis."""
        self.data, self.dtype, self.nbytes = data, np.dtype(dtype), len(data)
        self.shape = *rows, self.nbytes // self.dtype.itemsize // int(np.prod(rows))

    def tobytes(self) -> bytes:
        return self.data.read()


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"damaged: {fault}")


def take(tensors: dict[str, Array], name: str, dtype: type, *shape: int | None) -> Array:
    """A checksum does not say that the writer was right, and kernels trust shapes. None stands for any length."""
    expect(name in tensors, f"{name} is missing")
    tensor = tensors[name]
    fits = tensor.ndim == len(shape) and all(wanted in (None, side) for wanted, side in zip(shape, tensor.shape))
    expect(fits and tensor.dtype == dtype, f"{name} cannot be {tensor.dtype} {list(tensor.shape)}")
    expect(np.isfinite(tensor).all(), f"{name} holds a number that is not finite")
    return tensor


def take_poses(tensors: dict[str, Array], name: str, *shape: int) -> Array:
    expect(are_rigid(poses := take(tensors, name, np.float64, *shape, 4, 4)), f"{name} holds what is not a pose")
    return poses


def write_tensors(path: Path, tensors: dict[str, Array | PagedTensor], metadata: dict[str, str]) -> None:
    """The library's own writer needs the whole file in memory."""
    entries, offset, digest = {}, 0, hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        span, offset = (offset, offset + tensor.nbytes), offset + tensor.nbytes
        entries[name] = {"dtype": TYPE_NAMES[tensor.dtype.name], "shape": tensor.shape, "data_offsets": span}

    def header() -> bytes:
        fields = {"__metadata__": {**metadata, "sha256": digest.hexdigest()}, **entries}
        return len(text := json.dumps(fields, separators=(",", ":")).encode()).to_bytes(8, "little") + text

    with replacing(path) as file:
        file.write(header())
        for name in entries:
            file.write(data := tensors[name].tobytes())
            digest.update(name.encode() + data)
        file.seek(0)
        file.write(header())


def read_tensors(
    path: Path, kind: str, check: Callable[[dict[str, str]], None], is_bulky: Callable[[str, Array], bool]
) -> tuple[dict[str, Array], dict[str, Blob]]:
    """The small tensors, and the bytes of the bulky ones. `check` sees the metadata first."""
    small, bulky, digest = {}, {}, hashlib.sha256()
    with blaming(path):
        path.open("rb").close()  # for the system's own word on a missing file or a folder
        try:
            with safetensors.safe_open(path, "numpy") as file:
                check(metadata := file.metadata() or {})
                for name in sorted(file.keys()):
                    if file.get_slice(name).get_dtype() not in TYPE_NAMES.values():
                        raise InputError(f"damaged: {name!r:.60} has a type that no {kind} holds")
                    digest.update(name.encode() + (data := (tensor := file.get_tensor(name)).tobytes()))
                    if is_bulky(name, tensor):
                        bulky[name] = Blob(data)
                    else:
                        small[name] = tensor
        except (safetensors.SafetensorError, ValueError):  # the second for a shape that numpy cannot make
            raise InputError(f"not a {kind}, or cut short") from None
        if digest.hexdigest() != metadata.get("sha256"):
            raise InputError("damaged: its contents do not match its checksum")
    return small, bulky
