"""The function's key-value store. `troupe.aio.state` has the same for `async def`."""

from troupe import _state
from troupe._steps import blocking

get = blocking(_state.get)
set = blocking(_state.put)
delete = blocking(_state.delete)
list = blocking(_state.keys)
