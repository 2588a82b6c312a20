"""A node with a million idle keys and 100,000 sleeping runs, against a tenth as many and few.

The keys are seeded. The runs are started through their route, in the process that is measured.
"""

import math
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from bench import seeding, wrk
from bench.deployment import add_environment, add_function
from bench.keyed_work import CLIENTS, add_counter
from bench.languages import NODEJS
from bench.processes import peak_rss_megabytes, rss_megabytes
from bench.report import Row, Target
from bench.stored_calls import Intake, backlog, require_disk
from bench.trial import Trial, interleave, ratios
from harness.node import Node
from harness.waiting import PATIENCE

MANY, TENTH, FEW = 1_000_000, 100_000, 1_000
KEYS_PER_RUN = 10
# Drawn anew for each round, so that no cache has them. A command line holds few more.
KEYS_PER_ROUND = 30_000
SLEEPER = """
const { workflow } = require("troupe");
module.exports = async () => {
  await workflow.step("first", () => 1);
  await workflow.sleep("24h");
};
"""


class Population:
    def __init__(self, trial: Trial, node: Node, keys: int) -> None:
        self.node = node
        self.errors = 0
        self._trial = trial
        self._keys = keys
        self._runs = keys // KEYS_PER_RUN
        self._answered = self._abandoned = 0
        add_environment(node, NODEJS)
        self._path = add_counter(node, NODEJS, "empty")
        node.get(self._path + seeding.FIRST_KEY).ok()
        seeding.multiply_key(node, keys)
        self._start_runs()

    def turns_per_second(self, seconds: int = 0) -> float:
        numbers = random.sample(range(self._keys), min(self._keys, KEYS_PER_ROUND))
        paths = [self._path + seeding.KEY_FORMAT % number for number in numbers]
        load = wrk.run(self.node.url, CLIENTS, seconds or self._trial.seconds, paths)
        self._answered += load.requests - load.errors
        self._abandoned += CLIENTS
        self.errors += load.errors
        return load.per_second

    def check(self) -> None:
        counts = seeding.counts(self.node)
        keys, turns = sum(counts.values()), sum((n - 1) * keys for n, keys in counts.items())
        if keys != self._keys or not 0 <= turns - self._answered <= self._abandoned:
            raise RuntimeError(f"{keys} keys have counted {turns} of {self._answered} turns")
        if (waiting := backlog(self.node, "sleeper")["waiting"]) != self._runs:
            raise RuntimeError(f"{waiting} runs sleep, and not {self._runs}")

    def _start_runs(self) -> None:
        """Returns once each has had the turn that puts it to sleep."""
        path = add_function(self.node, "sleeper", NODEJS.runtime, SLEEPER, handler="workflow")
        intake = Intake(self.node.url + path, lambda: backlog(self.node, "sleeper")["attempts"])
        intake.send(self._runs, self._trial.scratch)
        deadline = time.monotonic() + 10 * PATIENCE
        while (awake := self._runs - intake.finished()) > 0:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{awake} runs did not fall asleep")
            time.sleep(0.2)


def measure(trial: Trial) -> Iterator[Row]:
    require_disk(trial.scratch)
    with ExitStack() as running:
        populations = {
            keys: Population(trial, running.enter_context(Node(trial.scratch / str(keys))), keys)
            for keys in (FEW, TENTH, MANY)
        }
        for population in populations.values():
            population.turns_per_second(seconds=1)
        contenders = {keys: populations[keys].turns_per_second for keys in (MANY, TENTH)}
        rates = interleave(math.ceil(trial.rounds / 3), contenders)
        resting = {keys: rss_megabytes(each.node.pid) for keys, each in populations.items()}
        peaks = {keys: peak_rss_megabytes(each.node.pid) for keys, each in populations.items()}
        for population in populations.values():
            population.check()
    title = f"{MANY:,} idle keys and {MANY // KEYS_PER_RUN:,} sleeping runs"
    yield Row(
        f"Node RSS growth, from a thousandth to {title}",
        [resting[MANY] - resting[FEW]],
        Target("≤", 20),
        "MB",
        detail=f"{resting[MANY]:.1f} MB against {resting[FEW]:.1f} MB"
        f"; peak {peaks[MANY]:.1f} MB against {peaks[FEW]:.1f} MB",
    )
    yield Row(
        f"A turn's cost among {title}, in times of that among a tenth as many",
        ratios(rates[TENTH], rates[MANY]),
        Target("≤", 1.2),
        errors=sum(population.errors for population in populations.values()),
        detail=f"{median(rates[MANY]):,.0f} turns/s against {median(rates[TENTH]):,.0f}",
    )
