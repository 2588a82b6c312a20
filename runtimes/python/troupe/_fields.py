"""`actor.state`: a key's fields, with the changes that this turn has made to them."""

import re
from collections.abc import Iterator, MutableMapping
from typing import Any

from troupe._arguments import is_fit_name, json_text
from troupe._changes import Changes, parse_json, value_text
from troupe._errors import TroupeError
from troupe._steps import Steps, blocking
from troupe._stored_fields import StoredFields

MAX_NAME_BYTES = 1024

_ABSENT: Any = object()
_read = blocking(StoredFields.read)
_may_have_converted_key = re.compile(r'"(?:-?[0-9][0-9.e+-]*|true|false|null)":').search


def turn_ended() -> TroupeError:
    return TroupeError(
        "the turn ended when its answer began, and its changes are sealed. Use actor, send, publish"
        " and signal before the handler answers",
        "turn_ended",
    )


class Fields(MutableMapping[str, Any]):
    """JSON values by name. A change in place to a list or a dict counts as well."""

    def __init__(self, stored: StoredFields) -> None:
        self._stored = stored
        self._values: dict[str, Any] = {}  # What was read or assigned. _ABSENT if it was deleted.
        self._assigned: dict[str, str] = {}  # The JSON of a value when it was assigned.
        self._is_cleared = False
        self._is_sealed = False

    def get(self, name: str, default: Any = None) -> Any:
        if self._needs_reading(name):
            _read(self._stored, name)
        if name not in self._values:
            if name not in self._stored.texts:
                return default
            self._values.setdefault(name, parse_json(self._stored.texts[name]))
        value = self._values[name]
        return default if value is _ABSENT else value

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name, _ABSENT)) is _ABSENT:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        self._check(name)
        self._assigned[name] = _field_text(name, value)
        self._values[name] = value

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self.discard(name)

    def discard(self, name: str) -> None:
        """Deletes a field if there is one, without reading it."""
        self._check(name)
        self._values[name] = _ABSENT

    def clear(self) -> None:
        self._check_open()
        self._is_cleared |= bool(self._stored.texts) or not self._stored.is_complete
        self._stored = StoredFields({"complete": True})
        self._values.clear()
        self._assigned.clear()

    def names(self, prefix: str = "") -> list[str]:
        """The names that begin with `prefix`, in order."""
        return blocking(self._list)(prefix)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __len__(self) -> int:
        return len(self.names())

    def __repr__(self) -> str:
        return "<the state of a turn that has ended>" if self._is_sealed else repr(dict(self))

    def _fetch(self, name: str, default: Any = None) -> Steps[Any]:
        if self._needs_reading(name):
            yield from self._stored.read(name)
        return self.get(name, default)

    def _list(self, prefix: str = "") -> Steps[list[str]]:
        self._check_open()
        names = {*(yield from self._stored.names(prefix)), *self._values}
        present = (name for name in names if self._values.get(name) is not _ABSENT)
        return sorted(name for name in present if name.startswith(prefix))

    def _needs_reading(self, name: str) -> bool:
        self._check(name)
        return name not in self._values and not self._stored.is_known(name)

    def _check(self, name: str) -> None:
        self._check_open()
        if not isinstance(name, str):
            raise TypeError(f"a field's name must be text, not {type(name).__name__}")
        if not is_fit_name(name, MAX_NAME_BYTES):
            raise ValueError(
                f"a field's name must be 1 to {MAX_NAME_BYTES} bytes of UTF-8, without control"
                f" characters, which {name[:40]!r} is not"
            )

    def _check_open(self) -> None:
        if self._is_sealed:
            raise turn_ended()

    def _changes(self) -> Changes:
        """Raises for a value that a change in place has made unfit."""
        written, deleted = {}, []
        for name, value in self._values.items():
            before = self._stored.texts.get(name)
            if value is _ABSENT:
                if before is not None or not self._stored.is_known(name):
                    deleted.append(name)
                continue
            text = self._assigned.get(name, before)
            if isinstance(value, dict | list | tuple):
                text = _field_text(name, value)
                # Another language may have spelled the same value differently.
                is_only_read = before is not None and name not in self._assigned
                if is_only_read and text != before and text == _respelled(before):
                    continue
            if text != before:
                written[name] = text
        parts = {"clear": self._is_cleared, "delete": deleted, "set": written}
        return {part: content for part, content in parts.items() if content}


def _field_text(name: str, value: Any) -> str:
    """JSON would turn the key 7 into "7", and the next turn would find nothing under 7."""
    text = value_text(f"the field {name!r}", value)
    pending = [value] if _may_have_converted_key(text) else []
    while pending:
        if isinstance(part := pending.pop(), dict):
            for key in part:
                if not isinstance(key, str):
                    raise TypeError(
                        f"the field {name!r} has a dict with the key {key!r}, and JSON's keys are"
                        " text. Use str(key)"
                    )
            pending += part.values()
        elif isinstance(part, list | tuple):
            pending += part
    return text


def _respelled(text: Any) -> str:
    return json_text("a stored value", parse_json(text))
