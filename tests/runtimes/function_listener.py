"""A stand-in for the node's function listener, which records requests and answers as it is told."""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG_UP = b""
SILENCE = None


class Received(NamedTuple):
    method: str
    target: str
    headers: HTTPMessage
    body: bytes
    port: int  # The client's, which tells connections apart.


def answer(status=200, body=b"", **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Content_Length": len(content), **headers}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Any\r\n{lines}\r\n".encode() + content


def refusal(status, code, **headers):
    return answer(status, {"error": "the cause", "code": code}, X_Troupe_Error=code, **headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(OSError):
            super().handle()

    def _serve(self):
        listener, length = self.server, int(self.headers["Content-Length"] or 0)
        is_too_large = length > listener.max_body_bytes
        body = b"" if is_too_large else self.rfile.read(length)
        port = self.client_address[1]
        listener.received.append(Received(self.command, self.path, self.headers, body, port))
        reply = listener.answers.popleft() if listener.answers else answer(body="fine")
        if reply is not SILENCE:
            self.wfile.write(reply)
            self.close_connection = reply == HANG_UP or b"Connection: close" in reply
        if is_too_large:
            self.rfile.read()  # As the node does, since a reset could overtake the answer.

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _serve  # noqa: N815


class FunctionListener(ThreadingHTTPServer):
    max_body_bytes = 4 * 1024 * 1024

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.received, self.connections = deque(), [], []
        token, state_token = folder / ".troupe-token", folder / ".fission-state-token"
        token.write_text("secret\n")
        state_token.write_text('{"namespace": "shop", "keyspace": "carts", "token": "scoped"}')
        self.variables = {
            "TROUPE_URL": f"http://127.0.0.1:{self.server_port}",
            "TROUPE_TOKEN_PATH": str(token),
            "FISSION_STATE_URL": f"http://127.0.0.1:{self.server_port}",
            "FISSION_STATE_TOKEN_PATH": str(state_token),
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def expect(self, *answers):
        """Gives the list that the following requests are added to."""
        self.answers, self.received = deque(answers), []
        return self.received

    def hang_up(self):
        while self.connections:
            with suppress(OSError):
                self.connections.pop().shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()
