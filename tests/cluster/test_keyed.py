"""Keyed functions on several routers: each key has one owner, and is safe when it has two."""

from contextlib import contextmanager
from itertools import cycle

import test_ledger
from harness.bank import Clients, deploy_bank
from harness.client import request
from harness.keyed import BY_QUERY, await_mailbox, committed, live_keys
from harness.keyed_hops import deploy_hop
from harness.ledger import refused
from harness.pods import NODE
from harness.waiting import eventually, settles
from partition import cut_between
from test_ledger import replaces_the_nodes, result, store

postgres = test_ledger.postgres

# Enough that each of three routers owns some, but for a chance of one in a hundred million.
KEYS = [f"key-{number}" for number in range(48)]
ONCE = {"Idempotency-Key": "order-7"}
ALARM_CLOCK = """
const { actor } = require("troupe");

module.exports = async () => {
  actor.state.set("ballast", "x".repeat(10000));
  actor.setAlarm(0);
  return { status: 200, body: "set" };
};
module.exports.alarm = async () => {
  actor.state.set("rang", (await actor.state.get("ballast")).length);
};
"""
NESTED = """
const { workflow } = require("troupe");

module.exports = async (depth) => {
  const own = await workflow.step("own", () => "x".repeat(5000));
  await workflow.sleep(0.1);
  return own.length + (depth === 0 ? 0 : await workflow.child("nested", depth - 1));
};
"""


def owners(function, witness, keys, routers):
    """The router that runs each key's turn, when the calls come to `routers` in rotation."""
    gate = witness.gate()
    calls = zip(keys, cycle(routers), strict=False)
    wires = [function.begin_at(router.url, key=key, visit=gate) for key, router in calls]
    settles(lambda: sorted(actor["key"] for actor in live_keys(function)), sorted(keys))
    found = {actor["key"]: actor["node"] for actor in live_keys(function)}
    gate.open()
    for wire in wires:
        wire.read_response().ok()
    return found


def owner_of(cluster, function, key):
    """Of a key that has a turn under way."""
    names = eventually(lambda: [a["node"] for a in live_keys(function) if a["key"] == key], key)
    return next(router for router in cluster.routers if router.name in names)


def test_without_a_ledger_a_keyed_call_is_refused_and_the_way_out_is_given(space):
    answer = space.deploy(keyed=BY_QUERY).call(key="a")

    assert refused(answer) == (501, "no_ledger")
    assert "ledger.existingSecret" in answer.json()["error"]


@replaces_the_nodes
def test_a_key_has_one_queue_whichever_routers_get_its_calls(cluster, postgres, space, witness):
    bank, gate, urls = deploy_bank(space), witness.gate(), cluster.router_urls
    wires = []
    for waiting, url in enumerate(urls * 2):
        wires.append(bank.begin_at(url, key="a", amount=1, visit=gate))
        await_mailbox(bank, "a", waiting)
    gate.visit(1)
    stored = store(urls[-1], bank.target(key="a", amount=1))
    await_mailbox(bank, "a", len(wires))
    assert len(gate.visits) == 1

    gate.open()

    answers = [*(wire.read_response() for wire in wires), result(urls[0], stored)]
    assert [answer.ok().json()["left"][0] for answer in answers] == [*range(1, len(answers) + 1)]
    once = [request(url, "POST", bank.target(key="b", amount=1), b"", ONCE) for url in urls]
    assert [answer.ok().json()["left"] for answer in once] == [[1, 1]] * len(urls)


@replaces_the_nodes
def test_alarms_large_state_and_cycles_work_across_routers(cluster, postgres, space, witness):
    clock = space.deploy("clock", ALARM_CLOCK, "nodejs", keyed=BY_QUERY)
    account = deploy_hop(space, "account", keyed=BY_QUERY)
    key_at = {node: key for key, node in owners(account, witness, KEYS, cluster.routers).items()}
    first, second, third = key_at.values()

    for url in cluster.router_urls:
        request(url, "GET", clock.target(key=url)).ok()
        hops = f"account/{second},account/{third},account/{first}"
        end = request(url, "GET", account.target(key=first, hops=hops)).ok().json()

        assert end["code"] == "call_cycle"
        assert f"account/{first} -> account/{second} -> account/{third}" in end["error"]
        settles(lambda key=url: committed(clock, key).get("rang"), 10000)


@replaces_the_nodes
def test_runs_take_steps_sleep_and_have_children_across_routers(cluster, postgres, space):
    nested = space.deploy("nested", NESTED, "nodejs", handler="workflow")

    for url in cluster.router_urls:
        started = request(url, "POST", nested.target(), b"1", {"Content-Type": "application/json"})

        assert result(url, started).ok().json() == 10000


@replaces_the_nodes
def test_keys_spread_over_routers_and_only_a_leavers_keys_move(cluster, postgres, space, witness):
    account, (*staying, leaver) = deploy_hop(space, "account", keyed=BY_QUERY), cluster.routers
    before = owners(account, witness, KEYS, cluster.routers)
    assert set(before.values()) == {router.name for router in cluster.routers}

    cluster.release.pods.delete(leaver.name)
    eventually(lambda: leaver.name not in cluster.release.pods.names(), "the router to go")
    cluster.connect()

    after = owners(account, witness, KEYS, cluster.routers)
    [newcomer] = {r.name for r in cluster.routers} - {r.name for r in staying}
    assert set(after.values()) == {router.name for router in cluster.routers}
    moves = {(before[key], after[key]) for key in KEYS if before[key] != after[key]}
    assert all(source == leaver.name or target == newcomer for source, target in moves), moves
    assert [committed(account, key) for key in KEYS] == [{"turns": 2}] * len(KEYS)


@contextmanager
def workers_killed(cluster, bank, owner):
    for pod in bank.space.pods_of(bank):
        if pod.ready:
            pod.process("nodejs").kill()
    yield


@contextmanager
def router_killed(cluster, bank, owner):
    owner.process(NODE).kill()
    yield
    cluster.await_restart(owner)


@contextmanager
def dispatcher_killed(cluster, bank, owner):
    holder = cluster.holder("triggers")
    holder.process(NODE).kill()
    yield
    cluster.await_restart(holder)


@contextmanager
def router_paused(cluster, bank, owner):
    with owner.process(NODE).paused():
        yield


@contextmanager
def routers_cut(cluster, bank, owner):
    with cut_between(owner, next(r for r in cluster.routers if r.name != owner.name)):
        yield


@replaces_the_nodes
def test_no_acknowledged_turn_is_lost_or_doubled(cluster, postgres, space, witness):
    space.start_pool(2, "nodejs", terminationGracePeriod=1)
    bank = deploy_bank(space)

    # A paused router accepts calls, so its clients need a timeout to go to the next.
    with Clients(bank, cluster.router_urls, count=6, timeout=3) as clients:
        for fault in (workers_killed, routers_cut, router_paused, router_killed, dispatcher_killed):
            clients.await_progress()
            gate = witness.gate()
            with clients.held_turns(gate, "hits"):
                owner = owner_of(cluster, bank, "hits")
                with fault(cluster, bank, owner):
                    gate.open()
                    # Every key serves meanwhile, also those of the router that is in trouble.
                    clients.await_progress()
            cluster.connect()
        clients.await_progress()

        assert clients.audit() == []
    assert clients.failures


@replaces_the_nodes
def test_a_router_that_wakes_from_a_pause_cannot_commit_its_old_turn(
    cluster, postgres, space, witness
):
    bank, gate = deploy_bank(space), witness.gate()
    read = bank.begin(key="a", amount=0, visit=gate)
    gate.visit(1)
    owner = owner_of(cluster, bank, "a")
    other = next(router for router in cluster.routers if router.name != owner.name)
    gate.visit(1).release()
    read.read_response().ok()
    stale = bank.begin_at(owner.url, key="a", amount=10, visit=gate)
    gate.visit(2)

    def add_elsewhere():
        return request(other.url, "POST", bank.target(key="a", amount=1), b"", ONCE).status

    with owner.process(NODE).paused():
        gate.open()
        settles(add_elsewhere, 200)

    assert stale.read_response().status >= 500
    cluster.connect()
    assert committed(bank, "a") == {"account": [1, 1]}
