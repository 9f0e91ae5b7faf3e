"""Two hosts on one machine, joined by a slow link that loses packets. Needs root and iproute2.

    bench/lossy_link.py [--delay-ms 20] [--loss 0.02] [--first COMMAND] [--second COMMAND]

The hosts are network namespaces with no way out. The run ends with the second host's command. From Python:

    with lossy_link() as (robot, desk):
        subprocess.run([*robot.prefix, "ping", "-c", "3", desk.address])
"""

import argparse
import fcntl
import os
import random
import select
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = "ip", "nsenter", "unshare"
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000  # from linux/if_tun.h


@dataclass(frozen=True)
class Host:
    pid: int
    address: str

    @property
    def prefix(self) -> list[str]:
        """Goes before a command to run it on this host. The command keeps the process id, so signals reach it."""
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={Path.cwd()}"]
        return [*enter, "env", "-u", "ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"]

    def run(self, command: str) -> str:
        return subprocess.check_output([*self.prefix, *command.split()], text=True)

    def sent(self) -> int:
        """Bytes sent over the link so far."""
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return sum(int(line.partition(":")[2].split()[8]) for line in lines if line.strip().startswith("wire"))


def why_not() -> str | None:
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"no {', '.join(missing)}: sudo apt install iproute2"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, check=False).returncode:
        return "making network namespaces needs root"
    if not os.access("/dev/net/tun", os.W_OK):
        return "no /dev/net/tun"
    return None


@contextmanager
def lossy_link(delay_ms: float = 20, loss: float = 0.02) -> Iterator[tuple[Host, Host]]:
    """Delays each Ethernet frame, and drops that share of them, in both directions."""
    with ExitStack() as stack:
        first, second = (stack.enter_context(_host(f"192.0.2.{number}")) for number in (1, 2))
        options = f"--delay-ms {delay_ms} --loss {loss} --relay {first.pid} {second.pid}".split()
        stack.enter_context(_started(["unshare", "--net", sys.executable, __file__, *options]))
        for host in first, second:
            host.run("ip link set wire addrgenmode none")  # no IPv6 chatter in the byte count
            host.run("ip link set wire up txqueuelen 10000")  # so that a burst loses no more than was asked
            host.run(f"ip address add {host.address}/24 dev wire")
            host.run("ip route add 224.0.0.0/4 dev wire")
        # Fast DDS ignores an interface that is not yet running.
        deadline = time.monotonic() + 10
        while any("state DOWN" in host.run("ip link show wire") for host in (first, second)):
            if time.monotonic() > deadline:
                raise RuntimeError("the link did not come up")
            time.sleep(0.05)
        yield first, second


@contextmanager
def _host(address: str) -> Iterator[Host]:
    # With its own /dev/shm, or DDS would go around the link.
    script = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo && exec cat"
    with _started(["unshare", "--net", "--mount", "sh", "-c", script]) as holder:
        yield Host(holder.pid, address)


def _relay(pids: list[int], delay_s: float, loss: float) -> None:
    """The wire. Not every kernel has netem, and a VDE switch drops half of a burst on top of the loss asked for."""
    ends = [os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK) for _ in pids]
    for end, pid in zip(ends, pids):
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH22x", b"wire", IFF_TAP | IFF_NO_PI))
        subprocess.run(["ip", "link", "set", "wire", "netns", str(pid)], check=True)
    print(flush=True)
    other_end = dict(zip(ends, reversed(ends)))
    in_flight: deque[tuple[float, int, bytes]] = deque()
    while True:
        wait_s = max(0, in_flight[0][0] - time.monotonic()) if in_flight else None
        for end in select.select([0, *ends], [], [], wait_s)[0]:
            if end == 0:
                return
            with suppress(BlockingIOError):
                while frame := os.read(end, 2048):
                    if random.random() >= loss:
                        in_flight.append((time.monotonic() + delay_s, other_end[end], frame))
        while in_flight and in_flight[0][0] <= time.monotonic():
            with suppress(OSError):  # that end is down
                os.write(*in_flight.popleft()[1:])


@contextmanager
def _started(command: list[str]) -> Iterator[subprocess.Popen]:
    """For a helper that prints a line once it is ready. It ends with its input, and so with this process."""
    with _process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"could not run {shlex.join(command)}")
        yield process


@contextmanager
def _process(command: list[str], stdin: int | None = None, stdout: int | None = None) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, start_new_session=True) as process:
        try:
            yield process
        finally:
            for each in signal.SIGTERM, signal.SIGKILL:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, each)
                    process.wait(5)


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--delay-ms", type=float, default=20, help="each way")
    parser.add_argument("--loss", type=float, default=0.02, help="the share of packets lost, each way")
    parser.add_argument("--first", default="true", metavar="COMMAND", help="runs on 192.0.2.1")
    parser.add_argument("--second", default="ping -c 200 -i 0.02 -q 192.0.2.1", metavar="COMMAND", help="on 192.0.2.2")
    parser.add_argument("--relay", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.relay:
        _relay(arguments.relay, arguments.delay_ms / 1000, arguments.loss)
        return 0
    if reason := why_not():
        return reason
    with (
        lossy_link(arguments.delay_ms, arguments.loss) as (first, second),
        _process([*first.prefix, *shlex.split(arguments.first)]),
        _process([*second.prefix, *shlex.split(arguments.second)]) as last,
    ):
        status = last.wait()
        print(f"The first host sent {first.sent() / 1e6:.2f} MB, and the second {second.sent() / 1e6:.2f} MB.")
    return status


if __name__ == "__main__":
    sys.exit(main())
