import mmap
import os
import time
from pathlib import Path

import pytest
from rclpy.utilities import get_rmw_implementation_identifier
from robot import Robot
from splat_slam.msg import Status

from splat_slam.ros.dead_ports import BLOCKED_S, free_blocked_ports, owned_memory


@pytest.mark.skipif("fastrtps" not in get_rmw_implementation_identifier(), reason="only Fast DDS has these ports")
def test_a_killed_node_leaves_no_memory_behind_and_the_next_keeps_off_its_ports(rig):
    def start():
        child = rig.start("tracking_node")
        assert Robot(rig).connect().play([0]) == [Status.GOOD]
        return child, set(owned_memory(child.pid))

    first, files = start()
    ports = {each for each in files if "_port" in each.name}
    assert set() < ports < files
    first.kill()
    rig.wait_for(lambda: all(each.is_dir() for each in ports) and not any(each.exists() for each in files - ports))
    assert not any(Path(f"{each}_el").exists() for each in files)

    second, next_files = start()
    assert not next_files & files
    second.terminate()
    assert second.wait(60) == 0
    assert not any(each.is_dir() for each in next_files)


def test_a_port_stays_blocked_while_it_is_fresh_or_still_written_to():
    fresh, written_to, _ = ports = [Path(f"/dev/shm/fasttest{os.getpid()}_port{number}") for number in range(3)]
    written_to.write_bytes(b"0")
    with written_to.open("r+b") as file, mmap.mmap(file.fileno(), 1):
        written_to.unlink()
        try:
            for port in ports:
                port.mkdir()
                os.utime(port, (0, time.time() - (0 if port == fresh else 2 * BLOCKED_S)))
            free_blocked_ports()
            assert [port.exists() for port in ports] == [True, True, False]
        finally:
            for port in filter(Path.exists, ports):
                port.rmdir()
