"""The forms of `troupe` that are awaited, and leave asyncio's event loop free meanwhile."""

from troupe import _calls
from troupe._steps import returning
from troupe.aio import state
from troupe.aio._driver import awaitable

__all__ = ["Receipt", "call", "publish", "send", "state"]


class Receipt(_calls.StoredCall):
    """What `send` returns. `Receipt(location)` makes it again, in any worker of the sender."""

    done = awaitable(_calls.done)
    result = awaitable(_calls.result)
    cancel = awaitable(_calls.cancel)


call = awaitable(_calls.call)
send = awaitable(returning(Receipt, _calls.send))
publish = awaitable(_calls.publish)
