"""A key's fields: how a turn changes and reads them, what that costs, and their limits."""

import json
from pathlib import Path

import pytest

from harness.client import with_query
from harness.keyed import BY_QUERY, HOUR, encoded, key_entry, moment, texts
from harness.ledger import SQLITE, Insider, on_both, only, refused
from harness.waiting import eventually

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

MEBIBYTE = 2**20


def text_of(size):
    """JSON of exactly that many bytes."""
    return json.dumps("x" * (size - 2))


def cause(response):
    assert refused(response) == (500, "turn_failed")
    return response.json()["error"]


@on_both
def test_changes_apply_in_the_order_clear_delete_set_and_keep_their_digits(counter):
    exact = {"big": "123456789012345678901234567890", "fine": "0.10", "grün/ß": '"\\u0000é"'}

    counter.write("a", set=texts(old=1, kept=2, both=3)).ok()
    counter.write("a", delete=["old", "both", "absent"], set=texts(both=4)).ok()
    assert counter.committed("a") == {"kept": 2, "both": 4}
    counter.write("a", clear=True, set=exact).ok()

    turn = counter.seen("a")
    assert (turn["type"], turn["fields"], turn["complete"]) == ("call", exact, True)
    assert key_entry(counter.function, "a")["fields"] == len(exact)


def test_keys_of_other_functions_and_namespaces_do_not_meet(new_space, new_keyed, counter):
    others = new_keyed("other"), new_keyed("counter", new_space())

    assert [each.add("a").ok().body for each in (counter, *others)] == [b"1"] * 3


def test_a_turn_that_changes_nothing_writes_nothing(counter):
    counter.add("a").ok()
    before = key_entry(counter.function, "a")

    assert counter.seen("a")["version"] == str(before["version"])
    assert counter.seen("b")["fields"] == {}

    assert (key_entry(counter.function, "a"), counter.key_names()) == (before, ["a"])


def test_a_deleted_key_does_not_return_to_a_version_that_it_had(space, counter):
    counter.add("a").ok()
    first = counter.seen("a")["version"]

    space.cli("key", "delete", "--function", "counter", "--key", "a")

    assert counter.add("a").ok().body == b"1"
    assert counter.seen("a")["version"] != first


@only(SQLITE)
def test_a_turn_costs_what_it_touches(own_ledger, new_keyed):
    ledger = own_ledger()
    counter, size, turns = new_keyed("counter", ledger.space), 4 * MEBIBYTE, 40
    for part in range(2):
        counter.write("a", set={f"{part}/{n}": text_of(size // 200) for n in range(100)}).ok()

    def bytes_read_and_written():
        lines = Path(f"/proc/{ledger.node.pid}/io").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(("rchar", "wchar")))

    before = bytes_read_and_written()
    for number in range(turns):
        counter.write("a", set=texts(n=number)).ok()

    # A checkpoint may still copy the large writes, once.
    assert bytes_read_and_written() - before < turns * size / 8
    turn = counter.seen("a")
    assert (turn["complete"], turn["fields"]) == (False, {})


@on_both
def test_a_function_reads_its_own_fields_at_its_turns_version(space):
    function = space.deploy()
    own, stranger = Insider(function), Insider(space.deploy("other"))
    function.update(keyed=BY_QUERY)
    fields = texts(**{"10": 1, "9": 2, "item/a": 3, "item/b": 4, "item/é": 5, "itemz": 6})

    def write(**changes):
        staged = encoded(json.dumps(changes).encode())
        answer = f"HTTP/1.1 204 No Content\r\nX-Troupe-Changes: {staged}\r\n\r\n"
        function.call(key="a", do="recite", text=answer).ok()

    def read(insider=own, **query):
        target = with_query("/v1/turn/fields", {"key": "a", "version": version, **query})
        return insider.request("GET", target)

    write(set=fields)
    version = key_entry(function, "a")["version"]

    assert read(name="item/é").json()["fields"] == {"item/é": "5"}
    assert read(name="absent").json()["fields"] == {}
    assert read().json()["fields"] == fields
    first = read(prefix="item/", limit=2).json()
    assert first == {"fields": {"item/a": "3", "item/b": "4"}, "more": True, "last": "item/b"}
    rest = read(prefix="item/", after=first["last"], values="false").json()
    assert (rest["fields"], rest["more"]) == ({"item/é": ""}, False)
    assert 400 <= read(stranger).status < 500
    write(delete=["9"])
    assert refused(read(name="10")) == (409, "conflict")


@pytest.mark.sanitize
def test_a_field_that_is_no_json_or_too_large_fails_the_turn_by_its_name(counter):
    counter.write("a", set={"n": "1", "n" * 1024: "1", "largest": text_of(MEBIBYTE)}).ok()
    before = key_entry(counter.function, "a")

    for text in ("", "NaN", "{'a': 1}", "[1", "1 2", text_of(MEBIBYTE + 1)):
        assert "basket" in cause(counter.write_as_operator("a", set={"n": "2", "basket": text}))
    assert "nnnnnnnn" in cause(counter.write_as_operator("a", set={"n" * 1025: "1"}))

    assert key_entry(counter.function, "a") == before


def test_the_public_does_not_learn_a_fields_name_but_the_log_has_it(node, counter):
    assert "secret-plan" not in cause(counter.write("a", set={"secret-plan": "?"}))

    eventually(lambda: "secret-plan" in node.log(), "the cause in the node's log")


@pytest.mark.sanitize
def test_changes_that_make_no_sense_fail_the_turn(counter, orders):
    unfit = [
        {"set": {"": "1"}},
        {"set": {"a\nb": "1"}},
        {"set": {"n": "[" * 101 + "]" * 101}},
        {"set": {"n": 1}},
        {"set": ["n"]},
        {"delete": "n"},
        {"alarm": "soon"},
        {"alarm": moment(367 * 24 * HOUR)},
        {"expireIn": -1},
        {"send": [{"function": "counter"}]},
        {"send": [{"function": "orders", "body": "?"}]},
        {"send": [{"function": "orders", "headers": {"Note": "a\r\nX-Troupe-Key: b"}}]},
        {"send": [{"function": "orders"}] * 1001},
        {"publish": [{"topic": "no topic"}]},
        *({"headers": {"X-Troupe-Changes": text}} for text in ("?", encoded(b"{"), encoded(b"[]"))),
    ]

    for changes in unfit:
        answer = counter.write_as_operator("a", **changes)
        assert (answer.status, answer.headers["X-Troupe-Error"]) == (500, "turn_failed"), changes

    assert (counter.key_names(), orders.records()) == ([], [])


@pytest.mark.extended
@pytest.mark.parametrize("mebibytes", [4, 5])
def test_a_turn_changes_at_most_4_mib(counter, mebibytes):
    fields = {f"part-{n}": text_of(MEBIBYTE) for n in range(mebibytes)}

    assert "4 MiB" in cause(counter.write_as_operator("a", set=fields))
    assert counter.key_names() == []


@pytest.mark.extended
def test_a_key_has_at_most_32_mib(counter):
    def fill(*numbers):
        return counter.write_as_operator("a", set={f"part-{n}": text_of(10**6) for n in numbers})

    for first in range(0, 33, 3):
        fill(first, first + 1, first + 2).ok()

    assert all(words in cause(fill(33)) for words in ("part-33", "32 MiB"))
    fill(0).ok()
    assert len(counter.committed("a")) == 33


@pytest.mark.extended
def test_a_key_has_at_most_100000_fields(counter):
    counter.write("a", set=dict.fromkeys(map(str, range(100_000)), "1")).ok()

    assert "extra" in cause(counter.write_as_operator("a", set=texts(extra=1)))
    counter.write("a", delete=["0"], set=texts(extra=1)).ok()
    assert key_entry(counter.function, "a")["fields"] == 100_000
