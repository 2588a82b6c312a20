"""A counter's calls per second, against workerd's Durable Objects and Restate's virtual objects.

Nothing is pinned, so each system shares the cores with the load.
"""

import os
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench import durable_peers, peer_tools
from bench.counters import Counters
from bench.deployment import add_environment
from bench.keyed_work import KINDS_OF_WORK, add_counter, rounds_of
from bench.languages import LANGUAGES, NODEJS
from bench.own_network import own_network
from bench.report import Row, Target
from bench.stored_calls import require_disk
from bench.trial import Trial, interleave, ratios
from harness.node import Node

WARM_UP_SECONDS = 2
ONE_KEY = ["hot"]
MANY_KEYS = [str(number) for number in range(200)]
# For an empty counter in Node.js, by peer and number of keys.
TARGETS = {
    ("workerd", 1): Target("≥", 1.2),
    ("workerd", 200): Target("≥", 3),
    ("Restate", 1): Target("≥", 5),
    ("Restate", 200): Target("≥", 5),
}

# A server's URL, and a path with {} in place of the key.
Address = tuple[str, str]


def compare(
    trial: Trial, work: str, keys: list[str], addresses: dict[str, Address]
) -> Iterator[Row]:
    counters = {
        name: Counters(url, [path.format(key) for key in keys])
        for name, (url, path) in addresses.items()
    }
    for counter in counters.values():  # For workers to start, and for compilers to warm up.
        counter.rate(WARM_UP_SECONDS)
    rounds = {name: partial(counter.rate, trial.seconds) for name, counter in counters.items()}
    rates = interleave(rounds_of(trial, work), rounds)
    for counter in counters.values():
        counter.check()
    spread = "on one key" if len(keys) == 1 else f"over {len(keys)} keys"
    for language in reversed(LANGUAGES):
        ours = language.title
        for peer in ("workerd", "Restate"):
            yield Row(
                f"{ours} counter's calls/s {spread}, in times of {peer}'s, "
                f"if it {KINDS_OF_WORK[work]}",
                ratios(rates[ours], rates[peer]),
                TARGETS[peer, len(keys)] if (language, work) == (NODEJS, "empty") else None,
                errors=counters[ours].errors + counters[peer].errors,
                detail=f"{median(rates[ours]):,.0f} against {median(rates[peer]):,.0f}",
            )


def measure(trial: Trial) -> Iterator[Row]:
    if os.geteuid() != 0:
        yield Row("Keyed calls/s", [], detail="Skipped. Cutting the peers off needs root")
        return
    require_disk(trial.scratch)
    peer_tools.install()
    with (
        own_network(),
        Node(trial.scratch / "node") as node,
        durable_peers.workerd(trial.scratch / "workerd") as workerd,
        durable_peers.restate(trial.scratch / "restate"),
    ):
        for language in LANGUAGES:
            add_environment(node, language)
        for work in KINDS_OF_WORK:
            addresses = {
                language.title: (node.url, add_counter(node, language, work) + "{}")
                for language in LANGUAGES
            }
            addresses["workerd"] = workerd, f"/{work}/{{}}"
            addresses["Restate"] = durable_peers.RESTATE_INGRESS, f"/{work}/{{}}/add"
            # On one key, work that takes time would hold every system to the same rate.
            for keys in [ONE_KEY, MANY_KEYS] if work == "empty" else [MANY_KEYS]:
                yield from compare(trial, work, keys, addresses)
