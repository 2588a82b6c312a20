"""How the time that `spec apply` takes to find nothing changed grows with the repository."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.deployment import NAMESPACE
from bench.languages import PYTHON
from bench.processes import await_quiet
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness import resources
from harness.node import Node
from harness.repository import Repository, upload, uploaded
from harness.space import Space

FEW = 100
MANY = 1000


def deploy(node: Node, root: Path, functions: int) -> Repository:
    """Each function has a file of code, and a spec file with its archive, package and route."""
    repository = Repository(Space(node, NAMESPACE), root)
    repository.declare("env", resources.environment(PYTHON.runtime))
    for name in (f"hello-{number}" for number in range(functions)):
        repository.write(f"{name}.py", f"{PYTHON.hello}# {name}\n")
        repository.declare(
            name,
            upload(name, f"{name}.py"),
            resources.package(name, PYTHON.runtime, deployment=uploaded(name)),
            resources.function(name, PYTHON.runtime),
            resources.trigger(name, name, relativeurl=f"/{name}"),
        )
    repository.apply("--specdir", root / "specs")
    node.get(f"/hello-{functions - 1}").ok()
    return repository


def seconds_to_apply(repository: Repository) -> float:
    started = time.perf_counter()
    output = repository.apply("--specdir", repository.root / "specs").stdout
    elapsed = time.perf_counter() - started
    if output.strip() != "Everything up to date.":
        raise RuntimeError(f"an unchanged repository was applied again: {output[:200]}")
    return elapsed


def measure(trial: Trial) -> Iterator[Row]:
    # A node each, or the few would be charged for listing the many.
    with Node(trial.scratch / "few") as small, Node(trial.scratch / "many") as large:
        repositories = {
            count: deploy(node, trial.scratch / f"repository-{count}", count)
            for node, count in ((small, FEW), (large, MANY))
        }
        await_quiet([small.pid, large.pid])
        contenders = {n: partial(seconds_to_apply, each) for n, each in repositories.items()}
        seconds = interleave(trial.rounds, contenders)
    yield Row(
        f"Applying {MANY:,} unchanged functions, as a multiple of the time for {FEW}",
        ratios(seconds[MANY], seconds[FEW]),
        Target("≤", 12),
        detail=f"{median(seconds[MANY]):.3f} s against {median(seconds[FEW]):.3f} s",
    )
