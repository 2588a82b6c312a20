"""Runs of three steps that are started and ended each second, against Restate.

Nothing is pinned, so each system shares the cores with the load.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from bench import durable_peers, peer_tools
from bench.deployment import NAMESPACE, add_environment
from bench.durable_peers import Peer
from bench.keyed_work import CLIENTS, KINDS_OF_WORK, add_steps, function_name, rounds_of
from bench.languages import LANGUAGES, NODEJS, Language
from bench.own_network import own_network
from bench.report import Row, Target
from bench.stored_calls import Batches, Intake, backlog, failed_attempts, require_disk
from bench.trial import Trial, interleave, ratios
from harness.ledger import look
from harness.node import Node
from harness.space import Space
from harness.waiting import settles

INSPECTED_RUNS = 20


def intake_of(node: Node, language: Language, work: str) -> Intake:
    def succeeded() -> int:
        return int(backlog(node, function_name(language, work)).get("succeeded", 0))

    return Intake(node.url + add_steps(node, language, work), succeeded, clients=CLIENTS)


def check_runs(node: Node, function: str, started: int) -> None:
    if (succeeded := backlog(node, function)["succeeded"]) != started:
        raise RuntimeError(f"{succeeded} runs of {function} succeeded, and not {started}")
    space = Space(node, NAMESPACE)
    for listed in look(space, "/admin/runs/list", function=function, limit=INSPECTED_RUNS)["runs"]:
        run = look(space, "/admin/runs/show", function=function, id=listed["id"])
        if ([step["result"] for step in run["steps"]], run["output"]) != (["1", "2", "3"], "3"):
            raise RuntimeError(f"a run of {function} did not count to 3: {run}")


def compare(trial: Trial, work: str, node: Node, restate: Peer) -> Iterator[Row]:
    intakes = {language.title: intake_of(node, language, work) for language in LANGUAGES}
    intakes["Restate"] = replace(restate.intake(work), clients=CLIENTS)
    earlier = restate.finished()
    batches = {name: Batches(trial, intake) for name, intake in intakes.items()}
    rates = interleave(rounds_of(trial, work), batches)
    settles(restate.succeeded, earlier + batches["Restate"].sent)
    for language in reversed(LANGUAGES):
        ours, function = language.title, function_name(language, work)
        check_runs(node, function, batches[ours].sent)
        yield Row(
            f"{ours} runs of three steps/s, in times of Restate's, "
            f"if each step {KINDS_OF_WORK[work]}",
            ratios(rates[ours], rates["Restate"]),
            Target("≥", 3) if (language, work) == (NODEJS, "empty") else None,
            errors=failed_attempts(node, function),
            detail=f"{median(rates[ours]):,.0f} against {median(rates['Restate']):,.0f}",
        )


def measure(trial: Trial) -> Iterator[Row]:
    if os.geteuid() != 0:
        yield Row("Workflows' runs/s", [], detail="Skipped. Cutting the peers off needs root")
        return
    require_disk(trial.scratch)
    peer_tools.install()
    with (
        own_network(),
        Node(trial.scratch / "node") as node,
        durable_peers.restate(trial.scratch / "restate", service="steps") as restate,
    ):
        for language in LANGUAGES:
            add_environment(node, language)
        for work in KINDS_OF_WORK:
            yield from compare(trial, work, node, restate)
