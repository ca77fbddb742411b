"""Listening on a port."""

import contextlib
import errno
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from urllib.parse import quote

import uvicorn

from cbir.archive import Archive
from cbir.errors import InputError
from cbir.web.app import create_app

USUAL_PORT = 8765
_LONGEST_HEAD = 256_000
"""An upload's address lists the size of each file of its series."""
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Explorer:
    """A server for an archive. Its port is open at once, and requests wait there until it runs.

    With no `port` it takes the usual one or, if that is taken, any.
    """

    def __init__(
        self, archive: Archive, host: str = "127.0.0.1", port: int | None = None, token: str | None = None
    ) -> None:
        self.token = token or secrets.token_urlsafe(24)
        name = _EVERYWHERE.get(host, host)
        name = f"[{name}]" if ":" in name else name
        app = create_app(archive, self.token, name)
        self._socket = _listen(host, port)
        self.address, self.port = self._socket.getsockname()[:2]
        self.origin = f"http://{name}:{self.port}"
        # An access log would print the token, and the values of filters.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_config=None,
            log_level="error",
            ws="none",
            http="h11",
            h11_max_incomplete_event_size=_LONGEST_HEAD,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def link(self, route: str = "") -> str:
        """The address of a view, such as `/image/ID`."""
        route = route.lstrip("#/")
        return f"{self.origin}/?token={quote(self.token, safe='')}{f'#/{route}' if route else ''}"

    def run(self) -> None:
        """Serve until interrupted."""
        with self._socket:
            self._server.run([self._socket])

    @contextlib.contextmanager
    def in_background(self) -> Iterator["Explorer"]:
        thread = threading.Thread(target=self.run, name="explorer", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._server.should_exit = True
            thread.join()


def _listen(host: str, port: int | None) -> socket.socket:
    # Only if the protocol is named does asyncio switch off Nagle's algorithm, which delays each reply by 40 ms.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, USUAL_PORT if port is None else port))
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from error
        if port is not None:
            raise InputError(f"Port {port} is taken. Give another, or leave out --port.") from error
        return _listen(host, 0)
    return listener
