"""A loopback proxy that stands between the product and a test's own server, and fails on request."""

import contextlib
import socket
import threading

_HINT = b"connection.recv_timeout_seconds"


class Proxy:
    """`mode` is "pass", "refuse" or "hang". The connection that next carries `drop_after` is cut, once it is sent on.

    The server tells clients how long a silence to bear. That is lowered to `patience` seconds.
    """

    def __init__(self, port):
        self.mode, self.drop_after, self.sent = "pass", None, bytearray()
        self._target, self.patience, self._links = port, None, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"bolt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self):
        while self._links:
            _shut(self._links.pop())

    def close(self):
        _shut(self._listener)
        self.drop()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.mode == "refuse":
                    _shut(client)
                    continue
                server = socket.create_connection(("127.0.0.1", self._target))
                self._links += [client, server]
                for ends in ((client, server, True), (server, client, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, upstream):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.mode == "hang":
                    continue
                if upstream:
                    self.sent += data
                    if self.drop_after and self.drop_after in data:
                        self.drop_after = None
                        _shut(source)
                        return sink.sendall(data)
                elif self.patience and (start := data.find(_HINT)) >= 0:
                    data = data[: start + len(_HINT)] + bytes([self.patience]) + data[start + len(_HINT) + 1 :]
                sink.sendall(data)
        _shut(sink)


def _shut(link):
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
    link.close()
