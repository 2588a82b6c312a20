"""An HTTP/2 connection on which the test sends every frame and reads at its own pace."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import hpack
from hyperframe.frame import (
    DataFrame,
    Frame,
    GoAwayFrame,
    HeadersFrame,
    PingFrame,
    RstStreamFrame,
    SettingsFrame,
    WindowUpdateFrame,
)

from harness.wire import CutShortError, Wire

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
GREETING = PREFACE + SettingsFrame().serialize()
FIRST_WINDOW = 65_535
WIDEST_WINDOW = 2**31 - 1

Fields = Sequence[tuple[str, str]]


class Code(IntEnum):
    NO_ERROR = 0
    PROTOCOL_ERROR = 1
    INTERNAL_ERROR = 2
    REFUSED_STREAM = 7
    CANCEL = 8
    ENHANCE_YOUR_CALM = 11


@dataclass
class Stream:
    """What has come on it so far."""

    heads: list[dict[str, str]] = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray, repr=False)
    ended: bool = False
    reset: int | None = None

    @property
    def status(self) -> int:
        return int(self.heads[0][":status"])


class Frames:
    """It never acknowledges the server's settings, and grants no window unless it is told to."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.streams: defaultdict[int, Stream] = defaultdict(Stream)
        self.settings: dict[int, int] = {}
        self.goaways: list[GoAwayFrame] = []
        self._encoder = hpack.Encoder()
        self._decoder = hpack.Decoder()
        self._ids = itertools.count(1, 2)
        self._pongs = 0

    def greet(self) -> Self:
        self.wire.send(GREETING)
        return self

    def send(self, *frames: Frame) -> None:
        self.wire.send(b"".join(frame.serialize() for frame in frames))

    def head(
        self, target: str, method: str = "GET", fields: Fields = (), has_body: bool = False
    ) -> HeadersFrame:
        """The frame that opens the next stream. Each must be sent, and in this order."""
        line = {":method": method, ":scheme": "http", ":authority": "troupe.test", ":path": target}
        block = self._encoder.encode([*line.items(), *fields])
        flags = ["END_HEADERS"] if has_body else ["END_HEADERS", "END_STREAM"]
        return HeadersFrame(next(self._ids), block, flags=flags)

    def begin(
        self, target: str, method: str = "GET", fields: Fields = (), has_body: bool = False
    ) -> int:
        frame = self.head(target, method, fields, has_body)
        self.send(frame)
        return frame.stream_id

    def finish(self, stream: int, body: bytes) -> None:
        self.send(DataFrame(stream, body, flags=["END_STREAM"]))

    def cancel(self, stream: int) -> None:
        self.send(RstStreamFrame(stream, Code.CANCEL))

    def widen(self, *streams: int) -> None:
        """Lifts flow control from them. Stream 0 is the connection."""
        self.send(*(WindowUpdateFrame(one, WIDEST_WINDOW - FIRST_WINDOW) for one in streams))

    def get(self, target: str, fields: Fields = ()) -> Stream:
        return self.outcome(self.begin(target, fields=fields))

    def outcome(self, stream: int) -> Stream:
        """Reads until the stream has ended or was reset."""
        seen = self.streams[stream]
        self.read_until(lambda: seen.ended or seen.reset is not None)
        return seen

    def ping(self) -> None:
        """Returns once the server has read all that was sent before."""
        before = self._pongs
        self.send(PingFrame())
        self.read_until(lambda: self._pongs > before)

    def read_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._read_frame()

    def read_until_closed(self) -> None:
        try:
            self.read_until(lambda: False)
        except CutShortError:
            return

    def _read_frame(self) -> None:
        frame, size = Frame.parse_frame_header(memoryview(self.wire.read_exactly(9)))
        frame.parse_body(memoryview(self.wire.read_exactly(size)))
        if isinstance(frame, HeadersFrame):
            fields = self._decoder.decode(frame.data)
            self.streams[frame.stream_id].heads.append({str(f[0]): str(f[1]) for f in fields})
        elif isinstance(frame, DataFrame):
            self.streams[frame.stream_id].body += frame.data
        elif isinstance(frame, RstStreamFrame):
            self.streams[frame.stream_id].reset = frame.error_code
        elif isinstance(frame, SettingsFrame):
            self.settings |= frame.settings
        elif isinstance(frame, GoAwayFrame):
            self.goaways.append(frame)
        elif isinstance(frame, PingFrame):
            self._pongs += 1
        if "END_STREAM" in frame.flags:
            self.streams[frame.stream_id].ended = True
