import importlib.util
import itertools

import pytest

_numbers = itertools.count()


def pytest_pycollect_makemodule():
    if importlib.util.find_spec("rclpy") is None:
        pytest.skip("needs ROS; run the tests through `make test`")


@pytest.fixture(scope="session")
def new_rig(tmp_path_factory):
    from splat_slam.ros.rig import Rig, keep_to_this_computer

    keep_to_this_computer()
    return lambda: Rig(tmp_path_factory.mktemp("rig"), f"/robot{next(_numbers)}", report_period_s=0.1, quality=0.33)


@pytest.fixture
def rig(new_rig):
    with new_rig() as rig:
        yield rig
