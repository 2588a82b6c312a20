"""`troupe dump` and `troupe restore` carry the ledger, also from one back end to the other."""

import json
import os
import zipfile

import pytest

from harness.callee import hold
from harness.ledger import LATER, Keyspace, answering, change, look, publish
from harness.queues import numbered
from harness.space import Function, Space

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local


def version_of(dump):
    with zipfile.ZipFile(dump) as archive:
        return json.loads(archive.read("troupe-dump.json"))["version"]


@pytest.fixture
def move(new_node, tmp_path):
    """Dumps and kills a space's node, and returns the same namespace on a new one."""

    def to(space, **variables):
        space.installation.cli("dump", "--file", tmp_path / "dump.zip")
        space.installation.kill()
        node = new_node(env=variables).start()
        node.cli("restore", "--file", tmp_path / "dump.zip")
        return Space(node, space.namespace)

    return to


def records(space):
    listed = look(space, "/admin/stored-calls/list")["messages"]
    return {each["id"]: look(space, "/admin/stored-calls/show", id=each["id"]) for each in listed}


def test_a_ledger_moves_from_sqlite_to_postgresql_and_back(
    shared_postgres, own_space, move, new_receiver
):
    space, key, body = own_space(), {"Idempotency-Key": "7"}, os.urandom(300_000)
    orders, state = new_receiver("orders", space), Keyspace(space.deploy(state={}))
    done = orders.send(body, key)
    done.result().ok()
    orders.reacting(answering(400, b"\x00no")).send(b"dead", {"Note": "gr\xfcn"}).reach("dead")
    orders.send(b"\xff\x00", LATER)
    orders.send(headers=LATER).cancel().ok()
    for value in (b"empty", b"\x00full"):
        state.put("cart", value).ok()
    expected = records(space)

    for variables in ({"TROUPE_LEDGER": shared_postgres.new_database()}, {}):
        space = orders.space = done.space = move(space, **variables)

        assert records(space) == expected
        assert (done.read().body, orders.send(body, key).id) == (body, done.id)
        cart = Keyspace(Function(space, "hello")).get("cart")
        assert (cart.body, cart.headers["X-Fission-State-Version"]) == (b"\x00full", "2")
        orders.await_backlog(waiting=1, deadLetters=1)

    orders.open()
    change(space, "/admin/dlq/redrive", all=True)
    assert (orders.call(3).body, orders.call(3).headers["Note"]) == (b"dead", "gr\xfcn")


def test_open_calls_and_events_run_after_a_restore_in_their_order(own_space, move, new_receiver):
    space = own_space()
    orders = new_receiver("orders", space).reacting(hold)
    orders.subscribe("news")
    for body in numbered(10):
        publish(space, "news", body).ok()
    orders.send()
    orders.call(2)

    orders.space = move(space)
    orders.open()

    orders.await_done(11)
    assert [body for body in orders.bodies[2:] if body != b"order"] == numbered(10)


@pytest.mark.usefixtures("backend")
def test_a_namespaces_dump_has_only_its_calls_and_doubles_none(
    space, new_space, own_space, new_receiver, tmp_path
):
    orders, dump = new_receiver(), tmp_path / "dump.zip"
    ticket = orders.send(headers=LATER)
    new_receiver("orders", new_space()).send(headers=LATER)
    space.cli("dump", "--file", dump)
    target = own_space()

    for _ in range(2):
        target.cli("restore", "--file", dump)

    listed = look(target, "/admin/stored-calls/list", namespace="")["messages"]
    assert [(each["id"], each["namespace"]) for each in listed] == [(ticket.id, target.namespace)]
    ticket.cancel().ok()
    space.cli("restore", "--file", dump)
    assert ticket.record()["state"] == "cancelled"


def test_no_ledger_leaves_it_out_and_is_the_way_to_a_node_without_one(
    space, own_space, orders, tmp_path
):
    orders.send(headers=LATER)
    whole, bare = tmp_path / "whole.zip", tmp_path / "bare.zip"
    space.cli("dump", "--file", whole)
    space.cli("dump", "--file", bare, "--no-ledger")
    target = own_space("--ledger", "off")

    refusal = target.cli("restore", "--file", whole, status=1).stderr

    assert (version_of(whole), version_of(bare)) == (2, 1)
    assert ("--no-ledger" in refusal, target.functions.names()) == (True, [])
    target.cli("restore", "--file", whole, "--no-ledger")
    assert target.functions.names() == ["orders"]
    target.cli("dump", "--file", bare)
    assert version_of(bare) == 1


@pytest.mark.usefixtures("backend")
def test_an_import_of_lines_that_make_no_sense_is_refused(space):
    target = f"/admin/ledger/import?namespace={space.namespace}"

    for lines in (b"{\n", b"[]\n", b"{}\n", b"\xff\x00\n"):
        assert space.api.request("POST", target, lines).status == 400, lines
    assert records(space) == {}
