"""The stand-in as a test sees it."""

import json
import os
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

import troupe
from troupe._actor import as_datetime
from troupe._arguments import Duration, function_name, key_text, milliseconds
from troupe._runs.serving import workflow_app
from troupe._values import Response
from troupe.middleware import Alarm
from troupe.testing._formats import Format, Handler, resolve, server_for, wsgi_server
from troupe.testing._ledger import Function, Ledger, RunEntry, RunState
from troupe.testing._records import Call, Event, RefusalError
from troupe.testing._router import Router

T = TypeVar("T")

_MODULE_FOLDER = os.path.join(os.path.dirname(troupe.__file__), "")


class Node:
    """Runs functions in this process, on a clock that only `advance` moves.

    Whatever starts work returns once all that is due has run. A stored call or an alarm that fails
    raises its ResponseError from there, and is not tried again.
    """

    def __init__(self, now: datetime | None = None) -> None:
        self._ledger = Ledger(round((now or datetime.now(UTC)).timestamp() * 1000))
        self._router = Router(self._ledger)

    def function(
        self,
        name: str,
        handler: Handler,
        *,
        keyed: bool = False,
        alarm: Alarm | None = None,
        format: Format = "fission",
    ) -> None:
        """In the format `payload`, the handler takes the payload and returns a JSON value."""
        server = server_for(handler, alarm, format)
        self._ledger.functions[function_name(name)] = Function(
            server, "keyed" if keyed else "plain"
        )

    def mock(self, name: str, answer: object = None) -> None:
        """Adds a function that returns `answer`, or `answer(payload)` if that can be called."""
        self.function(name, answer if callable(answer) else lambda _: answer, format="payload")

    def workflow(self, name: str, main: Handler) -> None:
        """Adding one again gives its open runs the new code, as `retry --latest` would."""
        server = wsgi_server(workflow_app(main, _place_of, resolve))
        self._ledger.functions[function_name(name)] = Function(server, "workflow")

    def call(
        self, name: str, payload: object = None, *, key: str | int | None = None, **options: Any
    ) -> Response:
        """As `troupe.call`. If the handler raises, that is the ResponseError's `__cause__`."""
        return self._do(troupe.call, name, payload, key=key, **options)

    def send(
        self, name: str, payload: object = None, *, key: str | int | None = None, **options: Any
    ) -> None:
        self._do(troupe.send, name, payload, key=key, **options)

    def start(self, name: str, input: object = None, *, id: str | int | None = None) -> "Run":
        function = self._ledger.functions.get(name)
        if not function or function.kind != "workflow":
            raise LookupError(f"there is no workflow '{name}'. Add it with Node.workflow")
        return self.run(name, self._do(troupe.send, name, input, key=id).run_id or "")

    def run(self, name: str, id: str | int) -> "Run":
        try:
            return Run(self, self._ledger.run(name, key_text("id", id)))
        except RefusalError as refusal:
            raise LookupError(str(refusal)) from None

    def advance(self, length: Duration) -> None:
        """Moves the clock, and runs what falls due on the way at its own time."""
        self._router.run_due(self._ledger.time + milliseconds("length", length))

    @property
    def now(self) -> datetime:
        return as_datetime(self._ledger.time)

    def state(self, name: str, key: str | int) -> dict[str, Any]:
        """A copy of the key's committed fields."""
        fields = self._ledger.key(name, key_text("key", key)).fields
        return {field: json.loads(fields[field]) for field in sorted(fields)}

    def alarm(self, name: str, key: str | int) -> datetime | None:
        alarm = self._ledger.key(name, key_text("key", key)).alarm
        return alarm.call.due_at if alarm else None

    def calls(self, name: str) -> list[Call]:
        """What the function has received, directly or through `send`."""
        return [call for call in self._router.received if call.function == name]

    def sent(self, name: str | None = None) -> list[Call]:
        """The calls that have been stored, also those that are not yet due."""
        return [call for call in self._ledger.sent if name in (None, call.function)]

    def events(self, topic: str) -> list[Event]:
        return [event for event in self._ledger.events if event.topic == topic]

    def _do(self, work: Callable[..., T], *arguments: Any, **options: Any) -> T:
        try:
            return self._router.inside(work, *arguments, **options)
        finally:  # A turn that answers 4xx has committed its sends.
            self.advance(0)


class Run:
    def __init__(self, node: Node, entry: RunEntry) -> None:
        self._node = node
        self._entry = entry

    @property
    def id(self) -> str:
        return self._entry.id

    @property
    def state(self) -> RunState:
        return self._entry.state

    @property
    def output(self) -> Any:
        """None unless the run has succeeded."""
        answer = self._entry.stored.answer
        return answer.json() if answer and self.state == "succeeded" else None

    @property
    def cause(self) -> str | None:
        """Why the run has failed."""
        return self._entry.cause

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The history's records, with `kind`, `name`, `state`, `attempts`, `result` and so on."""
        fields = self._entry.key.fields
        return [json.loads(fields[name]) for name in sorted(fields) if name.startswith("step/")]

    def signal(self, name: str, value: object = None) -> None:
        self._node._do(troupe.signal, self._entry.function, self.id, name, value)

    def cancel(self) -> None:
        self._require("waiting", "cancelled")
        self._node._do(self._node._ledger.cancel, self._entry)

    def retry(self) -> None:
        self._require("failed", "retried")
        self._node._do(self._node._ledger.retry, self._entry)

    def _require(self, state: RunState, action: str) -> None:
        if self.state != state:
            raise ValueError(f"only a {state} run can be {action}, and this is {self!r}")

    def __repr__(self) -> str:
        return f"<Run '{self.id}' {self.state}{f': {self.cause}' if self.cause else ''}>"


def _place_of(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not (file := frame.f_code.co_filename).startswith(_MODULE_FOLDER):
            return f"{os.path.basename(file)}:{line}"
    return ""
