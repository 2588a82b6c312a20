"""Many different cold functions at once, against starting as many runtimes directly."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from bench.bare_runtime import BareRuntime
from bench.deployment import add_environment, add_function, greets, settle
from bench.languages import PYTHON
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.node import Node

FUNCTIONS = 100
MAX_ROUNDS = 3  # Each is long, and they differ little.
WARM_INTERVAL_SECONDS = 0.05


@dataclass(frozen=True)
class Storm:
    seconds: float
    errors: int = 0
    slowest_warm_seconds: float = 0


def keep_calling(node: Node, path: str, done: threading.Event) -> list[tuple[bool, float]]:
    calls = []
    while not done.wait(WARM_INTERVAL_SECONDS):
        started = time.perf_counter()
        calls.append((greets(node, path), time.perf_counter() - started))
    return calls


def through_troupe(scratch: Path) -> Storm:
    done = threading.Event()
    with Node(Path(mkdtemp(dir=scratch))) as node, ThreadPoolExecutor(FUNCTIONS + 1) as callers:
        environment = add_environment(node, PYTHON)
        warm, *cold = (
            add_function(node, f"hello-{number}", environment, f"{PYTHON.hello}# {number}\n")
            for number in range(FUNCTIONS + 1)
        )
        node.get(warm).ok()
        settle(node, environment)
        warm_calls = callers.submit(keep_calling, node, warm, done)
        started = time.perf_counter()
        try:
            answered = list(callers.map(partial(greets, node), cold))
        finally:
            done.set()
        elapsed = time.perf_counter() - started
        warm_answered, warm_seconds = zip(*warm_calls.result(), strict=True)
    return Storm(elapsed, [*answered, *warm_answered].count(False), max(warm_seconds))


def directly(scratch: Path) -> Storm:
    runtimes = [BareRuntime(PYTHON, scratch / f"bare-{number}") for number in range(FUNCTIONS)]
    with ExitStack() as running:
        started = time.perf_counter()
        for runtime in runtimes:
            running.enter_context(runtime.running())
        for runtime in runtimes:
            runtime.load_and_call()
        return Storm(time.perf_counter() - started)


def measure(trial: Trial) -> Iterator[Row]:
    contenders = {way: partial(way, trial.scratch) for way in (through_troupe, directly)}
    storms = interleave(min(trial.rounds, MAX_ROUNDS), contenders)
    ours, direct = ([storm.seconds for storm in storms[way]] for way in contenders)
    yield Row(
        f"{FUNCTIONS} cold Python functions at once, as a multiple of starting their runtimes",
        ratios(ours, direct),
        Target("≤", 1.2),
        errors=sum(storm.errors for storm in storms[through_troupe]),
        detail=f"{median(ours):.1f} s against {median(direct):.1f} s",
    )
    yield Row(
        "The slowest call of a warm function meanwhile",
        [storm.slowest_warm_seconds * 1000 for storm in storms[through_troupe]],
        unit="ms",
    )
