"""No accepted call is lost, whatever fails, and only those in flight at a fault repeat.

TROUPE_TEST_SEED chooses other moments for the faults.
"""

import http.client
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from harness.api import RefusedError
from harness.client import connection_to
from harness.host import worker_processes
from harness.ledger import ASYNC, LATER, POSTGRESQL, SQLITE, retries
from harness.waiting import PATIENCE, eventually, settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local

SEED = int(os.environ.get("TROUPE_TEST_SEED", 1))
SENDERS = 8
AT_ONCE = 8
# How far senders may get beyond the moment of the next fault, so that it finds them at work.
LEAD = 50


class Senders:
    """Each repeats its call, under one key, until it is accepted."""

    def __init__(self, node, path, count):
        self.accepted = {}
        self.refusals = {"cut": 0, 503: 0}
        self._node, self._path = node, path
        self._numbers = iter(range(count))
        self._allowed = 0
        self._change = threading.Condition()
        self._threads = ThreadPoolExecutor(SENDERS)
        self._sending = [self._threads.submit(self._send) for _ in range(SENDERS)]

    def allow(self, count):
        """With 0, none makes a new request, as the node's port may not be its own any more."""
        with self._change:
            self._allowed = count
            self._change.notify_all()

    def reach(self, count):
        self.allow(count)
        self._wait(lambda: len(self.accepted) >= count, f"{count} calls to be accepted")

    def try_up_to(self, count):
        before = self.refusals.copy()
        self.allow(count)
        self._wait(lambda: len(self.accepted) >= count or self.refusals != before, "an answer")

    def close(self):
        self.allow(None)
        self._threads.shutdown()

    def _wait(self, condition, what):
        def holds():
            for sender in self._sending:
                if sender.done():
                    sender.result()
            return condition()

        eventually(holds, what)

    def _may_send(self, number):
        with self._change:
            self._change.wait_for(lambda: self._allowed is None or number < self._allowed)
            return self._allowed is not None

    def _send(self):
        number = next(self._numbers, None)
        while number is not None and self._may_send(number):
            with closing(connection_to(self._node.url)) as connection:
                try:
                    while number is not None and self._may_send(number):
                        if self._offer(connection, number):
                            number = next(self._numbers, None)
                except (ConnectionError, http.client.HTTPException):
                    self.refusals["cut"] += 1

    def _offer(self, connection, number):
        headers = {**ASYNC, "Idempotency-Key": str(number)}
        connection.request("POST", self._path, b"%200d" % number, headers)
        answer = connection.getresponse()
        body = answer.read()
        assert answer.status in (202, 503), body
        if answer.status == 202:
            self.accepted[number] = json.loads(body)["invocationId"]
        else:
            self.refusals[503] += 1
            with self._change:
                self._change.wait(0.02)
        return answer.status == 202


@contextmanager
def node_killed(ledger, senders, **_):
    senders.allow(0)
    ledger.node.kill()
    yield
    ledger.node.start()


@contextmanager
def worker_killed(orders, **_):
    [worker] = worker_processes(orders.function)
    worker.kill()
    yield


@contextmanager
def disk_full(ledger, filler, **_):
    ledger.disk.fill()
    while (status := filler.offer(os.urandom(200_000), LATER).status) == 202:
        pass
    assert status == 503
    yield
    ledger.disk.free()


@contextmanager
def postgresql_stopped(ledger, **_):
    ledger.server.stop()
    yield
    ledger.server.start()


@contextmanager
def postgresql_crashed(ledger, **_):
    ledger.server.kill()
    yield
    ledger.server.start()


def done_so_far(orders):
    with suppress(RefusedError):
        return {record["id"] for record in orders.records("succeeded")}


def runs(backend, count, rounds, *marks):
    return pytest.param(backend, count, rounds, marks=marks, id=f"{backend}-{count}")


@pytest.mark.timeout(20 * PATIENCE)
@pytest.mark.parametrize(
    ("backend", "count", "rounds"),
    [
        runs(SQLITE, 1000, 1),
        runs(POSTGRESQL, 1000, 1),
        runs(SQLITE, 10_000, 5, pytest.mark.extended),
        runs(POSTGRESQL, 10_000, 5, pytest.mark.extended),
    ],
    indirect=["backend"],
)
def test_no_accepted_call_is_lost_and_only_those_in_flight_repeat(
    own_ledger, new_receiver, count, rounds
):
    ledger, chance = own_ledger(megabytes=96), random.Random(SEED)
    policy = {**retries(15), "concurrency": AT_ONCE}
    orders = new_receiver("orders", ledger.space, invocation=policy)
    filler = new_receiver("filler", ledger.space)
    kinds = [node_killed, worker_killed, disk_full]
    kinds += [postgresql_stopped, postgresql_crashed] if ledger.server else []
    plan = chance.sample(kinds * rounds, len(kinds) * rounds)
    span = count // len(plan)
    # The calls that the function holds, so that a fault finds some in flight whatever the load.
    slow = set()
    orders.react = lambda call: slow.remove(n) if (n := int(call.body)) in slow else call.answer()
    # Before each fault: the calls that the ledger knew to be done, and how many runs there were.
    settled = []

    with closing(Senders(ledger.node, orders.path, count)) as senders:
        for turn, fault in enumerate(plan):
            moment = turn * span + chance.randrange(LEAD + 1, span - 2 * LEAD)
            senders.reach(moment - LEAD)
            done = eventually(lambda: done_so_far(orders), "the ledger to be back")
            settled.append((done, len(orders.calls)))
            slow.update(range(moment - chance.randrange(1, AT_ONCE), moment))
            senders.allow(moment + LEAD)
            settles(lambda: slow, set())
            with fault(ledger=ledger, orders=orders, filler=filler, senders=senders):
                for call in orders.held:
                    call.answer()
                if ledger.node.running:
                    senders.try_up_to(moment + 2 * LEAD)
        senders.reach(count)

    orders.call(count)
    orders.await_backlog(succeeded=count, waiting=0, running=0, deadLetters=0)
    made = [(int(call.body), call.headers["X-Fission-Invocation-Id"]) for call in orders.calls]
    repeats = len(made) - count
    print(f"seed {SEED}: {len(plan)} faults, {repeats} repeats, refused {senders.refusals}")
    assert set(made) == set(senders.accepted.items())
    assert repeats <= AT_ONCE * len(plan)
    for done, so_far in settled:
        assert done.isdisjoint(call_id for _, call_id in made[so_far:])
