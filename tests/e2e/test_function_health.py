"""The CLI, the conditions, the metrics and the views give one verdict on a function."""

import pytest

from harness import admin, builds, resources
from harness.metrics import metrics, of
from harness.space import Function
from harness.waiting import settles


def assert_verdict(function, state, cause):
    space = function.space
    settles(lambda: admin.details(function)["state"], state)
    assert cause in admin.details(function)["message"]
    assert metrics(space, "pool").by("troupe_function_unhealthy", "state", **of(function)) == {
        state: 1
    }
    assert admin.view(space.api, "overview")["functions"][state] >= 1
    assert cause in space.cli("fn", "describe", "--name", function.name).stdout
    check = space.cli("check", status=1)
    assert f"function {function.qualified_name} is {state}" in check.stdout + check.stderr


def test_a_function_that_has_never_loaded_is_untried(space, hello):
    assert admin.details(hello)["state"] == "untried"
    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Untried"))

    hello.call().ok()

    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))


@pytest.mark.local
def test_a_failed_load_is_remembered_across_a_recycle_and_a_restart(own_space, witness):
    space, loads = own_space(), witness.counter("fail")
    function = space.deploy(code=resources.puppet(load_gate=loads))
    assert function.call().status == 500
    cause = admin.details(function)["message"]

    space.cli("fn", "recycle", "--name", "hello")
    assert_verdict(function, "broken", cause)

    space = builds.restarted(space)
    function = Function(space, "hello")
    assert_verdict(function, "broken", cause)
    assert space.functions.verdict("hello", "Ready") == ("False", "LoadFailed")

    loads.open()
    function.call().ok()
    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))


@pytest.mark.local
def test_a_function_whose_rebuild_failed_is_outdated(own_space):
    package = builds.serving(own_space())

    package.replace_source(builds.source("2", "sys.exit(3)"))

    assert_verdict(package.function, "outdated", "failed to build")
    package.function.call(status=500)
    assert admin.details_after(package.function, 1)["state"] == "outdated"
    assert package.function.describe()["version"] == "1"


@pytest.mark.local
def test_a_function_that_hangs_while_callers_queue_is_stuck(own_space, witness):
    function, gate = own_space().deploy(concurrency=1), witness.gate()
    calls = [function.begin(visit=gate) for _ in range(2)]

    assert_verdict(function, "stuck", "callers have waited")

    gate.open()
    assert [call.read_response().status for call in calls] == [200, 200]
    assert admin.details(function)["state"] == "warm"


@pytest.mark.local
def test_a_version_that_a_timer_names_and_that_does_not_load_breaks_its_function(
    own_space, witness
):
    space = own_space()
    function = space.deploy(code=resources.puppet(load_gate=witness.counter("fail")))
    function.replace_code(resources.puppet("2"))

    line = ["timer", "create", "--name", "tick", "--function", "hello", "--cron", "@every 1s"]
    space.cli(*line, "--function-version", 1)

    assert_verdict(function, "broken", "hello-v1, which an alias or a trigger names")
    assert "hello:hello-v1" in str(admin.details(function)["triggers"])
    function.call().ok()
