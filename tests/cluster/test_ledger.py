"""Stored calls: on PostgreSQL with several nodes, on SQLite with one, and without a ledger."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPException
from itertools import cycle

import pytest

from harness import inventory, resources
from harness.client import connection_to, request, with_query
from harness.cluster import NAME
from harness.host import descriptors
from harness.inbox import Inbox
from harness.lab import run
from harness.pods import NODE
from harness.postgres_server import PostgresServer
from harness.queues import queue_trigger
from harness.waiting import Stopwatch, eventually, settles

ASYNC = {"X-Fission-Invoke-Mode": "async"}
LEDGER_FILE = "/data/troupe/ledger.db"
# Hands its body on, in the way that the query names. It first waits at the gate `visit`.
RELAY = """
import urllib.request
import troupe
from flask import request

def main():
    if "visit" in request.args:
        urllib.request.urlopen(request.args["visit"]).close()
    way, body = request.args["do"], request.get_data()
    if way == "send":
        return troupe.send("hello", body).location, 202
    if way == "publish":
        return {"receivers": troupe.publish("news", body)}
    return troupe.call("hello", body).json()
"""


def replaces_the_nodes(test):
    return pytest.mark.exclusive(pytest.mark.extended(pytest.mark.timeout(600)(test)))


@pytest.fixture
def postgres(cluster, lab):
    """The ledger of every node, which checks its certificate by the Secret's `ca.crt`."""
    with PostgresServer(lab.host) as server, ExitStack() as cleanup:
        name, url = f"ledger-{server.port}", f"{server.url}?sslmode=verify-full"
        authority = {"ca.crt": server.authority.certificate.read_text()}
        lab.apply(resources.secret(name, url=url, **authority), namespace=NAME)
        cleanup.callback(cluster.install)
        cluster.install(ledger={"existingSecret": name})
        yield server


def backlogs(function):
    query = {"namespace": function.space.namespace, "function": function.name}
    return function.space.api.request("GET", with_query("/admin/backlogs", query)).ok().json()


def unfinished(function):
    """How many of its calls are waiting, running or dead. None while the ledger is in trouble."""
    view = backlogs(function)
    counts = (each["waiting"] + each["running"] + each["deadLetters"] for each in view["backlogs"])
    return None if view["trouble"] else sum(counts)


def store(url, target, body=b"", headers=None):
    answer = request(url, "POST", target, body, ASYNC | (headers or {}))
    assert answer.status == 202, answer
    return answer


def result(url, accepted):
    def ended():
        answer = request(url, "GET", accepted.headers["Location"])
        return answer.status != 202 and answer

    return eventually(ended, "the stored call to end")


def test_without_a_ledger_only_stored_calls_are_refused_and_the_way_out_is_given(cluster, space):
    hello, relay = space.deploy(), space.deploy("relay", RELAY, "python")

    refused = cluster.request("POST", hello.path, b"", ASYNC)

    assert (refused.status, refused.headers["X-Troupe-Error"]) == (501, "no_ledger")
    assert "ledger.existingSecret" in refused.json()["error"]
    assert "ledger.existingSecret" in run("helm", "get", "notes", NAME, "-n", NAME).stdout
    seen = relay.call(b"", do="call").ok().json()["headers"]
    assert ["X-Troupe-Auth-Subject", "relay"] in seen


@replaces_the_nodes
def test_one_idempotency_key_runs_once_whichever_routers_get_it(cluster, postgres, space, witness):
    inbox, urls = Inbox(space, witness.counter()), cluster.router_urls

    def send(number):
        key = {"Idempotency-Key": "order-1"}
        return store(urls[number % len(urls)], inbox.function.path, b"order", key)

    with ThreadPoolExecutor(100) as threads:
        answers = list(threads.map(send, range(100)))

    assert len({answer.json()["invocationId"] for answer in answers}) == 1
    for url in urls:
        assert result(url, answers[0]).headers["X-Troupe-Call-State"] == "succeeded"
    assert [call.body for call in inbox.calls()] == ["order"]
    assert backlogs(inbox.function)["ledger"] == "postgresql"


@replaces_the_nodes
def test_a_function_in_a_pod_sends_and_publishes(cluster, postgres, space, witness):
    inbox, relay = Inbox(space, witness.counter()), space.deploy("relay", RELAY, "python")
    inventory.create(
        space, queue_trigger("news", "hello", messageQueueType="statestore", topic="news")
    )
    triggers = inventory.collection(space, "messagequeuetriggers")
    cluster.await_effect(triggers.get("news"))
    settles(lambda: triggers.verdict("news", "Ready")[0], "True")

    assert relay.call(b"job", do="send").status == 202
    sent = inbox.call(1)
    published = relay.call(b"event", do="publish").ok().json()

    assert (sent.body, sent.headers["X-Troupe-Auth-Subject"]) == ("job", "relay")
    assert "Authorization" not in sent.headers
    assert published == {"receivers": 1}
    assert inbox.call(2).body == "event"


class Sender:
    """Stores numbered calls. If its router goes, it repeats the call at the next, with its key."""

    def __init__(self, urls, path):
        self._urls, self._path = cycle(urls), path
        self._connection = connection_to(next(self._urls))

    def send(self, numbers):
        """Returns the answers, which hold the calls' ids."""
        try:
            return [eventually(partial(self._try, str(n)), "a router to answer") for n in numbers]
        finally:
            self._connection.close()

    def _try(self, body):
        with suppress(OSError, HTTPException):
            self._connection.request("POST", self._path, body, ASYNC | {"Idempotency-Key": body})
            answer = self._connection.getresponse()
            assert answer.status == 202, answer.read()
            return answer.read()
        self._connection.close()
        self._connection = connection_to(next(self._urls))
        return None


@replaces_the_nodes
def test_no_call_is_lost_with_a_router_or_the_triggers_node(cluster, postgres, space, witness):
    half, at_once, clients = 5000, 16, 6
    space.start_pool(2, terminationGracePeriod=1)
    inbox = Inbox(space, witness.counter(), invocation={"concurrency": at_once})
    function, accepted = inbox.function, set()

    def lose_amid_calls(choose, lose, first):
        """Stores half of the calls. One more is held, so that it is surely in flight."""
        gate, urls = witness.gate(), cluster.router_urls
        store(cluster.url, function.target(do="describe", visit=gate))
        gate.visit(1)
        node = choose()
        with ThreadPoolExecutor(clients) as threads:
            senders = [Sender(urls[n % len(urls) :] + urls, function.path) for n in range(clients)]
            shares = [range(first + n, first + half, clients) for n in range(clients)]
            answers = threads.map(Sender.send, senders, shares)
            inbox.gate.visit(first + 500)
            lose(node)
            gate.visit(2)
            gate.open()
            accepted.update(*answers)
        # Patience is for each step, since the whole may take longer.
        for runs in range(first + 500, first + half + 1, 500):
            inbox.gate.visit(runs)
        settles(lambda: unfinished(function), 0)

    def carrier():
        leases = {node: function.state(node.name).get("leases", []) for node in cluster.routers}
        return next(node for node in leases if any(lease["inUse"] for lease in leases[node]))

    def kill(router):
        router.process(NODE).kill()
        cluster.await_restart(router)

    def depose(holder):
        holder.process(NODE).kill()
        # Or Kubernetes might restart it before the standby takes over.
        cluster.release.pods.delete(holder.name, gracePeriodSeconds=0)
        eventually(lambda: cluster.release.holder("triggers") != holder.name, "a failover")
        cluster.connect()

    lose_amid_calls(carrier, kill, first=0)
    lose_amid_calls(partial(cluster.holder, "triggers"), depose, first=half)

    runs = Counter(int(call.body) for call in inbox.calls())
    assert len(accepted) == 2 * half
    assert set(runs) == set(range(2 * half))
    for first in (0, half):
        assert sum(runs[number] - 1 for number in range(first, first + half)) < at_once


def passes_its_probe(node):
    return node.status["containerStatuses"][0]["ready"]


@replaces_the_nodes
def test_a_single_node_keeps_a_delayed_call_and_hands_the_file_to_its_successor(
    request, cluster, space, witness
):
    request.addfinalizer(cluster.install)
    cluster.install(singleNode=True)
    inbox, [old] = Inbox(space, witness.counter()), cluster.nodes
    function, gate, delay = inbox.function, witness.gate(), 20
    relay = space.deploy("relay", RELAY, "python")
    open_call = relay.begin(do="send", visit=gate)
    gate.visit(1)
    clock = Stopwatch()
    accepted = store(cluster.url, function.path, b"later", {"X-Troupe-Delay": f"{delay}s"})

    # The open call keeps it draining while its successor starts.
    cluster.release.pods.delete(old.name)
    eventually(lambda: "Waiting for the pod that has the ledger" in cluster.log(), "a successor")
    settles(lambda: {node.status["phase"] for node in cluster.release.nodes()}, {"Running"})
    users = [n for n in cluster.release.nodes() if LEDGER_FILE in descriptors(n.process(NODE).pid)]
    assert [node.name for node in users] == [old.name]
    assert inbox.calls() == []
    settles(lambda: any(map(passes_its_probe, cluster.release.nodes())), False)
    gate.open()
    assert open_call.read_response().status == 202, "a function still reaches a draining node"
    cluster.connect()

    assert result(cluster.url, accepted).headers["X-Troupe-Call-State"] == "succeeded"
    assert clock.seconds >= delay
    settles(lambda: sorted(call.body for call in inbox.calls()), ["", "later"])
    assert backlogs(function)["ledger"] == "sqlite"
