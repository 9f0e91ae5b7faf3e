"""Reading and writing files, with errors that name the file."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from splat_slam.errors import InputError, blaming

MAX_TEXT_BYTES = 256 << 20
MAX_YAML_BYTES = 1 << 20


def read_yaml(path: Path) -> dict[str, Any]:
    with blaming(path):
        try:
            contents = yaml.safe_load(_read_bytes(path, MAX_YAML_BYTES))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:  # as a bad tag gives
            raise InputError("not valid YAML: " + " ".join(str(error).split())) from None
        if not isinstance(contents, dict | None):
            raise InputError("expected lines of the form `name: value`")
        return contents or {}


def read_json(path: Path) -> Any:
    with blaming(path):
        try:
            return json.loads(_read_bytes(path, MAX_YAML_BYTES))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None


def read_rows(path: Path, columns: int) -> Iterator[tuple[str, list[str]]]:
    """The place and the fields of each line but blanks, comments and headings. The last field may hold spaces."""
    with blaming(path):
        try:
            text = _read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
    in_heading = True
    for number, line in enumerate(text.splitlines(), start=1):
        line = line.strip().rstrip(",;")
        if line and not line.lstrip('"').startswith("#"):
            if in_heading := in_heading and not re.search(r"\d", line):
                continue
            fields = [field.strip('"') for field in re.split(r"\s*[,;]\s*|\s+", line, maxsplit=columns - 1)]
            if len(fields) != columns:
                raise InputError(f"{path}, line {number}: expected {columns} fields and found {len(fields)}")
            yield f"{path}, line {number}", fields


def write_atomically(path: Path, contents: bytes) -> None:
    with replacing(path) as file:
        file.write(contents)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A crash or a full disk leaves the old file whole."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise InputError(f"larger than the limit of {limit >> 20} MB")
    return path.read_bytes()
