"""Stored calls as their senders, their functions and an operator see them."""

import base64
from collections.abc import Mapping
from datetime import datetime
from typing import Self

import pytest

from harness import resources
from harness.api import Object, RefusedError
from harness.callee import Callee, Reaction
from harness.client import Response, request, with_query
from harness.queues import queue_trigger
from harness.space import Function, Space
from harness.waiting import eventually, settles

Headers = Mapping[str, str]

ASYNC = {"X-Fission-Invoke-Mode": "async"}
# For a call that is to wait for as long as the test lasts.
LATER = {"X-Troupe-Delay": "1h"}
LARGEST_BODY = 16 * 2**20
SQLITE, POSTGRESQL = "sqlite", "postgresql"


def only(*backends: str) -> pytest.MarkDecorator:
    """Chooses the values of the fixture `backend`."""
    return pytest.mark.parametrize("backend", backends, indirect=True)


on_both = only(SQLITE, POSTGRESQL)


def retries(attempts: int, wait: str = "1ms") -> Object:
    """A value for a function's `invocation`."""
    return {"retry": {"maxAttempts": attempts, "backoffBase": wait, "backoffCap": wait}}


def answering(status: int, body: bytes | None = None) -> Reaction:
    return lambda call: call.answer(status, body)


def refused(response: Response) -> tuple[int, str]:
    """The status and the code of a refusal that is the node's own."""
    assert "X-Troupe-Error" in response.headers, response
    error = response.json()
    assert (error["code"], bool(error["error"])) == (response.headers["X-Troupe-Error"], True)
    return response.status, error["code"]


def decoded(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def seconds_until_due(record: Object) -> float:
    """Counted from its acceptance."""
    due, accepted = (datetime.fromisoformat(record[field]) for field in ("dueAt", "enqueuedAt"))
    return (due - accepted).total_seconds()


def look(space: Space, path: str, **query: object) -> Object:
    """A view of the ledger, by default of that namespace."""
    return _accepted(space.api.request("GET", _scoped(space, path, query)))


def change(space: Space, path: str, **selection: object) -> int:
    """Cancels, redrives or purges, and says how many."""
    return int(_accepted(space.api.send("POST", _scoped(space, path, {}), selection))["count"])


def publish(space: Space, topic: str, body: bytes, media_type: str = "text/plain") -> Response:
    target = _scoped(space, "/v1/eventing/topic/publish", {"topic": topic})
    return space.api.request("POST", target, body, {"Content-Type": media_type})


def peek(space: Space, topic: str, **query: object) -> list[bytes]:
    events = look(space, "/v1/eventing/topic/peek", topic=topic, **query)["events"]
    return [decoded(event["payload"]) for event in sorted(events, key=lambda event: event["seq"])]


class Ticket:
    """What the sender of a stored call is left with."""

    def __init__(self, space: Space, response: Response) -> None:
        assert response.status == 202, response
        self.space = space
        self.id: str = response.json()["invocationId"]
        self.location: str = response.headers["Location"]

    def read(self, headers: Headers | None = None) -> Response:
        return self.space.installation.get(self.location, headers)

    def cancel(self, headers: Headers | None = None) -> Response:
        return self.space.installation.request("DELETE", self.location, None, headers)

    def result(self, headers: Headers | None = None) -> Response:
        """Waits for the call to end."""

        def ended() -> Response | None:
            response = self.read(headers)
            return None if response.status == 202 else response

        return eventually(ended, f"{self.id} to end")

    def record(self) -> Object:
        return look(self.space, "/admin/stored-calls/show", id=self.id)

    def reach(self, state: str, **fields: object) -> Object:
        """Waits until its record has that state and those fields, and returns it."""
        expected = {"state": state, **fields}
        record: Object = {}

        def probe() -> Object:
            record.clear()
            record.update(self.record())
            return {name: record.get(name) for name in expected}

        settles(probe, expected)
        return record


class Receiver(Callee):
    """A callee with a route, whose calls are sent to be stored."""

    def __init__(self, space: Space, name: str) -> None:
        super().__init__(space, name)
        self.function = Function(space, name)
        self.path = self.function.path

    def deploy(self, **spec: object) -> None:
        super().deploy(**spec)
        self.space.route(self.name, self.name, prefix=self.path, methods=resources.METHODS)

    def reacting(self, reaction: Reaction) -> Self:
        self.react = reaction
        return self

    def configure(self, **invocation: object) -> None:
        self.function.update(invocation=invocation)

    def offer(self, body: bytes = b"order", headers: Headers | None = None) -> Response:
        fields = {**ASYNC, **(headers or {})}
        return self.space.installation.request("POST", self.path, body, fields)

    def send(self, body: bytes = b"order", headers: Headers | None = None) -> Ticket:
        return Ticket(self.space, self.offer(body, headers))

    def subscribe(self, topic: str, name: str = "", **spec: object) -> None:
        """To a built-in topic."""
        triggers = self.space.api.collection("messagequeuetriggers", self.space.namespace)
        spec = {"messageQueueType": "statestore", "mqtkind": "fission", "topic": topic, **spec}
        triggers.create(queue_trigger(name or self.name, self.name, **spec))
        settles(lambda: triggers.verdict(name or self.name, "Ready")[0], "True")

    def records(self, state: str = "") -> list[Object]:
        query: Object = {"function": self.name, "state": state, "limit": 1000, "token": ""}
        found: list[Object] = []
        while True:
            page = look(self.space, "/admin/stored-calls/list", **query)
            found += page["messages"]
            if not page["nextToken"]:
                return found
            query["token"] = page["nextToken"]

    def backlog(self, *fields: str) -> dict[str, int]:
        """Summed over its own calls and those of its triggers."""
        backlogs = look(self.space, "/admin/backlogs", function=self.name)["backlogs"]
        return {field: sum(backlog[field] for backlog in backlogs) for field in fields}

    def await_backlog(self, **counts: int) -> None:
        settles(lambda: self.backlog(*counts), counts)

    def await_done(self, succeeded: int) -> None:
        """Returns once that many have succeeded, and no other call can come."""
        self.await_backlog(succeeded=succeeded, waiting=0, running=0)


class Insider:
    """Speaks to the function listener with what a puppet finds in its worker."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.variables: dict[str, str] = function.describe()["environment"]
        self.url = self.variables["TROUPE_URL"]
        self.token = self.file("TROUPE_TOKEN_PATH").text

    def file(self, variable: str) -> Response:
        return self.function.call(do="read", path=self.variables[variable]).ok()

    def request(
        self, method: str, target: str, body: bytes | None = None, headers: Headers | None = None
    ) -> Response:
        fields = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return request(self.url, method, target, body, fields)


class Keyspace:
    """The state API, as a function that has `spec.state` uses it."""

    def __init__(self, function: Function) -> None:
        self.insider = Insider(function)
        self.grant = self.insider.file("FISSION_STATE_TOKEN_PATH").json()
        self.headers = {
            "Authorization": f"Bearer {self.grant['token']}",
            "X-Fission-State-Namespace": self.grant["namespace"],
            "X-Fission-State-Keyspace": self.grant["keyspace"],
        }

    def request(
        self, method: str, tail: str, body: bytes | None = None, headers: Headers | None = None
    ) -> Response:
        fields = {**self.headers, **(headers or {})}
        return request(
            self.insider.variables["FISSION_STATE_URL"], method, f"/v1/state{tail}", body, fields
        )

    def get(self, key: str) -> Response:
        return self.request("GET", f"/{key}")

    def put(self, key: str, value: bytes, headers: Headers | None = None) -> Response:
        return self.request("PUT", f"/{key}", value, headers)

    def delete(self, key: str, headers: Headers | None = None) -> Response:
        return self.request("DELETE", f"/{key}", None, headers)

    def page(self, **query: object) -> Object:
        return _accepted(self.request("GET", with_query("", query)))


def _scoped(space: Space, path: str, query: Mapping[str, object]) -> str:
    return with_query(path, {"namespace": space.namespace, **query})


def _accepted(response: Response) -> Object:
    if response.status != 200:
        raise RefusedError(response)
    return dict(response.json())
