from pathlib import Path

import pytest
import yaml

from splat_slam.config.load import build
from splat_slam.config.nodes import NodeSettings

CONFIG = Path(__file__).parents[2] / "config"


def parameters(name):
    return yaml.safe_load((CONFIG / name).read_text())["/**"]["ros__parameters"]


def leaves(values, settings):
    for name, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value, getattr(settings, name))
        else:
            yield name, value, getattr(settings, name)


def test_the_default_file_holds_the_declared_defaults():
    for name, written, declared in leaves(parameters("default.yaml"), NodeSettings()):
        assert (name, written, type(written)) == (name, declared, type(declared))  # ROS tells 30 from 30.0


@pytest.mark.parametrize("name", sorted(path.name for path in CONFIG.glob("*.yaml") if path.stem != "nav2"))
def test_the_nodes_accept_every_file(name):
    values = parameters(name)
    assert all(written == taken for _, written, taken in leaves(values, build(NodeSettings, values)))
