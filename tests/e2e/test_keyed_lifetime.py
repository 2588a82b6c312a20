"""Keys outlive updates, restarts and dumps, and go only when somebody says so."""

import os

import pytest

from harness import resources
from harness.keyed import BY_QUERY, HOUR, encoded, key_entry, key_names, moment, texts
from harness.ledger import Keyspace, on_both
from harness.projects import write_files
from harness.restarts import Clients, restart
from harness.space import Function, Space

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = pytest.mark.local

ONCE = {"Idempotency-Key": "order-7"}
PYTHON_COUNTER = """
from troupe import actor

def main():
    actor.state["n"] = actor.state.get("n", 0) + 1
    return str(actor.state["n"])
"""


@pytest.mark.usefixtures("backend")
def test_state_outlives_an_update_and_a_rollback(space, counter):
    counter.add("a").ok()
    held = counter.holding("a").begin("a")
    counter.turn(2)
    waiting = counter.begin("a")
    counter.await_mailbox("a", 1)

    counter.function.replace_code(resources.puppet("2"))
    counter.open()

    assert [wire.read_response().body for wire in (held, waiting)] == [b"2", b"3"]
    assert "rolled back" in space.cli("fn", "rollback", "--name", "counter").stdout
    assert counter.add("a").body == b"4"
    assert counter.loads >= 3


@pytest.mark.usefixtures("backend")
def test_state_and_answers_outlive_a_stop_and_a_crash(own_ledger, new_keyed):
    ledger = own_ledger()
    counter = new_keyed("counter", ledger.space)
    counter.add("a", ONCE).ok()

    for count, end in enumerate((ledger.node.stop, ledger.node.kill), 2):
        assert counter.add("a").ok().body == b"%d" % count
        end()
        ledger.node.start()

    assert (counter.add("a", ONCE).body, counter.committed("a")) == (b"1", {"n": 3})


@on_both
def test_restarts_under_load_on_a_hot_key_fail_no_call(own_ledger, new_keyed):
    ledger = own_ledger()
    counter = new_keyed("counter", ledger.space)
    counts, tickets = [], []

    def add():
        counts.append(int(counter.add("hot").ok().body))

    def store():
        tickets.append(counter.store("hot"))
        counts.append(int(tickets[-1].result().ok().body))

    with Clients(store, *[add] * 4) as clients:
        for _ in range(2):
            clients.await_round()
            restart(ledger.node)
        clients.await_round()

    assert sorted(counts) == list(range(1, len(counts) + 1))
    assert counter.committed("hot") == {"n": len(counts)}


@pytest.mark.usefixtures("backend")
def test_a_turn_and_its_queue_outlast_a_restart(own_ledger, new_keyed):
    ledger = own_ledger()
    counter = new_keyed("counter", ledger.space).holding("a")
    wires = [counter.begin("a") for _ in range(3)]
    counter.await_mailbox("a", 2)
    counter.turn()

    restart(ledger.node)
    assert counter.add("b").ok().body == b"1"
    wires.append(counter.begin("a"))
    # The new process has the call, and must not run it beside the turn in the old one.
    counter.await_mailbox("a", 0)
    counter.open()

    assert sorted(wire.read_response().ok().body for wire in wires) == [b"1", b"2", b"3", b"4"]


def test_keys_and_alarms_move_from_sqlite_to_postgresql_and_back(
    shared_postgres, own_space, new_node, new_keyed, tmp_path
):
    counter, dump = new_keyed("counter", own_space()), tmp_path / "dump.zip"
    large = texts(**{f"part/{n}": encoded(os.urandom(300_000)) for n in range(5)})
    counter.add("grün", ONCE).ok()
    counter.write("large", set=large, expireIn=HOUR * 1000).ok()
    counter.write("later", alarm=moment(HOUR)).ok()
    counter.holding("due", "queued")
    wire = counter.begin("due")
    counter.turn(4).answer(alarm=moment())
    wire.read_response().ok()
    tickets = [counter.store("queued") for _ in range(3)]

    def contents():
        entries = {key: key_entry(counter.function, key) for key in counter.key_names()}
        # A restore gives new versions, and makes an overdue alarm due at that moment.
        del entries["due"]["alarmAt"]
        return {key: (e | {"version": 0}, counter.committed(key)) for key, e in entries.items()}

    expected = contents()
    for variables in ({"TROUPE_LEDGER": shared_postgres.new_database()}, {}):
        counter.await_backlog(running=2)
        counter.space.installation.cli("dump", "--file", dump)
        counter.space.installation.kill()
        node = new_node(env=variables).start()
        node.cli("restore", "--file", dump)
        counter.space = counter.function.space = Space(node, counter.space.namespace)

        assert contents() == expected

    counter.open()
    counter.await_backlog(running=0, waiting=1)
    for ticket in tickets:
        ticket.space = counter.space
    assert [ticket.result().body for ticket in tickets] == [b"1", b"2", b"3"]
    assert counter.committed("due") == {"alarms": 1}
    assert [counter.add("grün", headers).body for headers in (ONCE, {})] == [b"1", b"2"]
    counter.write("later", alarm=None).ok()
    counter.await_backlog(waiting=0)


def test_a_namespaces_dump_has_only_its_keys_and_a_restore_undoes_no_turn(
    space, new_space, own_space, new_keyed, counter, tmp_path
):
    other, dump = new_keyed("counter", new_space()), tmp_path / "dump.zip"
    for each in (counter, other):
        each.add("a").ok()
    space.cli("dump", "--file", dump)
    counter.add("a").ok()
    target = own_space().installation

    for node in (target, space.installation):
        node.cli("restore", "--file", dump)

    restored = [
        Function(Space(target, each.space.namespace), "counter") for each in (counter, other)
    ]
    assert [key_names(function) for function in restored] == [["a"], []]
    assert counter.committed("a") == {"n": 2}


@pytest.mark.usefixtures("backend")
def test_deleting_a_function_that_has_keys_needs_a_flag(space, counter):
    delete = ("fn", "delete", "--name", "counter")
    stored = space.functions.get("counter")
    definition = resources.function("counter") | {"spec": stored["spec"]}
    counter.write("a", set=texts(n=1), alarm=moment(HOUR)).ok()

    refusal = space.cli(*delete, status=1).stderr
    assert all(flag in refusal for flag in ("--delete-state", "--keep-state"))
    space.cli(*delete, "--delete-state", "--keep-state", status=1)
    assert counter.add("a").body == b"2"

    space.cli(*delete, "--keep-state")
    space.functions.create(definition)
    assert counter.add("a").body == b"3"
    space.functions.delete("counter")
    space.functions.create(definition)
    assert counter.add("a").body == b"4"

    space.cli(*delete, "--delete-state")
    space.functions.create(definition)
    assert (counter.key_names(), counter.backlog("waiting")) == ([], {"waiting": 0})
    space.cli(*delete)


def test_deleting_the_last_user_of_a_keyspace_that_has_keys_needs_the_flag(space):
    first, last = (space.deploy(name, state={"keyspace": "carts"}) for name in ("first", "last"))
    Keyspace(first).put("cart", b"full").ok()

    space.cli("fn", "delete", "--name", "first")
    assert "--delete-state" in space.cli("fn", "delete", "--name", "last", status=1).stderr

    assert Keyspace(last).get("cart").body == b"full"
    space.cli("fn", "delete", "--name", "last", "--delete-state")
    assert space.functions.names() == []


def test_specs_do_not_delete_a_function_that_has_keys(space, repo):
    function = repo.add_puppet(keyed=BY_QUERY)
    repo.apply()
    changes = encoded(b'{"set":{"n":"1"}}')
    answer = f"HTTP/1.1 204 No Content\r\nX-Troupe-Changes: {changes}\r\n\r\n"
    function.call(key="a", do="recite", text=answer).ok()

    assert "fn delete" in repo.spec("destroy", status=1).stderr
    repo.remove("hello")
    assert "fn delete" in repo.apply("--delete", status=1).stderr

    function.call(key="a").ok()
    assert key_names(function) == ["a"]


def test_a_project_has_keyed_functions_and_a_deploy_does_not_delete_their_keys(space, tmp_path):
    project = "functions:\n  other: {entry: counter.main}\n"
    keyed = "  counter: {entry: counter.main, keyFrom: 'query:key', keyTtl: 30d}\n"
    shop = write_files(tmp_path / "shop", {"counter.py": PYTHON_COUNTER})
    space.cli("deploy", write_files(shop, {"troupe.yaml": project + keyed}))
    test = ("fn", "test", "--name", "counter", "--key", "a")
    assert space.functions.get("counter")["spec"]["keyed"] == {**BY_QUERY, "ttl": "30d"}
    assert space.cli(*test).stdout.strip() == "1"

    write_files(shop, {"troupe.yaml": project})

    for command in ("deploy", "destroy"):
        assert "fn delete" in space.cli(command, shop, status=1).stderr
    assert space.cli(*test).stdout.strip() == "2"
