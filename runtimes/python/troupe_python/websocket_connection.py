"""Runs the `websockets` library's protocol on a socket, with one thread that reads and pings.

The library's own threaded connection deadlocks once a function has applied gevent's patches, as
those written for Fission may. This one uses only what was there before the patches.
"""

import contextlib
import socket
import time
from collections.abc import Callable
from queue import Empty
from select import POLLIN
from typing import TYPE_CHECKING

from gevent.monkey import get_original

if TYPE_CHECKING:
    import websockets as websockets
else:  # It is installed under another name, so that a function may bring any version of its own.
    import troupe_websockets as websockets

MAX_UNREAD_MESSAGES = 16
READ_BYTES = 64 * 1024
CLOSE_SECONDS = 10
MAX_POLL_SECONDS = 3600  # `poll` refuses a long wait.

Message = str | bytes

_new_lock, _start_thread = get_original("_thread", ["allocate_lock", "start_new_thread"])
_new_poll = get_original("select", "poll")
_new_queue = get_original("queue", "SimpleQueue")


class Connection:
    """Any thread may send, receive or close. An error of the socket only ends the connection."""

    def __init__(
        self, peer: socket.socket, protocol: websockets.Protocol, ping_seconds: float
    ) -> None:
        self.protocol = protocol
        self._peer = peer
        self._lock = _new_lock()  # Guards the protocol, and keeps its output in order.
        self._inbox = _new_queue()  # Messages, and at last None.
        self._room = _new_queue()  # A token for each message that the inbox may still take.
        self._reader_ended = _new_queue()
        self._closed_here = False
        self._is_cut = False
        self._ping_seconds = ping_seconds
        self._next_ping = time.monotonic() + ping_seconds
        self._heard = True
        self._is_text = False
        self._fragments = bytearray()
        for _ in range(MAX_UNREAD_MESSAGES):
            self._room.put(None)

    @property
    def is_open(self) -> bool:
        return self.protocol.state is websockets.State.OPEN and not self._is_cut

    def open(self, answer: bytes, announce: Callable[[], object]) -> None:
        """Sends the handshake's answer. What others send once it is announced comes after that."""
        with self._lock:
            announce()
            with contextlib.suppress(OSError):  # The reader will find the end.
                self._peer.sendall(answer)
        _start_thread(self._read_to_end, ())

    def receive(self, wait: bool) -> Message | None:
        """None after the last message. Without `wait`, raises Empty if there is none yet."""
        message: Message | None = self._inbox.get(wait)
        (self._inbox if message is None else self._room).put(None)
        return message

    def send(self, message: Message) -> bool:
        """Whether the connection was open for it."""
        if isinstance(message, str):
            return self._write(lambda: self.protocol.send_text(message.encode()))
        return self._write(lambda: self.protocol.send_binary(message))

    def close(self, code: int) -> None:
        self._write(lambda: self.protocol.send_close(code))
        self._closed_here = True
        self._room.put(None)
        self._inbox.put(None)

    def finish(self, code: int) -> None:
        """Closes, and waits for the client to follow: a reset could cost it the last frames."""
        self.close(code)
        try:
            self._reader_ended.get(timeout=CLOSE_SECONDS)
        except Empty:
            self._cut()
            self._reader_ended.get()

    def _write(self, make_frame: Callable[[], None]) -> bool:
        with self._lock:
            if not self.is_open:
                return False
            make_frame()
            return self._flush()

    def _flush(self) -> bool:
        try:
            for data in self.protocol.data_to_send():
                if data:
                    self._peer.sendall(data)
                else:
                    self._peer.shutdown(socket.SHUT_WR)
        except OSError:
            self._cut()
            return False
        return True

    def _fail(self, code: int, reason: str) -> None:
        self._write(lambda: self.protocol.fail(code, reason))

    def _cut(self) -> None:
        self._is_cut = True
        with contextlib.suppress(OSError):
            self._peer.shutdown(socket.SHUT_RDWR)

    def _read_to_end(self) -> None:
        try:
            with contextlib.suppress(OSError):
                self._read_frames()
        finally:
            self._cut()
            self._inbox.put(None)
            self._reader_ended.put(None)

    def _read_frames(self) -> None:
        readable = _new_poll()
        readable.register(self._peer, POLLIN)
        while True:
            pause = min(max(self._next_ping - time.monotonic(), 0), MAX_POLL_SECONDS)
            if readable.poll(pause * 1000):
                if not (data := self._peer.recv(READ_BYTES)):
                    return
                self._digest(data)
            elif time.monotonic() >= self._next_ping:
                if not self._heard:
                    self._fail(websockets.CloseCode.INTERNAL_ERROR, "keepalive ping timeout")
                    return
                self._ping()

    def _ping(self) -> None:
        self._write(lambda: self.protocol.send_ping(b""))
        self._heard = False
        self._next_ping = time.monotonic() + self._ping_seconds

    def _digest(self, data: bytes) -> None:
        # Any byte shows that the client lives, so a pong behind a long upload is never late.
        self._heard = True
        with self._lock:
            self.protocol.receive_data(data)
            frames = self.protocol.events_received()
            self._flush()
        try:
            for frame in frames:
                assert isinstance(frame, websockets.Frame)
                self._assemble(frame)
        except UnicodeDecodeError:
            self._fail(websockets.CloseCode.INVALID_DATA, "a text message is not UTF-8")
        if not self.is_open:
            self._inbox.put(None)

    def _assemble(self, frame: websockets.Frame) -> None:
        if frame.opcode in (websockets.Opcode.TEXT, websockets.Opcode.BINARY):
            self._is_text = frame.opcode is websockets.Opcode.TEXT
        elif frame.opcode is not websockets.Opcode.CONT:
            return
        self._fragments += frame.data
        if frame.fin:
            whole, self._fragments = self._fragments, bytearray()
            self._deliver(whole.decode() if self._is_text else bytes(whole))

    def _deliver(self, message: Message) -> None:
        while not self._closed_here:
            try:
                self._room.get(timeout=min(self._ping_seconds, MAX_POLL_SECONDS))
            except Empty:
                # No pong can be read now, but a ping that cannot be sent shows the end too.
                self._ping()
            else:
                if not self._closed_here:
                    self._inbox.put(message)
                return
