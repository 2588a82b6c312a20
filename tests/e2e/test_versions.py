"""A function's versions and aliases: listing them, calling them, going back, and their end."""

import pytest

from harness import admin, builds, inventory, resources
from harness.api import refusal
from harness.releases import SYNTAX_ERROR, Released, answering
from harness.space import Function, Space
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]


@pytest.fixture
def orders(space, tmp_path):
    return Released(space, tmp_path)


def stored_versions(space):
    return inventory.collection(space, "functionversions")


def route_to(function, name, *flags):
    """Returns a way to call the new route."""
    path = function.space.path(f"/{name}")
    line = ["route", "create", "--name", name, "--url", path, "--function", function.name]
    function.space.cli(*line, *flags)
    return lambda: function.space.get(f"/{name}").ok().text


def test_each_change_is_a_version_that_says_what_changed(orders):
    orders.release("2")
    orders.cli("update", "--fntimeout", 7)
    orders.cli("update", "--labels", "tier=web")

    assert [version["changes"] for version in orders.versions()] == [
        [],
        ["code"],
        ["functionTimeout"],
    ]
    assert orders.cli("get", "--version", "orders-v1") == answering("1")
    assert orders.test("--version", 1) == "1"
    assert "orders-v1" in orders.cli("pods", "--version", 1)
    assert "orders-v3" not in orders.cli("pods", "--version", 1)
    assert "functionTimeout" in orders.cli("describe", "--version", "v3")


def test_a_version_has_fissions_fields_which_cannot_change(space, orders):
    function = space.functions.get("orders")
    version = stored_versions(space).get("orders-v1")
    spec = version["spec"]

    assert (spec["functionUID"], spec["sequence"]) == (function["metadata"]["uid"], 1)
    assert spec["snapshot"] == function["spec"]
    assert spec["packageDigest"] == "sha256:" + resources.digest(answering("1").encode())
    assert version["metadata"]["labels"]["fission.io/function-name"] == "orders"
    change = {"spec": {"packageDigest": "sha256:" + "0" * 64}}
    assert "immutable" in refusal(stored_versions(space).patch, "orders-v1", change)["message"]


def test_each_rollback_goes_further_back_and_skips_what_failed(orders):
    orders.release("2")
    orders.push(SYNTAX_ERROR, status=1)
    orders.release("4")

    for expected in "21":
        assert f"rolled back to orders-v{expected}" in orders.cli("rollback")
        assert orders.answer() == expected

    assert "no earlier version" in orders.cli("rollback", status=1)
    assert "never been live" in orders.cli("rollback", "--to", 3, status=1)
    orders.cli("rollback", "--to", "orders-v4")
    assert orders.answer() == "4"


def test_a_rollback_after_a_failed_update_takes_that_update_back(space, orders):
    orders.push(SYNTAX_ERROR, status=1)

    orders.cli("rollback")

    assert orders.cli("get") == answering("1")
    settles(lambda: space.functions.verdict("orders", "Released"), ("True", "Live"))


@pytest.mark.cluster
@pytest.mark.sanitize
def test_an_alias_stays_where_it_is_and_rolls_back_step_by_step(orders):
    orders.alias("create", "--version", 1)
    prod = route_to(orders, "prod", "--function-alias", "prod")
    orders.release("2", "3")
    assert (prod(), orders.answer()) == ("1", "3")

    for version in "23":
        orders.alias("update", "--version", version)
    assert prod() == "3"

    for expected in "21":
        orders.cli("rollback", "--alias", "prod")
        assert (prod(), orders.answer()) == (expected, "3")


def test_an_alias_splits_its_calls_and_refuses_a_version_that_failed(orders):
    orders.release("2")
    orders.push(SYNTAX_ERROR, status=1)
    orders.alias("create", "--version", 1, "--weight", 50, "--secondary-version", 2)
    prod = route_to(orders, "prod", "--function-alias", "prod")

    assert {prod() for _ in range(60)} == {"1", "2"}
    assert admin.details_after(orders, 60)["errors"] == 0

    assert "SyntaxError" in orders.alias("update", "--version", 3, "--clear-weight", status=1)
    assert {prod() for _ in range(10)} == {"1"}
    moving = ["route", "update", "--name", "orders", "--function-version", 3]
    assert "SyntaxError" in orders.space.cli(*moving, status=1).stderr


def test_every_function_can_have_an_alias_of_the_same_name(space, orders, tmp_path):
    other = Released(space, tmp_path, name="other")
    other.release("other")
    orders.alias("create", "--version", 1)
    other.alias("create", "--version", 2)

    assert [one.test("--alias", "prod") for one in (orders, other)] == ["1", "other"]


def test_a_timer_calls_the_version_that_it_names(space, witness):
    first, second = witness.counter(), witness.counter()
    function = space.deploy(code=resources.puppet("1", call_gate=first))
    settles(stored_versions(space).names, ["hello-v1"])
    function.replace_code(resources.puppet("2", call_gate=second))

    line = ["timer", "create", "--function", "hello", "--cron", "@every 1s"]
    space.cli(*line, "--function-version", "hello-v1")

    first.visit()
    assert second.visits == []


@pytest.mark.local("the broker and the function's other end are on loopback")
def test_a_queue_calls_the_alias_that_it_names(nats_queue):
    queue, name = nats_queue, nats_queue.callee.name
    queue.space.cli("alias", "create", "--name", "prod", "--function", name, "--version", 1)
    live = Function(queue.space, name)
    live.replace_code(resources.puppet("2"))  # This one does not report its calls.
    assert queue.space.functions.condition(name, "Released")["message"] == f"{name}-v2"

    queue.subscribe(functionref={"type": "name", "name": name, "alias": "prod"})
    queue.deliver(b"order")

    assert [call.body for call in queue.callee.calls] == [b"order"]


def test_a_canary_config_moves_an_alias(space, orders):
    orders.release("2")
    orders.alias("create", "--version", 1)
    prod = route_to(orders, "prod", "--function-alias", "prod")
    versions = {"oldfunction": "orders-v1", "newfunction": "orders-v2"}

    space.canaries.create(resources.canary("careful", "prod", **versions))

    def call_and_look():
        prod()
        return space.canaries.get("careful").get("status", {}).get("status")

    settles(call_and_look, "succeeded")
    alias = inventory.collection(space, "functionaliases").get("orders.prod")
    assert alias["spec"] == {"functionName": "orders", "version": "orders-v2"}


def test_old_versions_expire_unless_something_names_them(space, tmp_path):
    orders = Released(space, tmp_path, "--retain-versions", 2)
    pinned = route_to(orders, "pinned", "--function-version", 1)
    orders.release("2")
    orders.alias("create", "--version", 2)
    orders.release("3")
    orders.alias("update", "--version", 3)

    orders.release("4", "5", "6")

    settles(lambda: list(orders.states()), [1, 2, 3, 5, 6])
    assert pinned() == "1"
    space.triggers.delete("pinned")
    settles(lambda: list(orders.states()), [2, 3, 5, 6])


@pytest.mark.local("Kubernetes does not ask before it deletes")
def test_a_version_that_is_in_use_cannot_be_deleted(space, orders):
    assert "is live" in refusal(stored_versions(space).delete, "orders-v1")["message"]


def test_with_manual_versioning_only_published_versions_stay(space, tmp_path):
    orders = Released(space, tmp_path, "--versioning", "manual")
    assert orders.cli("publish", "--description", "first").strip() == "created orders-v1"
    assert orders.cli("publish").strip() == "unchanged orders-v1"

    orders.release("2", "3")

    settles(lambda: list(orders.states()), [1, 3])


def test_a_package_goes_with_the_last_version_that_used_it(space, tmp_path):
    orders = Released(space, tmp_path, "--retain-versions", 1)
    [first] = space.packages.names()

    orders.push(answering("2"), "--fntimeout", 9)

    eventually(lambda: first not in space.packages.names(), "the first package to go")
    assert len(space.packages.names()) == 1


@pytest.mark.cluster
def test_deleting_a_function_removes_only_what_was_its_own(space, orders):
    space.deploy()
    orders.alias("create", "--version", 1)

    orders.cli("delete")
    space.functions.delete("hello")

    settles(stored_versions(space).names, [])
    settles(inventory.collection(space, "functionaliases").names, [])
    assert space.packages.names() == ["hello"]


@pytest.mark.local
def test_a_dump_carries_versions_and_aliases(space, orders, new_node, tmp_path):
    orders.release("2")
    orders.alias("create", "--version", 1)
    orders.push(SYNTAX_ERROR, status=1)
    space.cli("dump", "--file", tmp_path / "dump.zip")
    fresh = Space(new_node().start(), space.namespace)

    fresh.cli("restore", "--file", tmp_path / "dump.zip")

    assert Function(fresh, "orders").call().ok().text == "2"
    assert fresh.cli("fn", "test", "--name", "orders", "--alias", "prod").stdout.strip() == "1"


@pytest.mark.local
def test_a_restore_keeps_an_old_version_that_a_route_names(space, new_node, tmp_path):
    orders = Released(space, tmp_path, "--retain-versions", 1)
    route_to(orders, "pinned", "--function-version", 1)
    orders.release("2", "3")
    space.cli("dump", "--file", tmp_path / "dump.zip")
    fresh = Space(new_node().start(), space.namespace)

    fresh.cli("restore", "--file", tmp_path / "dump.zip")

    assert fresh.get("/pinned").ok().text == "1"


def test_a_rollback_after_a_failed_build_keeps_the_live_code(space):
    package = builds.serving(space)
    package.replace_source(builds.source("2"))
    settles(lambda: package.function.describe()["version"], "2")
    package.replace_source(builds.source("3", "sys.exit(3)"))
    name = package.function.name
    settles(lambda: space.functions.verdict(name, "Released"), ("False", "PackageBuildFailed"))

    space.cli("fn", "rollback", "--name", name)

    assert package.function.describe()["version"] == "2"
    settles(lambda: space.functions.verdict(name, "Released"), ("True", "Live"))


@pytest.mark.sanitize
def test_a_call_that_waits_for_the_live_version_outlasts_its_alias(space, witness):
    function, gate = space.deploy(concurrency=1), witness.gate()
    settles(stored_versions(space).names, ["hello-v1"])
    alias = ["--name", "prod", "--function", "hello"]
    space.cli("alias", "create", *alias, "--version", 1)
    prod = Function(space, "prod")
    space.route(
        "prod", prefix=prod.path, functionref={"type": "name", "name": "hello", "alias": "prod"}
    )
    running = prod.begin(visit=gate)
    gate.visit()
    waiting = prod.begin()
    settles(lambda: admin.details(function)["waiting"], 1)

    space.cli("alias", "delete", *alias)

    assert waiting.read_response().status == 200
    gate.open()
    assert running.read_response().status == 200
