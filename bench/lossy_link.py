"""Two hosts on one machine, joined by a slow link that loses packets. Needs root, vde-switch and vde-wirefilter.

    bench/lossy_link.py [--delay-ms 20] [--loss 0.02] [--first COMMAND] [--second COMMAND]

The hosts are network namespaces with no way out. The run ends with the second host's command. From Python:

    with lossy_link() as (robot, desk):
        subprocess.run([*robot.prefix, "ping", "-c", "3", desk.address])
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = "ip", "nsenter", "unshare", "vde_switch", "wirefilter"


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
        return f"no {', '.join(missing)}: sudo apt install iproute2 vde-switch vde-wirefilter"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, check=False).returncode:
        return "making network namespaces needs root"
    return None


@contextmanager
def lossy_link(delay_ms: float = 20, loss: float = 0.02) -> Iterator[tuple[Host, Host]]:
    """Delays each Ethernet frame, and drops that share of them, in both directions."""
    with ExitStack() as stack:
        hub = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "hub"
        first, second = (stack.enter_context(_host(f"192.0.2.{number}")) for number in (1, 2))
        quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}  # both end when their input does
        first.run("ip tuntap add wire mode tap")
        second.run("ip tuntap add wire mode tap")
        switch = ["vde_switch", "--hub", "--tap", "wire", "--sock", str(hub)]
        stack.enter_context(_process([*first.prefix, *switch], **quiet))
        deadline = time.monotonic() + 10
        while not (hub / "ctl").exists():
            if time.monotonic() > deadline:
                raise RuntimeError("vde_switch did not start")
            time.sleep(0.02)
        wire = ["wirefilter", "-v", f"{hub}:tap://wire", "-d", str(delay_ms), "-l", str(100 * loss)]
        stack.enter_context(_process([*second.prefix, *wire], **quiet))
        for host in first, second:
            host.run("ip link set wire up txqueuelen 10000")  # so that a burst loses no more than was asked
            host.run(f"ip address add {host.address}/24 dev wire")
            host.run("ip route add 224.0.0.0/4 dev wire")
        # Fast DDS ignores an interface that is not yet running.
        while not all("state UP" in host.run("ip link show wire") for host in (first, second)):
            if time.monotonic() > deadline:
                raise RuntimeError("the link did not come up")
            time.sleep(0.05)
        yield first, second


@contextmanager
def _host(address: str) -> Iterator[Host]:
    # With its own /dev/shm, or DDS would go around the link.
    script = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo && exec cat"
    command = ["unshare", "--net", "--mount", "sh", "-c", script]
    with _process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            raise RuntimeError("could not make a network namespace")
        yield Host(holder.pid, address)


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
    arguments = parser.parse_args()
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
