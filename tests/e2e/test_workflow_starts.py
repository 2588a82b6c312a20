"""What starts a run, and that an id starts at most one."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import resources
from harness.ledger import Ticket, publish, refused
from harness.queues import queue_trigger
from harness.waiting import eventually, settles
from harness.workflows import JSON, Order, Run, usually_in

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures", "harness.queue_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


STARTERS = {
    "python": """
from troupe import call, send, signal
from flask import request

def main():
    order = request.get_json()
    sent, again = (send("orders", order, key=order["id"]) for _ in range(2))
    signal("orders", sent.run_id, "approved", "by a function")
    called = call("orders", "called")
    ids = [sent.run_id, again.run_id, called.json()["runId"]]
    return {"ids": ids, "output": sent.result().json()}
""",
    "nodejs": """
import { call, send, signal } from "troupe";

export default async ({ request: { body: order } }) => {
  const sent = await send("orders", order, { key: order.id });
  const again = await send("orders", order, { key: order.id });
  await signal("orders", sent.runId, "approved", "by a function");
  const called = await call("orders", "called");
  const ids = [sent.runId, again.runId, called.json().runId];
  return { status: 200, body: { ids, output: (await sent.result()).json() } };
};
""",
}


def inputs_of(flows, count):
    runs = eventually(lambda: len(runs := flows.runs()) >= count and runs, f"{count} runs")
    return [Run(flows, run["id"]).output()["input"] for run in runs]


@pytest.mark.parametrize(
    ("body", "media_type", "value"),
    [
        ('{"n": [1, "é"]}', "application/json", {"n": [1, "é"]}),
        ("a word", "text/plain", "a word"),
        ("", "application/json", None),
    ],
    ids=["json", "text", "empty"],
)
def test_a_route_starts_a_run_whose_input_is_the_body(flows, body, media_type, value):
    headers = {"Content-Type": media_type}

    answer = flows.space.installation.request("POST", flows.path, body.encode(), headers)

    output = Ticket(flows.space, answer).result().ok().json()
    assert output == {"id": answer.json()["runId"], "input": value}


@usually_in("python")
def test_a_route_that_stores_no_calls_starts_no_run(flows):
    path = flows.space.path("/sync")
    flows.space.route("sync", flows.name, relativeurl=path, invocationMode="sync")

    assert flows.space.installation.get(path).status == 400


@usually_in("python")
def test_starts_with_one_id_at_once_and_later_make_one_run(flows, witness):
    run_id, order = secrets.token_hex(4), Order(witness, "purchase")

    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(lambda _: flows.post_as(run_id, order.input), range(8)))
    output = Run(flows, run_id).output()
    answers.append(flows.post_as(run_id, "another input"))

    assert {(answer.status, answer.json()["runId"]) for answer in answers} == {(202, run_id)}
    assert len({answer.json()["invocationId"] for answer in answers}) == 1
    assert Run(flows, run_id).output() == output == order.acts == ["reserve", "charge", "ship"]


@usually_in("python")
def test_an_id_is_not_free_again_after_a_failure_or_a_cancelling(flows, start):
    failed, cancelled = start(flows, "charge", hold=["charge"]), start(flows, "approval")
    failed.gates["charge"].open("refuse")
    cancelled.cancel()

    for run, state in (failed, "failed"), (cancelled, "cancelled"):
        run.await_end(state)
        assert flows.post_as(run.id, None).json()["invocationId"] == run.ticket.id
        assert run.show()["state"] == state


@usually_in("python")
def test_an_idempotency_key_starts_one_run_and_the_public_cannot_choose_an_id(flows):
    once = {"Idempotency-Key": secrets.token_hex(4)}
    chosen = {"X-Troupe-Key": "chosen"}

    ids = [flows.post(1, headers).json()["runId"] for headers in (once, once, chosen, chosen)]

    assert ids[0] == ids[1]
    assert len({*ids, "chosen"}) == 4


@usually_in("python")
def test_key_from_takes_the_id_from_the_request(new_workflow):
    flows = new_workflow(keyed={"from": "query:order"})

    for value in "first", "second":
        assert flows.post(value, order="é/7").json()["runId"] == "é/7"

    assert Run(flows, "é/7").output() == {"id": "é/7", "input": "first"}
    assert refused(flows.post(order="x" * 513)) == (400, "bad_request")
    assert len(flows.runs()) == 1


def test_a_function_starts_signals_and_awaits_a_run(flows, language, witness):
    starter = flows.space.deploy("starter", STARTERS[language], language)
    order = {**Order(witness, "approval").input, "id": "sent"}

    answer = flows.space.installation.request(
        "POST", starter.path, json.dumps(order).encode(), JSON
    )

    *sent, called = answer.ok().json()["ids"]
    assert sent == ["sent", "sent"]
    assert answer.json()["output"] == ["reserve", "by a function", "ship", 1]
    assert Run(flows, called).output()["input"] == "called"


@usually_in("python")
def test_each_tick_of_a_timer_starts_a_run(space, new_workflow):
    flows = new_workflow()

    space.timers.create(resources.timer("ticks", function=flows.name))

    assert set(inputs_of(flows, 2)) == {None}
    space.timers.delete("ticks")


@usually_in("python")
def test_each_event_of_a_topic_starts_a_run(space, new_workflow):
    flows = new_workflow()
    triggers = space.api.collection("messagequeuetriggers", space.namespace)
    topic = {"messageQueueType": "statestore", "mqtkind": "fission", "topic": "placed"}
    triggers.create(queue_trigger("placed", flows.name, **topic))

    for body in b"1", b"2":
        publish(space, "placed", body, "application/json").ok()

    assert sorted(inputs_of(flows, 2)) == [1, 2]


@usually_in("python")
def test_a_brokers_message_is_acknowledged_once_its_run_is_stored(
    space, nats, new_workflow, witness
):
    flows, topic, consumer = new_workflow(), f"{space.namespace}.in", space.namespace
    nats.create_topic(topic)
    settings = {nats.servers_key: nats.address, nats.consumer_key: consumer}
    trigger = queue_trigger("in", flows.name, messageQueueType=nats.type, topic=topic)
    trigger["spec"]["metadata"] = settings
    space.api.collection("messagequeuetriggers", space.namespace).create(trigger)
    body = json.dumps(Order(witness, "approval").input).encode()

    nats.publish(topic, [body] * 2, [("X-Troupe-Key", b"order-7")])

    eventually(flows.runs, "a run")
    settles(lambda: nats.unacknowledged(topic, consumer), 0)
    assert [run["id"] for run in flows.runs()] == ["order-7"]
    Run(flows, "order-7").await_wait("approved")
