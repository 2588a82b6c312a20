"""A node that starts with a million overdue alarms, against one with ten thousand.

The alarms are seeded. Each node is watched for a few rounds' time, or until no alarm is left.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import seeding
from bench.deployment import add_environment, add_function, worker_pids
from bench.languages import NODEJS
from bench.processes import peak_rss_megabytes
from bench.report import Row, Target
from bench.stored_calls import backlog, require_disk
from bench.trial import Trial
from harness.node import Node

FEW, MANY = 10_000, 1_000_000
DEFAULT_CONCURRENCY = 32
POLL_SECONDS = 0.1
FUNCTION = "reminder"
CODE = """
const { actor } = require("troupe");
module.exports = async () => {
  actor.state.set("count", 0);
  actor.setAlarm("1h");
  return { status: 200, body: "hello" };
};
module.exports.alarm = async () => {
  await new Promise((resolve) => setTimeout(resolve, 10));
  actor.state.set("count", (await actor.state.get("count")) + 1);
};
"""


@dataclass(frozen=True)
class Flood:
    fired: int
    per_second: float
    most_at_once: int
    workers: int
    failed_attempts: int
    peak_megabytes: float


def watch(trial: Trial, count: int) -> Flood:
    with Node(trial.scratch / str(count)) as node:
        add_environment(node, NODEJS)
        path = add_function(node, FUNCTION, NODEJS.runtime, CODE, keyed={"from": "query:key"})
        node.get(f"{path}?key={seeding.FIRST_KEY}").ok()
        seeding.multiply_key(node, count, overdue_hours=48)
        started, most_at_once = time.monotonic(), 0
        deadline = started + math.ceil(trial.rounds / 2) * trial.seconds
        while (totals := backlog(node, FUNCTION))["succeeded"] < count:
            most_at_once = max(most_at_once, totals["running"])
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        flood = Flood(
            fired=totals["succeeded"],
            per_second=totals["succeeded"] / (time.monotonic() - started),
            most_at_once=most_at_once,
            workers=len(worker_pids(node, FUNCTION)),
            failed_attempts=totals["attempts"] - totals["succeeded"],
            peak_megabytes=peak_rss_megabytes(node.pid),
        )
        # Alarms go on meanwhile, so the keys' counts lie between two of the backlog's.
        counts = seeding.counts(node)
        later = backlog(node, FUNCTION)["succeeded"]
    is_each_once = set(counts) <= {0, 1} and sum(counts.values()) == count
    if not (is_each_once and 0 < flood.fired <= counts.get(1, 0) <= later):
        raise RuntimeError(f"{flood.fired} to {later} alarms fired, and the keys counted {counts}")
    return flood


def measure(trial: Trial) -> Iterator[Row]:
    require_disk(trial.scratch)
    few, many = watch(trial, FEW), watch(trial, MANY)
    yield Row(
        f"Alarms at once, of {MANY:,} overdue ones that each wait 10 ms",
        [many.most_at_once],
        Target("≤", DEFAULT_CONCURRENCY),
        errors=few.failed_attempts + many.failed_attempts,
        detail=f"{many.per_second:,.0f}/s for the first {many.fired:,}; workers: {many.workers}",
    )
    yield Row(
        f"Node RSS growth, from {FEW:,} overdue alarms to {MANY:,}",
        [many.peak_megabytes - few.peak_megabytes],
        Target("≤", 10),
        "MB",
        detail=f"peak {many.peak_megabytes:.1f} MB against {few.peak_megabytes:.1f} MB",
    )
