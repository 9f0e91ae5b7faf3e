"""Builds settings from the layers that users give."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from splat_slam.config.settings import Settings
from splat_slam.errors import InputError

Kind = TypeVar("Kind", bound=Settings)


def declared(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting under its dotted name."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from declared(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def build_settings(*layers: Mapping[str, Any]) -> Settings:
    return build(Settings, *layers)


def build(kind: type[Kind], *layers: Mapping[str, Any]) -> Kind:
    """Each layer overrides those before it. Its keys may be nested, dotted or both."""
    names = [name for name, _ in declared(kind)]
    nested: dict[str, Any] = {}
    for name, value in (item for layer in layers for item in _flatten(layer)):
        if name not in names:
            if value is None and any(each.startswith(f"{name}.") for each in names):
                continue  # a section with all its lines commented out
            similar = [each for each in names if each.endswith(f".{name}")] or difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {similar[0]}?" if similar else "docs/settings.md lists them all"
            raise InputError(f"unknown setting {name!r}; {hint}")
        section, _, key = name.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[key] = value
    try:
        return kind.model_validate(nested)
    except ValidationError as error:
        raise InputError(f"bad setting {describe(error)}") from None


def describe(error: ValidationError) -> str:
    """The first fault, in one line."""
    fault = error.errors()[0]
    given = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r:.60}"
    return f"{'.'.join(map(str, fault['loc']))}{given}: {fault['msg'].removeprefix('Value error, ')}"


def _flatten(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
