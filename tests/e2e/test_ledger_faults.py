"""A ledger that is off, away, full or damaged: its features say why, and plain calls go on."""

import os
import stat

import pytest

from harness.api import refusal
from harness.callee import hold
from harness.certificates import Authority
from harness.ledger import (
    ASYNC,
    LATER,
    POSTGRESQL,
    SQLITE,
    Insider,
    Keyspace,
    change,
    look,
    only,
    publish,
    refused,
)
from harness.metrics import scrape
from harness.queues import queue_trigger
from harness.space import Space
from harness.waiting import eventually, settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local

UNAVAILABLE = (503, "capability_unavailable")


def assert_unavailable(orders, *words):
    """Returns what the operator is told."""
    space, response = orders.space, orders.offer(os.urandom(300_000))
    assert (refused(response), "Retry-After" in response.headers) == (UNAVAILABLE, True)
    orders.function.call(b"plain").ok()
    assert space.installation.get("/readyz").status == 200
    trouble = eventually(lambda: look(space, "/admin/backlogs")["trouble"], "the trouble to show")
    assert [word for word in words if word not in trouble] == [], trouble
    return trouble


def await_acceptance(orders):
    eventually(lambda: orders.offer(b"afterwards").status == 202, "the ledger to take calls again")


def test_without_a_ledger_its_features_name_the_way_out_and_the_rest_works(own_space, new_receiver):
    space = own_space("--ledger", "off")
    orders, state = new_receiver("orders", space), Keyspace(space.deploy(state={}))
    insider = state.insider

    for response in (
        orders.offer(),
        insider.request("POST", "/v1/call/orders", b"", ASYNC),
        insider.request("POST", "/v1/eventing/topic/publish?topic=news", b""),
        state.get("cart"),
    ):
        assert (refused(response), "--ledger" in response.text) == ((501, "no_ledger"), True)

    status = refusal(look, space, "/admin/dlq/list")
    assert (status["code"], "--ledger" in status["message"]) == (501, True)
    assert "--ledger" in space.cli("fn", "dlq", "list", status=1).stderr
    assert look(space, "/admin/backlogs") == {"ledger": "", "trouble": "", "backlogs": []}
    triggers = space.api.collection("messagequeuetriggers", space.namespace)
    triggers.create(queue_trigger("news", "orders", messageQueueType="statestore", topic="news"))
    eventually(lambda: "--ledger" in str(triggers.condition("news", "Ready")), "the way out")
    assert insider.request("POST", "/v1/call/orders", b"direct").ok().body == b"direct"
    assert list(space.installation.data_dir.glob("ledger*")) == []


def test_a_ledger_of_no_known_kind_stops_the_start_and_its_password_is_not_shown(new_node):
    message = new_node(env={"TROUPE_LEDGER": "mysql://troupe:hunter2@127.0.0.1/db"}).refusal()

    assert [word in message for word in ("sqlite", "postgres", "hunter2")] == [True, True, False]


def test_the_ledgers_file_is_private_and_may_be_elsewhere(own_space, new_receiver, tmp_path):
    space = own_space("--ledger-file", tmp_path / "calls.db")

    new_receiver("orders", space).send().result().ok()

    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("calls.db*")} == {0o600}
    assert list(space.installation.data_dir.glob("ledger*")) == []


@only(SQLITE)
def test_a_worker_cannot_read_the_ledger(own_ledger):
    ledger = own_ledger()
    if not ledger.node.isolates_workers:
        pytest.skip("this kernel does not allow the sandbox")
    publish(ledger.space, "news", b"").ok()

    assert ledger.file.exists()
    assert ledger.space.deploy().call(do="read", path=ledger.file).status == 404


def test_a_full_ledger_refuses_calls_loses_none_and_recovers(own_ledger, new_receiver):
    ledger = own_ledger(megabytes=16)
    orders = new_receiver("orders", ledger.space)
    orders.function.call(b"plain").ok()
    orders.react = lambda call: call.body == b"plain" and call.answer()
    accepted = [b"before"]
    orders.send(b"before")
    orders.call(2)

    ledger.disk.fill()

    while orders.offer(body := os.urandom(100_000)).status == 202:
        accepted.append(body)
    assert_unavailable(orders)
    orders.open()
    ledger.disk.free()
    await_acceptance(orders)
    orders.await_done(len(accepted) + 1)
    stored = [body for body in orders.bodies if body != b"plain"]
    assert sorted(stored) == sorted([*accepted, b"afterwards"])


@only(SQLITE)
def test_calls_that_have_filled_the_disk_leave_room_to_work_and_to_cancel_them(
    own_ledger, new_receiver
):
    ledger = own_ledger(megabytes=16)
    space, orders = ledger.space, new_receiver("orders", ledger.space)

    while (response := orders.offer(bytes(200_000), LATER)).status == 202:
        pass

    assert refused(response) == UNAVAILABLE
    space.deploy().call().ok()
    assert change(space, "/admin/stored-calls/cancel", all=True) > 10
    for _ in range(10):
        orders.send(bytes(200_000), LATER)


@only(POSTGRESQL)
@pytest.mark.sanitize
def test_while_postgresql_is_away_calls_are_refused_and_outcomes_wait(own_ledger, new_receiver):
    ledger = own_ledger(own_server=True)
    space, server = ledger.space, ledger.server
    orders = new_receiver("orders", space).reacting(hold)
    state = Keyspace(space.deploy(state={}))
    ticket = orders.send(b"in flight")
    orders.call()

    server.kill()

    orders.open()
    trouble = assert_unavailable(orders)
    assert refused(ticket.read()) == refused(state.get("cart")) == UNAVAILABLE
    assert refusal(orders.records)["code"] == 503
    settles(lambda: scrape(space.api).total("troupe_ledger_up"), 0)
    server.start()
    await_acceptance(orders)
    orders.await_done(2)
    assert orders.bodies == [b"in flight", b"plain", b"afterwards"]
    settles(lambda: scrape(space.api).total("troupe_ledger_up"), 1)
    assert server.password not in f"{trouble} {ledger.node.log()} {state.insider.variables}"
    assert str(server.port) not in orders.offer().text


@only(POSTGRESQL)
@pytest.mark.extended
def test_a_node_starts_while_postgresql_is_away(own_ledger, new_receiver):
    ledger = own_ledger(own_server=True)
    orders = new_receiver("orders", ledger.space)
    ledger.node.stop()
    ledger.server.stop()

    ledger.node.start()

    assert_unavailable(orders)
    Insider(Space(ledger.node).deploy())
    ledger.server.start()
    await_acceptance(orders)
    orders.await_done(1)


@pytest.mark.extended
def test_postgresqls_certificate_is_checked_if_the_url_says_so(
    shared_postgres, own_space, new_receiver, tmp_path
):
    def trusting(authority):
        query = f"?sslmode=verify-full&sslrootcert={authority.certificate}"
        return new_receiver(
            "orders", own_space(TROUPE_LEDGER=shared_postgres.new_database() + query)
        )

    trusting(shared_postgres.authority).send().result().ok()
    assert_unavailable(trusting(Authority(tmp_path)), "certificate")


def without_its_header(content):
    return b"x" * 100 + content[100:]


def cut_in_half(content):
    return content[: len(content) // 2]


@only(SQLITE)
@pytest.mark.parametrize("damage", [without_its_header, cut_in_half])
def test_a_damaged_ledger_is_left_alone_and_stops_no_plain_call(own_ledger, new_receiver, damage):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space)
    ticket = orders.send(headers=LATER)
    ledger.node.stop()
    backup = ledger.file.read_bytes()
    ledger.file.write_bytes(damage(backup))

    ledger.node.start()

    assert_unavailable(orders, str(ledger.file), "damaged")
    ledger.node.stop()
    assert ledger.file.read_bytes() == damage(backup)
    ledger.file.write_bytes(backup)
    ledger.node.start()
    assert ticket.record()["state"] == "waiting"


def test_a_newer_versions_ledger_is_left_alone(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space)
    ticket = orders.send(headers=LATER)

    ledger.edit("UPDATE troupe_ledger SET format = format + 1000")

    assert_unavailable(orders, "newer", "upgrade")
    ledger.edit("UPDATE troupe_ledger SET format = format - 1000")
    assert [record["id"] for record in orders.records()] == [ticket.id]
