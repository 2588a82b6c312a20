"""Watch triggers, and what timers and watches keep in Kubernetes."""

import pytest

from harness import resources
from harness.inbox import Inbox, assert_in_phase
from harness.waiting import eventually, settles
from watched import SPECS, Place, Watched


@pytest.fixture
def services(space):
    return Watched(space)


def watch(space, name="services", **spec):
    return space.watches.create(resources.watch(name, space.namespace, **spec))


def await_ready(space, name="services"):
    """Returns once the watch runs by its latest spec."""
    generation = space.watches.get(name)["metadata"]["generation"]

    def verdict():
        ready = space.watches.condition(name, "Ready")
        return ready.get("reason"), ready.get("observedGeneration")

    settles(verdict, ("Subscribed", generation))


def history(objects, version):
    """The events of the object `followed` since then, as Kubernetes tells them, to its deletion."""
    events = []
    with objects.watch(resourceVersion=version, fieldSelector="metadata.name=followed") as stream:
        for event in stream:
            events.append((event["type"], event["object"]))
            if event["type"] == "DELETED":
                break
    return events


def test_each_type_sends_what_exists_and_then_what_kubernetes_tells(space, witness):
    inbox = Inbox(space, witness.counter())
    kinds = {kind: Watched(space, kind) for kind in SPECS}
    for kind, objects in kinds.items():
        objects.add("old", app="shop")
        flags = ["--name", kind.lower(), "--type", kind, "--labelselector", "app=shop"]
        space.cli("watch", "create", "--function", "hello", *flags)

    for kind, objects in kinds.items():
        await_ready(space, kind.lower())
        version = objects.page()["metadata"]["resourceVersion"]
        objects.add("followed", app="shop")
        objects.label("followed", colour="green")
        objects.remove("followed")
        expected = history(objects, version)

        def received(name, kind=kind):
            calls = inbox.calls("X-Kubernetes-Object-Type", kind)
            return [(call.event[0], call.object) for call in calls if call.event[1] == name]

        settles(lambda: received("followed"), expected)
        happened, old = received("old")[0]
        assert (happened, old["kind"]) == ("ADDED", kind)
        assert old["spec"].keys() >= SPECS[kind].keys()
        assert old["apiVersion"] == expected[0][1]["apiVersion"]
        objects.remove("old")

    requests = {(c.method, c.target, c.headers["Content-Type"]) for c in inbox.calls()}
    assert requests == {("POST", "/", "application/json")}
    assert space.watches.verdict("pod", "Subscribed") == ("True", "Subscribed")


def test_a_watch_follows_the_objects_of_its_namespace_that_have_every_label(
    space, new_space, services, witness
):
    inbox, foreign = Inbox(space, witness.counter()), Watched(new_space())
    labels = {"app": "shop", "tier": "web"}
    foreign.add("foreign", **labels)
    services.add("partial", app="shop")
    services.add("whole", **labels)
    watch(space, labelselector=labels)
    inbox.call()

    foreign.remove("foreign")
    services.label("partial", tier="web")
    services.label("whole", tier="db")
    expected = [("ADDED", "whole"), ("ADDED", "partial"), ("DELETED", "whole")]
    settles(inbox.events, expected)

    # An update that keeps the selector keeps the place.
    space.watches.patch("services", {"spec": {"type": "SERVICE"}})
    await_ready(space)
    services.label("partial", colour="green")
    expected.append(("MODIFIED", "partial"))
    settles(inbox.events, expected)

    space.watches.patch("services", {"spec": {"labelselector": {"tier": None}}})
    settles(inbox.events, [*expected, ("ADDED", "partial"), ("ADDED", "whole")])


def test_a_watch_calls_the_alias_that_it_names(space, services, witness):
    inbox, live = Inbox(space, witness.counter()), witness.counter()
    settles(lambda: space.functions.condition("hello", "Released").get("message"), "hello-v1")
    space.cli("alias", "create", "--name", "prod", "--function", "hello", "--version", 1)
    inbox.function.replace_code(resources.puppet("2", call_gate=live))
    settles(lambda: space.functions.condition("hello", "Released").get("message"), "hello-v2")

    watch(space, functionref={"type": "name", "name": "hello", "alias": "prod"})
    services.add("shop")

    assert inbox.call().event == ("ADDED", "shop")
    assert live.visits == []


def test_events_wait_in_order_for_their_function_and_end_with_the_watch(space, services, witness):
    trigger = resources.watch("services", space.namespace)
    trigger["metadata"]["annotations"] = {"troupe/drop-failed": "true"}
    place = Place(space, space.watches.create(trigger))
    settles(lambda: space.watches.verdict("services", "Ready"), ("False", "FunctionNotFound"))
    # In the order of a list too, since the watch may start only with its function.
    names = ["a-refused", "b-accepted", "c-running", "d-unsent"]
    for name in names:
        services.add(name)

    inbox = Inbox(space, witness.gate())

    first = inbox.call()
    settles(lambda: space.state("watch", "services")["backlog"], len(names))
    assert (len(inbox.calls()), space.state("watch", "services")["inFlight"]) == (1, 1)
    first.visit.release("500")
    second = inbox.call(2)
    assert "500" in space.state("watch", "services")["lastError"]
    second.visit.release("302")
    running = inbox.call(3)
    state = space.state("watch", "services")
    assert (state["failed"], state["delivered"]) == (1, 1)
    assert state["lastError"] == ""
    assert eventually(place.read, "a stored place")["format"] == 1

    space.cli("watch", "delete", "--name", "services")

    assert not running.visit.abandoned()
    inbox.gate.open()
    settles(lambda: (space.state("watch", "services"), place.read()), ({}, {}))
    assert inbox.events() == [("ADDED", name) for name in names[:3]]


def test_behind_a_slow_function_events_wait_in_kubernetes(space, services, witness):
    size, count = 250_000, 80
    inbox = Inbox(space, witness.gate())
    services.add("large")
    watch(space)
    inbox.call()

    for number in range(count):
        services.patch("large", {"metadata": {"annotations": {"note": f"{number:_<{size}}"}}})

    eventually(lambda: space.state("watch", "services")["backlog"] * size > 15 * 2**20, "16 MiB")
    assert space.state("watch", "services")["backlog"] < count
    inbox.gate.open()
    for number in range(count):
        note = inbox.call(2 + number).object["metadata"]["annotations"]["note"]
        assert int(note.rstrip("_")) == number


def test_a_timer_that_cannot_store_its_slot_says_so_and_does_not_call(space, witness):
    inbox = Inbox(space, witness.counter())
    place = Place(space, space.timers.create(resources.timer("tick")))
    inbox.call()
    assert place.read()["format"] == 1

    place.config_maps.patch(place.name, {"immutable": True})

    settles(lambda: space.timers.verdict("tick", "Ready"), ("False", "PositionUnavailable"))
    so_far = inbox.slots("tick")
    space.timers.create(resources.timer("other"))
    inbox.calls_of("other", 2)
    assert inbox.slots("tick") == so_far

    place.config_maps.delete(place.name)
    inbox.await_slot("tick")
    assert_in_phase(inbox.slots("tick"))
    settles(lambda: space.timers.verdict("tick", "Ready"), ("True", "CronRegistered"))
    space.timers.delete("tick")
    settles(place.read, {})


def test_an_invalid_trigger_that_came_by_kubectl_says_why_and_does_not_run(space):
    invalid = [
        (resources.timer("cron", "0 30 * * *"), "InvalidCron", "hour '30'"),
        (resources.timer("zone", "TZ=Moon @daily"), "InvalidCron", "Moon"),
        (resources.timer("method", method="FETCH"), "InvalidSpec", "method"),
        (resources.watch("type", space.namespace, type="secret"), "InvalidSpec", "pod"),
        (resources.watch("nosy", "kube-system"), "InvalidSpec", "own namespace"),
    ]

    space.apply(*(trigger for trigger, _, _ in invalid))

    for trigger, reason, cause in invalid:
        name = trigger["metadata"]["name"]
        triggers = space.timers if trigger["kind"] == "TimeTrigger" else space.watches
        settles(lambda: triggers.verdict(name, "Ready"), ("False", reason))  # noqa: B023
        assert cause in triggers.condition(name, "Ready")["message"]
    assert [a for a in space.cluster.actors() if a["name"].startswith(space.namespace)] == []


def test_an_event_whose_worker_dies_is_sent_again(space, services, witness):
    inbox = Inbox(space, witness.gate())
    watch(space)
    await_ready(space)
    services.add("shop")

    inbox.gate.visit().release("die")
    inbox.gate.open()

    settles(inbox.events, [("ADDED", "shop")] * 2)


def test_a_failing_event_is_kept_in_order_until_the_trigger_says_to_drop_it(
    space, services, witness
):
    inbox = Inbox(space, witness.gate())
    watch(space)
    await_ready(space)
    inbox.gate.open("500")
    services.add("first")
    services.add("second")

    inbox.call(3)
    assert set(inbox.events()) == {("ADDED", "first")}
    settles(lambda: space.watches.verdict("services", "Ready"), ("False", "MessageFailing"))

    space.watches.patch("services", {"metadata": {"annotations": {"troupe/drop-failed": "true"}}})
    settles(lambda: inbox.events()[-1], ("ADDED", "second"))
    await_ready(space)
