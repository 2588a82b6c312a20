"""The supervision tree, and that /admin answers when a node is in trouble."""

from collections import Counter

import pytest

from harness import resources
from harness.admin import act, details, listed, names, view
from harness.api import refusal
from harness.stuck_store import stuck_store
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("the cluster suite has the views across nodes")

VIEWS = ["overview", "functions", "routes", "triggers", "pools", "actors", "nodes"]


@pytest.fixture
def busy(own_space):
    """A node of its own, with a function that has been called, and a timer."""
    space = own_space()
    space.deploy().call().ok()
    space.timers.create(resources.timer("yearly", "@yearly"))
    eventually(lambda: space.state("timer", "yearly").get("next"), "the timer to start")
    return space


def test_each_parent_is_followed_by_its_children(busy):
    root, *others = listed(busy.api, "actors")

    assert (root["kind"], root["parent"]) == ("supervisor", "")
    assert {a["kind"]: a["parent"] for a in others if a["parent"] != "supervisor"} == {
        "pool": "pool-manager",
        "function": "router",
        "timer": "triggers",
        "positions": "triggers",
    }
    branch = root
    for actor in others:
        branch = actor if actor["parent"] == "supervisor" else branch
        assert actor["parent"] in ("supervisor", branch["kind"])
    children = Counter(actor["parent"] for actor in others)
    assert Counter({actor["kind"]: actor["children"] for actor in [root, *others]}) == children
    assert {(actor["stuck"], actor["restarts"]) for actor in others} == {(False, 0)}


def test_actors_are_filtered(busy):
    api, hello = busy.api, f"{busy.namespace}/hello"
    top = [a["name"] for a in listed(api, "actors") if a["parent"] in ("", "supervisor")]

    assert names(api, "actors", depth=1) == top
    assert names(api, "actors", depth=0) == ["supervisor"]
    assert names(api, "actors", parent="router") == [hello]
    assert names(api, "actors", kind="store,function") == ["store", hello]
    assert names(api, "actors", name=f"{hello},router") == ["router", hello]
    assert names(api, "actors", search="/hel") == [hello]
    assert names(api, "actors", kind="function", name="router") == []
    assert names(api, "actors", node="all") == names(api, "actors", node="local")
    assert refusal(view, api, "actors", node="nobody")["code"] == 404


def test_restarts_count_those_that_a_parent_or_a_needed_actor_caused(busy):
    node, timer = busy.installation, f"{busy.namespace}/yearly"

    def restarts():
        counts = {actor["kind"]: actor["restarts"] for actor in node.actors()}
        return [counts.get(kind) for kind in ("store", "watcher", "triggers", "timer", "pool")]

    act(node.api, "actors/restart", kind="timer", name=timer)
    settles(restarts, [0, 0, 0, 1, 0])
    act(node.api, "actors/restart", kind="triggers")
    settles(restarts, [0, 0, 1, 2, 0])
    act(node.api, "actors/restart", kind="watcher")
    settles(restarts, [0, 1, 2, 3, 1])
    assert node.actor("function", f"{busy.namespace}/hello")["restarts"] == 1

    busy.timers.create(resources.timer("later", "@yearly"))
    settles(lambda: node.actor("timer", f"{busy.namespace}/later").get("restarts"), 0)


def test_an_actor_counts_the_messages_that_it_handles(node, space):
    before = node.actor("store")["handled"]

    for number in range(20):
        space.config_maps.create(resources.config_map(f"map-{number}"))

    assert node.actor("store")["handled"] >= before + 20


def test_a_stuck_actor_is_reported_while_the_others_and_the_calls_go_on(busy):
    node = busy.installation

    def stuck():
        return [actor for actor in listed(node.api, "actors") if actor["stuck"]]

    with stuck_store(node):
        [store] = eventually(stuck, "an actor to be stuck")

        assert (store["kind"], store["state"]) == ("store", {})
        assert store["mailbox"] > 0
        assert store["busyMs"] > 0
        assert store["error"]
        assert "stuck" in refusal(act, node.api, "actors/restart", kind="store")["message"]
        assert busy.get("/fn/hello").status == 200
        assert view(node.api, "overview")["functions"]["warm"] == 1
        assert view(node.api, f"functions/{busy.namespace}/hello")["workers"] == 1
        assert [view(node.api, path).get("gaps", []) for path in VIEWS] == [[]] * len(VIEWS)

    settles(lambda: node.actor("store").get("restarts"), 1)
    settles(stuck, [])
    settles(lambda: node.actor("store")["mailbox"], 0)


def test_every_view_answers_with_all_slots_taken_and_no_room_for_a_client(own_space, witness):
    space, gate = own_space("--max-connections", 200), witness.gate()
    function = space.deploy(concurrency=1, requestsPerPod=10)

    calls = [function.begin(visit=gate) for _ in range(220)]
    gate.visit(10)
    # The connections that ask for these views count against the limit too.
    eventually(lambda: details(function)["waiting"] >= 180, "the node to be full")

    assert [view(space.api, path).get("gaps", []) for path in VIEWS] == [[]] * len(VIEWS)
    assert details(function)["waiting"] <= 190
    gate.open()
    for call in calls:
        with call:
            call.read_response().ok()


def test_under_steady_calls_the_counts_only_grow_and_end_exact(space, witness):
    runs = witness.counter()
    function = space.deploy(code=resources.puppet(call_gate=runs), concurrency=2)
    counts = []

    with Traffic(function, clients=8) as traffic:
        for path in VIEWS:
            assert view(space.api, path).get("gaps", []) == []
            counts.append(details(function)["calls"])
            traffic.sample(10)

    assert counts == sorted(set(counts))
    settles(lambda: details(function)["calls"], len(runs.visits))
