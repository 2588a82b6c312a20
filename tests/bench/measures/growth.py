"""What ten times the functions, routes, connections or workers cost: at start, in memory, per call.

Each size has a node of its own in front of static backends, as in the warm measure.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from bench import lean, nginx, proxying
from bench.deployment import NAMESPACE, add_backend, add_backend_function, in_parallel
from bench.processes import allow_descriptors, await_quiet, on_cores, peak_rss_megabytes, two_cores
from bench.proxying import CONNECTIONS, costs, errors
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness import resources
from harness.node import Node

FACTOR = 10
FLAT = 1.1
MAX_STARTS = 5
IDLE_CONNECTIONS = 1024
BACKEND = "static"


@dataclass(frozen=True)
class Demand:
    paths: Sequence[str] = (f"/{BACKEND}",)
    connections: int = CONNECTIONS


def with_functions(node: Node, count: int) -> Demand:
    in_parallel(lambda n: add_backend_function(node, f"idle-{n}", BACKEND), count - 1)
    return Demand()


def with_routes(node: Node, count: int) -> Demand:
    routes = node.api.collection("httptriggers", NAMESPACE)

    def add(number: int) -> None:
        routes.create(resources.trigger(f"r{number}", BACKEND, relativeurl=f"/r{number}/{{id}}"))

    in_parallel(add, count - 1)
    return Demand()


def with_connections(_: Node, count: int) -> Demand:
    return Demand(connections=count)


def with_workers(node: Node, count: int) -> Demand:
    return Demand(in_parallel(lambda n: add_backend_function(node, f"busy-{n}", BACKEND), count))


DIMENSIONS: dict[str, tuple[int, Callable[[Node, int], Demand]]] = {
    "functions": (1000, with_functions),
    "routes": (1000, with_routes),
    "busy connections": (100, with_connections),
    "busy workers": (20, with_workers),
}


def time_start(node: Node, demand: Demand) -> float:
    """The milliseconds from starting the node until each path has answered."""
    node.stop()
    started = time.time()
    node.start()
    # The node says when it was ready more exactly than polling finds out.
    until_ready = (node.data_dir / "node.json").stat().st_mtime - started
    calls_started = time.perf_counter()
    in_parallel(lambda index: node.get(demand.paths[index]).ok(), len(demand.paths))
    return (until_ready + time.perf_counter() - calls_started) * 1000


def compare(trial: Trial, dimension: str) -> Iterator[Row]:
    few, fill = DIMENSIONS[dimension]
    many = few * FACTOR
    with ExitStack() as running:
        nodes, demands = {}, {}
        for size in (many, few):
            node = proxying.new_node(trial.scratch / f"{fill.__name__}-{size}")
            nodes[size] = running.enter_context(node)
            add_backend(node, BACKEND, lean.backend_command())
            demands[size] = fill(node, size)
        starts = interleave(
            min(trial.rounds, MAX_STARTS),
            {size: partial(time_start, node, demands[size]) for size, node in nodes.items()},
        )

        def load(size: int) -> proxying.Sample:
            node, demand = nodes[size], demands[size]
            with on_cores(proxying.assign_cores(node)):
                return lean.sample(
                    node.pid, node.url, trial.seconds, demand.connections, demand.paths
                )

        await_quiet(node.pid for node in nodes.values())
        samples = interleave(
            trial.rounds * lean.CUTS_PER_ROUND, {size: partial(load, size) for size in nodes}
        )
        memory = {size: [peak_rss_megabytes(node.pid)] for size, node in nodes.items()}

    def row(what: str, unit: str, figures: dict[int, list[float]], bound: float) -> Row:
        return Row(
            f"{what} with {many:,} {dimension}, as a multiple of that with {few:,}",
            ratios(figures[many], figures[few]),
            Target("≤", bound),
            detail=f"{median(figures[many]):.1f} {unit} against {median(figures[few]):.1f} {unit}",
        )

    if fill is not with_connections:
        yield row("Start-up time", "ms", starts, FACTOR)
    yield row("Peak node RSS", "MB", memory, FACTOR)
    per_call = row("CPU per call", "µs", {size: costs(samples[size]) for size in nodes}, FLAT)
    yield replace(per_call, errors=errors(samples[many] + samples[few]))


def nginx_among_connections(trial: Trial) -> Row:
    """Shows how much of the growth comes with the kernel and the caches, whatever the proxy."""
    few = DIMENSIONS["busy connections"][0]
    many = few * FACTOR
    with proxying.new_node(trial.scratch / "backend") as node, ExitStack() as running:
        port = int(node.get(add_backend(node, BACKEND, lean.backend_command())).ok().text)
        with on_cores(two_cores()[0]):
            proxy = running.enter_context(nginx.proxy(trial.scratch, port, IDLE_CONNECTIONS))
        running.enter_context(on_cores(proxying.assign_cores(node)))
        load = partial(lean.sample, proxy.pid, f"{proxy.url}/", trial.seconds)
        samples = interleave(
            trial.rounds * lean.CUTS_PER_ROUND, {size: partial(load, size) for size in (many, few)}
        )
    return Row(
        f"nginx's CPU per call with {many:,} busy connections, as a multiple of that with {few:,}",
        ratios(costs(samples[many]), costs(samples[few])),
        errors=errors(samples[many] + samples[few]),
    )


def measure(trial: Trial) -> Iterator[Row]:
    allow_descriptors(4096)
    for dimension in DIMENSIONS:
        yield from compare(trial, dimension)
    yield nginx_among_connections(trial)
