"""Reads the vertices of any PLY file, a block at a time."""

import itertools
import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError

MAX_HEADER_BYTES, MAX_LINE_BYTES, BLOCK_BYTES = 1 << 20, 1 << 16, 1 << 22
BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "i1": "char int8",
    "u1": "uchar uint8",
    "i2": "short int16",
    "u2": "ushort uint16",
    "i4": "int int32",
    "u4": "uint uint32",
    "f2": "half float16",
    "f4": "float float32",
    "f8": "double float64",
}
TYPES = {name: code for code, names in _TYPES.items() for name in names.split()}
LIST = "list"


class Element(NamedTuple):
    rows: int
    properties: dict[str, str]
    """numpy's code for each, or LIST."""


class PlyReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._byte_order = file, ""
        self.elements: dict[str, Element] = {}
        self.comments: list[str] = []
        self._read_header()

    def vertices(self) -> Iterator[Array]:
        """Blocks of records. A file too short for its count is refused by this call, before any is read."""
        names = list(self.elements)
        *before, vertex = (self.elements[name] for name in names[: names.index("vertex") + 1])
        skipped = [self._least_bytes(element) for element in before if element.rows]
        left = os.fstat(self._file.fileno()).st_size - self._file.tell() + (not self._byte_order)  # no last line end
        if sum(skipped) + self._least_bytes(vertex) > left:
            raise InputError(f"cut short: too small for the {vertex.rows:,} vertices that its header announces")
        if self._byte_order:
            self._file.seek(sum(skipped), os.SEEK_CUR)
        lines = filter(bytes.strip, iter(lambda: self._file.readline(MAX_LINE_BYTES), b""))
        return self._blocks(vertex, itertools.islice(lines, sum(element.rows for element in before), None))

    def _blocks(self, vertex: Element, lines: Iterator[bytes]) -> Iterator[Array]:
        record = self._record(vertex)
        for first in range(0, vertex.rows, step := BLOCK_BYTES // record.itemsize):
            count = min(step, vertex.rows - first)
            if self._byte_order:
                block = np.fromfile(self._file, record, count)
            else:
                block = _parse(list(itertools.islice(lines, count)), record, first)
            if len(block) < count:
                raise InputError(f"cut short: holds {first + len(block):,} of its {vertex.rows:,} vertices")
            yield block

    def _record(self, element: Element) -> np.dtype:
        if LIST in element.properties.values():
            raise InputError("has a list among or before its vertices' properties, which is not supported")
        order = self._byte_order
        return np.dtype([(name, order + code if order else "f8") for name, code in element.properties.items()])

    def _least_bytes(self, element: Element) -> int:
        return element.rows * (self._record(element).itemsize if self._byte_order else 2 * len(element.properties) or 1)

    def _read_header(self) -> None:
        if self._file.readline(16).decode("utf-8-sig", "replace").strip() != "ply":
            raise InputError("not a PLY file")
        properties: dict[str, str] | None = None
        has_format = False
        while self._file.tell() < MAX_HEADER_BYTES and (line := self._file.readline(MAX_LINE_BYTES)):
            match (text := line.decode(errors="replace")).split():
                case ["end_header"] if has_format:
                    return
                case ["format", name, _] if name in BYTE_ORDERS:
                    self._byte_order, has_format = BYTE_ORDERS[name], True
                case ["comment" | "obj_info", *words]:
                    self.comments.append(" ".join(words))
                case ["element", name, rows] if rows.isdecimal() and len(rows) < 20 and name not in self.elements:
                    self.elements[name] = Element(int(rows), properties := {})
                case ["property", "list", _, _, name] if properties is not None and name not in properties:
                    properties[name] = LIST
                case ["property", kind, name] if properties is not None and name not in properties and kind in TYPES:
                    properties[name] = TYPES[kind]
                case [_, *_]:
                    raise InputError(f"its header has the unexpected line {text.strip()!r:.80}")
        raise InputError("its header has no end")


def _parse(lines: list[bytes], record: np.dtype, first: int) -> Array:
    try:
        return np.loadtxt(lines, record, comments=None, ndmin=1, encoding="ascii") if lines else np.empty(0, record)
    except ValueError as error:
        cause = str(error).splitlines()[0].partition("; use `usecols`")[0]
        raise InputError(f"cannot read the vertices after the first {first:,}: {cause:.200}") from None
