"""A keyed function that runs inside the test, and speaks the protocol of turns itself."""

import base64
import json
import time
from collections.abc import Mapping
from typing import Any, Self

from harness.api import Object
from harness.callee import Call
from harness.client import Response, with_query
from harness.ledger import ASYNC, Headers, Receiver, Ticket, decoded, look
from harness.space import Function, Space
from harness.waiting import settles
from harness.wire import Wire, head

BY_QUERY = {"from": "query:key"}
HOUR = 3600


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def texts(**fields: object) -> dict[str, str]:
    """Fields as the protocol carries them."""
    return {name: json.dumps(value) for name, value in fields.items()}


def moment(seconds: float = 0) -> int:
    """So long from now, in the protocol's unit."""
    return int((time.time() + seconds) * 1000)


def key_names(function: Function) -> list[str]:
    listed = look(function.space, "/admin/keys/list", function=function.name, limit=1000)
    return [entry["key"] for entry in listed["keys"]]


def key_entry(function: Function, key: str, **query: object) -> Object:
    return look(function.space, "/admin/keys/show", function=function.name, key=key, **query)


def committed(function: Function, key: str) -> Object:
    """The key's fields, as the ledger has them."""
    pages = [key_entry(function, key)]
    while pages[-1]["more"]:
        pages.append(key_entry(function, key, after=pages[-1]["last"]))
    return {name: json.loads(text) for page in pages for name, text in page["state"].items()}


def live_keys(function: Function) -> list[Object]:
    """The entries of /admin/actors for its keys, each with its `key`."""
    prefix = f"{function.qualified_name}/"
    target = with_query("/admin/actors", {"node": "all", "kind": "key", "search": prefix})
    actors = function.space.api.request("GET", target).ok().json()["actors"]
    return [{**actor, "key": actor["name"].removeprefix(prefix)} for actor in actors]


def await_mailbox(function: Function, key: str, length: int) -> None:
    """Waits until the key has one owner, where that many calls wait behind a turn."""
    settles(lambda: [a["mailbox"] for a in live_keys(function) if a["key"] == key], [length])


class Turn:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.document: Object = json.loads(decoded(call.headers["X-Troupe-Turn"]))
        self.key: str = self.document["key"]
        self.is_alarm = self.document["type"] == "alarm"
        self.fields = {name: json.loads(text) for name, text in self.document["fields"].items()}

    def answer(
        self, status: int = 200, body: bytes = b"", headers: Headers | None = None, **changes: Any
    ) -> None:
        staged = {"X-Troupe-Changes": encoded(json.dumps(changes).encode())} if changes else {}
        self.call.answer(status, body, {**staged, **(headers or {})})

    def perform(self) -> None:
        """Does what `Keyed` asked for. An alarm counts itself in the field `alarms`."""
        if self.is_alarm:
            self.answer(204, set=texts(alarms=self.fields.get("alarms", 0) + 1))
        elif self.call.method == "GET":
            self.answer(body=json.dumps(self.document).encode())
        elif self.call.method == "PUT":
            self.answer(**json.loads(self.call.body))
        else:
            count = self.fields.get("n", 0) + 1
            self.answer(body=b"%d" % count, set=texts(n=count))


def perform(call: Call) -> None:
    Turn(call).perform()


class Keyed(Receiver):
    """A counter, unless a call dictates its turn's changes. Its key is the query's `key`."""

    def __init__(self, space: Space, name: str) -> None:
        super().__init__(space, name)
        self.react = perform

    def deploy(self, **spec: object) -> None:
        super().deploy(**{"keyed": BY_QUERY, **spec})

    def holding(self, *keys: str) -> Self:
        """Leaves the turns of these keys to the test."""
        return self.reacting(lambda call: None if Turn(call).key in keys else perform(call))

    def holding_alarms(self) -> Self:
        return self.reacting(lambda call: None if Turn(call).is_alarm else perform(call))

    def open(self) -> None:
        """Performs the turns that are held, and all later ones."""
        with self._arrival:
            self.react = perform
            for call in self.held:
                perform(call)

    def turn(self, number: int = 1) -> Turn:
        """Waits for the turn with that number, counting from one."""
        return Turn(self.call(number))

    @property
    def turns(self) -> list[Turn]:
        return [Turn(call) for call in self.calls]

    def request(
        self, method: str, key: str, body: bytes | None = None, headers: Headers | None = None
    ) -> Response:
        return self.space.installation.request(method, self.function.target(key=key), body, headers)

    def add(self, key: str, headers: Headers | None = None) -> Response:
        """Adds one to the field `n`, and answers with the sum."""
        return self.request("POST", key, b"", headers)

    def write(self, key: str, status: int = 200, **changes: object) -> Response:
        return self.request("PUT", key, json.dumps({"status": status, **changes}).encode())

    def write_as_operator(self, key: str, **changes: object) -> Response:
        """On the admin listener, which spells out why a turn has failed."""
        target = f"/admin/call/{self.function.qualified_name}"
        body = json.dumps(changes).encode()
        return self.space.api.request("PUT", target, body, {"X-Troupe-Key": key})

    def seen(self, key: str) -> Object:
        """What a turn of that key gets in `X-Troupe-Turn`."""
        return dict(self.request("GET", key).ok().json())

    def begin(
        self, key: str, body: bytes = b"", headers: Mapping[str, object] | None = None
    ) -> Wire:
        """Sends an `add`, and leaves reading the answer to the test."""
        fields = {"Content-Length": len(body), **(headers or {})}
        return self.space.connect().send(head("POST", self.function.target(key=key), fields) + body)

    def store(self, key: str, body: bytes = b"", headers: Headers | None = None) -> Ticket:
        """An `add`, as a stored call."""
        return Ticket(self.space, self.request("POST", key, body, {**ASYNC, **(headers or {})}))

    def committed(self, key: str) -> Object:
        return committed(self.function, key)

    def key_names(self) -> list[str]:
        return key_names(self.function)

    def await_mailbox(self, key: str, length: int) -> None:
        await_mailbox(self.function, key, length)
