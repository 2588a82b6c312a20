"""Runs an operation's steps on asyncio's event loop."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from troupe._steps import Ready, Steps, Wait

P = ParamSpec("P")
T = TypeVar("T")


def awaitable(operation: Callable[P, Steps[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def run(*arguments: P.args, **options: P.kwargs) -> T:
        # A cancelled task closes the steps, and they close their connection.
        with contextlib.closing(operation(*arguments, **options)) as steps:
            while True:
                try:
                    wait = next(steps)
                except StopIteration as end:
                    outcome: T = end.value
                    return outcome
                await _wait(wait)

    return run


async def _wait(wait: Wait) -> None:
    if isinstance(wait, Ready):
        await _until_ready(wait)
    elif callable(wait):
        await asyncio.to_thread(wait)
    else:
        await asyncio.sleep(wait)


async def _until_ready(ready: Ready) -> None:
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    timer = None if ready.seconds is None else loop.call_later(ready.seconds, woken.set)
    loop.add_reader(ready.descriptor, woken.set)
    if ready.or_writable:
        loop.add_writer(ready.descriptor, woken.set)
    try:
        await woken.wait()
    finally:
        loop.remove_reader(ready.descriptor)
        if ready.or_writable:
            loop.remove_writer(ready.descriptor)
        if timer:
            timer.cancel()
