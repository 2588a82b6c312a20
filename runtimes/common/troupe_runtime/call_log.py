"""Puts a call's request id on each line that the call writes to sys.stdout or sys.stderr.

The `troupe` module asks here too for the call that is being served.
"""

import io
import json
import os
import re
import sys
from _thread import get_ident
from contextvars import ContextVar
from typing import Any, TextIO

# An unfinished line that grows beyond this is written as it is, which bounds its memory.
MAX_HELD_BYTES = 64 * 1024

# The ids that the router passes on. A runtime may also be called without a router.
_is_fit_id = re.compile(rb"[!-~]{1,192}").fullmatch
_decode_json = json.JSONDecoder().decode

# By name in lower case, as each server has them already: text for WSGI, and bytes for ASGI.
Headers = dict[str, str] | dict[bytes, bytes]


class CallLog:
    """Holds a call's unfinished lines, so that other calls cannot write into them."""

    __slots__ = ("has_ended", "headers", "request_id", "unfinished")

    def __init__(self, request_id: bytes, headers: Headers) -> None:
        self.request_id = request_id
        self.headers = headers
        self.unfinished: dict[tuple[_TaggingWriter, int], bytes] = {}  # By stream and thread.
        self.has_ended = False

    def finish_lines(self) -> None:
        while self.unfinished:
            try:
                (writer, _), line = self.unfinished.popitem()
            except KeyError:  # Another thread has just finished its line.
                return
            writer.write_lines(line, self.request_id)

    def end(self) -> None:
        """Work that outlasts the call keeps its id."""
        self.has_ended = True
        self.finish_lines()


_NO_CALL = CallLog(b"", {})
_NO_CALL.end()
_current = ContextVar("troupe_call_log", default=_NO_CALL)


def begin_call(request_id: bytes, headers: Headers) -> CallLog:
    """Applies to the present context, and to the copies that tasks take of it."""
    call = CallLog(request_id, headers)
    _current.set(call if _is_fit_id(request_id) else _NO_CALL)
    return call


def header_of_call(name: str) -> str:
    """Empty outside a call, or if the call lacks that header."""
    headers: dict[Any, Any] = _current.get().headers
    value: str = headers.get(name) or headers.get(name.encode(), b"").decode("latin-1")
    return value


def leave_call() -> None:
    _current.set(_NO_CALL)


def finish_lines() -> None:
    if (call := _current.get()) is not _NO_CALL:
        call.finish_lines()


def _tag(line: bytes, request_id: bytes) -> bytes:
    if line[:1] == b"{" and line.endswith((b"}", b"}\r")):
        try:
            fields = _decode_json(line.decode("latin-1"))
        except (ValueError, RecursionError):
            pass  # A printed dict, for instance.
        else:
            if "requestId" in fields:
                return line
            escaped = request_id.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
            return b'{"requestId":"%b"%b%b' % (escaped, b"," if fields else b"", line[1:])
    return b"requestId=%b %b" % (request_id, line)


class _TaggingWriter(io.BufferedIOBase):
    """Stands in for a standard stream's `buffer`."""

    def __init__(self, original: TextIO) -> None:
        self._original = original  # Its collection would close the buffer.
        self._buffer = original.buffer
        self._is_mid_line = False

    def write(self, data: Any) -> int:
        written = data if type(data) is bytes else bytes(memoryview(data))
        call, key = _current.get(), (self, get_ident())
        lines, newline, rest = (call.unfinished.pop(key, b"") + written).rpartition(b"\n")
        if newline:
            self.write_lines(lines, call.request_id)
        if rest:
            call.unfinished[key] = rest
            if len(rest) > MAX_HELD_BYTES:
                self._release(call)
        return len(written)

    def write_lines(self, lines: bytes, request_id: bytes) -> None:
        """`lines` lacks its last line's end."""
        if request_id:
            lines = b"\n".join([_tag(line, request_id) for line in lines.split(b"\n")])
            if self._is_mid_line:
                lines = b"\n" + lines
        self._is_mid_line = False
        self._buffer.write(lines + b"\n")
        self._buffer.flush()

    def flush(self) -> None:
        call = _current.get()
        if call.has_ended:
            self._release(call)

    def _release(self, call: CallLog) -> None:
        """Writes this thread's unfinished line. Outside a call, the line stays open."""
        line = call.unfinished.pop((self, get_ident()), b"")
        if line and call.request_id:
            self.write_lines(line, call.request_id)
        elif line:
            self._is_mid_line = True
            self._buffer.write(line)
            self._buffer.flush()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._buffer.fileno()

    def isatty(self) -> bool:
        return self._buffer.isatty()

    @property
    def name(self) -> str:
        return self._buffer.name

    @property
    def mode(self) -> str:
        return self._buffer.mode

    @property
    def raw(self) -> object:
        return getattr(self._buffer, "raw", self._buffer)


def tag_standard_streams() -> None:
    """Call this before anything keeps a reference to either stream."""
    for name in ("stdout", "stderr"):
        original = getattr(sys, name)
        # Text must reach the writer at once, while the context still says whose it is.
        writer = _TaggingWriter(original)
        stream = io.TextIOWrapper(writer, original.encoding, original.errors, write_through=True)
        vars(stream)["mode"] = original.mode
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.register_at_fork(after_in_child=_leave_lines_to_parent)


def _leave_lines_to_parent() -> None:
    call = _current.get()
    call.unfinished.clear()
    call.end()
