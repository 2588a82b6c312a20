"""Runs the `websockets` library's protocol on a socket, with one thread that reads and pings.

The library's own threaded connection deadlocks once a function has applied gevent's patches, as
those written for Fission may. This module uses only the unpatched primitives.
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
else:  # The library is installed under another name, so a function may bring its own version.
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
        self._inbox = _new_queue()  # Messages, then None once the connection has ended.
        self._free_slots = _new_queue()  # A token for each message that the inbox may still take.
        self._reader_ended = _new_queue()
        self._closed_locally = False
        self._is_aborted = False
        self._ping_seconds = ping_seconds
        self._next_ping = time.monotonic() + ping_seconds
        self._peer_responded = True
        self._is_text = False
        self._fragments = bytearray()
        for _ in range(MAX_UNREAD_MESSAGES):
            self._free_slots.put(None)

    @property
    def is_open(self) -> bool:
        return self.protocol.state is websockets.State.OPEN and not self._is_aborted

    def open(self, answer: bytes, register: Callable[[], object]) -> None:
        """Sends the handshake's answer. Messages that are sent after `register` follow it."""
        with self._lock:
            register()
            with contextlib.suppress(OSError):  # The reader thread notices a broken socket.
                self._peer.sendall(answer)
        _start_thread(self._read_to_end, ())

    def receive(self, wait: bool) -> Message | None:
        """None after the last message. Without `wait`, raises Empty if there is none yet."""
        message: Message | None = self._inbox.get(wait)
        (self._inbox if message is None else self._free_slots).put(None)
        return message

    def send(self, message: Message) -> bool:
        """Returns False if the connection is closed."""
        if isinstance(message, str):
            return self._write(lambda: self.protocol.send_text(message.encode()))
        return self._write(lambda: self.protocol.send_binary(message))

    def close(self, code: int) -> None:
        self._write(lambda: self.protocol.send_close(code))
        self._closed_locally = True
        self._free_slots.put(None)
        self._inbox.put(None)

    def finish(self, code: int) -> None:
        """Closes, and waits for the client to close too, as a reset could lose the last frames."""
        self.close(code)
        try:
            self._reader_ended.get(timeout=CLOSE_SECONDS)
        except Empty:
            self._abort()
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
            self._abort()
            return False
        return True

    def _fail(self, code: int, reason: str) -> None:
        self._write(lambda: self.protocol.fail(code, reason))

    def _abort(self) -> None:
        self._is_aborted = True
        with contextlib.suppress(OSError):
            self._peer.shutdown(socket.SHUT_RDWR)

    def _read_to_end(self) -> None:
        try:
            with contextlib.suppress(OSError):
                self._read_frames()
        finally:
            self._abort()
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
                self._handle_data(data)
            elif time.monotonic() >= self._next_ping:
                if not self._peer_responded:
                    self._fail(websockets.CloseCode.INTERNAL_ERROR, "keepalive ping timeout")
                    return
                self._ping()

    def _ping(self) -> None:
        self._write(lambda: self.protocol.send_ping(b""))
        self._peer_responded = False
        self._next_ping = time.monotonic() + self._ping_seconds

    def _handle_data(self, data: bytes) -> None:
        # Any byte shows that the client lives, so a pong behind a long upload is never late.
        self._peer_responded = True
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
        while not self._closed_locally:
            try:
                self._free_slots.get(timeout=min(self._ping_seconds, MAX_POLL_SECONDS))
            except Empty:
                # A full inbox stops pongs being read, but a failed ping still reveals a dead peer.
                self._ping()
            else:
                if not self._closed_locally:
                    self._inbox.put(message)
                return
