"""`actor` for `async def`, where reading a large state leaves the event loop free."""

from typing import Any

from troupe._actor import ActorBase, current_turn
from troupe._fields import Fields
from troupe.aio._driver import awaitable

_fetch = awaitable(Fields._fetch)
_list = awaitable(Fields._list)


class AwaitedFields:
    """The same fields as in `troupe.actor.state`. Only reads are awaited."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    async def get(self, name: str, default: Any = None) -> Any:
        return await _fetch(self._fields, name, default)

    async def keys(self, prefix: str = "") -> list[str]:
        return await _list(self._fields, prefix)

    def set(self, name: str, value: Any) -> None:
        self._fields[name] = value

    def delete(self, name: str) -> None:
        self._fields.discard(name)

    def clear(self) -> None:
        self._fields.clear()


class Actor(ActorBase):
    __slots__ = ()

    @property
    def state(self) -> AwaitedFields:
        return AwaitedFields(current_turn().fields)


actor = Actor()
