"""Direct calls, stored calls and events."""

import os
import re
import time
from collections.abc import Mapping
from typing import Literal

from troupe._arguments import (
    Duration,
    Query,
    call_target,
    duration_text,
    header_fields,
    header_value,
    method_name,
    query_text,
    with_payload,
)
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


def call(
    name: str,
    payload: object = None,
    *,
    method: str = "POST",
    path: str = "",
    query: Query | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Steps[Response]:
    """Calls a function of this namespace, at most once, and returns its answer.

    Raises ResponseError for a status of 400 or more. Without `timeout`, in seconds, it waits as
    long as that function's own timeout allows.
    """
    target = call_target(name, path, query)
    fields, body = with_payload(header_fields(headers), payload)
    request = Request(f"call to '{name}'", method_name(method), target, fields, body)
    return (yield from perform(function_listener(), request, timeout))


def send(
    name: str,
    payload: object = None,
    *,
    delay: Duration | None = None,
    idempotency_key: str | None = None,
    method: str = "POST",
    path: str = "",
    query: Query | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
) -> Steps[str]:
    """Stores a call, which the node then makes at least once, and returns a receipt.

    `delay` is in seconds. Sends with the same `idempotency_key` store one call between them.
    """
    target = call_target(name, path, query)
    fields, body = with_payload(header_fields(headers), payload)
    fields["x-fission-invoke-mode"] = "async"
    if delay is not None:
        fields["x-troupe-delay"] = duration_text("delay", delay)
    if idempotency_key is not None:
        fields["idempotency-key"] = header_value("idempotency_key", idempotency_key)
    if not fields.setdefault("idempotency-key", os.urandom(16).hex()).strip():
        raise ValueError("idempotency_key is empty. Give a key, or None")
    action = f"send to '{name}'"
    request = Request(action, method_name(method), target, fields, body, is_repeatable=True)
    response = yield from perform(function_listener(), request, timeout)
    return response.headers["location"]


def publish(
    topic: str,
    payload: object = None,
    *,
    content_type: str | None = None,
    timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
) -> Steps[int]:
    """Stores an event for each trigger of a built-in topic, and returns how many there are."""
    given = {} if content_type is None else {"Content-Type": content_type}
    fields, body = with_payload(header_fields(given), payload)
    target = f"/v1/eventing/topic/publish{query_text({'topic': topic})}"
    request = Request(f"publish to '{topic}'", "POST", target, fields, body)
    response = yield from perform(function_listener(), request, timeout)
    return int(response.json()["receivers"])


class StoredCall:
    def __init__(self, location: str) -> None:
        if not (parts := _parse_location(location)):
            raise ValueError(f"{location!r} is not the `location` of a receipt from send()")
        self.location = location
        self.id = f"asyncinv/{parts[1]}"

    def __repr__(self) -> str:
        return f"<Receipt {self.id}>"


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
    try:
        response = yield from perform(function_listener(), request, DEFAULT_TIMEOUT_SECONDS)
    except ResponseError as error:
        if error.code == "conflict":
            return "ended"
        raise
    return "running" if response.status == 202 else "cancelled"


def _answer(stored: StoredCall) -> Steps[Response | None]:
    request = Request(f"result of {stored.id}", "GET", stored.location, is_repeatable=True)
    response = yield from perform(function_listener(), request, DEFAULT_TIMEOUT_SECONDS)
    # The function's own answer may be a 202 too.
    return response if response.headers.get("x-troupe-call-state") in _ENDED_STATES else None
