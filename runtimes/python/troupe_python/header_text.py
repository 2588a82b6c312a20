"""A function sees header values as text, where WSGI has one character for each byte.

Bytes that are not UTF-8 become lone surrogates, as in file names, so an echo sends them unchanged.
"""

import math
from collections.abc import Iterator
from typing import Any

import werkzeug.datastructures.headers
import werkzeug.sansio.response
from werkzeug.datastructures import EnvironHeaders
from werkzeug.http import dump_cookie

from troupe_python.patches import patch


def from_wsgi(value: str) -> str:
    return value if value.isascii() else _decode(value.encode("latin-1"))


def to_wsgi(text: str) -> str:
    return text if text.isascii() else text.encode(errors="surrogateescape").decode("latin-1")


def _decode(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


class TextHeaders(EnvironHeaders):
    def _get_key(self, key: str) -> str:
        return from_wsgi(super()._get_key(key))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((name, from_wsgi(value)) for name, value in super().__iter__())


def patch_werkzeug() -> None:
    """Checks all header values. A subclass would miss functions' own responses."""
    to_string = werkzeug.datastructures.headers._str_header_value

    def header_value(value: object) -> str:
        if type(value) is str and value.isprintable():
            return value
        return to_string(value if isinstance(value, str | int) else _printable(value))

    def cookie(*arguments: Any, **options: Any) -> str:
        return from_wsgi(dump_cookie(*arguments, **options))

    patch(werkzeug.datastructures.headers, "_str_header_value", header_value)
    patch(werkzeug.sansio.response, "dump_cookie", cookie)


def _printable(value: object) -> object:
    """Decodes bytes, and rejects values that Werkzeug would send as their `repr`."""
    if isinstance(value, bytes | bytearray | memoryview):
        return _decode(bytes(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"a header's value is {value}. Give text or a finite number")
    if not isinstance(value, float) and type(value).__str__ is object.__str__:
        raise TypeError(
            f"a header's value is of type {type(value).__name__}."
            " Give text, bytes or a number, or leave the header out"
        )
    return value
