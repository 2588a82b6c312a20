"""What the size of the route table costs a call, and a change of one route.

Each size has a node of its own. The route under test is the same template on all of them, and the
others surround it, so that a lookup cannot rule them out by the first segment.
"""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import mean, median

from bench import nginx, proxying, wrk
from bench.deployment import NAMESPACE, add_backend, in_parallel
from bench.processes import await_quiet, on_cores
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness import resources
from harness.node import Node
from harness.waiting import PATIENCE

FEW = 100
MANY = 10_000
CHANGES_PER_ROUND = 10
BACKEND = "static"
SHAPES = (
    ("relativeurl", "/api/v1/items-NUMBER"),
    ("relativeurl", "/api/v1/items-NUMBER/{id}"),
    ("relativeurl", "/api/v1/items-NUMBER/{id:[0-9]+}/parts/{part}.json"),
    ("relativeurl", "/api/{version}/items-NUMBER/{id}"),
    ("relativeurl", "/{tenant}/v1/items-NUMBER"),
    ("prefix", "/api/v1/files-NUMBER/"),
)


class Table:
    """A node whose routes all lead to one backend."""

    def __init__(self, node: Node, size: int) -> None:
        self.node = node
        self._triggers = node.api.collection("httptriggers", NAMESPACE)
        self._moves = itertools.count()
        node.get(add_backend(node, BACKEND, nginx.backend_command())).ok()
        in_parallel(self._add_route, size - 1)
        self._move()

    def load(self, seconds: int) -> wrk.Load:
        return wrk.run(self.node.url + self._path, proxying.CONNECTIONS, seconds)

    def change_milliseconds(self) -> float:
        """A mean, which unlike a median would show work that only some changes set off."""
        return mean(self._move() for _ in range(CHANGES_PER_ROUND)) * 1000

    def _add_route(self, number: int) -> None:
        field, shape = SHAPES[number % len(SHAPES)]
        spec = {field: shape.replace("NUMBER", str(number))}
        self._triggers.create(resources.trigger(f"route-{number}", BACKEND, **spec))

    def _move(self) -> float:
        """The seconds from asking for a new path until a call to it is answered."""
        stem = f"/api/v1/orders-{next(self._moves)}"
        self._path = f"{stem}/17"
        started = time.perf_counter()
        self._triggers.patch(BACKEND, {"spec": {"relativeurl": f"{stem}/{{id}}"}})
        while self.node.get(self._path).status != 200:
            if time.perf_counter() - started > PATIENCE:
                raise TimeoutError(f"{self._path} is not served")
        return time.perf_counter() - started


def compare_calls(trial: Trial, many: Table, one: Table) -> Row:
    proxying.assign_cores(many.node)
    load_core = proxying.assign_cores(one.node)
    contenders = {MANY: partial(many.load, trial.seconds), 1: partial(one.load, trial.seconds)}
    with on_cores(load_core):
        loads = interleave(trial.rounds, contenders)
    rates = {size: [load.per_second for load in taken] for size, taken in loads.items()}
    return Row(
        f"Requests/s with {MANY:,} routes, as a share of those with one",
        ratios(rates[MANY], rates[1]),
        Target("≥", 0.95),
        errors=sum(load.errors for taken in loads.values() for load in taken),
        detail=f"{median(rates[MANY]):,.0f} against {median(rates[1]):,.0f}",
    )


def compare_changes(trial: Trial, many: Table, few: Table) -> Row:
    times = interleave(trial.rounds, {MANY: many.change_milliseconds, FEW: few.change_milliseconds})
    return Row(
        f"Time until a route change shows with {MANY:,} routes, as a multiple of that with {FEW}",
        ratios(times[MANY], times[FEW]),
        Target("≤", 3),
        detail=f"{median(times[MANY]):.1f} ms against {median(times[FEW]):.1f} ms",
    )


def measure(trial: Trial) -> Iterator[Row]:
    with ExitStack() as running:

        def table(size: int) -> Table:
            node = proxying.new_node(trial.scratch / str(size))
            return Table(running.enter_context(node), size)

        many, few, one = table(MANY), table(FEW), table(1)
        await_quiet(each.node.pid for each in (many, few, one))
        changes = compare_changes(trial, many, few)
        yield compare_calls(trial, many, one)
        yield changes
