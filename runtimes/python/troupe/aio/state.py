"""The function's key-value store, for `async def`."""

from troupe import _state
from troupe.aio._driver import awaitable

get = awaitable(_state.get)
set = awaitable(_state.put)
delete = awaitable(_state.delete)
list = awaitable(_state.keys)
