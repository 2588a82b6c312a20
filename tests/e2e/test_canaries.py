"""Weighted routes, and the canaries that move their weights."""

import json
import zipfile
from collections import Counter

import pytest

from harness import resources
from harness.api import refusal
from harness.canaries import Split, outlast_interval, weights_of
from harness.space import Space, served_by
from harness.traffic import Traffic
from harness.waiting import eventually, settles

local = pytest.mark.local("a cluster runs the same code, and would start two pods for it")

RUNNING = ("pending", "InProgress", "True", "False")
WAITING_FOR_ROUTE = ("pending", "TriggerNotFound", "False", "False")
SUCCEEDED = ("succeeded", "Succeeded", "False", "True")
FAILED = ("failed", "Failed", "False", "False")
ABORTED = ("aborted", "Aborted", "False", "False")

NAMED = ["--name", "split"]
CREATE = ["create", *NAMED, "--httptrigger", "split"]
FUNCTIONS = ["--oldfunction", "old", "--newfunction", "new"]


@pytest.fixture
def split(space):
    return Split(space)


def shares(split, calls):
    return Counter(served_by(split.call()) for _ in range(calls))


def restarted(space):
    space.installation.kill()
    return Space(space.installation.start(), space.namespace)


@local
def test_weights_hold_within_sampling_error_and_zero_exactly(split):
    split.deploy(old=90, new=10)
    # Six standard deviations either side of 100.
    assert 43 < shares(split, 1000)["new"] < 157

    # Fission's router would give the other function one call in 101.
    split.set_weights(100, 0)
    assert shares(split, 500) == {"old": 500}
    split.set_weights(0, 100)
    assert shares(split, 500) == {"new": 500}


@local
def test_weights_change_under_load_and_fail_no_call(split):
    with Traffic(split.deploy()) as traffic:
        for new, serving in [(50, {"old", "new"}), (100, {"new"}), (0, {"old"})] * 3:
            split.set_weights(100 - new, new)
            assert set(map(served_by, traffic.sample())) == serving


def test_a_healthy_canary_reaches_100_step_by_step(space, split):
    split.deploy()
    steps = []

    with space.triggers.watch(fieldSelector="metadata.name=split") as events:
        split.start_canary(weightincrement=40)
        split.call_until_ended()
        assert split.status() == SUCCEEDED
        while (0, 100) not in steps:
            steps.append(weights_of(next(events)["object"]))

    assert list(dict.fromkeys(steps)) == [(100, 0), (60, 40), (20, 80), (0, 100)]
    settles(lambda: shares(split, 20), {"new": 20})


@pytest.mark.sanitize
def test_a_failing_canary_returns_to_0_and_gives_its_counts(space, split):
    split.deploy(new_code=resources.failing_puppet(500))
    split.start_canary()
    statuses = Counter()

    eventually(lambda: statuses.update([split.call().status]) or split.ending(), "an end")

    assert (split.status(), split.weights()) == (FAILED, (100, 0))
    failures, calls = split.counts()
    assert 0 < failures == calls <= statuses[500]
    assert "troupe/rolled-back" in space.triggers.get("split")["metadata"]["annotations"]
    settles(lambda: {split.call().status for _ in range(20)}, {200})


@local
@pytest.mark.parametrize(
    ("code", "threshold", "ending"),
    [
        pytest.param({"new_code": resources.failing_puppet(404)}, 99, "failed", id="4xx"),
        pytest.param({"new_code": b"does not load"}, 99, "failed", id="the router's own error"),
        pytest.param({"new_code": resources.failing_puppet(500)}, 100, "succeeded", id="tolerated"),
        pytest.param({"old_code": resources.failing_puppet(500)}, 0, "succeeded", id="the old one"),
    ],
)
def test_what_counts_against_a_canary(split, code, threshold, ending):
    split.deploy(50, 50, **code).start_canary(failurethreshold=threshold)

    assert split.call_until_ended() == ending


@local
def test_a_canary_waits_without_calls_through_its_route(space, split):
    split.deploy(50, 50).start_canary()

    def call_by_another_route():
        assert space.get("/fn/new?status=500").status == 500
        return "waiting for calls" in split.message()

    eventually(call_by_another_route, "the canary to find no call")
    assert (split.status(), split.changes()) == (RUNNING, 0)
    assert split.call_until_ended() == "succeeded"


@local
def test_a_canary_goes_on_from_its_weights_after_a_restart(own_space):
    split = Split(own_space()).deploy()
    split.start_canary(weightincrement=60)
    settles(split.weights, (40, 60))

    split = Split(restarted(split.space))

    assert split.call_until_ended() == "succeeded"
    assert (split.weights(), split.changes()) == ((0, 100), 2)


@local
def test_a_restarted_actor_takes_a_canary_up_and_deleting_it_leaves_the_weights(node, space, split):
    split.deploy(50, 50).start_canary(weightincrement=1)
    settles(split.status, RUNNING)
    restarts = node.actor("canary")["restarts"]

    node.api.request("POST", "/admin/actors/restart?kind=canary&name=canary").ok()

    settles(lambda: node.actor("canary").get("restarts"), restarts + 1)
    eventually(lambda: split.call().ok() and split.changes(), "a step")
    assert node.state("canary") == {"running": 1}
    space.canaries.delete("split")
    settles(lambda: node.state("canary"), {"running": 0})
    assert split.weights()[1] > 50


@local
def test_an_ended_canary_stays_so_and_out_of_dumps_until_it_is_changed(own_space, tmp_path):
    split = Split(own_space()).deploy(50, 50)
    split.start_canary()
    Split(split.space, "waiting").start_canary()
    assert split.call_until_ended(status=500) == "failed"
    message = split.message()

    space = restarted(split.space)
    split = Split(space)
    outlast_interval(space)

    assert (split.status(), split.message(), split.weights()) == (FAILED, message, (100, 0))
    space.cli("dump", "--file", tmp_path / "dump.zip")
    objects = json.loads(zipfile.Path(tmp_path / "dump.zip", "troupe-dump.json").read_text())
    canaries = [each for each in objects["objects"] if each["kind"] == "CanaryConfig"]
    assert [each["metadata"]["name"] for each in canaries] == ["waiting"]

    space.cli("canary", "update", *NAMED, "--step", 30)
    settles(lambda: (split.status(), split.weights()), (RUNNING, (70, 30)))


@local
@pytest.mark.parametrize(
    "reference",
    [{"type": "name", "name": "old"}, resources.weighted(old=50, other=50)],
    ids=["no weights", "another function"],
)
def test_a_canary_is_aborted_unless_its_route_weighs_both_functions(space, split, reference):
    space.route("split", relativeurl=split.path, functionref=reference)

    split.start_canary()

    settles(split.status, ABORTED)
    assert "weight" in split.message()
    assert split.changes() == 0


@local
def test_a_canary_waits_for_its_route(split):
    split.start_canary()
    settles(split.status, WAITING_FOR_ROUTE)
    assert "split" in split.message()

    split.deploy()

    settles(lambda: (split.status(), split.weights()), (RUNNING, (50, 50)))


@local
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("trigger", ""),
        ("oldfunction", ""),
        ("newfunction", "Not A Name"),
        ("newfunction", "old"),
        ("weightincrement", 0),
        ("weightincrement", 101),
        ("weightincrement", "half"),
        ("duration", "soon"),
        ("duration", "999ms"),
        ("failurethreshold", -1),
        ("failurethreshold", 101),
        ("failureType", "latency"),
    ],
)
def test_a_bad_field_is_refused_by_name(space, field, value):
    status = refusal(space.canaries.create, resources.canary("split", "split", **{field: value}))

    assert status["code"] == 422
    assert f"spec.{field}" in status["message"]
    assert space.canaries.names() == []


@local
def test_a_canary_is_created_listed_updated_awaited_and_deleted(space, split):
    def table(*command):
        return [row.split() for row in space.cli("canary", *command).stdout.splitlines()]

    split.deploy()
    created = space.cli("canary", *CREATE, *FUNCTIONS)
    assert ("'split' created" in created.stdout, created.stderr) == (True, "")
    space.cli("canary", "wait", *NAMED, "--for", "condition=Progressing")
    columns = "NAME TRIGGER FUNCTION-N FUNCTION-N-1 WEIGHT-INCREMENT INTERVAL FAILURE-THRESHOLD"
    assert table("list") == [
        [*columns.split(), "FAILURE-TYPE", "STATUS", "READY"],
        ["split", "split", "new", "old", "20", "2m", "10", "status-code", "pending", "False"],
    ]
    assert table("get", *NAMED)[:2] == table("list")

    pace = ["--increment-step", 100, "--increment-interval", "1s", "--failure-threshold", 0]
    assert "'split' updated" in space.cli("canary-config", "update", *NAMED, *pace).stdout
    space.cli("canary", "wait", *NAMED, "--for", "condition=Ready")
    assert table("list")[1][4:] == ["100", "1s", "0", "status-code", "succeeded", "True"]
    stored = json.loads(space.cli("canary", "get", *NAMED, "-o", "json").stdout)
    assert stored["spec"] == space.canaries.get("split")["spec"]

    assert "'split' deleted" in space.cli("canary", "delete", *NAMED).stdout
    assert "split" in space.cli("canary", "delete", *NAMED, status=1).stderr
    space.cli("canary", "delete", *NAMED, "--ignorenotfound")


@local
def test_create_takes_fissions_short_flags(space, split):
    split.deploy()
    flags = "--oldfn old --newfn new --step 5 --internal 1h --threshold 3"

    space.installation.cli("canary", *CREATE, *flags.split(), "--fns", space.namespace)

    pace = {"weightincrement": 5, "duration": "1h", "failurethreshold": 3}
    expected = resources.canary("split", "split", **pace)["spec"]
    assert space.canaries.get("split")["spec"].items() >= expected.items()


@local
@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--oldfn old", "--newfunction"),
        ("--oldfn old --newfn stranger", "stranger"),
        ("--oldfn old --newfn new --step 101", "100"),
        ("--oldfn old --newfn new --increment-interval soon", "soon"),
    ],
)
def test_a_bad_flag_is_refused_with_the_reason(space, split, flags, reason):
    split.deploy()

    assert reason in space.cli("canary", *CREATE, *flags.split(), status=1).stderr
    assert space.canaries.names() == []


@local
def test_a_canary_in_specs_runs_once_and_apply_puts_the_weights_back(repo, split):
    for function in ("old", "new"):
        repo.add_puppet(function)
    reference = resources.weighted(old=100, new=0)
    route = resources.trigger("split", relativeurl=split.path, functionref=reference)
    repo.declare("split", route, resources.canary("split", "split", weightincrement=100))

    repo.apply()
    settles(lambda: (split.status(), split.weights()), (SUCCEEDED, (0, 100)))

    repo.apply()
    outlast_interval(repo.space)
    assert (split.status(), split.weights()) == (SUCCEEDED, (100, 0))
    repo.spec("destroy")
    assert repo.space.canaries.names() == []
