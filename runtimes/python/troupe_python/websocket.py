"""WebSockets as Fission's functions know them from gevent-ws, on the `websockets` library.

This module is imported at the first upgrade, since the library is slow to import.
"""

import contextlib
import contextvars
import logging
import math
import os
from collections.abc import Callable, Iterator
from http import HTTPStatus

from flask import Response, current_app, request

from troupe_python.websocket_connection import Connection, Message, websockets
from troupe_runtime.http_server import HEADERS_KEY, HIJACK_KEY

MAX_MESSAGE_BYTES = 10 * 1024 * 1024
DEFAULT_PING_SECONDS = 60

# Otherwise a function that sets the root logger to DEBUG would get every frame in its log.
_library_log = logging.getLogger("troupe.websockets")
_library_log.setLevel(logging.WARNING)


class WebSocket:
    """A function's `ws`. Any thread may send."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.path = request.path
        self.origin = request.headers.get("Origin")
        self.protocol = connection.protocol.subprotocol
        self.version = request.headers.get("Sec-WebSocket-Version")

    @property
    def closed(self) -> bool:
        return not self._connection.is_open

    @property
    def status(self) -> int | None:
        """The code that the client closed with."""
        close_frame = self._connection.protocol.close_rcvd
        return close_frame.code if close_frame else None

    def receive(self) -> Message | None:
        """Waits for a message. None means that no more will come."""
        return self._connection.receive(wait=True)

    def receive_nowait(self) -> Message | None:
        return self._connection.receive(wait=False)

    def send(self, message: Message) -> None:
        """Waits while the client is behind, and raises EOFError once the socket is closed."""
        if not (self.closed or isinstance(message, str | bytes | bytearray)):
            raise TypeError(f"a message is str or bytes, not {type(message).__name__}")
        sent = self._connection.send(message)
        # A client may leave in the middle of a broadcast, which must not end the sender's call.
        if not sent and _current_socket.get(self) is self:
            raise EOFError("the WebSocket is closed")

    def close(self, status: int = 1000) -> None:
        self._connection.close(status)

    def set_max_message_length(self, length: int) -> None:
        self._connection.protocol.max_message_size = length


class _Clients(list[WebSocket]):
    def __iter__(self) -> Iterator[WebSocket]:
        """Goes over a copy: a removal by another thread would make a loop skip a client."""
        return iter(self.copy())


_clients = _Clients()
_current_socket = contextvars.ContextVar[WebSocket]("the socket that this call serves")


def serve_websocket(function: Callable[[WebSocket, list[WebSocket]], object]) -> Response:
    """Answers Flask's current request with a WebSocket, which lasts until `function` ends."""
    protocol = websockets.ServerProtocol(
        # The HTTP server has read the handshake, so the library starts at the first frame.
        state=websockets.State.OPEN,
        select_subprotocol=lambda _, offered: next(iter(offered), None),
        max_size=MAX_MESSAGE_BYTES,
        logger=_library_log,
    )
    answer = protocol.accept(_handshake())
    if answer.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
        return Response(bytes(answer.body), answer.status_code, mimetype="text/plain")

    connection = Connection(request.environ[HIJACK_KEY](), protocol, _ping_seconds())
    ws = WebSocket(connection)
    _current_socket.set(ws)
    # The socket joins `clients` before the handshake ends, so that it misses no broadcast.
    connection.open(answer.serialize(), register=lambda: _clients.append(ws))
    code = websockets.CloseCode.INTERNAL_ERROR
    try:
        function(ws, _clients)
        code = websockets.CloseCode.NORMAL_CLOSURE
    except EOFError:
        if not ws.closed:
            raise
    finally:
        with contextlib.suppress(ValueError):  # The function may have removed it.
            _clients.remove(ws)
        connection.finish(code)
        _log_protocol_error(protocol)
    return Response(status=HTTPStatus.SWITCHING_PROTOCOLS)


def _handshake() -> websockets.Request:
    fields = [
        (name, value)
        for name, value in request.environ[HEADERS_KEY].fields
        if name.startswith(("connection", "upgrade", "sec-websocket-"))
    ]
    return websockets.Request(request.path, websockets.Headers(fields), method=request.method)


def _log_protocol_error(protocol: websockets.Protocol) -> None:
    """Logs a close that the client caused, as by a missing pong. Only those carry a reason."""
    close_frame = protocol.close_sent
    if close_frame and close_frame.reason and not protocol.close_rcvd_then_sent:
        current_app.logger.warning("closed a WebSocket: %s", close_frame)


def _ping_seconds() -> float:
    try:
        seconds = float(os.environ.get("TIMEOUT", ""))
    except ValueError:
        return DEFAULT_PING_SECONDS
    return seconds if 0 < seconds < math.inf else DEFAULT_PING_SECONDS
