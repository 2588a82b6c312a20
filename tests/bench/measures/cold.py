"""The first call with a ready pool, against the same runtime by itself, fresh or ready."""

import itertools
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from bench.bare_runtime import BareRuntime, connect
from bench.deployment import add_environment, add_function, settle
from bench.languages import LANGUAGES, Language
from bench.processes import await_quiet
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.node import Node

# A sample is short and so is easily disturbed, but it is also cheap.
SAMPLES_PER_ROUND = 3


def time_pooled(node: Node, language: Language, name: str) -> float:
    # Code that no function has had before, in case anything is kept by content.
    code = language.hello + f'"{name}"\n'
    path = add_function(node, name, language.runtime, code)
    settle(node, language.runtime)
    address = urlsplit(node.url)
    started = time.perf_counter()
    with connect(socket.AF_INET, (address.hostname, address.port)) as connection:
        connection.request("GET", path)
        if connection.getresponse().read() != b"hello":
            raise RuntimeError(f"the first call to {name} failed")
    elapsed = time.perf_counter() - started
    settle(node, language.runtime)  # Or the refill would slow the peer's turn.
    return elapsed


def time_ready(language: Language, folder: Path) -> float:
    runtime = BareRuntime(language, folder)
    with runtime.running() as pid:
        runtime.await_ready()
        await_quiet([pid])
        started = time.perf_counter()
        runtime.load_and_call()
        return time.perf_counter() - started


def time_afresh(language: Language, folder: Path) -> float:
    runtime = BareRuntime(language, folder)
    started = time.perf_counter()
    with runtime.running():
        runtime.load_and_call()
        return time.perf_counter() - started


def compare(trial: Trial, language: Language) -> Iterator[Row]:
    numbers = itertools.count()
    with Node(trial.scratch / language.runtime) as node:
        add_environment(node, language)
        contenders = {
            "pooled": lambda: time_pooled(node, language, f"hello-{next(numbers)}"),
            "a fresh start": lambda: time_afresh(language, trial.scratch),
            "loading and calling a ready runtime": lambda: time_ready(language, trial.scratch),
        }
        seconds = interleave(trial.rounds * SAMPLES_PER_ROUND, contenders)
    pooled = seconds.pop("pooled")
    for (peer, taken), bound in zip(seconds.items(), (0.07, 1.3), strict=True):
        yield Row(
            f"First call, {language.title}, as a share of {peer}",
            ratios(pooled, taken),
            Target("≤", bound),
            detail=f"{median(pooled) * 1000:.1f} ms against {median(taken) * 1000:.1f} ms",
        )


def measure(trial: Trial) -> Iterator[Row]:
    for language in LANGUAGES:
        yield from compare(trial, language)
