import subprocess
import sys
from pathlib import Path

import pytest

from splat_slam.cli.settings import gather_settings
from splat_slam.config.load import build_settings, declared
from splat_slam.errors import InputError

ROOT = Path(__file__).parents[2]


def test_set_overrides_the_file_which_overrides_the_defaults(tmp_path):
    (tmp_path / "c.yaml").write_text("sensor:\n  max_depth_m: 4\n  min_depth_m: 0.3\nscene:\nmapping.final_steps: 1\n")
    settings = gather_settings(tmp_path / "c.yaml", ["sensor.max_depth_m = 5.5", "scene.noise=true", "threads=null"])
    assert (settings.sensor.min_depth_m, settings.sensor.max_depth_m, settings.mapping.final_steps) == (0.3, 5.5, 1)
    assert (settings.scene.noise, settings.threads, settings.scene.frames) == (True, None, None)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ({"sensor.max_dept_m": 1}, "did you mean sensor.max_depth_m"),
        ({"seed": 1}, "did you mean scene.seed"),
        ({"zzz": 1}, "unknown setting 'zzz'"),
        ({"sensor": 3}, "unknown setting 'sensor'"),
        ({"mapping": {"final_steps": -1}}, "mapping.final_steps = -1"),
        ({"sensor.max_depth_m": "nan"}, "finite"),
        ({"sensor.min_depth_m": 9}, "less than max_depth_m"),
    ],
)
def test_a_bad_setting_is_named(layer, cause):
    with pytest.raises(InputError, match=cause):
        build_settings(layer)


def test_the_reference_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "scripts" / "settings_page.py"], encoding="utf-8")
    assert all(f"`{name}`" in page and field.description for name, field in declared())
    assert (ROOT / "docs" / "settings.md").read_text("utf-8") == page, "run `make docs`"
