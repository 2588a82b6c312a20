"""What operations return."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any


class Headers(Mapping[str, str]):
    """Names match in any case. The values of a repeated header are joined by commas."""

    def __init__(self, fields: Iterable[tuple[str, str]] = ()) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in fields:
            self._values.setdefault(name.lower(), []).append(value)

    def get_all(self, name: str) -> list[str]:
        return list(self._values.get(name.lower(), ()))

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Headers({dict(self)})"


class Response:
    def __init__(self, status: int, headers: Headers, body: bytes) -> None:
        self.status = status
        self.headers = headers
        self.body = body

    @property
    def text(self) -> str:
        """The body, in the charset that Content-Type names, or else UTF-8."""
        named = re.search(r'charset="?([\w-]+)', self.headers.get("content-type", ""), re.I)
        try:
            return self.body.decode(named[1] if named else "utf-8", "replace")
        except LookupError:
            return self.body.decode("utf-8", "replace")

    def json(self) -> Any:
        return json.loads(self.text.removeprefix(codecs.BOM_UTF8.decode()))

    def __repr__(self) -> str:
        return f"<Response {self.status}, {len(self.body)} bytes>"


class Entry:
    """A key's value in the state, and the version that a conditional write names."""

    def __init__(self, body: bytes, version: int) -> None:
        self.body = body
        self.version = version

    @property
    def text(self) -> str:
        return self.body.decode("utf-8", "replace")

    def json(self) -> Any:
        return json.loads(self.body)

    def __repr__(self) -> str:
        return f"<Entry version {self.version}, {len(self.body)} bytes>"
