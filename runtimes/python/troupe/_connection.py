"""One HTTP/1.1 exchange on a kept connection.

http.client cannot leave an event loop free, nor tell whether a failed request was written.
"""

import errno
import os
import socket
import time

# gevent's patches replace the one in `socket` with a class that only one thread may use.
from _socket import socket as plain_socket
from collections import deque
from typing import Any

from troupe._steps import Ready, Steps
from troupe._values import Headers, Response

Address = tuple[str, int]

CONNECT_SECONDS = 5
# Far below the node's limit, so that no request meets a connection just as the node closes it.
MAX_IDLE_SECONDS = 15
MAX_IDLE_CONNECTIONS = 128
READ_BYTES = 64 * 1024

# With each connection, its address and since when it is idle. A deque's ends need no lock.
_idle: deque[tuple[plain_socket, Address, float]] = deque()


class NotSentError(Exception):
    """No byte of the request was written."""


class AnswerLostError(Exception):
    """The connection ended after the request had begun, and before the answer was complete."""


class DeadlineError(Exception):
    """The deadline passed after the request had begun."""


def exchange(address: Address, request: bytes, deadline: float | None) -> Steps[Response]:
    connection = _take_idle(address) or (yield from _connect(address, deadline))
    stream = _Stream(connection, request, deadline)
    is_reusable = False
    try:
        response, is_reusable = yield from _read_response(stream, request.startswith(b"HEAD "))
    except (OSError, EOFError, ValueError, IndexError) as error:
        raise (AnswerLostError if stream.has_written else NotSentError)(error) from None
    finally:
        if is_reusable and len(_idle) < MAX_IDLE_CONNECTIONS:
            _idle.append((connection, address, time.monotonic()))
        else:
            connection.close()
    return response


def _take_idle(address: Address) -> plain_socket | None:
    while True:
        try:
            connection, its_address, since = _idle.pop()
        except IndexError:
            return None
        is_fresh = its_address == address and time.monotonic() - since < MAX_IDLE_SECONDS
        if is_fresh and _is_open(connection):
            return connection
        connection.close()


def _is_open(connection: plain_socket) -> bool:
    try:
        connection.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _close_idle() -> None:
    while _idle:
        _idle.pop()[0].close()


# A parent and its child would read each other's answers.
os.register_at_fork(after_in_child=_close_idle)


def _connect(address: Address, deadline: float | None) -> Steps[plain_socket]:
    failure = OSError("the name has no address")
    try:
        candidates = yield from _look_up(address)
    except OSError as error:
        raise NotSentError(error) from None
    for family, *_, target in candidates:
        give_up_at = min(time.monotonic() + CONNECT_SECONDS, deadline or float("inf"))
        try:
            return (yield from _dial(family, target, give_up_at))
        except OSError as error:
            failure = error
    raise NotSentError(failure)


def _look_up(address: Address) -> Steps[list[Any]]:
    found: list[Any] = []
    failures: list[OSError] = []

    def resolve(flags: int = 0) -> None:
        try:
            # As bytes, the name spares the import of the IDNA codec.
            host, port = address[0].encode(), address[1]
            found.extend(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=flags))
        except OSError as error:
            failures.append(error)

    resolve(socket.AI_NUMERICHOST)
    if not found:
        yield resolve
    if not found:
        raise failures[-1]
    return found


def _dial(family: int, target: Any, give_up_at: float) -> Steps[plain_socket]:
    connection = plain_socket(family)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while (status := connection.connect_ex(target)) in (errno.EINPROGRESS, errno.EALREADY):
            if (left := give_up_at - time.monotonic()) <= 0:
                raise TimeoutError("connecting timed out")
            yield Ready(connection.fileno(), True, left)
        if status not in (0, errno.EISCONN):
            raise OSError(status, os.strerror(status))
    except BaseException:
        connection.close()
        raise
    return connection


class _Stream:
    """Writes the request while it reads, since an answer may begin before the request has ended."""

    def __init__(self, connection: plain_socket, request: bytes, deadline: float | None) -> None:
        self._connection = connection
        self._unsent = memoryview(request)
        self._deadline = deadline
        self._received = bytearray()
        self.has_written = False

    @property
    def is_drained(self) -> bool:
        return not self._unsent and not self._received

    def read_until(self, ending: bytes) -> Steps[bytes]:
        while (position := self._received.find(ending)) < 0:
            yield from self._receive()
        return self._take(position + len(ending))[:position]

    def read(self, count: int) -> Steps[bytes]:
        while len(self._received) < count:
            yield from self._receive()
        return self._take(count)

    def read_to_end(self) -> Steps[bytes]:
        try:
            while True:
                yield from self._receive()
        except EOFError:
            return self._take(len(self._received))

    def _take(self, count: int) -> bytes:
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _receive(self) -> Steps[None]:
        while True:
            self._write()
            left = None if self._deadline is None else self._deadline - time.monotonic()
            if left is not None and left <= 0:
                raise DeadlineError
            yield Ready(self._connection.fileno(), bool(self._unsent), left)
            try:
                piece = self._connection.recv(READ_BYTES)
            except BlockingIOError:
                continue
            if not piece:
                raise EOFError("the node closed it")
            self._received += piece
            return

    def _write(self) -> None:
        if not self._unsent:
            return
        try:
            count = self._connection.send(self._unsent, socket.MSG_NOSIGNAL)
        except BlockingIOError:
            return
        except OSError:
            # The node closes the connection when it refuses a body, and its answer says why.
            if self.has_written:
                return
            raise
        self._unsent = self._unsent[count:]
        self.has_written = True


def _read_response(stream: _Stream, is_head: bool) -> Steps[tuple[Response, bool]]:
    """Also tells whether the connection can carry another request."""
    status = 100
    while status < 200:
        head = yield from stream.read_until(b"\r\n\r\n")
        first, *lines = head.decode(errors="surrogateescape").split("\r\n")
        status = int(first.split()[1])
    fields = (line.partition(":") for line in lines)
    headers = Headers((name, value.strip(" \t")) for name, _, value in fields)

    stays_open = (
        first.startswith("HTTP/1.1") and "close" not in headers.get("connection", "").lower()
    )
    if is_head or status in (204, 304):
        body = b""
    elif "transfer-encoding" in headers:
        body = yield from _read_chunks(stream)
    elif "content-length" in headers:
        body = yield from stream.read(int(headers["content-length"]))
    else:
        body, stays_open = (yield from stream.read_to_end()), False
    return Response(status, headers, body), stays_open and stream.is_drained


def _read_chunks(stream: _Stream) -> Steps[bytes]:
    chunks = []
    while size := int((yield from stream.read_until(b"\r\n")).partition(b";")[0], 16):
        chunks.append((yield from stream.read(size)))
        yield from stream.read_until(b"\r\n")
    while (yield from stream.read_until(b"\r\n")):  # Trailers.
        pass
    return b"".join(chunks)
