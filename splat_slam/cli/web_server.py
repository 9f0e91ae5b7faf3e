"""A viser server that only its own page can use."""

import errno
import io
import ipaddress
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from splat_slam.errors import InputError

PORTS_TRIED, LAST_PORT = 100, 65535

Responder = Callable[[ServerConnection, Request], Response | None]


class _UnsharedServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any client may ask for a public tunnel, whether or not the button is shown."""


def listen(host: str, port: int) -> socket.socket:
    """On the first free port from `port` on. Left to itself, viser waits for ever on an address it cannot have."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        for candidate in range(port, min(port + PORTS_TRIED, LAST_PORT + 1)):
            try:
                return socket.create_server((address[0], candidate, *address[2:]), family=family)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}, port {port}: {error}") from None
    raise InputError(f"port {port} and those after it are taken; choose another --port")


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(address).is_unspecified:
        return f"http://{socket.gethostname()}:{port}"
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@contextmanager
def serving(listener: socket.socket) -> Iterator[viser.ViserServer]:
    is_local = is_loopback(listener.getsockname()[0])

    def guarded_serve(handler: Any, _host: str, _port: int, *, process_request: Responder, **options: Any) -> serve:
        return serve(handler, sock=listener, process_request=partial(_screen, process_request, is_local), **options)

    # viser has no argument for a socket, for a check of requests, or for leaving out its banners.
    with patch("websockets.asyncio.server.serve", guarded_serve), redirect_stdout(io.StringIO()):
        server = _UnsharedServer(*listener.getsockname()[:2], verbose=False)
    try:
        server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def _screen(respond: Responder, is_local: bool, connection: ServerConnection, request: Request) -> Response | None:
    """Browsers let every site open a websocket to this computer, so loopback alone keeps none of them out."""
    host = request.headers.get("Host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if is_local and not is_loopback(name):  # a site can point a name of its own at 127.0.0.1
        reason = "Open this page as localhost, or by the address that was printed."
    elif request.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
        reason = "Other sites may not read the map."
    elif "?" in request.path:  # a query can make viser's page take scripts from another server
        reason = "Open this page without the part from '?' on."
    else:
        return respond(connection, request)
    return connection.respond(HTTPStatus.FORBIDDEN, reason)
