"""A run's fields: the records of its operations, its signals, and the changes not yet stored."""

from collections import deque
from typing import Any

from troupe._arguments import json_text, query_text
from troupe._changes import MIB, Changes, changes_body, parse_json, size_of
from troupe._listener import DEFAULT_TIMEOUT_SECONDS, Request, function_listener, perform
from troupe._steps import blocking

MAX_STEPS = 10_000
# The node's limit is 32 MiB. The rest is for signals, and for the records that say what failed.
MAX_HISTORY_BYTES = 30 * MIB

FAILURE_FIELD = "failure"

Record = dict[str, Any]

_perform = blocking(perform)


def step_field(number: int) -> str:
    return f"step/{number:06}"


class History:
    def __init__(self, turn: dict[str, Any], texts: dict[str, str]) -> None:
        """Takes out what a failure has listed, since only `retry` brings a failed run back."""
        self._turn = turn
        self._listener = function_listener()
        self._written: dict[str, str] = {}
        self._deleted: list[str] = []
        self._children_to_cancel: list[dict[str, str]] = []
        self.forgotten: dict[str, Record] = {}  # The records that a retry has taken out, by path.
        if FAILURE_FIELD in texts:
            listed = [FAILURE_FIELD, *parse_json(texts[FAILURE_FIELD])["redo"]]
            steps = (parse_json(texts[name]) for name in listed if name.startswith("step/"))
            self.forgotten = {record["path"]: record for record in steps}
            self._deleted = [name for name in listed if texts.pop(name, None) is not None]

        self.is_cancel_asked = "cancel" in texts
        self.records: dict[int, Record] = {}
        self.signals: dict[str, Record] = {}  # By field, in order of arrival.
        self._sizes = {name: len(name) + size_of(text) for name, text in texts.items()}
        self._size = sum(self._sizes.values())
        for name in sorted(texts):
            if name.startswith("step/"):
                self.records[int(name[len("step/") :])] = parse_json(texts[name])
            elif name.startswith("signal/"):
                self.signals[name] = parse_json(texts[name])

        # The records that the code has yet to come to in this replay, by path.
        self.unvisited = {record["path"]: number for number, record in self.records.items()}
        self._last_number = max(self.records, default=0)
        self._last_order = max((one.get("order", 0) for one in self.records.values()), default=0)
        self._unread: dict[str, deque[str]] = {}
        self._reports: dict[str, list[str]] = {}
        self._sort_signals()

    def _sort_signals(self) -> None:
        read = {record.get("signal") for record in self.records.values()}
        for field, signal in self.signals.items():
            if "child" in signal:
                self._reports.setdefault(signal["child"], []).append(field)
            elif field not in read:
                self._unread.setdefault(signal["name"], deque()).append(field)

    def unread_signals(self, name: str) -> deque[str]:
        """Their fields, oldest first. Whoever reads one takes it out."""
        return self._unread.get(name) or deque()

    def reports_of(self, child: str) -> list[str]:
        return self._reports.get(child, [])

    def has_room(self, size: int) -> bool:
        return self._size + size <= MAX_HISTORY_BYTES

    def add(self, record: Record) -> int:
        self._last_number += 1
        self.records[self._last_number] = record
        return self._last_number

    def next_order(self) -> int:
        self._last_order += 1
        return self._last_order

    def write(self, number: int, result: str | None = None) -> None:
        """`result` is JSON, which spares encoding a large value twice."""
        text = json_text("a step's record", self.records[number])
        self._write(step_field(number), f'{text[:-1]},"result":{result}}}' if result else text)

    def write_failure(self, redo: list[str]) -> None:
        self._write(FAILURE_FIELD, json_text("the failure", {"redo": redo}))

    def _write(self, field: str, text: str) -> None:
        size = len(field) + size_of(text)
        self._size += size - self._sizes.get(field, 0)
        self._sizes[field] = size
        self._written[field] = text

    def cancel_child(self, function: str, child: str) -> None:
        self._children_to_cancel.append({"function": function, "id": child})

    @property
    def unstored_count(self) -> int:
        return len(self._written)

    def unstored(self) -> Changes:
        parts = {
            "delete": self._deleted,
            "set": self._written,
            "cancelChildren": self._children_to_cancel,
        }
        return {part: content for part, content in parts.items() if content}

    def checkpoint(self, messages: Changes | None = None) -> None:
        """Stores all changes so far, in one commit with `messages`."""
        if not (changes := self.unstored() | (messages or {})):
            return
        where = {"key": self._turn["key"], "version": self._turn["version"]}
        request = Request(
            "storing the run's progress",
            "POST",
            f"/v1/turn/checkpoint{query_text(where)}",
            {"content-type": "application/json"},
            changes_body(changes),
            is_repeatable=not messages,
        )
        _perform(self._listener, request, DEFAULT_TIMEOUT_SECONDS)
        self._written, self._deleted, self._children_to_cancel = {}, [], []
