"""The workflows of tests/e2e/workflows, and their runs as an operator sees them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from harness import resources
from harness.api import Object
from harness.client import Response, with_query
from harness.ledger import Headers, Ticket, look
from harness.space import Function, Space
from harness.waiting import eventually, settles
from harness.witness import Gate, Witness

FOLDER = Path(__file__).resolve().parents[1] / "workflows"
SOURCES = {"python": FOLDER / "flows.py", "nodejs": FOLDER / "flows.mjs"}
JSON = {"Content-Type": "application/json"}
HOUR = 3600
ENDED = ("succeeded", "failed", "cancelled")


def usually_in(language: str) -> pytest.MarkDecorator:
    """For a test of what the node does: the other language's turn is `extended`."""
    others = [
        pytest.param(each, marks=pytest.mark.extended) for each in SOURCES if each != language
    ]
    return pytest.mark.parametrize("language", [language, *others], indirect=True)


class Workflow(Function):
    """Given an input that names no flow, a run returns its own id and that input."""

    def __init__(self, space: Space, language: str, name: str = "orders") -> None:
        super().__init__(space, name)
        self.language = language
        self.source = SOURCES[language]

    def deploy(self, **spec: object) -> "Workflow":
        self.space.deploy(
            self.name, self._archive(1), self.language, "", handler="workflow", **spec
        )
        return self

    def release(self, number: int) -> None:
        """Changes nothing but the number that the code tells its gates and some outputs."""
        self.space.packages.patch(self.name, {"spec": {"deployment": self._archive(number)}})
        settles(lambda: self.versions()[-1], number)

    def versions(self) -> list[int]:
        stored = self.space.api.collection("functionversions", self.space.namespace).names()
        return sorted(int(name.rpartition("-v")[2]) for name in stored)

    def post(self, value: object = None, headers: Headers | None = None, **query: str) -> Response:
        body = json.dumps(value).encode()
        target = with_query(self.path, query)
        return self.space.installation.request("POST", target, body, {**JSON, **(headers or {})})

    def post_as(self, run_id: str, value: object) -> Response:
        """Through the admin listener, where a caller may choose the id."""
        target, headers = f"/admin/call/{self.qualified_name}", {**JSON, "X-Troupe-Key": run_id}
        return self.space.api.request("POST", target, json.dumps(value).encode(), headers)

    def runs(self) -> list[Object]:
        return list(look(self.space, "/admin/runs/list", function=self.name)["runs"])

    def _archive(self, release: int) -> Object:
        code = self.source.read_text().replace("RELEASE = 1", f"RELEASE = {release}")
        return resources.literal(code)


class Order:
    """A run's input. Steps report to `log`, and those named in `hold` then wait at a gate.

    A gate's verdict is the step's result, except that `fail` raises and `refuse` raises for good.
    """

    def __init__(
        self, witness: Witness, flow: str, hold: Iterable[str] = (), **details: object
    ) -> None:
        self.log = witness.counter()
        self.gates: dict[str, Gate] = {name: witness.gate() for name in hold}
        urls = {name: gate.url for name, gate in self.gates.items()}
        self.input: Object = {"flow": flow, "log": self.log.url, "gates": urls, **details}

    @property
    def acts(self) -> list[str]:
        """The steps whose code has run, once for each time."""
        return [visit.note for visit in self.log.visits]

    def step_keys(self, name: str) -> set[str]:
        return {visit.worker for visit in self.log.visits if visit.note == name}


class Run:
    def __init__(self, workflow: Workflow, run_id: str) -> None:
        self.workflow = workflow
        self.id = run_id

    def show(self) -> Object:
        return look(self.workflow.space, "/admin/runs/show", **self._scope())

    def steps(self) -> list[tuple[str, str, str]]:
        return [(step["kind"], step["name"], step["state"]) for step in self.show()["steps"]]

    def step(self, name: str) -> Object:
        """The last record of that name, or an empty dictionary."""
        return _last_step(self.show(), name)

    def child(self) -> "Run":
        record = eventually(lambda: self.step(self.workflow.name), "a child")
        runs = self.workflow.runs
        eventually(lambda: record["child"] in [run["id"] for run in runs()], "the child's run")
        return Run(self.workflow, record["child"])

    def await_wait(self, name: str) -> Object:
        """Returns once the run is between turns, with an open record of that name."""

        def waiting() -> Object | None:
            run = self.show()
            assert run["state"] not in ENDED, run
            states = run["state"], _last_step(run, name).get("state")
            return run if states == ("waiting", "waiting") else None

        return eventually(waiting, f"the run to wait for {name}")

    def await_end(self, state: str) -> Object:
        def ended() -> Object | None:
            run = self.show()
            return run if run["state"] in ENDED else None

        run = eventually(ended, "the run to end")
        assert run["state"] == state, run
        return run

    def output(self) -> Any:
        return json.loads(self.await_end("succeeded")["output"])

    def cause(self) -> str:
        return str(self.await_end("failed")["cause"])

    def offer(self, action: str, body: bytes | None = None, **options: str) -> Response:
        target = with_query(f"/admin/runs/{action}", {**self._scope(), **options})
        return self.workflow.space.api.request("POST", target, body, JSON)

    def offer_signal(self, name: str, value: object = None) -> Response:
        return self.offer("signal", json.dumps(value).encode(), signal=name)

    def signal(self, name: str, value: object = None) -> None:
        self.offer_signal(name, value).ok()

    def cancel(self, **options: str) -> Object:
        return dict(self.offer("cancel", None, **options).ok().json())

    def retry(self, **options: str) -> Object:
        return dict(self.offer("retry", None, **options).ok().json())

    def _scope(self) -> Object:
        workflow = self.workflow
        return {"namespace": workflow.space.namespace, "function": workflow.name, "id": self.id}


class StartedRun(Run):
    """One that the test starts through the route."""

    def __init__(self, workflow: Workflow, order: Order) -> None:
        response = workflow.post({**order.input, "function": workflow.name})
        self.ticket = Ticket(workflow.space, response)
        super().__init__(workflow, response.json()["runId"])
        self.order = order
        self.gates = order.gates

    @property
    def acts(self) -> list[str]:
        return self.order.acts


def _last_step(run: Object, name: str) -> Object:
    return next((step for step in reversed(run["steps"]) if step["name"] == name), {})
