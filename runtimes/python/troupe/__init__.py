"""Calls other functions, stores calls for later, publishes events and keeps state.

These forms block. `troupe.aio` has the same for `async def`.
"""

from troupe import _calls, state
from troupe._errors import ResponseError, TroupeError, VersionConflictError
from troupe._steps import blocking, returning
from troupe._values import Entry, Headers, Response

__all__ = [
    "Entry",
    "Headers",
    "Receipt",
    "Response",
    "ResponseError",
    "TroupeError",
    "VersionConflictError",
    "call",
    "publish",
    "send",
    "state",
]


class Receipt(_calls.StoredCall):
    """What `send` returns. `Receipt(location)` makes it again, in any worker of the sender."""

    done = blocking(_calls.done)
    result = blocking(_calls.result)
    cancel = blocking(_calls.cancel)


call = blocking(_calls.call)
send = blocking(returning(Receipt, _calls.send))
publish = blocking(_calls.publish)
