"""Settings from --config and --set."""

from pathlib import Path

from splat_slam.config.load import build_settings
from splat_slam.config.settings import Settings
from splat_slam.errors import InputError, blaming
from splat_slam.io.files import read_yaml


def gather_settings(config: Path | None, assignments: list[str] | None) -> Settings:
    from_file = read_yaml(config) if config else {}
    if config:
        with blaming(config):
            build_settings(from_file)
    return build_settings(from_file, parse_assignments(assignments or []))


def parse_assignments(assignments: list[str]) -> dict[str, str | None]:
    return dict(map(_parse, assignments))


def _parse(assignment: str) -> tuple[str, str | None]:
    name, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
    return name, None if value == "null" else value
