"""What an open console and a scrape every second cost the warm measure's node.

The console's requests are replayed, since on two cores a browser would measure the browser.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from statistics import median

from bench import nginx, proxying
from bench.deployment import add_backend, add_backend_function, in_parallel
from bench.processes import await_quiet, cpu_seconds, on_cores
from bench.proxying import Sample, costs, errors, rates
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.client import connection_to
from harness.node import Node
from harness.waiting import settles

BACKEND = "static"
# Each second: a scrape, and what api/console/overview.js asks for, which is the most of any page.
POLLS = ("/metrics", "/admin/overview?seconds=60", "/admin/functions?limit=10")
# Functions in all, and those of them that have been called and so have series.
CATALOGS = ((100, 100), (10_000, 1000))
ALLOWED = 0.03
ALONE_SECONDS = 10


class Observer:
    def __init__(self, node: Node) -> None:
        session = node.api.request("POST", "/v1/console-session").ok().json()
        self._headers = {"Authorization": f"Bearer {session['token']}"}
        self._connection = connection_to(node.admin_url)

    def poll(self) -> None:
        for target in POLLS:
            self._connection.request("GET", target, headers=self._headers)
            answer = self._connection.getresponse()
            body = answer.read()
            if answer.status != 200:
                raise RuntimeError(f"{target}: {answer.status} {body!r}")

    def close(self) -> None:
        self._connection.close()


def observed_second(node: Node, path: str, observer: Observer) -> Sample:
    def poll_under_load() -> None:
        time.sleep(0.1)
        observer.poll()

    with ThreadPoolExecutor(1) as background:
        polled = background.submit(poll_under_load)
        sample = proxying.sample(node.pid, node.url + path, 1)
        polled.result()
    return sample


def cost_alone(node: Node, observer: Observer) -> float:
    """A share of a core. Unlike the ratios, it is not lost in the noise of the load."""
    before = cpu_seconds(node.pid)
    for _ in range(ALONE_SECONDS):
        observer.poll()
        time.sleep(1)
    return (cpu_seconds(node.pid) - before) / ALONE_SECONDS


def fill(node: Node, functions: int, called: int) -> str:
    """Returns the path of the only function that keeps its worker."""
    path = add_backend(node, BACKEND, nginx.backend_command())
    others = in_parallel(
        lambda n: add_backend_function(node, f"other-{n}", BACKEND, idletimeout=0), functions - 1
    )
    in_parallel(lambda n: node.get(others[n]).ok(), called - 1)
    node.get(path).ok()
    settles(lambda: len(node.state("launcher")["workers"]), 1)
    await_quiet([node.pid])
    return path


def compare(trial: Trial, functions: int, called: int) -> Iterator[Row]:
    with proxying.new_node(trial.scratch / str(functions)) as node:
        path = fill(node, functions, called)
        with closing(Observer(node)) as observer, on_cores(proxying.assign_cores(node)):
            alone = cost_alone(node, observer)
            contenders = {
                "observed": partial(observed_second, node, path, observer),
                "unobserved": partial(proxying.sample, node.pid, node.url + path, 1),
            }
            # Many short rounds, since the difference is far smaller than their spread.
            samples = interleave(2 * trial.rounds * trial.seconds, contenders)
    seen, unseen = samples["observed"], samples["unobserved"]
    yield Row(
        f"Warm requests/s when observed, with {functions:,} functions, as a share of unobserved",
        ratios(rates(seen), rates(unseen)),
        Target("≥", 1 - ALLOWED),
        errors=errors(seen + unseen),
        detail=f"{median(rates(seen)):,.0f} against {median(rates(unseen)):,.0f}",
    )
    yield Row(
        "The same, for the node's CPU per request",
        ratios(costs(seen), costs(unseen)),
        detail=f"{median(costs(seen)):.1f} µs against {median(costs(unseen)):.1f} µs",
    )
    yield Row(
        "The node's CPU for being observed, with no calls",
        [alone * 100],
        Target("<", ALLOWED * 100),
        "%",
        detail=f"of one core; {called:,} of the functions have metrics",
    )


def measure(trial: Trial) -> Iterator[Row]:
    for catalog in CATALOGS:
        yield from compare(trial, *catalog)
