"""Each operation is a generator that yields what it waits for.

So one implementation, and one pool of connections, serves both threads and event loops.
"""

import contextlib
import functools
import select
import time
from collections.abc import Callable, Generator
from typing import NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

# poll() takes no more than 24 days. A wait may always end early.
_LONGEST_POLL_SECONDS = 86_400


class Ready(NamedTuple):
    """Waits until a socket is readable, or until `seconds` have passed."""

    descriptor: int
    or_writable: bool
    seconds: float | None

    def block(self) -> bool:
        poll = select.poll()
        poll.register(self.descriptor, select.POLLIN | (select.POLLOUT if self.or_writable else 0))
        seconds = _LONGEST_POLL_SECONDS if self.seconds is None else self.seconds
        return bool(poll.poll(min(seconds, _LONGEST_POLL_SECONDS) * 1000))


# A socket, some work that blocks and raises nothing, or a pause in seconds.
Wait = Ready | Callable[[], None] | float
Steps = Generator[Wait, None, T]


def blocking(operation: Callable[P, Steps[T]]) -> Callable[P, T]:
    @functools.wraps(operation)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        with contextlib.closing(operation(*arguments, **options)) as steps:
            while True:
                try:
                    wait = next(steps)
                except StopIteration as end:
                    outcome: T = end.value
                    return outcome
                if isinstance(wait, Ready):
                    wait.block()
                elif callable(wait):
                    wait()
                else:
                    time.sleep(wait)

    return run


def returning(make: Callable[[T], U], operation: Callable[P, Steps[T]]) -> Callable[P, Steps[U]]:
    @functools.wraps(operation)
    def steps(*arguments: P.args, **options: P.kwargs) -> Steps[U]:
        return make((yield from operation(*arguments, **options)))

    return steps
