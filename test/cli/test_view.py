import base64
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import cv2
import numpy as np
import pytest
from command import COMMAND, refusal
from websockets.sync.client import connect

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.io.map_file import load_map
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica

MAP = Path(__file__).parents[1] / "data" / "version_2.splatmap"
NAME = "<img src=x id=injected> **a** [b](c) {1+1}"
CHROMIUM = shutil.which("chromium")
FLAGS = (
    *("--headless", "--no-sandbox", "--no-first-run", "--disable-dev-shm-usage", "--enable-unsafe-swiftshader"),
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-port=0"),
)
WIDTH, HEIGHT = 640, 360  # viser lays a narrower page out for a phone
PATIENCE_S = 60


def eventually(probe):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return result


@contextmanager
def viewer(map_file):
    """The process and its port. The port that it is asked for is taken."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = *COMMAND, "view", map_file, "--port", str(taken.getsockname()[1])
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                line = process.stdout.readline()
                found = re.search(r"http://127\.0\.0\.1:(\d+)", line)
                assert found, line
                yield process, int(found[1])
            finally:
                process.kill()


class Page:
    """A tab, driven over the DevTools protocol."""

    def __init__(self, connection):
        self._connection, self._ids, self._session, self.requested = connection, itertools.count(), {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Emulation.setDeviceMetricsOverride", width=WIDTH, height=HEIGHT, deviceScaleFactor=1, mobile=False)
        self.call("Network.enable")

    def call(self, method, **params):
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params, **self._session}))
        while (message := json.loads(self._connection.recv(PATIENCE_S))).get("id") != number:
            if message.get("method") == "Network.requestWillBeSent":
                self.requested.append(message["params"]["request"]["url"])
        return message["result"]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression)["result"].get("value")

    def toggle(self, label):
        found = f"[...document.querySelectorAll('label')].find(each => each.innerText == '{label}')"
        eventually(lambda: self.evaluate(f"{found}.click(), true"))  # the panel comes piece by piece

    def screenshot(self):
        png = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


@contextmanager
def browser(profile):
    command, port_file = (CHROMIUM, *FLAGS, f"--user-data-dir={profile}"), profile / "DevToolsActivePort"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            port, path = eventually(lambda: port_file.exists() and port_file.read_text().split())
            with (
                socket.create_connection(("127.0.0.1", int(port))) as direct,  # past any proxy in the environment
                connect(f"ws://127.0.0.1:{port}{path}", sock=direct, max_size=None) as connection,
            ):
                yield Page(connection)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def first_view(saved):
    """What our own renderer draws from the first keyframe, at the page's size."""
    keyframe = saved.keyframes[0]
    focal = keyframe.camera.pinhole.fy * HEIGHT / keyframe.camera.pinhole.height
    camera = Camera(Pinhole(WIDTH, HEIGHT, focal, focal, (WIDTH - 1) / 2, (HEIGHT - 1) / 2))
    return Renderer(Replica(saved.snapshot)).view(saved.snapshot.anchors[keyframe.id], camera)


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_page_draws_the_gaussians_and_shows_the_name_as_text(tmp_path):
    map_file = shutil.copy(MAP, tmp_path / os.fsdecode(NAME.encode() + b"\xff"))
    expected = first_view(load_map(MAP))
    solid = expected.opacity > 0.9
    solid[: HEIGHT // 2] = False  # under the panel and viser's notices

    def difference():
        return np.abs(page.screenshot()[solid].astype(int) - expected.color[solid]).mean()

    with viewer(map_file) as (process, port), browser(tmp_path / "profile") as page:
        page.call("Page.navigate", url=f"http://127.0.0.1:{port}")
        eventually(lambda: "Look from" in (page.evaluate("document.body.innerText") or ""))
        eventually(lambda: NAME in page.evaluate("document.body.innerText"))
        assert page.evaluate("document.querySelectorAll('#injected, [class*=icon-share]').length") == 0
        page.toggle("Trajectory")
        page.toggle("Keyframes")
        eventually(lambda: difference() < 5)
        page.toggle("Gaussians")
        eventually(lambda: difference() > 50)
        assert all(url.startswith((f"http://127.0.0.1:{port}/", "data:", "blob:")) for url in page.requested)
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE_S), process.stdout.read()) == (0, "")


def listening_addresses(port):
    """As Linux writes them."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1].split(":")[0] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"}


def test_only_this_computer_and_the_viewers_own_page_are_served():
    def status(path="/", **headers):
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            response.read()
            return response.status

    with viewer(MAP) as (process, port):
        assert listening_addresses(port) == {"0100007F"}
        assert status() == status(Host="localhost:9000", Origin="http://localhost:9000") == 200  # as through ssh -L
        assert status(Upgrade="websocket", Origin="http://other.invalid") == 403
        assert status(Upgrade="websocket", Host="other.invalid", Origin="http://other.invalid") == 403
        assert status("/?websocket=ws://other.invalid") == 403
        process.terminate()
        assert (process.wait(PATIENCE_S), process.stdout.read()) == (0, "")


def test_a_bad_file_or_host_gives_one_line():
    assert "not a" in refusal("view", __file__)
    assert "cannot listen on 'a..b'" in refusal("view", MAP, "--host", "a..b")
