"""A hello function through Troupe, against its runtime called directly and against other servers.

The one process that runs the function has a core to itself, and wrk shares another with the node.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from bench import frameworks, wrk
from bench.bare_runtime import BareRuntime
from bench.deployment import add_environment, add_function, settle
from bench.languages import LANGUAGES, Language
from bench.processes import on_cores, pin, two_cores
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.node import Node

CONNECTIONS = 8
OURS = ("Troupe", "Troupe, one slot", "runtime", "runtime, one connection")


def take_loads(trial: Trial, language: Language) -> dict[str, list[wrk.Load]]:
    function_core, load_core = two_cores()
    runtime = BareRuntime(language, trial.scratch, tcp=True)
    with ExitStack() as running:
        with on_cores(function_core):
            node = running.enter_context(Node(trial.scratch / language.runtime, "--io-threads", 1))
            environment = add_environment(node, language)

            def deploy(slots: int) -> str:
                limits = {"concurrency": 1, "requestsPerPod": slots}
                path = add_function(node, f"hello-{slots}", environment, language.hello, **limits)
                node.get(path).ok()
                return node.url + path

            running.enter_context(runtime.running())
            runtime.load_and_call()
            ours = (deploy(CONNECTIONS), deploy(1), runtime.url, runtime.url)
            urls = dict(zip(OURS, ours, strict=True))
            for name, peer in frameworks.peers(language, trial.scratch, CONNECTIONS):
                urls[name] = running.enter_context(peer).url
            settle(node, environment)
        pin(node.pid, load_core)
        contenders = {
            name: partial(wrk.run, url, 1 if name == OURS[-1] else CONNECTIONS, trial.seconds)
            for name, url in urls.items()
        }
        with on_cores(load_core):
            interleave(1, contenders)  # For the compilers of Node.js to warm up.
            return interleave(trial.rounds, contenders)


def compare(trial: Trial, language: Language) -> Iterator[Row]:
    loads = take_loads(trial, language)
    rates = {name: [load.per_second for load in taken] for name, taken in loads.items()}

    def row(title: str, subject: str, peer: str, target: Target | None) -> Row:
        return Row(
            f"{language.title} calls/s {title}",
            ratios(rates[subject], rates[peer]),
            target,
            errors=sum(load.errors for load in loads[subject] + loads[peer]),
            detail=f"{median(rates[subject]):,.0f} against {median(rates[peer]):,.0f}",
        )

    troupe, one_slot, runtime, one_connection = OURS
    best = max(rates.keys() - OURS, key=lambda name: median(rates[name]))
    yield row("through Troupe, as a share of the runtime's", troupe, runtime, Target("≥", 0.85))
    yield row("likewise, with one call at a time in the worker", one_slot, one_connection, None)
    yield row(f"of the runtime, as a share of those of {best}", runtime, best, Target("≥", 1))


def measure(trial: Trial) -> Iterator[Row]:
    for language in LANGUAGES:
        yield from compare(trial, language)
