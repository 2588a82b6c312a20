"""The commands for stored calls, dead letters, topics and state."""

import json
import re

import pytest

from harness.ledger import LATER, Ticket, answering
from harness.terminal import on_terminal

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


def spec_of(function, field):
    return function.space.functions.get(function.name)["spec"].get(field)


def test_flags_set_a_functions_policy_and_an_empty_destination_clears_it(space, hello):
    update = ("fn", "update", "--name", "hello")
    for name in ("good", "bad"):
        space.deploy(name)

    space.cli(*update, "--async-retry-max-attempts", 7, "--async-retry-backoff", "2s")
    space.cli(
        *(*update, "--async-max-age", "90s", "--async-concurrency", 4, "--async-rate", "100/m"),
        *("--async-max-backlog", 50, "--async-max-backlog-bytes", 4096),
        *("--async-on-success", "good", "--async-on-failure-topic", "errors"),
    )

    policy = spec_of(hello, "invocation")
    assert policy.pop("maxAge") in ("90s", "1m30s")
    assert policy == {
        "retry": {"maxAttempts": 7, "backoffBase": "2s"},
        "concurrency": 4,
        "rate": "100/m",
        "maxBacklogCalls": 50,
        "maxBacklogBytes": 4096,
        "onSuccess": {"function": {"type": "name", "name": "good"}},
        "onFailure": {"topic": {"messageQueueType": "statestore", "topic": "errors"}},
    }
    space.cli(*update, "--async-on-success", "", "--async-on-failure", "bad")
    policy = spec_of(hello, "invocation")
    assert ("onSuccess" in policy, list(policy["onFailure"])) == (False, ["function"])
    space.cli(*update, "--async-on-success", "good", "--async-on-success-topic", "done", status=1)
    assert "10/s" in space.cli(*update, "--async-rate", "fast", status=1).stderr


def test_a_test_call_and_a_route_can_be_asynchronous(space, orders):
    sent = space.cli("fn", "test", "--name", "orders", "--async", "--method", "POST", "--body", "1")
    route = ("--name", "hook", "--function", "orders", "--url", space.path("/hook"))
    space.cli("route", "create", *route, "--invocation-mode", "async")

    assert orders.call().headers["X-Fission-Invocation-Id"] in sent.stdout
    Ticket(space, space.get("/hook")).result().ok()
    space.cli("route", "update", "--name", "hook", "--invocation-mode", "sync")
    assert space.get("/hook").status == 200


def test_calls_are_listed_shown_and_cancelled(space, orders):
    done = orders.send(b"answered")
    done.result().ok()
    first, *others = (orders.send(b"patient", LATER) for _ in range(3))

    def listed(*flags):
        return re.findall("asyncinv/[0-9a-f]{32}", space.cli("call", "list", *flags).stdout)

    assert listed("--state", "succeeded") == [done.id]
    assert listed("--function", "orders", "--state", "waiting", "--limit", 1) == [first.id]
    assert len(json.loads(space.cli("call", "list", "-o", "json").stdout)) == 4
    assert "waiting" in space.cli("call", "show", "--id", first.id).stdout
    assert re.search(r"orders\s.*\b3\b", space.cli("call", "backlog").stdout)

    space.cli("call", "cancel", "--id", first.id)
    space.cli("call", "cancel", status=1)
    assert listed("--state", "waiting") == [ticket.id for ticket in others]
    space.cli("call", "cancel", "--function", "orders", "--all")
    assert listed("--state", "waiting") == []
    space.cli("call", "show", "--id", f"asyncinv/{'0' * 32}", status=1)


def test_dead_letters_are_listed_shown_redriven_and_purged(space, new_receiver):
    orders, bills = (
        new_receiver(n).reacting(answering(400, b"\x1b[2Jno")) for n in ("orders", "bills")
    )
    first, second, bill = orders.send(), orders.send(), bills.send()
    for ticket in (first, second, bill):
        ticket.reach("dead")
    orders.open()

    def dlq(*arguments):
        return space.cli("fn", "dlq", *arguments).stdout

    assert re.search(f"{first.id}.*http_4xx", dlq("list", "--queue", "asyncinv"))
    assert [each["id"] for each in json.loads(dlq("list", "--name", "bills", "-o", "json"))] == [
        bill.id
    ]
    show = ("fn", "dlq", "show", "--id", first.id, "--namespace", space.namespace)
    with on_terminal(space.installation, *show) as terminal:
        assert terminal.wait() == 0
    assert b"http_4xx" in terminal.output
    assert (b"[2Jno" in terminal.output, b"\x1b[2J" in terminal.output) == (True, False)

    space.cli("fn", "dlq", "redrive", status=1)
    dlq("redrive", "--id", first.id)
    first.reach("succeeded")
    dlq("redrive", "--function", "orders", "--all")
    second.reach("succeeded")
    assert bill.record()["state"] == "dead"
    dlq("purge", "--all")
    assert bill.read().status == 404


def test_a_topic_needs_no_broker(space, orders):
    trigger = ("--name", "news", "--function", "orders", "--topic", "news")
    space.cli("mqtrigger", "create", *trigger, "--mqtype", "statestore")

    space.cli("topic", "publish", "--topic", "news", "--data", '"extra"')

    call = orders.call()
    assert (call.body, call.headers["Content-Type"]) == (b'"extra"', "application/json")
    assert "extra" in space.cli("topic", "peek", "--topic", "news").stdout


def test_a_functions_state_is_set_up_written_and_read(space, hello):
    def state(command, *flags, status=0):
        return space.cli("fn", "state", command, "--name", "hello", *flags, status=status)

    assert "--state" in state("list", status=1).stderr
    space.cli(
        *("fn", "update", "--name", "hello", "--state", "--state-keyspace", "carts"),
        *("--state-max-keys", 5, "--state-max-value-bytes", 100, "--state-ttl", "50s"),
    )
    quotas = {"keyspace": "carts", "maxKeys": 5, "maxValueBytes": 100, "defaultTTL": "50s"}
    assert spec_of(hello, "state") == quotas

    state("set", "--key", "cart 7", "--value", "full", "--ttl", "1h", "--if-version", 0)
    state("set", "--key", "other", "--value", "")
    state("set", "--key", "cart 7", "--value", "stale", "--if-version", 0, status=1)

    read = state("get", "--key", "cart 7")
    assert (read.stdout.strip(), "1" in read.stderr) == ("full", True)
    assert state("list", "--prefix", "cart").stdout == "cart 7\n"
    state("delete", "--key", "cart 7", "--if-version", 2, status=1)
    state("delete", "--key", "cart 7")
    state("get", "--key", "cart 7", status=1)
