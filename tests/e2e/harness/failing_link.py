"""A way to a node's admin listener that breaks down in the middle of a command."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from harness.background import InBackground
from harness.node import Node


class FailingLink(InBackground, ThreadingTCPServer):
    """Loses the answer to the write with the number `last_write`, and all that follows it."""

    def __init__(self, node: Node, last_write: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self._server = self
        url = f"http://127.0.0.1:{self.server_address[1]}"
        self.cli_settings = {"TROUPE_SERVER": url, "TROUPE_TOKEN": node.token}
        self.upstream = "127.0.0.1", urlsplit(node.admin_url).port
        self.writes_left = last_write


class _Relay(BaseRequestHandler):
    """The CLI opens a connection for each request."""

    server: FailingLink

    def handle(self) -> None:
        if self.server.writes_left <= 0:
            return
        start = self.request.recv(65536)
        if start.startswith((b"POST", b"PUT", b"PATCH")) and b"dryRun" not in start.split()[1]:
            self.server.writes_left -= 1
        with socket.create_connection(self.server.upstream) as node, suppress(OSError):
            node.sendall(start)
            while True:
                source = select.select([self.request, node], [], [])[0][0]
                piece = source.recv(65536)
                if not piece or (source is node and self.server.writes_left <= 0):
                    return
                (self.request if source is node else node).sendall(piece)
