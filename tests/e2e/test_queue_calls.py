"""What a queue trigger's function gets, and what is published for each outcome."""

import base64
import os

import pytest

from harness.callee import hold
from harness.queues import SUBSCRIBED, numbered
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = [
    pytest.mark.local("the brokers and the function's other end are on loopback"),
    pytest.mark.sanitize,
]

FISSION_HEADERS = [f"X-Fission-MQTrigger-{name}" for name in ("Topic", "RespTopic", "ErrorTopic")]
KEDA_HEADERS = {
    "kafka": ["KEDA-Topic", "KEDA-Response-Topic", "KEDA-Error-Topic", "KEDA-Source-Name"],
    "nats-jetstream": ["Topic", "RespTopic", "ErrorTopic", "Source-Name"],
}
TRIGGER_HEADERS = [*FISSION_HEADERS, *KEDA_HEADERS["kafka"], *KEDA_HEADERS["nats-jetstream"]]


def failing_on(poison, body=b"cannot digest it"):
    return lambda call: call.answer(500, body) if call.body == poison else call.answer()


def bodies(records):
    return sorted(record.body for record in records)


@pytest.mark.parametrize("kind", ["fission", "keda"])
def test_a_message_is_posted_with_the_headers_of_the_triggers_kind(queue, kind):
    queue.keep_responses()
    queue.keep_errors()
    queue.subscribe(mqtkind=kind, contentType="text/csv")

    queue.deliver(b"one,two")

    [call] = queue.callee.calls
    names = FISSION_HEADERS if kind == "fission" else KEDA_HEADERS[queue.broker.type]
    values = [queue.topic, queue.response_topic, queue.error_topic, queue.name]
    sent = {name: call.headers[name] for name in TRIGGER_HEADERS if name in call.headers}
    assert sent == dict(zip(names, values, strict=False))
    assert (call.method, call.body) == ("POST", b"one,two")
    assert call.headers["Content-Type"] == "text/csv"
    assert call.headers["X-Fission-Function-Name"] == queue.callee.name
    queue.await_verdict()
    assert queue.triggers.verdict(queue.name, "BindingReady") == SUBSCRIBED


def test_a_trigger_of_no_kind_has_fissions_headers_even_when_they_are_empty(nats_queue):
    nats_queue.subscribe()

    nats_queue.deliver(b"order")

    headers = nats_queue.callee.call().headers
    assert [headers[name] for name in FISSION_HEADERS] == [nats_queue.topic, "", ""]


def test_a_messages_headers_follow_unless_they_would_change_the_call(queue):
    queue.subscribe(contentType="text/csv")
    own = [("Trace", b"first"), ("Trace", b"second")]
    taken = [("content-type", b"text/html"), ("x-fission-mqtrigger-topic", b"other")]
    taken += [("X-Fission-Function-Name", b"other")]
    framing = [("Content-Length", b"1"), ("Transfer-Encoding", b"chunked"), ("Upgrade", b"h2c")]
    invalid = [("Not(A)Token", b"x"), ("Control", b"a\x01b")]

    queue.deliver(b"order", headers=own + taken + framing + invalid)

    [call] = queue.callee.calls
    assert call.body == b"order"
    assert call.headers.get_all("Trace") == ["first", "second"]
    assert call.headers.get_all("Content-Type") == ["text/csv"]
    assert call.headers.get_all("X-Fission-MQTrigger-Topic") == [queue.topic]
    assert call.headers.get_all("X-Fission-Function-Name") == [queue.callee.name]
    assert [name for name, _ in framing[1:] + invalid if name in call.headers] == []


def test_a_kafka_record_may_lack_a_value_or_have_line_ends_in_a_header(kafka, kafka_queue):
    kafka_queue.subscribe()
    headers = [("Note", b"two\r\nSecond: lines"), ("Unset", None), ("Kept", b"yes")]

    kafka.publish(kafka_queue.topic, [None], headers)

    call = kafka_queue.callee.call()
    assert call.body == b""
    assert [call.headers[name] for name in ("Note", "Second", "Kept")] == [None, None, "yes"]


def test_a_kafka_records_key_and_a_tombstone_reach_the_function(kafka, kafka_queue):
    kafka_queue.subscribe()
    forged = [("X-Troupe-Message-Key", b"forged")]

    kafka.publish(kafka_queue.topic, [None], forged, key=b"order 7\xff")
    kafka.publish(kafka_queue.topic, [b""], forged)

    calls = [kafka_queue.callee.call(number).headers for number in (1, 2)]
    facts = [
        [call.get_all(f"X-Troupe-Message-{fact}") for fact in ("Key", "Tombstone")]
        for call in calls
    ]
    assert facts == [[["order%207%FF"], ["true"]], [None, None]]


def test_a_wildcard_triggers_function_learns_the_subject(nats, new_queue):
    queue = new_queue(nats)
    nats.create_stream(queue.consumer, f"{queue.topic}.*")
    queue.callee.deploy()
    queue.subscribe(topic=f"{queue.topic}.*")

    nats.publish(f"{queue.topic}.cancelled", [b"order"])

    assert queue.callee.call().headers["X-Troupe-Message-Subject"] == f"{queue.topic}.cancelled"


def test_a_header_with_an_underscore_also_comes_with_a_dash(nats_queue):
    nats_queue.subscribe()

    nats_queue.deliver(b"order", headers=[("ce_id", b"7"), ("a_b", b"1"), ("a-b", b"2")])

    headers = nats_queue.callee.call().headers
    sent = [headers.get_all(name) for name in ("ce_id", "ce-id", "a_b", "a-b")]
    assert sent == [["7"], ["7"], ["1"], ["2"]]


def test_compressed_kafka_records_arrive_plain(kafka, kafka_queue):
    kafka_queue.subscribe()
    sent = {codec: codec.encode() * 1000 for codec in ("gzip", "snappy", "lz4", "zstd")}

    for codec, body in sent.items():
        kafka.publish(kafka_queue.topic, [body], compression_type=codec)

    kafka_queue.drain()
    assert kafka_queue.callee.bodies == list(sent.values())


def test_any_bytes_reach_the_function_and_the_response_topic(queue):
    queue.keep_responses()
    queue.subscribe()
    sent = [b"", bytes(range(256)), os.urandom(900_000)]

    queue.deliver(*sent)

    assert sorted(queue.callee.bodies) == bodies(queue.responses()) == sorted(sent)


def test_a_message_is_acknowledged_once_its_answer_is_published(queue):
    queue.keep_responses()
    queue.callee.react = hold
    queue.subscribe()
    queue.publish(b"order")
    call = queue.callee.call()
    assert (queue.responses(), queue.unacknowledged()) == ([], 1)

    call.answer(200, b"bill", {"Content-Type": "text/plain", "Bill-Number": "17"})

    queue.drain()
    [response] = queue.responses()
    assert response.body == b"bill"
    assert (response.header("Content-Type"), response.header("Bill-Number")) == ("text/plain", "17")


def test_an_answers_empty_header_is_not_published_to_jetstream(nats_queue):
    nats_queue.callee.react = lambda call: call.answer(headers={"Empty": "", "Kept": "yes"})
    nats_queue.keep_responses()
    nats_queue.subscribe()

    nats_queue.deliver(b"order")

    [response] = nats_queue.responses()
    assert (response.header("Empty"), response.header("Kept")) == (None, "yes")


@pytest.mark.parametrize(("kind", "successes"), [("fission", [200]), ("keda", [200, 201, 299])])
def test_the_triggers_kind_decides_which_status_is_a_success(nats_queue, kind, successes):
    statuses = {200, 201, 299, 302, 404, 429, 503}
    nats_queue.callee.react = lambda call: call.answer(int(call.body))
    nats_queue.keep_responses()
    nats_queue.keep_errors()
    nats_queue.subscribe(mqtkind=kind)

    nats_queue.deliver(*(b"%d" % status for status in statuses))

    failures = [error["FunctionHTTPResponse"]["StatusCode"] for error in nats_queue.errors()]
    assert [int(body) for body in bodies(nats_queue.responses())] == successes
    assert sorted(failures) == sorted(statuses - set(successes))
    assert len(nats_queue.callee.calls) == len(statuses)


def test_a_poison_message_is_retried_and_reported_while_the_others_succeed(queue):
    queue.callee.react = failing_on(b"4")
    queue.keep_responses()
    queue.keep_errors()
    queue.subscribe(maxRetries=2, contentType="application/json")

    queue.deliver(*numbered(10))

    assert sorted(queue.callee.bodies) == sorted([*numbered(10), b"4", b"4"])
    assert bodies(queue.responses()) == numbered(4) + numbered(5, first=5)
    [error] = queue.errors()
    assert error.keys() == {"FunctionHTTPRequest", "FunctionHTTPResponse"}
    request = error["FunctionHTTPRequest"]
    assert request.pop("Headers")["Content-Type"] == ["application/json"]
    endpoint = f"/fission-function/{queue.space.namespace}/{queue.callee.name}"
    assert request == {"Message": "4", "HTTPEndpoint": endpoint}
    assert error["FunctionHTTPResponse"] == {
        "ResponseBody": "cannot digest it",
        "StatusCode": 500,
        "ErrorString": "request returned failure: 500",
    }
    [record] = queue.broker.records(queue.error_topic)
    assert (record.header("MessageSource"), record.header("RecycleCounter")) == (queue.topic, "1")
    counts = {"delivered": 9, "failed": 1, "backlog": 0, "inFlight": 0}
    settles(lambda: {field: queue.state()[field] for field in counts}, counts)


def test_a_retry_that_succeeds_leaves_no_error_record(nats_queue):
    callee = nats_queue.callee
    callee.react = lambda call: call.answer(200 if callee.calls else 500)
    nats_queue.keep_responses()
    nats_queue.keep_errors()
    nats_queue.subscribe(maxRetries=5)

    nats_queue.deliver(b"order")

    assert callee.bodies == [b"order", b"order"]
    assert (bodies(nats_queue.responses()), nats_queue.errors()) == ([b"order"], [])


def test_with_drop_failed_a_failed_message_is_logged_and_dropped(node, nats_queue):
    nats_queue.callee.react = failing_on(b"poison")
    nats_queue.settings["dropFailed"] = "true"
    nats_queue.subscribe()

    nats_queue.deliver(b"poison")

    assert nats_queue.callee.bodies == [b"poison"]
    trigger = f"{nats_queue.space.namespace}/{nats_queue.name}"
    assert eventually(
        lambda: [line for line in node.log().splitlines() if trigger in line and ": 500" in line],
        "the failure to be logged",
    )


def test_a_function_that_times_out_uses_up_the_retries(nats, new_queue):
    queue = new_queue(nats).prepare(functionTimeout=1)
    queue.callee.react = hold
    queue.keep_errors()
    queue.subscribe(maxRetries=1)

    queue.deliver(b"order")

    [error] = queue.errors()
    assert queue.callee.bodies == [b"order", b"order"]
    assert error["FunctionHTTPRequest"]["Message"] == "order"
    assert error["FunctionHTTPResponse"]["ErrorString"].partition(":")[0] == "function_timeout"


def test_a_function_that_is_missing_or_fails_to_load_uses_up_no_retry(nats, new_queue):
    queue = new_queue(nats)
    nats.create_topic(queue.topic)
    queue.keep_errors()
    queue.publish(b"order")
    queue.subscribe(maxRetries=0)
    queue.await_verdict(("False", "FunctionNotFound"))

    queue.callee.fails_to_load = True
    queue.callee.deploy()
    eventually(
        lambda: "specialization_failed" in queue.state().get("lastError", ""), "a load to fail"
    )
    assert queue.callee.loads > 0
    assert queue.unacknowledged() == 1
    queue.callee.fails_to_load = False

    queue.drain()
    assert (queue.callee.bodies, queue.errors()) == ([b"order"], [])


def test_error_records_are_counted_and_hold_any_message_and_the_start_of_any_answer(nats_queue):
    nats_queue.callee.react = lambda call: call.answer(500, b"x" * 100_000)
    nats_queue.keep_errors()
    nats_queue.subscribe()

    nats_queue.deliver('"grün"\n'.encode())
    nats_queue.deliver(b"\xff\x00\xfe")

    text, binary = (error["FunctionHTTPRequest"] for error in nats_queue.errors())
    assert (text["Message"], text.get("MessageBase64")) == ('"grün"\n', None)
    assert base64.b64decode(binary["MessageBase64"]) == b"\xff\x00\xfe"
    assert nats_queue.errors()[0]["FunctionHTTPResponse"]["ResponseBody"] == "x" * 2**16
    records = nats_queue.broker.records(nats_queue.error_topic)
    assert [record.header("RecycleCounter") for record in records] == ["1", "2"]


def test_an_answer_that_is_too_large_for_the_broker_is_a_failure(queue):
    # One is over the topic's limit, and one over the whole server's.
    queue.callee.react = lambda call: call.answer(200, b"x" * int(call.body))
    queue.keep_responses(max_bytes=10_000)
    queue.keep_errors()
    queue.subscribe()

    queue.deliver(b"20000", b"2000000", b"3")

    causes = {
        error["FunctionHTTPRequest"]["Message"]: error["FunctionHTTPResponse"]["ErrorString"]
        for error in queue.errors()
    }
    assert causes.keys() == {"20000", "2000000"}
    assert all("large" in cause for cause in causes.values()), causes
    assert bodies(queue.responses()) == [b"xxx"]


def test_an_answer_that_the_broker_refuses_counts_as_a_failure(nats_queue):
    nats_queue.keep_responses(max_bytes=1000)
    nats_queue.keep_errors()
    nats_queue.subscribe()

    for _ in range(2):
        nats_queue.deliver(b"x" * 2000)

    records = nats_queue.broker.records(nats_queue.error_topic)
    assert [record.header("RecycleCounter") for record in records] == ["1", "2"]
    settles(lambda: [nats_queue.state()[count] for count in ("delivered", "failed")], [0, 2])


def test_an_answer_over_16_mib_is_a_failure_whatever_the_broker_takes(own_nats, new_queue):
    own_nats.require({}, max_payload=2**25)
    queue = new_queue(own_nats.start()).prepare()
    queue.callee.react = lambda call: call.answer(200, b"x" * (2**24 + int(call.body)))
    queue.keep_responses()
    queue.keep_errors()
    queue.subscribe()

    queue.deliver(b"0", b"1")

    assert [error["FunctionHTTPRequest"]["Message"] for error in queue.errors()] == ["1"]
    assert [len(record.body) for record in queue.responses()] == [2**24]


def test_a_message_whose_error_record_is_too_large_for_the_broker_goes_there_bare(queue):
    message = os.urandom(8_000)
    queue.callee.react = lambda call: call.answer(500, b"a" * 20_000)
    queue.keep_errors(max_bytes=10_000)
    queue.subscribe()

    queue.deliver(message)

    [record] = queue.broker.records(queue.error_topic)
    assert record.body == message
    assert (record.header("MessageSource"), record.header("StatusCode")) == (queue.topic, "500")


@pytest.mark.parametrize(("status", "role"), [(200, "response_topic"), (500, "error_topic")])
def test_a_message_stays_unacknowledged_while_its_record_cannot_be_published(
    nats, nats_queue, status, role
):
    topic = getattr(nats_queue, role)
    nats_queue.callee.react = hold
    nats_queue.keep_responses()
    nats_queue.keep_errors()
    nats_queue.subscribe()
    nats_queue.publish(b"order")
    call = nats_queue.callee.call()
    nats.delete_topic(topic)

    call.answer(status)

    nats_queue.await_trouble(topic)
    assert nats_queue.unacknowledged() == 1
    nats.create_topic(topic)
    nats_queue.drain()
    assert (len(nats.records(topic)), len(nats_queue.callee.calls)) == (1, 1)
    nats_queue.await_verdict()
