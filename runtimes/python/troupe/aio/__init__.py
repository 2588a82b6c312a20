"""The forms of `troupe` that are awaited, and leave asyncio's event loop free meanwhile."""

from typing import TYPE_CHECKING

from troupe import _calls
from troupe._steps import returning
from troupe.aio import state
from troupe.aio._driver import awaitable

__all__ = ["Receipt", "actor", "call", "publish", "send", "signal", "state"]


class Receipt(_calls.StoredCall):
    """What `send` returns. `Receipt(location)` makes it again, in any worker of the sender."""

    done = awaitable(_calls.done)
    result = awaitable(_calls.result)
    cancel = awaitable(_calls.cancel)


call = awaitable(_calls.call)
send = awaitable(returning(Receipt._of, _calls.send))
publish = awaitable(_calls.publish)
signal = awaitable(_calls.signal)

if TYPE_CHECKING:
    from troupe.aio._actor import actor
else:

    def __getattr__(name):
        """Only a function that uses `actor` pays for its import."""
        if name != "actor":
            raise AttributeError(f"module 'troupe.aio' has no attribute {name!r}")
        from troupe.aio._actor import actor

        globals()[name] = actor
        return actor
