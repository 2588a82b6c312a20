"""Stored calls that are accepted and finished each second, against Restate and DBOS.

Nothing is pinned, so each system shares the cores with its database and with the load.
"""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from statistics import median

from bench import durable_peers, peer_tools
from bench.deployment import add_environment, worker_pids
from bench.durable_peers import Peer
from bench.languages import NODEJS
from bench.own_network import own_network
from bench.report import Row, Target
from bench.stored_calls import Batches, add_work, failed_attempts, require_disk
from bench.trial import Trial, interleave, ratios
from harness.node import Node
from harness.waiting import settles

WORK = {"empty": "is empty", "compute": "computes for 1 ms", "wait": "waits 10 ms"}


def compare(
    trial: Trial, work: str, nodes: Mapping[str, Node], peers: Mapping[str, Peer]
) -> Iterator[Row]:
    intakes = {ledger: add_work(node, work) for ledger, node in nodes.items()}
    intakes |= {name: peer.intake(work) for name, peer in peers.items()}
    rounds = trial.rounds if work == "empty" else math.ceil(trial.rounds / 3)
    rates = interleave(rounds, {name: Batches(trial, intake) for name, intake in intakes.items()})
    for peer in peers.values():
        settles(peer.succeeded, peer.finished())
    for ledger, node in nodes.items():
        workers = len(worker_pids(node, work))
        for name in peers:
            yield Row(
                f"Stored calls/s on {ledger}, in times of {name}'s, if the function {WORK[work]}",
                ratios(rates[ledger], rates[name]),
                Target("≥", 3) if (ledger, work) == ("SQLite", "empty") else None,
                errors=failed_attempts(node, work),
                detail=f"{median(rates[ledger]):,.0f} against {median(rates[name]):,.0f}"
                f"; workers: {workers}",
            )


def measure(trial: Trial) -> Iterator[Row]:
    if os.geteuid() != 0:
        yield Row("Stored calls/s", [], detail="Skipped. Cutting the peers off needs root")
        return
    require_disk(trial.scratch)
    peer_tools.install()
    with own_network(), ExitStack() as running:
        start = running.enter_context
        # One each, so that neither is charged for the other's checkpoints.
        ours, theirs = start(durable_peers.postgres()), start(durable_peers.postgres())
        ledger = {"TROUPE_LEDGER": durable_peers.new_database(ours)}
        nodes = {
            "SQLite": start(Node(trial.scratch / "sqlite")),
            "PostgreSQL": start(Node(trial.scratch / "postgresql", env=ledger)),
        }
        peers = {
            "Restate": start(durable_peers.restate(trial.scratch / "restate")),
            "DBOS": start(durable_peers.dbos(theirs)),
        }
        for node in nodes.values():
            add_environment(node, NODEJS)
        for work in WORK:
            yield from compare(trial, work, nodes, peers)
