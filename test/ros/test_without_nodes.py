"""The player's timing and the doctor's reasoning, with no node started."""

from collections import Counter, defaultdict
from dataclasses import replace
from unittest.mock import Mock

import pytest

from splat_slam.config.nodes import NodeSettings
from splat_slam.ros.doctor import Diagnosis
from splat_slam.ros.doctor_survey import Heard, Survey
from splat_slam.ros.play_node import MAX_PAUSE_S, PlayNode
from splat_slam.sensor.sample import sample_frames
from splat_slam.sensor.stream import Topics


def test_the_player_sends_no_zero_stamp_and_does_not_sit_out_a_leap_of_the_clock():
    (base,), stamps_ns = sample_frames(1), [0, 10**18]
    node = Mock(settings=NodeSettings(), _clock_publisher=None, **{"stop.wait.return_value": False})
    node._recording.stamps_ns, node._recording.notes = stamps_ns, {}
    node._recording.read = lambda index: replace(base, stamp_ns=stamps_ns[index], depth_stamp_ns=stamps_ns[index])
    PlayNode.work(node)
    played = [call.args[0] for call in node._camera.publish.call_args_list]
    assert [(each.stamp_ns, each.depth_stamp_ns) for each in played] == [(1, 1), (10**18, 10**18)]
    assert max(call.args[0] for call in node.stop.wait.call_args_list) <= MAX_PAUSE_S


@pytest.mark.parametrize(("tf_mode", "is_named"), [("both", True), ("map_to_odom", True), ("external", False)])
def test_the_doctor_names_a_rival_for_map_to_odom(tf_mode, is_named):
    topics = Topics("/color", "/depth", "/camera_info", "/camera_info")
    found = Survey({}, topics, [], [], defaultdict(Heard), Counter(), parents={"odom": "map"})
    findings = Diagnosis(found, NodeSettings(tf_mode=tf_mode)).findings
    assert any("'map' -> 'odom' is published already" in each.text for each in findings) == is_named
