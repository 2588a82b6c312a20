"""Wires the Go runtime together, and serves until a function is loaded."""

import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NoReturn
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_go.executable import find_executable
from troupe_go.function_process import FunctionProcess
from troupe_runtime.http_server import HttpServer
from troupe_runtime.process import SIGNAL_CHECK_SECONDS, open_listener, prepare_process
from troupe_runtime.protocol import LoadRequest, Runtime, answer_text

DEFAULT_ENTRY_POINT = "Handler"


class _Server(HttpServer):
    """Knows its connections, since the function's process takes them over."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(self._answer)
        self._listener = listener
        self._runtime = Runtime(self._load)
        self._connections: dict[int, socket.socket] = {}  # By the thread that serves each.
        self._function: FunctionProcess | None = None
        self._loading_thread: int | None = None

    def serve_connection(self, connection: socket.socket, address: object = None) -> None:
        self._connections[threading.get_ident()] = connection
        try:
            super().serve_connection(connection, address)
        finally:
            del self._connections[threading.get_ident()]

    def stop_function(self) -> None:
        if self._function:
            self._function.kill()

    def _load(self, request: LoadRequest) -> WSGIApplication:
        executable = find_executable(request.path)
        others = self._connections.copy()
        sockets = [self._listener.dup(), others.pop(threading.get_ident()).dup()]
        for connection in others.values():
            with suppress(OSError):  # It has just been closed.
                sockets.append(connection.dup())
        entry_point = request.entry_point or DEFAULT_ENTRY_POINT
        self._function = FunctionProcess(request.path, executable, entry_point, sockets)
        self._function.wait_until_ready()
        self._loading_thread = threading.get_ident()
        return _still_loading

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start_or_hand_over(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            if self._function and self._loading_thread == threading.get_ident():
                fields = "".join(f"{name}: {value}\r\n" for name, value in headers)
                self._function.take_over(f"HTTP/1.1 {status}\r\n{fields}Content-Length: 0\r\n\r\n")
            return start_response(status, headers)

        return self._runtime(environ, start_or_hand_over)


def _still_loading(_: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    """For a call that does not wait for the load's answer."""
    return answer_text(start_response, HTTPStatus.INTERNAL_SERVER_ERROR, "no function is loaded")


def main() -> NoReturn:
    listener = open_listener()
    server = _Server(listener)
    prepare_process(before_exit=server.stop_function)
    threading.Thread(target=server.serve_forever, args=(listener,), daemon=True).start()
    while True:
        time.sleep(SIGNAL_CHECK_SECONDS)
