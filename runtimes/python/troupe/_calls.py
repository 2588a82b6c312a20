"""Direct calls, stored calls, events and signals."""

import binascii
import os
import re
import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import quote

from troupe._arguments import (
    Duration,
    Query,
    delay_milliseconds,
    duration_text,
    function_name,
    header_fields,
    header_value,
    json_text,
    key_text,
    method_name,
    path_and_query,
    query_text,
    with_payload,
)
from troupe._context import check_request, current_scope
from troupe._errors import ResponseError, TroupeError
from troupe._listener import (
    DEFAULT_TIMEOUT_SECONDS,
    FIRST_PAUSE_SECONDS,
    LONGEST_PAUSE_SECONDS,
    Request,
    function_listener,
    perform,
)
from troupe._steps import Steps
from troupe._values import Response

_ENDED_STATES = ("succeeded", "dead", "failed")
_parse_location = re.compile(r"/v1/call/[!-~]+[?&]troupe-call=[!-~]+-([0-9a-f]{32})").fullmatch


class Sent(NamedTuple):
    location: str
    run_id: str | None


def call(
    name: str,
    payload: object = None,
    *,
    key: str | int | None = None,
    idempotency_key: str | None = None,
    method: str = "POST",
    path: str = "",
    query: Query | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Steps[Response]:
    """Calls a function of this namespace, at most once, and returns its answer.

    Raises ResponseError for a status of 400 or more. Without `timeout`, in seconds, it waits as
    long as that function's own timeout allows. `key` is for a keyed function, whose calls with the
    same `idempotency_key` have one turn between them.
    """
    target = f"/v1/call/{function_name(name)}{path_and_query(path, query)}"
    fields, body = with_payload(header_fields(headers), payload)
    _add_keys(fields, key, idempotency_key)
    action = f"call to '{name}'"
    check_request(action)
    is_repeatable = key is not None and idempotency_key is not None
    request = Request(action, method_name(method), target, fields, body, is_repeatable)
    return (yield from perform(function_listener(), request, timeout))


def send(
    name: str,
    payload: object = None,
    *,
    key: str | int | None = None,
    delay: Duration | None = None,
    idempotency_key: str | None = None,
    method: str = "POST",
    path: str = "",
    query: Query | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
) -> Steps[Sent | None]:
    """Stores a call, which the node then makes at least once, and returns a receipt.

    `delay` is in seconds. Sends with the same `idempotency_key` store one call between them. In
    a turn or a workflow the call is stored only with the commit, so its receipt has no use.
    """
    name, path, method = function_name(name), path_and_query(path, query), method_name(method)
    fields, body = with_payload(header_fields(headers), payload)
    if scope := current_scope.get():
        _add_keys(fields, None, idempotency_key)
        scope.stage("send", name, _staged_send(name, key, delay, method, path, fields, body))
        return None
    _add_keys(fields, key, idempotency_key)
    fields.setdefault("idempotency-key", os.urandom(16).hex())
    fields["x-fission-invoke-mode"] = "async"
    if delay is not None:
        fields["x-troupe-delay"] = duration_text("delay", delay)
    action, target = f"send to '{name}'", f"/v1/call/{name}{path}"
    request = Request(action, method, target, fields, body, is_repeatable=True)
    response = yield from perform(function_listener(), request, timeout)
    # The answer to a HEAD has no body.
    run_id = response.json().get("runId") if response.body else None
    return Sent(response.headers["location"], run_id)


def _add_keys(fields: dict[str, str], key: str | int | None, idempotency_key: str | None) -> None:
    if key is not None:
        fields["x-troupe-key"] = quote(key_text("key", key), safe="")
    if idempotency_key is not None:
        fields["idempotency-key"] = header_value("idempotency_key", idempotency_key)
    if "idempotency-key" in fields and not fields["idempotency-key"].strip():
        raise ValueError("idempotency_key is empty. Give a key, or None")


def _staged_send(
    name: str,
    key: str | int | None,
    delay: Duration | None,
    method: str,
    path: str,
    fields: dict[str, str],
    body: bytes,
) -> dict[str, Any]:
    message: dict[str, Any] = {"function": name, "method": method, "body": _base64(body)}
    message["path"] = path if path.startswith("/") else f"/{path}"
    if key is not None:
        message["key"] = key_text("key", key)
    if delay is not None:
        message["delay"] = delay_milliseconds("delay", delay)
    if "idempotency-key" in fields:
        message["idempotencyKey"] = fields.pop("idempotency-key")
    fields.pop("x-troupe-authorization", None)  # A stored call keeps no credentials.
    return {**message, "headers": fields}


def _base64(body: bytes) -> str:
    return binascii.b2a_base64(body, newline=False).decode()


def publish(
    topic: str,
    payload: object = None,
    *,
    content_type: str | None = None,
    timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
) -> Steps[int | None]:
    """Stores an event for each trigger of a built-in topic, and returns how many there are.

    In a turn or a workflow the event is stored only with the commit, and this returns None.
    """
    given = {} if content_type is None else {"Content-Type": content_type}
    fields, body = with_payload(header_fields(given), payload)
    if scope := current_scope.get():
        event = {"topic": topic, "body": _base64(body)}
        if "content-type" in fields:
            event["contentType"] = fields["content-type"]
        scope.stage("publish", topic, event)
        return None
    target = f"/v1/eventing/topic/publish{query_text({'topic': topic})}"
    request = Request(f"publish to '{topic}'", "POST", target, fields, body)
    response = yield from perform(function_listener(), request, timeout)
    return int(response.json()["receivers"])


def signal(
    workflow: str,
    run_id: str | int,
    name: str,
    value: object = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
) -> Steps[None]:
    """Gives a JSON value to a run's `workflow.wait_for(name)`, which may come later.

    In a turn or a workflow the signal goes only with the commit, and is dropped if the run is
    missing or has ended. Elsewhere that raises ResponseError.
    """
    run = {"function": function_name(workflow), "id": key_text("run_id", run_id)}
    name, text = key_text("a signal's name", name), json_text("the signal's value", value)
    if scope := current_scope.get():
        scope.stage("signal", name, {**run, "name": name, "value": text})
        return
    action = f"signal '{name}' to run '{run_id}' of '{workflow}'"
    target = f"/v1/runs/signal{query_text({**run, 'signal': name})}"
    request = Request(action, "POST", target, {"content-type": "application/json"}, text.encode())
    yield from perform(function_listener(), request, timeout)


class _Staged:
    """A member of a receipt, which only a call that has been stored gives a value."""

    def __get__(self, receipt: object, owner: type) -> Any:
        if receipt is None:
            return self
        raise TroupeError(
            "this send was made in a turn or a workflow, so it is stored only with the commit, and"
            " has no receipt. To get an answer, use call() or workflow.child()",
            "in_turn",
        )


class StoredCall:
    id: str = _Staged()  # type: ignore[assignment]
    location: str = _Staged()  # type: ignore[assignment]
    _run_id: str | None = None

    def __init__(self, location: str) -> None:
        if not (parts := _parse_location(location)):
            raise ValueError(f"{location!r} is not the `location` of a receipt from send()")
        self.location = location
        self.id = f"asyncinv/{parts[1]}"

    @classmethod
    def _of(cls, sent: Sent | None) -> Self:
        if sent is None:
            return cls.__new__(cls)
        receipt = cls(sent.location)
        if sent.run_id is not None:
            receipt._run_id = sent.run_id
        return receipt

    @property
    def run_id(self) -> str | None:
        """The run that a send to a workflow has started."""
        return self.id and self._run_id

    def __repr__(self) -> str:
        return f"<Receipt {vars(self).get('id', 'of a staged send')}>"


def done(self: StoredCall) -> Steps[bool]:
    """Whether the call has ended, in any way."""
    try:
        return (yield from _answer(self)) is not None
    except ResponseError as error:
        has_ended = error.response.headers.get("x-troupe-call-state") in _ENDED_STATES
        if has_ended or error.code in ("cancelled", "no_answer"):
            return True
        raise


def result(self: StoredCall, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> Steps[Response]:
    """Waits up to `timeout` seconds for the call's end, and then acts as `call` does."""
    deadline, pause = time.monotonic() + timeout, FIRST_PAUSE_SECONDS
    while (response := (yield from _answer(self))) is None:
        if not (left := deadline - time.monotonic()) > 0:
            raise TroupeError(
                f"result of {self.id}: the call has not ended within {timeout} s, and goes on."
                " Ask again later, or raise timeout",
                "timeout",
            )
        yield min(pause, left)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
    return response


def cancel(self: StoredCall) -> Steps[Literal["cancelled", "running", "ended"]]:
    """Allows no further attempt. `running` means that one is under way, and may yet succeed."""
    request = Request(f"cancel of {self.id}", "DELETE", self.location)
    check_request(request.action)
    try:
        response = yield from perform(function_listener(), request, DEFAULT_TIMEOUT_SECONDS)
    except ResponseError as error:
        if error.code == "conflict":
            return "ended"
        raise
    return "running" if response.status == 202 else "cancelled"


def _answer(stored: StoredCall) -> Steps[Response | None]:
    request = Request(f"result of {stored.id}", "GET", stored.location, is_repeatable=True)
    check_request(request.action)
    response = yield from perform(function_listener(), request, DEFAULT_TIMEOUT_SECONDS)
    # The function's own answer may be a 202 too.
    return response if response.headers.get("x-troupe-call-state") in _ENDED_STATES else None
