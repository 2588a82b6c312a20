"""What the running code is part of, which decides how the module's operations act."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from troupe._listener import Request
    from troupe._values import Response

MessageKind = Literal["send", "publish", "signal"]


class Scope(Protocol):
    """A turn, a workflow's own code, or a step."""

    def stage(self, kind: MessageKind, name: str, message: dict[str, Any]) -> None:
        """Holds a message back until the commit. `name` is its function, topic or signal."""

    def check_request(self, action: str) -> None:
        """Raises if a request to the node would be repeated at each replay."""


class StandIn(Protocol):
    """Takes the place of the node and of the clock, in a unit test."""

    def exchange(self, request: "Request") -> "Response": ...

    def now(self) -> int: ...


current_scope: ContextVar[Scope | None] = ContextVar("troupe_scope", default=None)
current_stand_in: ContextVar[StandIn | None] = ContextVar("troupe_stand_in", default=None)
# Gives a header of the call that a server is serving, by its name in lower case.
current_headers: ContextVar[Callable[[str], str] | None] = ContextVar(
    "troupe_headers", default=None
)


def check_request(action: str) -> None:
    if scope := current_scope.get():
        scope.check_request(action)


def now() -> int:
    """In milliseconds since 1970, as all times of turns and runs are."""
    stand_in = current_stand_in.get()
    return stand_in.now() if stand_in else time.time_ns() // 1_000_000
