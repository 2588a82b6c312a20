"""What callers feel while a function that is slow to load is updated."""

import threading
from collections.abc import Iterator
from statistics import median

from bench import arrivals, deployment
from bench.languages import PYTHON
from bench.report import Row, Target
from bench.trial import Trial, ratios
from harness.node import Node

CONNECTIONS = 4
# Few enough for one worker, or a queue would hide the update.
PER_SECOND = 60
# Long enough for the first new worker to load, then the others, and for the switch.
SECONDS = 6
WORK = {"is empty": "pass", "computes": "sum(range(50_000))", "waits 10 ms": "time.sleep(0.01)"}


def code(work: str, edition: int) -> str:
    return f'import time\ntime.sleep(2)\n\ndef main():\n    {work}\n    return "{edition}"\n'


def compare(trial: Trial, node: Node, number: int, title: str, work: str) -> Row:
    name = f"slow-{number}"
    path = deployment.add_function(node, name, PYTHON.runtime, code(work, 0))
    file = trial.scratch / f"{name}.py"

    def load() -> arrivals.Latencies:
        return arrivals.run(node.url + path, CONNECTIONS, PER_SECOND, SECONDS)

    load()  # For the workers to start.
    before, during, errors = [], [], 0
    for edition in range(1, trial.rounds + 1):
        deployment.settle(node, PYTHON.runtime)
        steady = load()
        file.write_text(code(work, edition))
        line = ("fn", "update", "--name", name, "--code", file)
        update = threading.Timer(0.2, node.cli, line)
        update.start()
        updating = load()
        # A round that ends before the switch would not have measured it.
        errors += steady.errors + updating.errors + (node.get(path).text != str(edition))
        update.join()
        before.append(arrivals.p99(steady.seconds))
        during.append(arrivals.p99(updating.seconds))
    return Row(
        f"p99 during an update, in times of that before it, if the function {title}",
        ratios(during, before),
        Target("≤", 2),
        errors=errors,
        detail=f"{median(during) * 1000:.2f} against {median(before) * 1000:.2f} ms",
    )


def measure(trial: Trial) -> Iterator[Row]:
    with Node(trial.scratch / "node") as node:
        deployment.add_environment(node, PYTHON)
        for number, (title, work) in enumerate(WORK.items()):
            yield compare(trial, node, number, title, work)
