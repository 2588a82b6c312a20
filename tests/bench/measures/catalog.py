"""The node's memory with 10,000 functions, each with a package and a route of its own."""

import time
from collections.abc import Iterator

from bench.deployment import add_environment, add_function, greets, in_parallel, settle
from bench.languages import PYTHON
from bench.processes import rss_megabytes
from bench.report import Row, Target
from bench.trial import Trial
from harness.node import Node

FUNCTIONS = 10_000


def add_numbered_function(node: Node, number: int) -> str:
    code = f"{PYTHON.hello}# {number}\n"
    return add_function(node, f"hello-{number}", PYTHON.runtime, code)


def weigh(node: Node, paths: list[str], moment: str, detail: str) -> Row:
    settle(node, PYTHON.runtime)
    rss = rss_megabytes(node.pid)
    spot_checks = [greets(node, path) for path in (paths[0], paths[len(paths) // 2], paths[-1])]
    return Row(
        f"Node RSS, {FUNCTIONS:,} functions and routes, {moment}",
        [rss],
        Target("≤", 100),
        "MB",
        errors=spot_checks.count(False),
        detail=detail,
    )


def measure(trial: Trial) -> Iterator[Row]:
    with Node(trial.scratch) as node:
        add_environment(node, PYTHON)
        started = time.perf_counter()
        paths = in_parallel(lambda n: add_numbered_function(node, n), FUNCTIONS)
        elapsed = time.perf_counter() - started
        yield weigh(node, paths, "just created", f"created in {elapsed:.0f} s")

        node.stop()
        started = time.perf_counter()
        node.start()
        elapsed = time.perf_counter() - started
        yield weigh(node, paths, "after a restart", f"ready in {elapsed:.1f} s")
