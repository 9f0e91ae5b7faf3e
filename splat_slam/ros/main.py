"""Runs one executable's nodes until they finish, fail or are told to stop."""

import importlib
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from splat_slam.errors import InputError
from splat_slam.process import catch_stop_signals, claim_process
from splat_slam.ros.dead_ports import blocking_ports_if_killed, free_blocked_ports

# Each is imported only by the executables that run it, so that only the mapper pays for torch.
NODES = {"tracking": "TrackingNode", "mapping": "MappingNode", "render": "RenderNode", "play": "PlayNode"}
COMPOSED = "tracking", "mapping", "render"
GIL_SWITCH_S = 0.0005  # Python's default of 5 ms would let a busy thread hold up a pose


def main(executable: str) -> int:
    stop = catch_stop_signals()
    claim_process()
    sys.setswitchinterval(GIL_SWITCH_S)
    free_blocked_ports()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _run(COMPOSED if executable == "slam_node" else (executable.removesuffix("_node"),), stop)
    except InputError as error:
        print(f"{executable}: {error}", file=sys.stderr)
        return 1
    finally:
        rclpy.try_shutdown()
    return 0


def _run(names: tuple[str, ...], stop: threading.Event) -> None:
    kinds = [getattr(importlib.import_module(f"splat_slam.ros.{name}_node"), NODES[name]) for name in names]
    nodes, executors = [kind(stop) for kind in kinds], []
    for node in nodes:
        executors.append(SingleThreadedExecutor())
        executors[-1].add_node(node)

    def spin(executor: SingleThreadedExecutor) -> None:
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.1)

    def stop_after(function: Callable[..., None], *arguments: object) -> None:
        try:
            function(*arguments)
        finally:
            stop.set()

    works = [work for node in nodes for work in node.tasks()]
    with blocking_ports_if_killed(), ThreadPoolExecutor(len(nodes) + len(works)) as threads:
        tasks = [threads.submit(stop_after, spin, executor) for executor in executors]
        tasks += [threads.submit(stop_after, work) for work in works]
        while not stop.is_set():  # a signal that lands on another thread is handled only when this one wakes
            time.sleep(0.05)
    for node, executor in zip(nodes, executors):
        executor.shutdown()
        node.destroy_node()
    for task in tasks:
        task.result()
