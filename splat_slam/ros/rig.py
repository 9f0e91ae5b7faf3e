"""Starts the nodes as child processes and talks to them, for the demo, the benchmarks and the tests."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from splat_slam.ros.entry import apply_profile

Value = TypeVar("Value")

FREE_DOMAINS = range(70, 102)
FIRST_PORT, PORTS_PER_DOMAIN = 7400, 250  # from the RTPS specification
EXIT_S = 10.0


def keep_to_this_computer() -> None:
    """Call before the first rig. It also picks a domain that no other run is in."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(_claim_domain()[0]))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ.pop("ROS_STATIC_PEERS", None)


@cache
def _claim_domain() -> tuple[int, socket.socket]:
    """By binding the last of its ports, which DDS would need only for a 120th process, until this process ends."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    for turn in range(len(FREE_DOMAINS)):
        domain = FREE_DOMAINS[(os.getpid() + turn) % len(FREE_DOMAINS)]
        with suppress(OSError):
            claim.bind(("127.0.0.1", FIRST_PORT + PORTS_PER_DOMAIN * (domain + 1) - 1))
            return domain, claim
    sys.exit(f"other runs hold every ROS domain from {FREE_DOMAINS[0]} to {FREE_DOMAINS[-1]}")


class Rig:
    """Use it in a `with` block. Each child's output goes to a file in `folder`, and its maps to `folder`/maps."""

    def __init__(self, folder: Path, namespace: str = "/splat_slam", **parameters: object) -> None:
        """The `parameters` go to every child."""
        prefix = Path(shutil.which("tracking_node") or sys.exit("the nodes are not on PATH")).parents[2]
        apply_profile(prefix / "share" / "splat_slam" / "config" / "fastdds.xml")
        if not rclpy.ok():
            rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.namespace, self.node = folder, namespace, rclpy.create_node("rig", namespace=namespace)
        self._parameters = {"map_folder": str(folder / "maps"), **parameters}
        self.children: list[subprocess.Popen[bytes]] = []
        self._health: dict[str, dict[str, str]] = {}
        self._clients: dict[str, Any] = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._hear_health, 100)
        self._executor, self._closing = SingleThreadedExecutor(), threading.Event()
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def start(
        self,
        executable: str,
        parameters: dict[str, Any] | None = None,
        name: str = "",
        prefix: Sequence[str] = (),
        remaps: dict[str, str] | None = None,
    ) -> subprocess.Popen[bytes]:
        """`prefix` is a command to run it under."""
        stem = self.folder / f"{len(self.children)}_{executable}"
        parameters = self._parameters | (parameters or {})
        stem.with_suffix(".yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}", "--params-file", str(stem.with_suffix(".yaml"))]
        arguments += ["-r", f"__node:={name}"] if name else []
        arguments += [word for old, new in (remaps or {}).items() for word in ("-r", f"{old}:={new}")]
        with stem.with_suffix(".log").open("wb") as log:
            environment = {**os.environ, "ROS_LOG_DIR": str(self.folder / "ros_log")}
            self.children.append(
                subprocess.Popen([*prefix, executable, *arguments], stdout=log, stderr=log, env=environment)
            )
        return self.children[-1]

    def log(self, child: subprocess.Popen[bytes]) -> str:
        return next(self.folder.glob(f"{self.children.index(child)}_*.log")).read_text()

    def health(self, node: str) -> dict[str, str]:
        """The node's last diagnostics: its counters, and its `message`."""
        return self._health.get(f"{self.namespace}/{node}", {})

    def record(self, kind: Any, topic: str, qos: Any = 1000) -> list[Any]:
        """A list that the topic's messages go on being added to."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def client(self, kind: Any, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        self.wait_for(self._clients[service].service_is_ready, f"the service {service}")
        return self._clients[service]

    def call(self, kind: Any, service: str, timeout_s: float = 60.0, **fields: Any) -> Any:
        future, done = self.client(kind, service).call_async(kind.Request(**fields)), threading.Event()
        future.add_done_callback(lambda _: done.set())
        if not done.wait(timeout_s):
            raise TimeoutError(f"{service} did not answer\n{self._logs()}")
        return future.result()

    def wait_for(self, condition: Callable[[], Value], what: str = "a condition", timeout_s: float = 60.0) -> Value:
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}\n{self._logs()}")
            time.sleep(0.005)
        return value

    def wait_until_settled(self, *replicas: str, timeout_s: float = 60.0) -> None:
        """Until the mapper rests, and the named nodes hold the version that it does."""

        def version(node: str) -> tuple[str | None, ...]:
            return tuple(self.health(node).get(key) for key in ("map epoch", "map version"))

        self._health.pop(f"{self.namespace}/mapping", None)
        self.wait_for(
            lambda: (
                self.health("mapping").get("settled") == "True"
                and all(version(each) == version("mapping") for each in replicas)
            ),
            "the map to settle",
            timeout_s,
        )

    def _logs(self) -> str:
        return "".join(map(self.log, self.children))

    def _hear_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            self._health[status.name] = {"message": status.message, **{each.key: each.value for each in status.values}}

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.05)

    def __enter__(self) -> Rig:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children:
            child.send_signal(signal.SIGINT)
        for child in self.children:
            try:
                child.wait(EXIT_S)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        self._closing.set()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
