"""A request's header fields, in the shape that gevent's WSGI handler reads.

It replaces the handler's default, the standard library's e-mail parser, which takes as long as
a small function does and refuses more than 100 fields.
"""

import functools
import sys
import threading
from typing import BinaryIO

# The router's own limit is lower. This one bounds memory for callers that bypass the router.
MAX_HEAD_BYTES = 1024 * 1024

PATH_VARIABLE_PREFIX = "x-fission-params-"

# Limits on logging the names of dropped headers, so that callers cannot fill the log.
MAX_REPORTED_NAMES = 32
MAX_REPORTED_LENGTH = 100

_reported: set[str] = set()
_reporting = threading.Lock()
_is_reporting = True


def stop_reporting_dropped() -> None:
    """For an application that reads `fields`, which has every header."""
    global _is_reporting
    _is_reporting = False


def _report_dropped(name: str) -> None:
    with _reporting:
        if not _is_reporting or name in _reported or len(_reported) == MAX_REPORTED_NAMES:
            return
        _reported.add(name)
        ending = ". Further names are not logged" if len(_reported) == MAX_REPORTED_NAMES else ""
    print(
        f"the request header {name!a} is dropped, as an underscore could pass for a dash."
        f" Send it as {name.replace('_', '-')!a}{ending}",
        file=sys.stderr,
    )


@functools.lru_cache(maxsize=128)
def _normalise_name(name: str) -> tuple[str, str | None]:
    """A field's name in lower case, and its HTTP_* variable if it has one."""
    if name.startswith((" ", "\t")):
        raise ValueError("folded header")
    name = name.lower()
    # WSGI spells `_` and `-` alike, so a name with an underscore could spoof another header. Path
    # variables such as `user_id` are exempt, since only the router can send their prefix.
    if "_" in name and not name.startswith(PATH_VARIABLE_PREFIX):
        _report_dropped(name[:MAX_REPORTED_LENGTH])
        return name, None
    if name in ("content-type", "content-length"):
        return name, None
    return name, "HTTP_" + name.replace("-", "_").upper()


class RequestHeaders:
    status = ""  # gevent reads a parse error from here. This class raises instead, for a 400.

    def __init__(self, stream: BinaryIO) -> None:
        self.fields: list[tuple[str, str]] = []
        self.first_values: dict[str, str] = {}
        self.wsgi_variables: dict[str, str] = {}
        remaining = MAX_HEAD_BYTES
        while (line := stream.readline(remaining)) not in (b"\r\n", b"\n"):
            remaining -= len(line)
            name, colon, value = line.decode("latin-1").partition(":")
            if not colon or not value.endswith("\n"):
                raise ValueError("malformed or oversized header")
            name, variable = _normalise_name(name)
            value = value.strip(" \t\r\n")
            self.fields.append((name, value))
            self.first_values.setdefault(name, value)
            if variable in self.wsgi_variables:
                self.wsgi_variables[variable] += ("; " if "COOKIE" in variable else ",") + value
            elif variable:
                self.wsgi_variables[variable] = value

    def get(self, name: str, default: str | None = None) -> str | None:
        return self.first_values.get(name.lower(), default)

    getheader = get

    def __delitem__(self, name: str) -> None:
        del self.first_values[name.lower()]

    @property
    def request_id(self) -> bytes:
        return self.first_values.get("x-fission-request-id", "").encode("latin-1")

    @property
    def typeheader(self) -> str | None:
        return self.get("content-type")
