"""A function that hands each of its calls to the test, to show what triggers send."""

import json
from datetime import UTC, datetime, timedelta
from email.message import Message

from harness import resources
from harness.api import Object
from harness.space import Space
from harness.waiting import eventually
from harness.witness import Gate, Visit

SECOND = timedelta(seconds=1)


class Call:
    def __init__(self, visit: Visit) -> None:
        self.visit = visit
        self.method, self.target, fields, self.body = json.loads(visit.note)
        self.headers = Message()
        for name, value in fields:
            self.headers[name] = value

    def __repr__(self) -> str:
        return f"<{self.method} {self.target} {self.headers.items()} {self.body[:200]}>"

    @property
    def slot(self) -> datetime:
        return datetime.fromisoformat(self.headers["X-Troupe-Scheduled-Time"])

    @property
    def object(self) -> Object:
        return dict(json.loads(self.body))

    @property
    def event(self) -> tuple[str, str]:
        """What happened, and the name of the object that it happened to."""
        return self.headers["X-Kubernetes-Event-Type"], self.object["metadata"]["name"]


class Inbox:
    """Its calls wait at `gate`, and are answered as its verdict says.

    One worker takes them all, so that only a trigger can hold a call back.
    """

    def __init__(
        self,
        space: Space,
        gate: Gate,
        name: str = "hello",
        load_gate: Gate | None = None,
        **spec: object,
    ) -> None:
        self.gate = gate
        code = resources.puppet(load_gate=load_gate, call_gate=gate)
        self.function = space.deploy(name, code, "puppet", "", requestsPerPod=30, **spec)

    def calls(self, header: str = "Host", value: str | None = None) -> list[Call]:
        """Those so far that have this header, or this value of it."""
        calls = [call for call in map(Call, self.gate.visits) if header in call.headers]
        return [call for call in calls if value in (None, call.headers[header])]

    def call(self, number: int = 1) -> Call:
        """Waits for the call with that number, counting from one."""
        return Call(self.gate.visit(number))

    def calls_of(self, timer: str, at_least: int = 0) -> list[Call]:
        def so_far() -> list[Call]:
            return self.calls("X-Fission-Timer-Name", timer)

        eventually(lambda: len(so_far()) >= at_least, f"{at_least} calls from the timer {timer}")
        return so_far()

    def slots(self, timer: str, at_least: int = 0) -> list[datetime]:
        return [call.slot for call in self.calls_of(timer, at_least)]

    def await_slot(self, timer: str, earliest: datetime | None = None) -> datetime:
        """Returns the timer's first slot from then on, by default from now, once it has fired."""
        start = earliest or now()
        later = eventually(
            lambda: [slot for slot in self.slots(timer) if slot >= start],
            f"the timer {timer} to reach {start}",
        )
        return later[0]

    def events(self) -> list[tuple[str, str]]:
        return [call.event for call in self.calls("X-Kubernetes-Event-Type")]


def now() -> datetime:
    return datetime.now(UTC)


def assert_in_phase(slots: list[datetime], interval: timedelta = SECOND) -> None:
    """None came twice or out of order, and they are whole intervals apart."""
    assert len(slots) > 1, slots
    assert slots == sorted(set(slots)), slots
    assert {(slot - slots[0]) % interval for slot in slots} == {timedelta()}, slots
