"""Serves a WSGI application with gevent's HTTP handler, on one system thread per connection.

gevent's event loop and monkey patching are left out: they would stall every call behind one that
blocks in C, and they break libraries that functions use, such as gRPC and multiprocessing.
"""

import contextlib
import contextvars
import socket
import string
import sys
import time
import traceback

# Bound now, so that a function which applies gevent's patches cannot turn threads into greenlets.
from _thread import start_new_thread
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NoReturn
from urllib.parse import quote
from wsgiref.types import WSGIApplication, WSGIEnvironment

from gevent import pywsgi

from troupe_runtime.call_log import CallLog, begin_call, leave_call
from troupe_runtime.request_headers import MAX_HEAD_BYTES, RequestHeaders
from troupe_runtime.switch_interval import SwitchInterval

# Keys that this server adds to the WSGI environment.
HEADERS_KEY = "troupe.headers"  # The RequestHeaders.
TARGET_KEY = "REQUEST_URI"  # The path and query as they were sent.
DISCARD_BODY_KEY = "troupe.discard_body"  # Call it to skip what is left of the request's body.
SOCKET_KEY = "troupe.socket"  # The connection, for a library that upgrades it by itself.
HIJACK_KEY = "troupe.hijack"  # Call it to get the socket. The server then sends nothing.

ACCEPT_RETRY_SECONDS = 0.05
SMALL_BODY_BYTES = 64 * 1024
STATUSES_WITHOUT_BODY = ("204", "304")

pywsgi.MAX_REQUEST_LINE = MAX_HEAD_BYTES

_PlainSocket = socket.socket

Dispatcher = Callable[[Callable[[], Any]], Any]
# Takes a connection for good, with the bytes that have been read from it.
Successor = Callable[[socket.socket, bytes], object]


def call_directly(call: Callable[[], Any]) -> Any:
    return call()


class HttpServer:
    def __init__(self, application: WSGIApplication, dispatch: Dispatcher = call_directly) -> None:
        """`dispatch` chooses the thread that calls `application`, and returns its result."""
        self.application = application
        self.dispatch = dispatch
        self.error_log = sys.stderr
        # Once this is set, each connection moves to it as its next request arrives.
        self.successor: Successor | None = None
        # Gives the headers to add to an answer of 500 or more. It gets the exception, if known.
        self.explain_failure: Callable[[BaseException | None], list[tuple[str, str]]] = lambda _: []
        # A call stays here until its answer's close() has returned.
        self.open_calls: set[object] = set()
        self._switch_interval = SwitchInterval()

    def serve_forever(self, listener: socket.socket) -> NoReturn:
        while True:
            try:
                accepted, address = listener.accept()
                # After gevent's patches, `accept` makes sockets that only this thread may use.
                connection = _PlainSocket(fileno=accepted.detach())
                start_new_thread(self.serve_connection, (connection, address))
            except (OSError, RuntimeError) as error:
                print(f"cannot take a connection: {error}", file=sys.stderr)
                time.sleep(ACCEPT_RETRY_SECONDS)

    def serve_connection(self, connection: socket.socket, address: object = None) -> None:
        # A function may have set a default timeout, and an idle connection must stay open.
        connection.settimeout(None)
        with self._switch_interval, connection, connection.makefile("rb") as stream:
            # This class stands in for gevent's WSGIServer, which would start an event loop.
            _Handler(connection, address or ("127.0.0.1", 0), self, stream).handle()
            # close() alone sends no FIN while a child that the function forked holds the socket.
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)

    def warm_up(self, requests: bytes) -> None:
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
    _write_buffer: bytearray | None = None
    _hijacked = False
    _bytes_due: int | None = None  # What is left of the Content-Length that the application gave.

    def MessageClass(self, stream: BinaryIO, *_: object) -> RequestHeaders:  # noqa: N802
        return RequestHeaders(stream)

    def read_requestline(self) -> str:
        leave_call()
        if self.rfile.peek(1) and self.server.successor:
            received = self.rfile.read1()
            self.server.successor(_PlainSocket(fileno=self.socket.detach()), received)
            return ""
        line: str = super().read_requestline()
        self._line_as_sent = line
        # gevent splits this line at Unicode spaces, which include 0xA0, the last byte of `à`.
        return line if line.isascii() else quote(line, string.printable, encoding="latin-1")

    def _headers(self) -> Iterable[tuple[str, str]]:
        headers: RequestHeaders = self.headers
        return headers.wsgi_variables.items()

    def get_environ(self) -> WSGIEnvironment:
        environ: WSGIEnvironment = super().get_environ()
        environ[HEADERS_KEY] = self.headers
        environ[TARGET_KEY] = self._line_as_sent.encode("latin-1").split()[1].decode("latin-1")
        environ[DISCARD_BODY_KEY] = self.wsgi_input._discard
        environ[SOCKET_KEY] = self.socket
        environ[HIJACK_KEY] = self._hijack
        # An Upgrade header would otherwise hand the application the raw connection.
        environ["wsgi.input"] = self.wsgi_input
        if not self.wsgi_input.chunked_input:
            # Without this key, Werkzeug wraps the input in a complete file object.
            del environ["wsgi.input_terminated"]
        return environ

    def _hijack(self) -> socket.socket:
        self.wsgi_input._discard()
        # A socket cannot be closed while the reader from its makefile() is open.
        self.rfile.close()
        self._hijacked = self.headers_sent = True
        connection: socket.socket = self.socket
        return connection

    def run_application(self) -> None:
        self.server.open_calls.add(self)
        # Set in this thread's own context, the id is also on what `handle_error` prints.
        log = begin_call(self.headers.request_id, self.headers.first_values)
        try:
            self._call_and_answer(log)
        finally:
            log.end()
            self.server.open_calls.discard(self)

    def _call_and_answer(self, log: CallLog) -> None:
        # A streamed answer starts on one thread and is read on another. Both use this context,
        # which holds Flask's `request`.
        context = contextvars.copy_context()
        self.result = self.server.dispatch(
            lambda: context.run(self.application, self.environ, self.start_response)
        )
        try:
            log.finish_lines()  # The worker may be stopped as soon as it has answered.
            context.run(self.process_result)
        finally:
            if hasattr(self.result, "close"):
                context.run(self.result.close)
            self.result = None

    def start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Any:
        has_body = not status.startswith(STATUSES_WITHOUT_BODY)
        if not has_body:
            # Django gives these a length, which gevent takes for an error.
            headers = [field for field in headers if field[0].lower() != "content-length"]
        elif status >= "500":
            headers = [*headers, *self.server.explain_failure(exc_info[1] if exc_info else None)]
        write = super().start_response(status, headers, exc_info)
        if not has_body or self.command == "HEAD":
            self._bytes_due = 0
        else:
            length = self.provided_content_length
            self._bytes_due = None if length is None else int(length)
        return write

    def finalize_headers(self) -> None:
        # Framing is the server's business, even if a function copies another answer's headers.
        self.response_headers = [
            field for field in self.response_headers if field[0].lower() != b"transfer-encoding"
        ]
        super().finalize_headers()
        if self.command == "HEAD":
            self.response_use_chunked = False

    def process_result(self) -> None:
        if self._hijacked:
            return
        if self.command == "HEAD":
            if not self.status:  # A generator starts its response only when it is read.
                next(filter(None, self.result), None)
            self.write(b"")
            return
        super().process_result()
        if self._bytes_due:
            raise ValueError(f"the body is {self._bytes_due} bytes short of its Content-Length")

    def write(self, data: bytes) -> None:
        if self._bytes_due is not None:
            # The caller would take any excess for the start of the next answer.
            data = data[: self._bytes_due]
            self._bytes_due -= len(data)
        if self.headers_sent or len(data) > SMALL_BODY_BYTES:
            super().write(data)
            return
        # Sent together, the head and a small body wake the router once instead of twice.
        self._write_buffer = answer = bytearray()
        try:
            super().write(data)
        finally:
            self._write_buffer = None
        self._sendall(answer)

    def _sendall(self, data: bytes | bytearray) -> None:
        if self._write_buffer is None:
            super()._sendall(data)
        else:
            self._write_buffer += data

    def handle_error(self, *error: Any) -> None:
        traceback.print_exception(*error)
        if self.headers_sent:
            # Only a broken connection tells the caller that the answer is incomplete.
            self.close_connection = True
            return
        body = b"Internal server error"
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
        self.start_response("500 Internal Server Error", headers)
        self.write(body)

    def log_request(self) -> None:
        """The log is the function's own, so calls are not recorded in it."""
