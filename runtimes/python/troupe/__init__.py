"""Calls other functions, stores calls for later, publishes events and keeps state.

`actor` is for keyed functions, and `workflow` for workflows. These forms block. `troupe.aio` has
the same for `async def`, and `troupe.testing` stands in for a node in unit tests.
"""

from typing import TYPE_CHECKING

from troupe import _calls, state
from troupe._errors import (
    Cancelled,
    ChildError,
    PermanentError,
    ResponseError,
    StepError,
    TroupeError,
    VersionConflictError,
)
from troupe._steps import blocking, returning
from troupe._values import Entry, Headers, Response

__all__ = [
    "Cancelled",
    "ChildError",
    "Entry",
    "Headers",
    "PermanentError",
    "Receipt",
    "Response",
    "ResponseError",
    "StepError",
    "TroupeError",
    "VersionConflictError",
    "actor",
    "call",
    "publish",
    "send",
    "signal",
    "state",
    "workflow",
]


class Receipt(_calls.StoredCall):
    """What `send` returns. `Receipt(location)` makes it again, in any worker of the sender."""

    done = blocking(_calls.done)
    result = blocking(_calls.result)
    cancel = blocking(_calls.cancel)


call = blocking(_calls.call)
send = blocking(returning(Receipt._of, _calls.send))
publish = blocking(_calls.publish)
signal = blocking(_calls.signal)

if TYPE_CHECKING:
    from troupe._actor import actor
    from troupe._workflow import workflow
else:

    def __getattr__(name):
        """Only a function that uses `actor` or `workflow` pays for its import."""
        if name not in ("actor", "workflow"):
            raise AttributeError(f"module 'troupe' has no attribute {name!r}")
        module = __import__(f"troupe._{name}", fromlist=[name])
        return globals().setdefault(name, getattr(module, name))
