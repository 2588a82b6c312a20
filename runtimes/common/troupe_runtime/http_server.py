"""Serves a WSGI application with gevent's HTTP handler, on one system thread per connection.

gevent's event loop and monkey patching are left out: they would stall every call behind one that
blocks in C, and they break libraries that functions use, such as gRPC and multiprocessing.
"""

import contextlib
import contextvars
import socket
import sys
import time
import traceback

# Bound now, so that a function which applies gevent's patches cannot turn threads into greenlets.
from _thread import start_new_thread
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NoReturn
from wsgiref.types import WSGIApplication, WSGIEnvironment

from gevent import pywsgi

from troupe_runtime.request_headers import MAX_HEAD_BYTES, RequestHeaders

# Keys that this server adds to the WSGI environment.
HEADERS_KEY = "troupe.headers"  # The RequestHeaders.
TARGET_KEY = "REQUEST_URI"  # The path and query as they were sent.
DISCARD_BODY_KEY = "troupe.discard_body"  # Call it to skip what is left of the request's body.
TAKE_OVER_KEY = "troupe.take_over"  # Call it to get the socket. The server then sends nothing.

SHORTAGE_PAUSE_SECONDS = 0.05
SMALL_BODY_BYTES = 64 * 1024

pywsgi.MAX_REQUEST_LINE = MAX_HEAD_BYTES

_PlainSocket = socket.socket

Dispatcher = Callable[[Callable[[], Any]], Any]


class HttpServer:
    def __init__(
        self, application: WSGIApplication, dispatch: Dispatcher = lambda call: call()
    ) -> None:
        """`dispatch` chooses the thread that calls `application`, and returns its result."""
        self.application = application
        self.dispatch = dispatch
        self.error_log = sys.stderr

    def serve_forever(self, listener: socket.socket) -> NoReturn:
        while True:
            try:
                accepted, address = listener.accept()
                # After gevent's patches, `accept` makes sockets that only this thread may use.
                connection = _PlainSocket(fileno=accepted.detach())
                start_new_thread(self.serve_connection, (connection, address))
            except (OSError, RuntimeError) as shortage:
                print(f"cannot take a connection: {shortage}", file=sys.stderr)
                time.sleep(SHORTAGE_PAUSE_SECONDS)

    def serve_connection(self, connection: socket.socket, address: object = None) -> None:
        # A function may have set a default timeout, and an idle connection must stay open.
        connection.settimeout(None)
        with connection, connection.makefile("rb") as stream:
            # The handler needs little of a server, and gevent's own would start an event loop.
            _Handler(connection, address or ("127.0.0.1", 0), self, stream).handle()
            # Closing tells the caller nothing while a child that the function forked has a copy.
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)

    def rehearse(self, requests: bytes) -> None:
        """Serves a few small requests, so that the first real one finds the code paths warm."""
        client, connection = socket.socketpair()
        with client:
            client.sendall(requests)
            client.shutdown(socket.SHUT_WR)
            self.serve_connection(connection)

    def get_environ(self) -> WSGIEnvironment:
        return {
            "SERVER_NAME": "localhost",
            "SERVER_PORT": "8888",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.errors": sys.stderr,
            "wsgi.multithread": True,
            "wsgi.multiprocess": False,
            "wsgi.run_once": False,
        }


class _Handler(pywsgi.WSGIHandler):
    response_headers: list[tuple[bytes, bytes]]
    _held_back: bytearray | None = None
    _taken_over = False

    def MessageClass(self, stream: BinaryIO, *_: object) -> RequestHeaders:  # noqa: N802
        return RequestHeaders(stream)

    def _headers(self) -> Iterable[tuple[str, str]]:
        headers: RequestHeaders = self.headers
        return headers.wsgi_variables.items()

    def get_environ(self) -> WSGIEnvironment:
        environ: WSGIEnvironment = super().get_environ()
        environ[HEADERS_KEY] = self.headers
        environ[TARGET_KEY] = self.path
        environ[DISCARD_BODY_KEY] = self.wsgi_input._discard
        environ[TAKE_OVER_KEY] = self._take_over
        # An Upgrade header would otherwise hand the application the raw connection.
        environ["wsgi.input"] = self.wsgi_input
        if not self.wsgi_input.chunked_input:
            # Werkzeug then wraps the input in a complete file object.
            del environ["wsgi.input_terminated"]
        return environ

    def _take_over(self) -> socket.socket:
        self.wsgi_input._discard()
        # While its file is open, closing a socket has no effect.
        self.rfile.close()
        self._taken_over = self.headers_sent = True
        connection: socket.socket = self.socket
        return connection

    def run_application(self) -> None:
        # A streamed answer is begun on one thread and read on another; Flask's `request` follows.
        context = contextvars.Context()
        self.result = self.server.dispatch(
            lambda: context.run(self.application, self.environ, self.start_response)
        )
        try:
            context.run(self.process_result)
        finally:
            if hasattr(self.result, "close"):
                context.run(self.result.close)
            self.result = None

    def finalize_headers(self) -> None:
        # Framing is the server's business, even if a function copies another answer's headers.
        self.response_headers = [
            field for field in self.response_headers if field[0].lower() != b"transfer-encoding"
        ]
        super().finalize_headers()
        if self.command == "HEAD":
            self.response_use_chunked = False

    def process_result(self) -> None:
        if self._taken_over:
            return
        if self.command == "HEAD":
            self.write(b"")
        else:
            super().process_result()

    def write(self, data: bytes) -> None:
        if self.headers_sent or len(data) > SMALL_BODY_BYTES:
            super().write(data)
            return
        # Sent together, the head and a small body wake the router once instead of twice.
        self._held_back = answer = bytearray()
        try:
            super().write(data)
        finally:
            self._held_back = None
        self._sendall(answer)

    def _sendall(self, data: bytes | bytearray) -> None:
        if self._held_back is None:
            super()._sendall(data)
        else:
            self._held_back += data

    def handle_error(self, *error: Any) -> None:
        traceback.print_exception(*error)
        if self.headers_sent:
            # Only a broken connection tells the caller that the answer is incomplete.
            self.close_connection = True
            return
        body = b"Internal server error"
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
        self.start_response("500 Internal Server Error", headers)
        self.write(b"" if self.command == "HEAD" else body)

    def log_request(self) -> None:
        """The log is the function's own, so calls are not recorded in it."""
