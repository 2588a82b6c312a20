"""A JetStream trigger: its calls against HTTP's, and its memory with a long queue behind it.

Nothing is pinned, so the broker competes for the cores as wrk does.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from statistics import median

from bench import wrk
from bench.deployment import NAMESPACE, add_environment, add_function, settle
from bench.languages import LANGUAGES, Language
from bench.processes import peak_rss_megabytes, reset_peak_rss
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.nats_server import NatsServer
from harness.node import Node
from harness.queues import queue_trigger
from harness.waiting import eventually, settles

# Two workers. wrk has a connection for each slot, and the trigger makes as many calls at once.
SLOTS = {"concurrency": 2, "requestsPerPod": 16}
CONNECTIONS = SLOTS["concurrency"] * SLOTS["requestsPerPod"]
# More messages than a trigger gets through in a second.
SUPPLY = 30_000

FEW = 10_000
MANY = 1_000_000
MESSAGE = b"x" * 100
# "Flat" leaves the allocator this much: a fiftieth of what waits.
NOISE_MEGABYTES = 2


class Feed:
    """A hello function, and a topic of the same name that a trigger can feed it from."""

    def __init__(self, node: Node, nats: NatsServer, language: Language, name: str) -> None:
        self.node = node
        self.nats = nats
        self.name = name
        self.environment = add_environment(node, language)
        self.path = add_function(node, name, self.environment, language.hello, **SLOTS)
        self.failures = 0
        nats.create_topic(name)

    def waiting(self) -> int:
        return self.nats.unacknowledged(self.name, self.name)

    def fill(self, count: int, body: bytes) -> None:
        """Publishes until that many wait."""
        self.nats.publish(self.name, repeat(body, count - self.waiting()))

    def await_waiting(self, at_most: int) -> None:
        eventually(lambda: self.waiting() <= at_most, "messages to be acknowledged")

    @contextmanager
    def running(self) -> Iterator[None]:
        triggers = self.node.api.collection("messagequeuetriggers", NAMESPACE)
        state = partial(self.node.state, "queue", f"{NAMESPACE}/{self.name}")
        settings = {"natsServer": self.nats.address, "consumer": self.name}
        source = {"messageQueueType": self.nats.type, "topic": self.name, "metadata": settings}
        triggers.create(queue_trigger(self.name, self.name, **source))
        yield
        self.failures += state()["failed"]
        triggers.delete(self.name)
        settles(state, {})


def over_http(feed: Feed, seconds: int) -> float:
    settle(feed.node, feed.environment)
    load = wrk.run(feed.node.url + feed.path, CONNECTIONS, seconds)
    feed.failures += load.errors
    return load.per_second


def over_jetstream(feed: Feed, seconds: int) -> float:
    """Counts what the broker has had acknowledged. Messages are empty, like wrk's requests."""
    supply = SUPPLY * (seconds + 1)
    feed.fill(supply, b"")
    settle(feed.node, feed.environment)
    with feed.running():
        feed.await_waiting(supply - 1)
        before, started = feed.waiting(), time.perf_counter()
        time.sleep(seconds)
        after, ended = feed.waiting(), time.perf_counter()
    if after == 0:
        raise RuntimeError("the trigger ran out of messages")
    return (before - after) / (ended - started)


def compare(trial: Trial, nats: NatsServer, language: Language) -> Row:
    with Node(trial.scratch / language.runtime) as node:
        feed = Feed(node, nats, language, language.runtime)
        over_http(feed, 1)  # Starts and warms the workers.
        contenders = {
            "jetstream": partial(over_jetstream, feed, trial.seconds),
            "http": partial(over_http, feed, trial.seconds),
        }
        rates = interleave(trial.rounds, contenders)
    return Row(
        f"Calls/s from JetStream, {language.title}, as a share of those over HTTP",
        ratios(rates["jetstream"], rates["http"]),
        Target("≥", 0.7),
        errors=feed.failures,
        detail=f"{median(rates['jetstream']):,.0f} against {median(rates['http']):,.0f}",
    )


def peak_rss_while_consuming(feed: Feed, waiting: int, count: int) -> float:
    feed.fill(waiting, MESSAGE)
    reset_peak_rss(feed.node.pid)
    with feed.running():
        for done in range(FEW, count + 1, FEW):
            feed.await_waiting(waiting - done)
    return peak_rss_megabytes(feed.node.pid)


def growth(trial: Trial, nats: NatsServer) -> Row:
    with Node(trial.scratch / "backlog") as node:
        feed = Feed(node, nats, LANGUAGES[0], "backlog")
        # Twice, so that each thread is likely to have made its buffers.
        small = max(peak_rss_while_consuming(feed, FEW, FEW) for _ in range(2))
        large = peak_rss_while_consuming(feed, MANY, 5 * FEW)
    return Row(
        f"Node RSS growth, from {FEW:,} messages waiting to {MANY:,}",
        [large - small],
        Target("≤", NOISE_MEGABYTES),
        "MB",
        errors=feed.failures,
        detail=f"peak {large:.1f} MB, over the first {5 * FEW:,} calls",
    )


def measure(trial: Trial) -> Iterator[Row]:
    with NatsServer(trial.scratch / "nats") as nats:
        for language in LANGUAGES:
            yield compare(trial, nats, language)
        yield growth(trial, nats)
