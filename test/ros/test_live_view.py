"""The live view's use of time, on a clock that only drawing moves."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np

from splat_slam.config.nodes import NodeSettings, ViewSettings
from splat_slam.map.replica import Replica
from splat_slam.map.update import MapUpdate
from splat_slam.map.view import View
from splat_slam.ros import live_view


def test_a_slow_view_leaves_time_for_requests_and_is_not_drawn_twice(monkeypatch):
    clock = SimpleNamespace(now=0.0, draws=0)
    monkeypatch.setattr(live_view, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def draw(*_):
        clock.now, clock.draws = clock.now + 2, clock.draws + 1
        return View(np.zeros((16, 16, 3), np.uint8), *np.zeros((2, 16, 16), np.float32))

    node, replica = Mock(settings=NodeSettings(view=ViewSettings(width=16, height=16)), now_ns=int), Replica()
    view = live_view.LiveView(node, Mock(), replica, np.eye(4))
    view.publish_if_due(draw, "")
    assert (clock.draws, view.due_in_s()) == (1, 4)

    published = node.create_publisher.return_value.publish
    clock.now, before = 10.0, published.call_count
    view.publish_if_due(draw, "")
    assert (clock.draws, published.call_count) == (1, 2 * before)

    clock.now += 1
    replica.apply(MapUpdate.empty(1))
    view.publish_if_due(draw, "")
    assert clock.draws == 2
