"""A request's header fields, in the shape that gevent's WSGI handler reads.

It replaces the handler's default, the standard library's e-mail parser, which takes as long as
a small function does and refuses more than 100 fields.
"""

import functools
from typing import BinaryIO

# The router allows less. This only bounds what a direct caller can make a runtime hold.
MAX_HEAD_BYTES = 1024 * 1024

PATH_VARIABLE_PREFIX = "x-fission-params-"


@functools.lru_cache(maxsize=128)
def _spellings(name: str) -> tuple[str, str | None]:
    """A field's name in lower case, and its HTTP_* variable if it has one."""
    if name.startswith((" ", "\t")):
        raise ValueError("folded header")
    name = name.lower()
    # An underscore could pass for a dash. A path variable such as `user_id` must get through, and
    # only the router can send that prefix.
    is_ambiguous = "_" in name and not name.startswith(PATH_VARIABLE_PREFIX)
    if is_ambiguous or name in ("content-type", "content-length"):
        return name, None
    return name, "HTTP_" + name.replace("-", "_").upper()


class RequestHeaders:
    status = ""  # Where the handler looks for an error. Ours are raised, which also gives a 400.

    def __init__(self, stream: BinaryIO) -> None:
        self.fields: list[tuple[str, str]] = []
        self.first_values: dict[str, str] = {}
        self.wsgi_variables: dict[str, str] = {}
        room = MAX_HEAD_BYTES
        while (line := stream.readline(room)) not in (b"\r\n", b"\n"):
            room -= len(line)
            name, colon, value = line.decode("latin-1").partition(":")
            if not colon or not value.endswith("\n"):
                raise ValueError("malformed or oversized header")
            name, variable = _spellings(name)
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
    def typeheader(self) -> str | None:
        return self.get("content-type")
