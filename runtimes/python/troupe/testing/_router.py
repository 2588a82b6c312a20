"""The stand-in's part of the protocol: it serves the module's requests, and runs turns."""

import binascii
import contextvars
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote

from troupe._actor import as_datetime
from troupe._arguments import milliseconds
from troupe._changes import CHANGES_HEADER, Changes, read_header
from troupe._context import current_scope, current_stand_in
from troupe._errors import error_for
from troupe._listener import Request
from troupe._values import Headers, Response
from troupe.testing._formats import outside_event_loop
from troupe.testing._ledger import Key, Ledger, StoredCall
from troupe.testing._records import Call, Crash, Event, RefusalError, json_response

T = TypeVar("T")

TIMEOUT_SECONDS = 60
# So many stored calls at one instant are taken for functions that feed each other for ever.
MAX_CALLS_AT_ONCE = 100_000
# A run's attempt that breaks off is repeated this often.
MAX_ATTEMPTS = 3

_NODES_HEADERS = ("x-troupe-key", "x-troupe-delay", "x-fission-invoke-mode", "idempotency-key")


class Router:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.received: list[Call] = []
        self._turns: list[tuple[str, str]] = []  # Those under way, each waiting for the next.
        self._answered: dict[tuple[str, str], tuple[Call, Response]] = {}  # By idempotency key.

    def now(self) -> int:
        return self.ledger.time

    def inside(self, work: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Runs `work` outside any turn, with the module turned to this stand-in."""

        def run() -> T:
            current_stand_in.set(self)
            current_scope.set(None)
            return work(*arguments, **options)

        return contextvars.copy_context().run(run)

    def run_due(self, until: int) -> None:
        count = 0
        while stored := self.ledger.next_due(until):
            assert stored.due is not None
            count = count + 1 if stored.due <= self.ledger.time else 0
            if count > MAX_CALLS_AT_ONCE:
                raise RuntimeError(
                    f"calls to '{stored.call.function}' never end. Give them a delay"
                )
            self.ledger.time = max(self.ledger.time, stored.due)
            self._attempt(stored)
            if stored.type != "run" and stored.answer and stored.answer.status >= 300:
                what = "alarm of" if stored.type == "alarm" else "stored call to"
                error = error_for(f"{what} '{stored.call.function}'", stored.answer)
                raise error from getattr(stored.answer, "cause", None)
        self.ledger.time = max(self.ledger.time, until)

    def exchange(self, request: Request) -> Response:
        path, _, query_text = request.target.partition("?")
        query = dict(parse_qsl(query_text))
        try:
            if path == "/v1/turn/checkpoint":
                self.ledger.commit(*self._turns[-1], json.loads(request.body))
                return Response(204, Headers(), b"")
            if path == "/v1/runs/signal":
                return self._signal(query, request.body)
            if path == "/v1/eventing/topic/publish":
                kind = request.headers.get("content-type")
                self.ledger.events.append(Event(query["topic"], kind, request.body))
                return json_response(200, {"receivers": 0})
            if "troupe-call" in query:
                return self._receipt(self.ledger.stored[query["troupe-call"][-32:]], request.method)
            return self._call(request)
        except RefusalError as refusal:
            return refusal.response

    def _signal(self, query: dict[str, str], body: bytes) -> Response:
        run = self.ledger.run(query["function"].partition(":")[0], query["id"])
        if run.state in ("succeeded", "cancelled"):
            raise RefusalError(409, "conflict", f"run '{run.id}' has ended")
        self.ledger.signal(run, {"name": query["signal"], "value": json.loads(body)})
        return Response(204, Headers(), b"")

    def _call(self, request: Request) -> Response:
        target, mark, query = request.target.removeprefix("/v1/call/").partition("?")
        name, _, path = target.partition("/")
        name, given = name.partition(":")[0], request.headers
        key = unquote(given["x-troupe-key"]) if "x-troupe-key" in given else None
        delay = milliseconds("delay", given.get("x-troupe-delay", "0"))
        is_stored = (
            "x-fission-invoke-mode" in given or self.ledger.function(name).kind == "workflow"
        )
        fields = {one: text for one, text in given.items() if one not in _NODES_HEADERS}
        if (credential := fields.pop("x-troupe-authorization", None)) and not is_stored:
            fields["authorization"] = credential
        due, headers = as_datetime(self.now() + delay), Headers(fields.items())
        call = Call(name, key, due, request.method, f"/{path}{mark}{query}", headers, request.body)
        idempotency_key = given.get("idempotency-key")

        if is_stored:
            stored = self.ledger.store(call, delay, idempotency_key)
            ids = {"runId": stored.call.key} if stored.type == "run" else {}
            location = f"/v1/call/{name}?troupe-call={request.method}-{stored.id}"
            ids["invocationId"] = f"asyncinv/{stored.id}"
            return json_response(202, ids, location=location)
        self.ledger.check_receiver(name, key)
        if idempotency_key is None or self.ledger.function(name).kind != "keyed":
            return self._deliver(call)
        return self._deliver_once(call, idempotency_key)

    def _deliver_once(self, call: Call, idempotency_key: str) -> Response:
        if earlier := self._answered.get((call.function, idempotency_key)):
            first, answer = earlier
            if replace(first, due_at=call.due_at, headers=call.headers) != call:
                cause = "this Idempotency-Key was used for another request"
                raise RefusalError(422, "key_reused", cause)
        elif (answer := self._deliver(call)).status < 500:
            self._answered[call.function, idempotency_key] = call, answer
        return answer

    def _receipt(self, stored: StoredCall, method: str) -> Response:
        if method == "DELETE":
            if stored.answer or stored.is_cancelled:
                raise RefusalError(409, "conflict", "the call has ended")
            if stored.type == "run":
                self.ledger.cancel(self.ledger.run(stored.call.function, stored.call.key or ""))
            else:
                self.ledger.schedule(stored, None)
                stored.is_cancelled = True
            return json_response(202 if stored.type == "run" else 200, {})
        is_free = (stored.call.function, stored.call.key) not in self._turns
        if is_free and stored.due is not None and stored.due <= self.now():
            self._attempt(stored)
        if stored.is_cancelled:
            raise RefusalError(410, "cancelled", "the call was cancelled")
        if not (answer := stored.answer):
            return json_response(202, {"state": "waiting"})
        state = ("x-troupe-call-state", "succeeded" if answer.status < 300 else "failed")
        return Response(answer.status, Headers([*answer.headers.items(), state]), answer.body)

    def _attempt(self, stored: StoredCall) -> None:
        self.ledger.schedule(stored, None)
        if stored.type == "run":
            self._run_turn(stored)
            return
        if stored.type == "alarm":
            self.ledger.key(stored.call.function, stored.call.key or "").alarm = None
        try:
            stored.answer = self._deliver(stored.call, stored)
        except RefusalError as refusal:
            stored.answer = refusal.response

    def _deliver(self, call: Call, stored: StoredCall | None = None) -> Response:
        type = stored.type if stored else "call"
        if type == "call":
            self.received.append(call)
        if self.ledger.function(call.function).kind == "plain":
            return self._serve(call, "")
        assert call.key is not None
        key = self.ledger.key(call.function, call.key)
        answer, changes = self._turn(call, key, {"type": type})
        if answer.status < (300 if stored else 500):
            self.ledger.commit(call.function, call.key, changes)
        return answer

    def _run_turn(self, stored: StoredCall) -> None:
        run = self.ledger.run(stored.call.function, stored.call.key or "")
        if not any(call is stored.call for call in self.received):
            self.received.append(stored.call)
        for _ in range(MAX_ATTEMPTS):
            answer, changes = self._turn(stored.call, run.key, {"type": "run", "call": stored.id})
            if "run" in changes:
                self.ledger.commit(run.function, run.id, changes)
                self.ledger.end_turn(run, changes["run"], answer)
                return
        self.ledger.end_turn(run, {"state": "failed", "cause": answer.text}, answer)

    def _turn(self, call: Call, key: Key, details: dict[str, Any]) -> tuple[Response, Changes]:
        own = (call.function, call.key or "")
        if own in self._turns:
            cycle = " -> ".join(map("/".join, [*self._turns[self._turns.index(own) :], own]))
            raise RefusalError(508, "call_cycle", f"the calls form a cycle: {cycle}")
        turn = {
            "key": call.key,
            "version": str(key.version),
            "timeout": TIMEOUT_SECONDS,
            "fields": key.fields,
            "complete": True,
            **details,
            **({"alarm": key.alarm.due} if key.alarm else {}),
        }
        self._turns.append(own)
        try:
            header = binascii.b2a_base64(json.dumps(turn).encode(), newline=False).decode()
            answer = self._serve(call, header)
        finally:
            self._turns.pop()
        fields = dict(answer.headers)
        changes = fields.pop(CHANGES_HEADER.lower(), None)
        if changes:
            answer.headers = Headers(
                (one, text) for one in fields for text in answer.headers.get_all(one)
            )
        return answer, read_header(changes) if changes else {}

    def _serve(self, call: Call, turn: str) -> Response:
        serve = self.ledger.function(call.function).serve
        try:
            return self.inside(outside_event_loop, serve, call, turn)
        except Exception as error:
            return Crash(error)
