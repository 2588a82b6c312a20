"""`troupe timer` and `troupe watch`, and triggers in specs and dumps."""

import re
import uuid

import pytest
import yaml

from harness import binary, inventory, resources
from harness.inbox import Inbox, now
from harness.space import Space
from harness.waiting import eventually, settles

client_only = pytest.mark.local("the client alone decides this")
on_one_machine = pytest.mark.local("on a cluster a watch runs")

# The file that each writes with `--spec`.
CREATIONS = {
    "timetrigger-a": "timer create --name a --cron @yearly --method PUT --subpath /x",
    "kubewatch-b": "watch create --name b --type job --labelselector app=shop",
    "mqtrigger-c": "mqt create --name c --topic orders --mqtkind fission --maxretries 2",
}


def create(space, group, *flags, function="hello", status=0):
    return space.cli(group, "create", "--function", function, *flags, status=status)


def table(space, group):
    return [row.split() for row in space.cli(group, "list").stdout.splitlines()]


def test_a_timer_is_created_listed_updated_and_deleted(space, witness):
    inbox, named = Inbox(space, witness.counter()), ["--name", "tick"]

    created = create(space, "timer", *named, "--cron", "@yearly", "--method", "PUT")
    assert (created.stdout.splitlines()[0], created.stderr) == ("trigger 'tick' created", "")
    space.cli("timer", "wait", *named, "--for", "condition=Ready")
    assert table(space, "timer") == [
        ["NAME", "CRON", "FUNCTION_NAME", "METHOD", "SUBPATH", "READY"],
        ["tick", "@yearly", "hello", "PUT", "/", "True"],
    ]

    updated = space.cli("tt", "update", *named, "--cron", "@every 1s", "--subpath", "/new")
    assert updated.stdout.splitlines()[0] == "trigger 'tick' updated"
    assert (inbox.call().method, inbox.call().target) == ("PUT", "/new")

    assert space.cli("timetrigger", "delete", *named).stdout == "trigger 'tick' deleted\n"
    assert "tick" in space.cli("timer", "delete", *named, status=1).stderr
    space.cli("timer", "delete", *named, "--ignorenotfound")
    assert space.timers.names() == []


def test_create_picks_a_name_and_a_missing_function_is_only_a_warning(space):
    result = create(space, "timer", "--cron", "@daily", function="ghost")

    [name] = space.timers.names()
    assert str(uuid.UUID(name)) == name
    assert "ghost" in result.stderr
    space.cli("timer", "wait", "--name", name, "--for", "condition=Ready=False")
    assert "no function 'ghost'" in space.cli("timer", "list", "-o", "wide").stdout


@client_only
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("timer", "--cron"),
        ("timer --cron @fortnightly", "@fortnightly"),
        ("timer --cron @daily --method FETCH", "method"),
        ("watch --type deployment", "replicationcontroller"),
        ("watch --labelselector app", "app"),
    ],
)
def test_a_bad_flag_is_refused_with_the_reason(space, line, reason):
    assert reason in create(space, *line.split(), status=1).stderr
    assert inventory.names(space) == set()


@client_only
def test_a_refused_update_changes_nothing(space):
    spec = space.timers.create(resources.timer("tick", "@daily"))["spec"]

    refused = space.cli("timer", "update", "--name", "tick", "--cron", "TZ=Moon @daily", status=1)

    assert "Moon" in refused.stderr
    assert space.timers.get("tick")["spec"] == spec


@on_one_machine
def test_on_one_machine_a_watch_is_stored_and_says_that_it_needs_a_cluster(space, hello):
    result = create(space, "watch", "--name", "pods", "--labelselector", "app=shop,tier=web")

    assert result.stdout == "trigger 'pods' created\n"
    spec = space.watches.get("pods")["spec"]
    assert (spec["namespace"], spec["type"]) == (space.namespace, "pod")
    assert spec["labelselector"] == {"app": "shop", "tier": "web"}
    space.cli("watch", "wait", "--name", "pods", "--for", "condition=Ready=False")
    assert space.watches.verdict("pods", "Ready") == ("False", "Unsupported")
    assert "cluster" in space.watches.condition("pods", "Ready")["message"]
    assert table(space, "watch") == [
        ["NAME", "NAMESPACE", "OBJTYPE", "LABELS", "FUNCTION_NAME", "READY"],
        ["pods", space.namespace, "pod", "app=shop,tier=web", "hello", "False"],
    ]


@client_only
def test_watches_can_be_deleted_by_name_and_by_function(space):
    for name, function in (("a", "hello"), ("b", "hello"), ("c", "other"), ("d", "other")):
        space.watches.create(resources.watch(name, space.namespace, function))

    space.cli("w", "delete", "--function", "hello")
    assert space.cli("watch", "delete", "--name", "c").stdout == "trigger 'c' deleted\n"

    assert space.watches.names() == ["d"]


@client_only
def test_a_watch_of_another_namespace_is_refused(repo, space):
    repo.declare("watch", resources.watch("nosy", "kube-system"))

    refused = repo.apply(status=1).stderr

    assert repo.place("specs/watch.yaml", "kube-system") in refused
    assert "own namespace" in refused
    assert space.watches.names() == []


def test_written_specs_of_each_kind_make_what_the_commands_would_have(repo, space):
    def specs():
        contents = inventory.contents(space).items()
        return {name: content["spec"] for name, content in contents if "trigger" in name}

    repo.add_puppet()
    repo.apply()
    for line in CREATIONS.values():
        space.cli(*line.split(), "--function", "hello")
    direct = specs()
    space.clear()

    for file, line in CREATIONS.items():
        words, offline = [*line.split(), "--function", "hello"], {"TROUPE_DATA_DIR": "no-node"}
        printed = binary.run([*words, "--dry"], offline).stdout
        assert f"specs/{file}.yaml" in binary.run([*words, "--spec"], offline).stdout
        assert [each for each in yaml.safe_load_all(printed) if each] == repo.documents(file)
    repo.apply()

    assert (specs(), len(direct)) == (direct, 4)
    for file in CREATIONS:
        repo.remove(file)
    repo.apply("--delete")
    assert specs().keys() == {"httptriggers/hello"}


@client_only
def test_a_bad_schedule_in_a_spec_is_named_with_its_line(repo, space):
    repo.add_puppet()
    repo.declare("timer", resources.timer("late", "0 25 * * *"))

    refused = repo.apply(status=1).stderr

    assert repo.place("specs/timer.yaml", "cron:") in refused
    assert "hour '25'" in refused
    assert inventory.names(space) == set()


@pytest.mark.local
def test_restored_timers_run_and_take_no_place_along(space, new_node, witness, tmp_path):
    def next_slot(where):
        return eventually(lambda: where.state("timer", "hourly").get("next"), "a next slot")

    inbox = Inbox(space, witness.counter())
    space.timers.create(resources.timer("hourly", "@every 1h"))
    space.timers.create(resources.timer("tick", method="PATCH"))
    original = next_slot(space)
    space.cli("dump", "--file", tmp_path / "dump.zip")
    space.clear()
    settles(lambda: space.state("timer", "tick"), {})
    fresh, stopped = Space(new_node().start(), space.namespace), now()

    fresh.cli("restore", "--file", tmp_path / "dump.zip")

    inbox.await_slot("tick", stopped)
    assert inbox.calls()[-1].method == "PATCH"
    assert next_slot(fresh) > original


@client_only
def test_each_create_and_update_shows_when_the_timer_fires(space, repo):
    def times_in(result):
        return re.findall(r"T(\d\d:\d\d:\d\d)\+00:00", result.stdout)

    hourly = create(space, "timer", "--name", "a", "--cron", "TZ=UTC 0 12 * * ? *")
    daily = space.cli("timer", "update", "--name", "a", "--cron", "TZ=UTC 0 12 * * ?")
    repo.add_puppet()
    repo.declare("timer", resources.timer("b", "TZ=UTC 30 7 * * *"))

    assert len(set(times_in(hourly))) == 3
    assert {time[2:] for time in times_in(hourly)} == {":12:00"}
    assert "looks like a schedule for AWS" in hourly.stderr
    assert "write 'TZ=UTC 0 12 * * ?'" in hourly.stderr
    assert (times_in(daily), "AWS" in daily.stderr) == (["12:00:00"] * 3, False)
    assert times_in(repo.apply()) == ["07:30:00"] * 3
