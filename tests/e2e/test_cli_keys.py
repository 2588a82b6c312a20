"""The flags and commands for keys, and who may read their state."""

import json
import re
from urllib.parse import urlsplit

import pytest

from harness import admin
from harness.api import Api
from harness.client import with_query
from harness.keyed import HOUR, moment, texts
from harness.ledger import look, refused
from harness.terminal import on_terminal

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


def key(space, command, *flags, status=0):
    return space.cli("key", command, "--function", "counter", *flags, status=status)


def test_flags_make_a_function_keyed_and_an_empty_source_undoes_it(space, hello):
    update = ("fn", "update", "--name", "hello")

    space.cli(*update, "--key-from", "header:X-Cart", "--key-ttl", "30d")

    assert space.functions.get("hello")["spec"]["keyed"] == {"from": "header:X-Cart", "ttl": "30d"}
    assert admin.details(hello)["keyFrom"] == "header:X-Cart"
    assert hello.call().status == 400
    assert "param:NAME" in space.cli(*update, "--key-from", "cart", status=1).stderr
    assert "streaming" in space.cli(*update, "--streaming", status=1).stderr
    space.cli(*update, "--key-from", "")
    assert "keyed" not in space.functions.get("hello")["spec"]
    assert hello.call().status == 200


def test_a_test_call_names_its_key(space, counter):
    test = ("fn", "test", "--name", "counter", "--method", "POST")

    assert space.cli(*test, "--key", "grün 7%").stdout.strip() == "1"

    assert counter.key_names() == ["grün 7%"]
    assert "--key" in space.cli(*test, status=1).stderr


@pytest.mark.usefixtures("backend")
def test_keys_are_listed_read_and_deleted(space, counter):
    for name in ("cart-2", "other", "cart-10"):
        counter.write(name, set={"n": "12345678901234567890123", **texts(items=["é"])}).ok()
    counter.write("other", alarm=moment(HOUR)).ok()

    def listed(*flags):
        return [line.split()[0] for line in key(space, "list", *flags).stdout.splitlines()[1:]]

    assert listed() == ["cart-10", "cart-2", "other"]
    assert listed("--prefix", "cart-", "--limit", 1) == ["cart-10"]
    assert "alarmAt" in key(space, "list", "--prefix", "other", "-o", "json").stdout
    fields = json.loads(key(space, "get", "--key", "cart-2").stdout)
    assert fields == {"n": 12345678901234567890123, "items": ["é"]}
    assert json.loads(key(space, "get", "--key", "cart-2", "--field", "items").stdout) == ["é"]
    assert json.loads(key(space, "get", "--key", "cart-2", "-o", "json").stdout)["fields"] == 2
    assert "absent" in key(space, "get", "--key", "absent", status=1).stderr
    assert "absent" in key(space, "get", "--key", "cart-2", "--field", "absent", status=1).stderr

    assert "--all" in key(space, "delete", status=1).stderr
    key(space, "delete", "--key", "cart-2")
    assert listed() == ["cart-10", "other"]
    key(space, "delete", "--all")
    assert (counter.key_names(), counter.backlog("waiting")) == ([], {"waiting": 0})


def test_long_lists_come_in_pages_and_the_cli_joins_a_keys(space, counter):
    fields = {f"{number:04}": number for number in range(2500)}
    for name in "abc":
        counter.write(name, set=texts(**fields)).ok()

    def page(**query):
        found = look(space, "/admin/keys/list", function="counter", limit=2, **query)
        return [entry["key"] for entry in found["keys"]], found["more"]

    assert (page(), page(after="b")) == ((["a", "b"], True), (["c"], False))
    assert json.loads(key(space, "get", "--key", "a").stdout) == fields


def test_a_turn_does_not_bring_back_a_key_that_was_deleted_under_it(space, counter):
    counter.write("a", set=texts(n=5)).ok()
    wire = counter.holding("a").begin("a")
    counter.turn(2)

    key(space, "delete", "--key", "a")
    counter.open()

    assert refused(wire.read_response()) == (503, "turn_conflict")
    assert counter.key_names() == []


def test_state_cannot_steer_the_terminal(space, counter):
    counter.write("a\u009b2J", set=texts(n=1))
    counter.write("a", set={"note": '"\u009b2J"'}).ok()

    for flags in (["list"], ["get", "--key", "a"]):
        command = ("key", *flags, "--function", "counter", "--namespace", space.namespace)
        with on_terminal(space.installation, *command) as terminal:
            assert terminal.wait() == 0
        assert not re.search(b"(\x1b\\[|\xc2\x9b)2J", terminal.output)


def test_actors_shows_a_live_key_with_its_queue(space, counter):
    counter.add("idle").ok()
    counter.add("hot").ok()
    counter.holding("hot")
    for _ in range(4):
        counter.begin("hot")
    counter.await_mailbox("hot", 3)
    counter.turn(3).perform()
    counter.turn(4)
    name = f"{space.namespace}/counter/hot"

    listed = json.loads(space.installation.cli("actors", "--kind", "key", "-o", "json").stdout)

    [actor] = [each for each in listed if space.namespace in each["name"]]
    assert (actor["name"], actor["parent"], actor["mailbox"]) == (name, "router", 2)
    assert (actor["state"]["phase"], actor["state"]["fields"]) == ("running", 1)
    assert actor["handled"] >= 1
    for flags in ([], ["--kind", "key"]):
        assert name in space.installation.cli("actors", *flags).stdout


def test_a_console_session_reads_state_only_if_its_link_says_so(space, counter):
    counter.write("a", set=texts(card="4111-secret")).ok()
    counter.holding("a").begin("a")
    counter.turn(2)
    scope = {"namespace": space.namespace, "function": "counter"}
    live = {"kind": "key", "search": space.namespace}
    harmless = [with_query("/admin/keys/list", scope), with_query("/admin/actors", live)]
    telling = [
        with_query("/admin/keys/show", {**scope, "key": "a"}),
        with_query("/admin/actors", {**live, "state": "true"}),
    ]

    def session(*flags):
        link = urlsplit(space.installation.cli("console", *flags).stdout.strip())
        return Api(space.installation.admin_url, link.fragment.removeprefix("token="))

    plain, trusted = session(), session("--state")

    for target in harmless:
        assert "4111-secret" not in plain.request("GET", target).ok().text
    for target in telling:
        refusal = plain.request("GET", target)
        assert (refusal.status, "--state" in refusal.text) == (403, True), refusal
        for reader in (trusted, space.api):
            assert "4111-secret" in reader.request("GET", target).ok().text
    assert plain.request("POST", "/v1/console-session?state=true").status == 403
    assert plain.request("GET", with_query("/admin/ledger/export", scope)).status == 403
