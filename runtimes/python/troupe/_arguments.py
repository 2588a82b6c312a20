"""Checks what a caller gave, and turns it into the parts of a request."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote, unquote, urlencode

Duration = float | timedelta | str
Query = Mapping[str, Any] | Iterable[tuple[str, Any]]

MAX_KEY_BYTES = 512
MAX_DELAY_DAYS = 366
DAY_MILLISECONDS = 86_400_000

_MILLISECONDS = {
    "ns": 1e-6,
    "us": 1e-3,
    "µs": 1e-3,
    "ms": 1,
    "s": 1000,
    "m": 60_000,
    "h": 3_600_000,
    "d": DAY_MILLISECONDS,
}
_LENGTH_PART = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_MILLISECONDS)})"
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode

# These describe the caller's own connection, as when it passes on all the headers that it got.
_CONNECTION_HEADERS = {
    *("host", "connection", "keep-alive", "upgrade", "expect", "te", "trailer"),
    *("content-length", "transfer-encoding"),
}
_is_token = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII).fullmatch
_is_function_name = re.compile(r"[^\W_][\w.:-]*", re.ASCII).fullmatch
_has_control_character = re.compile(r"[\0-\x08\n-\x1f\x7f]").search
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def function_name(name: str) -> str:
    if not isinstance(name, str) or not _is_function_name(name):
        raise ValueError(
            f"{name!r} is not the name of a function in this namespace. Give NAME, NAME:ALIAS or"
            " NAME:VERSION, and any path as path="
        )
    return name


def is_fit_name(text: str, most_bytes: int) -> bool:
    if not text.isprintable() and re.search(r"[\0-\x1f\x7f\ud800-\udfff]", text):
        return False
    return 0 < len(text.encode()) <= most_bytes


def key_text(what: str, key: str | int) -> str:
    """For a key, or for a run's id, which is one."""
    if not isinstance(key, str | int) or isinstance(key, bool):
        raise TypeError(f"{what} must be text, not {type(key).__name__}")
    if not is_fit_name(text := str(key), MAX_KEY_BYTES):
        raise ValueError(
            f"{what} must be 1 to {MAX_KEY_BYTES} bytes of UTF-8, without control characters"
        )
    return text


def path_and_query(path: str, query: Query | None) -> str:
    if "?" in path:
        raise ValueError("path holds a '?'. Give the query as query=, or write the sign as %3F")
    # Whatever resolves these would reach another function than the one that was named.
    if not {".", ".."}.isdisjoint(unquote(path).split("/")):
        raise ValueError("path must not have a segment that is '.' or '..'")
    if path and not path.startswith("/"):
        path = f"/{path}"
    path = quote(_STRAY_PERCENT.sub("%25", path), "/%:@!$&'()*+,;=", errors="surrogateescape")
    return path + query_text(query or ())


def query_text(query: Query) -> str:
    """Leaves out None, and repeats a name for each item of a list."""
    if isinstance(query, str | bytes):
        raise TypeError("query must be a dict, or a list of pairs")
    pairs = query.items() if isinstance(query, Mapping) else query
    text = urlencode([pair for pair in pairs if pair[1] is not None], doseq=True, quote_via=quote)
    return text and f"?{text}"


def method_name(method: str) -> str:
    if not _is_token(method):
        raise ValueError(f"{method!r} is not an HTTP method")
    return method.upper()


def header_fields(headers: Mapping[str, str] | None) -> dict[str, str]:
    fields = {}
    for name, value in (headers or {}).items():
        if not _is_token(name):
            raise ValueError(f"{name!r} is not a header's name")
        if name.lower() not in _CONNECTION_HEADERS:
            fields[name.lower()] = header_value(f"the header {name}", value)
    # The request's own Authorization holds the token. The node gives this one to the function.
    if "authorization" in fields:
        fields["x-troupe-authorization"] = fields.pop("authorization")
    return fields


def header_value(what: str, value: object) -> str:
    """No message quotes the value, which may be a secret."""
    if not isinstance(value, str | int):
        raise TypeError(f"{what} must be text, not {type(value).__name__}")
    if _has_control_character(text := str(value)):
        raise ValueError(f"{what} holds a line break or another control character")
    return text


def with_payload(headers: dict[str, str], payload: object) -> tuple[dict[str, str], bytes]:
    if payload is None:
        return headers, b""
    if isinstance(payload, str) and "content-type" in headers:
        return headers, payload.encode()
    kind, body = encode(payload)
    return {"content-type": kind, **headers}, body


def encode(value: object) -> tuple[str, bytes]:
    """Gives the content type too."""
    if isinstance(value, bytes | bytearray | memoryview):
        return "application/octet-stream", bytes(value)
    return "application/json", json_text("the value", value, ", or else bytes").encode()


def json_text(what: str, value: object, alternative: str = "") -> str:
    try:
        text = _to_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        advice = f"Give dicts, lists, text, finite numbers, booleans and None{alternative}"
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{what} has no JSON form: {error}. {advice}") from None
    # For a lone surrogate, this handler writes JSON's own escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def duration_text(what: str, duration: Duration) -> str:
    if isinstance(duration, str):
        return header_value(what, duration)
    return f"{milliseconds(what, duration)}ms"


def milliseconds(what: str, duration: Duration) -> int:
    if isinstance(duration, str) and re.fullmatch(f"0|(?:{_LENGTH_PART})+", duration):
        parts = re.findall(_LENGTH_PART, duration)
        return math.ceil(sum(float(count) * _MILLISECONDS[unit] for count, unit in parts))
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise ValueError(
            f"{what} must be seconds from 0, a timedelta, or text such as '90s', not {duration!r}"
        )
    # Rounded up, since a ttl of 0 means for ever.
    return math.ceil(round(seconds * 1000, 6)) or int(seconds > 0)


def delay_milliseconds(what: str, duration: Duration) -> int:
    length = milliseconds(what, duration)
    if length > MAX_DELAY_DAYS * DAY_MILLISECONDS:
        raise ValueError(f"{what} must be at most {MAX_DELAY_DAYS} days. A number means seconds")
    return length


def time_after(what: str, when: Duration | datetime, now: int) -> int:
    """Both times are in milliseconds since 1970. One that has passed becomes `now`."""
    if isinstance(when, datetime):
        when = timedelta(milliseconds=max(0, round(when.timestamp() * 1000) - now))
    return now + delay_milliseconds(what, when)
