import fcntl
import mmap
import os
import subprocess
import sys
from pathlib import Path

HOLDER = "from splat_slam.ros.dead_ports import *; hold_dead_ports(); print(); import sys; sys.stdin.read()"


def is_locked(path):
    with path.open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_only_a_dead_port_that_is_still_written_to_is_held():
    ports = [Path(f"/dev/shm/fasttest{os.getpid()}_port{number}") for number in (1, 2)]
    locks = [Path(f"{port}_el") for port in ports]
    try:
        for path in *ports, *locks:
            path.write_bytes(b"0")
        with (
            ports[0].open("r+b") as file,
            mmap.mmap(file.fileno(), 1),
            subprocess.Popen([sys.executable, "-uc", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
        ):
            holder.stdout.readline()
            assert list(map(is_locked, locks)) == [True, False]
    finally:
        for path in *ports, *locks:
            path.unlink()
