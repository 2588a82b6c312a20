"""A week of calls and failures, which outlives the node."""

import pytest

from harness import admin, resources
from harness.api import refusal
from harness.past import (
    DAY,
    HOUR,
    WEEK,
    add_failed_calls,
    age_of_oldest_span,
    history,
    say,
    stopped,
    texts,
)
from harness.waiting import settles

HEADER = "X-Fission-Request-ID"


def totals(answer):
    return sum(answer["history"]["calls"]), sum(answer["history"]["errors"])


def failed(answer):
    return [failure["requestId"] for failure in answer["failures"]]


@pytest.mark.cluster
@pytest.mark.sanitize
def test_a_functions_history_has_its_own_calls_at_every_length(space, hello):
    space.functions.create(resources.function("idle"))
    hello.call().ok()
    first, second = (hello.call(status=503).headers[HEADER] for _ in range(2))

    settles(lambda: totals(history(hello)), (3, 2))

    for seconds, step in {HOUR: 60, 6 * HOUR: 60, DAY: 300, WEEK: 1800}.items():
        answer = history(hello, seconds=seconds)
        assert (answer["stepSeconds"], len(answer["history"]["calls"])) == (step, seconds / step)
        assert (totals(answer), sorted(failed(answer))) == ((3, 2), sorted([first, second]))
    assert len(failed(history(hello, limit=1))) == 1
    of_others = {"namespace": space.namespace, "name": "idle"}
    assert totals(admin.view(space.api, "history", **of_others)) == (0, 0)
    assert refusal(admin.view, space.api, "history", **of_others | {"name": "no"})["code"] == 404


@pytest.mark.sanitize
@pytest.mark.local("a cluster's history lasts only as long as a router's pod")
def test_calls_and_failures_survive_a_restart_for_a_week_and_no_longer(own_space):
    space = own_space()
    node, function = space.installation, space.deploy()
    uid = admin.details(function)["uid"]
    young, old, too_old = 2 * HOUR, WEEK - 2 * HOUR, WEEK + 2 * HOUR
    before = function.call(status=500).headers[HEADER]

    with stopped(node):
        add_failed_calls(node, uid, {young: 10, old: 100, too_old: 1000})
    function.call().ok()

    settles(lambda: totals(history(function)), (2, 1))
    assert failed(history(function)) == [before]
    assert totals(history(function, seconds=DAY)) == (12, 11)
    week, of_all = history(function, seconds=WEEK), admin.view(node.api, "history", seconds=WEEK)
    assert totals(week) == totals(of_all) == (112, 111)
    assert 100 in week["history"]["calls"][:5]
    assert failed(week) == [before, f"aged-{young}", f"aged-{old}"]
    assert sum(of_all["history"]["coldStarts"]) == 2
    node.stop()
    assert age_of_oldest_span(node) < WEEK + HOUR


@pytest.mark.extended
@pytest.mark.local("a cluster's nodes are restarted by a rollout")
def test_two_processes_of_a_restart_lose_and_repeat_no_call_and_no_line(own_space, witness):
    space, gate = own_space(), witness.gate()
    function = space.deploy()
    say(function, "before")
    held = function.begin(visit=gate, do="say", text="in the old process")
    gate.visit()

    space.installation.cli("restart")
    say(function, "in the new process")
    gate.open()
    held.read_response().ok()

    settles(lambda: texts(function), ["before", "in the new process", "in the old process"])
    settles(lambda: totals(history(function)), (3, 0))
