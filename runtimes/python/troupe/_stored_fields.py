"""A key's fields as its turn found them. Those of a large state are read only when needed."""

from typing import Any

from troupe._arguments import query_text
from troupe._listener import DEFAULT_TIMEOUT_SECONDS, Request, function_listener, perform
from troupe._steps import Steps

# Code that lists the names and then reads this many is taken to want them all.
_READS_BEFORE_ALL = 8


class StoredFields:
    def __init__(self, turn: dict[str, Any]) -> None:
        self.texts: dict[str, str] = turn.get("fields") or {}
        self.is_complete: bool = turn.get("complete", False)
        self._turn = turn
        self._absent: set[str] = set()
        self._all_names: list[str] | None = None
        self._reads_since_listing = 0

    def is_known(self, name: str) -> bool:
        return self.is_complete or name in self.texts or name in self._absent

    def read(self, name: str) -> Steps[None]:
        if self._all_names is not None:
            self._reads_since_listing += 1
        if self._reads_since_listing > _READS_BEFORE_ALL:
            yield from self.read_all()
        elif found := (yield from self._get(f"reading the field {name!r}", name=name))["fields"]:
            self.texts.update(found)
        else:
            self._absent.add(name)

    def read_all(self) -> Steps[None]:
        self.texts = yield from self._pages()
        self.is_complete = True

    def names(self, prefix: str) -> Steps[list[str]]:
        known = list(self.texts) if self.is_complete else self._all_names
        if known is not None:
            return [name for name in known if name.startswith(prefix)]
        names = list((yield from self._pages(prefix=prefix or None, values="false")))
        if not prefix:
            self._all_names = names
        return names

    def _pages(self, **query: str | None) -> Steps[dict[str, str]]:
        fields: dict[str, str] = {}
        after = None
        while True:
            page = yield from self._get("reading the key's fields", after=after, **query)
            fields.update(page["fields"])
            if not page.get("more"):
                return fields
            after = max(page["fields"])  # Code points have the order of their UTF-8 bytes.

    def _get(self, action: str, **query: str | None) -> Steps[Any]:
        where = {"key": self._turn["key"], "version": self._turn["version"]}
        target = f"/v1/turn/fields{query_text(where | query)}"
        request = Request(action, "GET", target, is_repeatable=True)
        return (yield from perform(function_listener(), request, DEFAULT_TIMEOUT_SECONDS)).json()
