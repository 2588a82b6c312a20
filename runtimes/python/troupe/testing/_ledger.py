"""The stand-in's memory: keys, runs and stored calls, and what a commit does to them."""

import binascii
import itertools
import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from troupe._actor import as_datetime
from troupe._changes import Changes
from troupe._values import Headers, Response
from troupe.testing._formats import Server
from troupe.testing._records import Call, Event, RefusalError

RunState = Literal["waiting", "succeeded", "failed", "cancelled"]


@dataclass
class Function:
    serve: Server
    kind: Literal["plain", "keyed", "workflow"]


@dataclass(eq=False)
class StoredCall:
    id: str
    call: Call
    due: int | None  # None once it has ended, and while a run waits only for a signal.
    type: Literal["call", "alarm", "run"] = "call"
    answer: Response | None = None
    is_cancelled: bool = False


@dataclass
class Key:
    fields: dict[str, str] = field(default_factory=dict)
    version: int = 0
    alarm: StoredCall | None = None
    ttl: int = 0
    changed_at: int = 0


@dataclass
class RunEntry:
    function: str
    id: str
    stored: StoredCall
    key: Key = field(default_factory=Key)
    state: RunState = "waiting"
    cause: str | None = None
    parent: "RunEntry | None" = None


class Ledger:
    def __init__(self, time: int) -> None:
        self.time = time
        self.functions: dict[str, Function] = {}
        self.stored: dict[str, StoredCall] = {}
        self.runs: dict[tuple[str, str], RunEntry] = {}
        self.sent: list[Call] = []
        self.events: list[Event] = []
        self._keys: dict[tuple[str, str], Key] = {}
        self._by_idempotency_key: dict[tuple[str, str], StoredCall] = {}
        self._open: list[StoredCall] = []
        self._numbers = itertools.count(1)

    def function(self, name: str) -> Function:
        if name not in self.functions:
            cause = f"there is no function '{name}'. Add it with Node.function, mock or workflow"
            raise RefusalError(404, "not_found", cause)
        return self.functions[name]

    def check_receiver(self, name: str, key: str | None) -> None:
        if self.function(name).kind == "keyed" and key is None:
            raise RefusalError(400, "bad_request", f"'{name}' is keyed. Give a key, as key=")

    def key(self, function: str, name: str) -> Key:
        key = self._keys.get((function, name))
        if key is None or (key.ttl and not key.alarm and key.changed_at + key.ttl <= self.time):
            key = self._keys[function, name] = Key()
        return key

    def run(self, function: str, run_id: str) -> RunEntry:
        if (function, run_id) not in self.runs:
            raise RefusalError(404, "not_found", f"'{function}' has no run '{run_id}'")
        return self.runs[function, run_id]

    def next_due(self, until: int) -> StoredCall | None:
        due = [(one.due, one) for one in self._open if one.due is not None and one.due <= until]
        return min(due, key=lambda pair: pair[0])[1] if due else None

    def schedule(self, stored: StoredCall, due: int | None) -> None:
        if stored.due is not None:
            self._open.remove(stored)
        stored.due = due
        if due is not None:
            self._open.append(stored)

    def store(self, call: Call, delay: int, idempotency_key: str | None) -> StoredCall:
        """A call to a workflow starts a run, unless there is one with that id."""
        self.check_receiver(call.function, call.key)
        scoped = (call.function, idempotency_key or "")
        if scoped in self._by_idempotency_key:
            return self._by_idempotency_key[scoped]
        if self.function(call.function).kind == "workflow":
            stored = self._start(call, delay).stored
        else:
            stored = self._add(call, delay)
        if idempotency_key:
            self._by_idempotency_key[scoped] = stored
        self.sent.append(call)
        return stored

    def _add(self, call: Call, delay: int) -> StoredCall:
        stored = StoredCall(f"{next(self._numbers):032x}", call, None)
        self.stored[stored.id] = stored
        self.schedule(stored, self.time + delay)
        return stored

    def _start(self, call: Call, delay: int) -> RunEntry:
        run_id = call.key or f"run-{next(self._numbers)}"
        if (call.function, run_id) not in self.runs:
            stored = self._add(replace(call, key=run_id), delay)
            stored.type = "run"
            self.runs[call.function, run_id] = RunEntry(call.function, run_id, stored)
        return self.runs[call.function, run_id]

    def commit(self, function: str, name: str, changes: Changes) -> None:
        """Raises RefusalError before it has changed anything."""
        try:
            for send in changes.get("send", ()):
                self.check_receiver(send["function"].partition(":")[0], send.get("key"))
            for child in changes.get("children", ()):
                if self.function(child["function"].partition(":")[0]).kind != "workflow":
                    raise RefusalError(400, "bad_request", f"'{child['function']}' is no workflow")
        except RefusalError as refusal:
            raise RefusalError(500, "turn_failed", str(refusal)) from None

        run = self.runs.get((function, name))
        self._change_key(function, name, run.key if run else self.key(function, name), changes)
        for send in changes.get("send", ()):
            self._send(send)
        for event in changes.get("publish", ()):
            body = binascii.a2b_base64(event["body"])
            self.events.append(Event(event["topic"], event.get("contentType"), body))
        for signal in changes.get("signal", ()):
            if receiver := self.runs.get((signal["function"].partition(":")[0], signal["id"])):
                self.signal(
                    receiver, {"name": signal["name"], "value": json.loads(signal["value"])}
                )
        for child in changes.get("children", ()):
            self._start_child(child, run)
        for child in changes.get("cancelChildren", ()):
            self.cancel(self.run(child["function"].partition(":")[0], child["id"]))

    def _change_key(self, function: str, name: str, key: Key, changes: Changes) -> None:
        if changes.get("clear"):
            key.fields.clear()
        for deleted in changes.get("delete", ()):
            key.fields.pop(deleted, None)
        key.fields.update(changes.get("set", {}))
        key.ttl = changes.get("expireIn", key.ttl)
        if not changes.keys().isdisjoint(("clear", "delete", "set", "alarm", "expireIn")):
            key.version, key.changed_at = key.version + 1, self.time
        if "alarm" not in changes:
            return
        if key.alarm:
            self.schedule(key.alarm, None)
            key.alarm = None
        if (due := changes["alarm"]) is not None:
            key.alarm = self._add(Call(function, name, as_datetime(due)), due - self.time)
            key.alarm.type = "alarm"

    def _send(self, send: dict[str, Any]) -> None:
        delay = send.get("delay", 0)
        call = Call(
            send["function"].partition(":")[0],
            send.get("key"),
            as_datetime(self.time + delay),
            send["method"],
            send["path"],
            Headers(send["headers"].items()),
            binascii.a2b_base64(send["body"]),
        )
        self.store(call, delay, send.get("idempotencyKey"))

    def _start_child(self, child: dict[str, str], parent: RunEntry | None) -> None:
        headers = Headers([("content-type", "application/json")])
        function, now = child["function"].partition(":")[0], as_datetime(self.time)
        run = self._start(
            Call(function, child["id"], now, "POST", "/", headers, child["input"].encode()), 0
        )
        run.parent = parent
        if run.state == "failed":
            self.retry(run)
        elif run.state != "waiting":
            self._report(run)

    def signal(self, run: RunEntry, signal: dict[str, Any]) -> None:
        if run.state in ("waiting", "failed"):
            self._tell(run, f"signal/{next(self._numbers):020}", signal)

    def cancel(self, run: RunEntry) -> None:
        if run.state == "waiting" and "cancel" not in run.key.fields:
            self._tell(run, "cancel", {})

    def _tell(self, run: RunEntry, name: str, content: dict[str, Any]) -> None:
        run.key.fields[name] = json.dumps({**content, "at": self.time})
        if run.state == "waiting":
            self.schedule(run.stored, self.time)

    def retry(self, run: RunEntry) -> None:
        run.state, run.cause, run.stored.answer = "waiting", None, None
        self.schedule(run.stored, self.time)

    def end_turn(self, run: RunEntry, outcome: dict[str, Any], answer: Response) -> None:
        if outcome["state"] != "waiting":
            self.schedule(run.stored, None)
            run.state, run.cause, run.stored.answer = outcome["state"], outcome.get("cause"), answer
            run.stored.is_cancelled = run.state == "cancelled"
            self._report(run)
        elif run.stored.due is None:  # Otherwise something has woken the run during its turn.
            self.schedule(run.stored, outcome.get("until"))

    def _report(self, run: RunEntry) -> None:
        if run.parent and run.stored.answer:
            value = run.stored.answer.json() if run.state == "succeeded" else None
            report = {"child": run.id, "state": run.state, "value": value, "error": run.cause or ""}
            self.signal(run.parent, report)
