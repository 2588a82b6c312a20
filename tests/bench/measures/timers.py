"""How late a timer's call reaches its function, among many timers and among few."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

from bench import lateness_backend
from bench.arrivals import p99
from bench.deployment import NAMESPACE, add_backend, in_parallel
from bench.processes import cpu_seconds, rss_megabytes
from bench.report import Row, Target
from bench.trial import Trial
from harness import resources
from harness.node import Node

FEW = 100
MANY = 10_000
PERIOD = 60
MAX_ROUNDS = 3
# A call that is later than this counts as lost.
GRACE_SECONDS = 2
ALWAYS_ALLOWED_MILLISECONDS = 10


@dataclass(frozen=True)
class Run:
    """A round is a period, in which each timer fires once. Lateness is in milliseconds."""

    p99_of_rounds: list[float]
    errors: int
    detail: str


def add_timers(node: Node, count: int) -> None:
    """Takes a period, since an interval keeps the phase of its creation."""
    timers = node.api.collection("timetriggers", NAMESPACE)
    started = time.monotonic()

    def add(number: int) -> None:
        time.sleep(max(0, started + number * PERIOD / count - time.monotonic()))
        timers.create(resources.timer(f"timer-{number}", f"@every {PERIOD}s", "recorder"))

    in_parallel(add, count)


def run(folder: Path, count: int, rounds: int) -> Run:
    command = ["/usr/bin/python3", "-I", "-c", Path(lateness_backend.__file__).read_text()]
    with Node(folder) as node:
        path = add_backend(node, "recorder", command)
        node.get(path).ok()
        add_timers(node, count)
        started, cpu = time.time(), cpu_seconds(node.pid)
        time.sleep(rounds * PERIOD + GRACE_SECONDS)
        load = (cpu_seconds(node.pid) - cpu) / (time.time() - started)
        rss = rss_megabytes(node.pid)
        calls = node.get(path).ok().json()

    lateness = defaultdict(list)
    fired: Counter[tuple[int, str]] = Counter()
    by_tenth: Counter[int] = Counter()
    for timer, scheduled, arrived in calls:
        slot = datetime.fromisoformat(scheduled).timestamp()
        if 0 <= (number := int((slot - started) // PERIOD)) < rounds:
            lateness[number].append((arrived - slot) * 1000)
            fired[number, timer] += 1
            by_tenth[int(slot * 10)] += 1
    everything = [sample for samples in lateness.values() for sample in samples]
    lost, repeated = count * rounds - len(fired), fired.total() - len(fired)
    return Run(
        [p99(samples) for samples in lateness.values()],
        errors=lost + repeated + sum(sample < 0 for sample in everything),
        detail=f"median {median(everything):.2g} ms, worst {max(everything):.3g} ms; "
        f"up to {max(by_tenth.values())} slots in 0.1 s; {load:.1%} of a core, {rss:.0f} MB",
    )


def measure(trial: Trial) -> Iterator[Row]:
    def row(count: int, result: Run, target: Target | None) -> Row:
        title = f"Lateness at p99, {count:,} timers spread over a minute"
        return Row(title, result.p99_of_rounds, target, "ms", result.errors, result.detail)

    # One after the other, or the few would be charged for the many.
    rounds = min(trial.rounds, MAX_ROUNDS)
    few = run(trial.scratch / "few", FEW, rounds)
    yield row(FEW, few, None)
    bound = max(ALWAYS_ALLOWED_MILLISECONDS, round(2 * median(few.p99_of_rounds), 1))
    yield row(MANY, run(trial.scratch / "many", MANY, rounds), Target("≤", bound))
