"""What the stand-in keeps of calls and events, and its answers."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from troupe._values import Headers, Response


@dataclass(frozen=True)
class Call:
    function: str
    key: str | None
    due_at: datetime
    method: str = "POST"
    path: str = "/"  # With the query.
    headers: Headers = field(default_factory=Headers)
    body: bytes = b""

    def json(self) -> Any:
        """None if there is no body."""
        return json.loads(self.body) if self.body else None


@dataclass(frozen=True)
class Event:
    topic: str
    content_type: str | None
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


class Crash(Response):
    """The answer for a handler that has raised. The caller's error is chained to `cause`."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(500, Headers(), f"{type(cause).__name__}: {cause}".encode())
        self.cause = cause


class RefusalError(Exception):
    """The node would refuse the request."""

    def __init__(self, status: int, code: str, cause: str) -> None:
        super().__init__(cause)
        self.response = json_response(status, {"error": cause, "code": code}, x_troupe_error=code)


def json_response(status: int, value: object, **headers: str) -> Response:
    fields = [(name.replace("_", "-"), text) for name, text in headers.items()]
    fields.append(("content-type", "application/json"))
    return Response(status, Headers(fields), json.dumps(value).encode())
