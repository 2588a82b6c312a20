"""A node whose function has a million delayed calls waiting, against one with a thousand."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from bench.deployment import add_environment
from bench.languages import NODEJS
from bench.processes import peak_rss_megabytes
from bench.report import Row, Target
from bench.stored_calls import ASYNC, Batches, add_work, backlog, failed_attempts, require_disk
from bench.trial import Trial, interleave, ratios
from harness.node import Node

FEW = 1_000
MANY = 1_000_000
FUNCTION = "empty"
LIMITS = {"maxBacklogCalls": 2 * MANY, "maxBacklogBytes": 4 * 2**30}


def fill(trial: Trial, node: Node, count: int) -> Batches:
    add_environment(node, NODEJS)
    intake = add_work(node, FUNCTION, invocation=LIMITS)
    replace(intake, headers=ASYNC | {"X-Troupe-Delay": "24h"}).send(count, trial.scratch)
    return Batches(trial, intake)


def measure(trial: Trial) -> Iterator[Row]:
    require_disk(trial.scratch)
    with Node(trial.scratch / "many") as large, Node(trial.scratch / "few") as small:
        nodes = {MANY: large, FEW: small}
        batches = {count: fill(trial, node, count) for count, node in nodes.items()}
        rates = interleave(trial.rounds, batches)
        peaks = {count: peak_rss_megabytes(node.pid) for count, node in nodes.items()}
        errors = sum(failed_attempts(node, FUNCTION) for node in nodes.values())
        for count, node in nodes.items():
            if (waiting := backlog(node, FUNCTION)["waiting"]) != count:
                raise RuntimeError(f"{waiting} calls wait, and not {count}")
    yield Row(
        f"Node RSS growth, from {FEW:,} stored calls waiting to {MANY:,}",
        [peaks[MANY] - peaks[FEW]],
        Target("≤", 10),
        "MB",
        detail=f"peak {peaks[MANY]:.1f} MB against {peaks[FEW]:.1f} MB",
    )
    yield Row(
        f"Stored calls/s with {MANY:,} waiting, as a share of those with {FEW:,}",
        ratios(rates[MANY], rates[FEW]),
        Target("≥", 0.9),
        errors=errors,
        detail=f"{median(rates[MANY]):,.0f} against {median(rates[FEW]):,.0f}",
    )
