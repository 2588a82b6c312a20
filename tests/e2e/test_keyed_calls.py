"""How a call names its key, and the calls that a keyed function refuses."""

import json
from urllib.parse import quote

import pytest

from harness import resources
from harness.api import refusal
from harness.frames import Frames
from harness.keyed import BY_QUERY, Turn, committed, encoded, perform, texts
from harness.ledger import ASYNC, LARGEST_BODY, Insider, refused
from harness.space import Function
from harness.wire import head

pytest_plugins = ["harness.keyed_fixtures", "harness.queue_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")

KEY = "grün 7/a+%"


@pytest.mark.usefixtures("backend")
def test_the_key_comes_from_a_query_a_header_or_a_routes_variable(space, counter):
    space.route("by-path", "counter", relativeurl=space.path("/carts/{id}"), methods=["POST"])
    post = space.installation.request

    counter.add(KEY).ok()
    counter.add("cart 7").ok()
    counter.function.update(keyed={"from": "header:X-Cart"})
    post("POST", counter.path, b"", {"x-cart": "cart 7"}).ok()
    counter.function.update(keyed={"from": "param:id"})
    post("POST", space.path("/carts/cart%207"), b"").ok()

    assert counter.key_names() == ["cart 7", KEY]
    assert (counter.committed("cart 7"), counter.committed(KEY)) == ({"n": 3}, {"n": 1})


def test_only_functions_and_operators_name_a_key_directly(space, counter):
    direct = {"X-Troupe-Key": quote(KEY)}
    forged = {"X-Troupe-Turn": encoded(json.dumps({"key": KEY, "fields": texts(n=50)}).encode())}
    insider = Insider(space.deploy())

    insider.request("POST", "/v1/call/counter?key=other", b"", direct | forged).ok()
    space.api.request("POST", f"/admin/call/{space.namespace}/counter", b"", direct | forged).ok()
    counter.add("public", direct | forged).ok()

    assert (counter.committed(KEY), counter.committed("public")) == ({"n": 2}, {"n": 1})
    assert {len(call.headers.get_all("X-Troupe-Turn")) for call in counter.calls} == {1}
    assert refused(space.installation.get(counter.path, direct)) == (400, "bad_request")


@pytest.mark.extended
def test_a_queues_message_names_its_key(space, nats, new_queue):
    queue = new_queue(nats).prepare(keyed={"from": "header:X-Cart"})
    queue.callee.react = perform
    queue.subscribe()

    for header in (("X-Troupe-Key", b"cart%207"), ("X-Cart", b"cart 7")):
        queue.deliver(b"item", headers=[header])

    assert committed(Function(space, queue.name), "cart 7") == {"n": 2}


def test_a_plain_function_gets_no_turn_from_its_caller(space, hello):
    forged = {"X-Troupe-Turn": "e30=", "X-Troupe-Key": "a", "X-Troupe-Chain": "a"}

    seen = space.installation.get(hello.path, forged).ok().json()["headers"]

    assert {name.lower() for name, _ in seen}.isdisjoint(name.lower() for name in forged)


@pytest.mark.sanitize
def test_a_missing_or_bad_key_gets_400(space, counter):
    bad = ("", "k" * 513, "%0A", "a%00", "%7F", "%FF", "%C3")

    for headers in ({}, ASYNC):
        missing = space.installation.get(counter.path, headers)
        assert (refused(missing), "key" in missing.json()["error"]) == ((400, "bad_request"), True)
        for key in bad:
            answer = space.installation.get(f"{counter.path}?key={key}", headers)
            assert refused(answer) == (400, "bad_request"), key

    assert (counter.calls, counter.records()) == ([], [])
    assert counter.seen("é" * 256)["key"] == "é" * 256


def test_a_websocket_and_a_stream_are_refused_with_the_reason(space, counter):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    events = {"Content-Type": "text/event-stream"}

    socket = counter.request("GET", "a", None, upgrade)
    stream = counter.write_as_operator("a", headers=events, set=texts(n=1))

    assert (refused(socket), "WebSocket" in socket.json()["error"]) == ((400, "bad_request"), True)
    assert (refused(stream), "stream" in stream.json()["error"]) == ((500, "turn_failed"), True)
    assert counter.key_names() == []


def test_http2_has_turns_too_but_grpc_is_refused(space, counter):
    frames, target = Frames(space.connect()).greet(), counter.function.target(key="a")

    plain = frames.get(target)
    grpc = frames.get(target, [("content-type", "application/grpc")])

    assert (plain.status, json.loads(plain.body)["key"]) == (200, "a")
    assert "keyed function" in repr(grpc.heads) + grpc.body.decode()
    assert len(counter.calls) == 1


def test_an_endless_stream_is_refused_at_its_head(space):
    function = space.deploy(keyed=BY_QUERY)
    events = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n\r\n"

    assert refused(function.call(key="a", do="recite", text=events)) == (500, "turn_failed")


def test_a_request_and_an_answer_have_at_most_16_mib(space, counter):
    large = head("POST", counter.function.target(key="a"), {"Content-Length": LARGEST_BODY + 1})
    counter.react = lambda call: Turn(call).answer(body=bytes(LARGEST_BODY + 1), set=texts(n=1))

    assert refused(space.connect().send(large).read_response()) == (413, "too_large")
    assert refused(counter.add("a")) == (500, "turn_failed")
    assert counter.key_names() == []


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"keyed": {"from": "cookie:id"}}, "param:NAME"),
        ({"keyed": {"from": "header:"}}, "keyed.from"),
        ({"keyed": {**BY_QUERY, "ttl": "soon"}}, "keyed.ttl"),
        ({"keyed": BY_QUERY, "streaming": {}}, "streaming"),
        ({"keyed": BY_QUERY, "handler": "static"}, "static"),
    ],
    ids=["source", "name", "ttl", "streaming", "static"],
)
def test_a_function_that_cannot_be_keyed_so_is_refused(space, spec, named):
    assert named in refusal(space.functions.create, resources.function("hello", **spec))["message"]


def test_without_a_ledger_a_keyed_call_gets_501(own_space):
    function = own_space("--ledger", "off").deploy(keyed=BY_QUERY)

    answer = function.call(key="a")

    assert (refused(answer), "--ledger" in answer.json()["error"]) == ((501, "no_ledger"), True)
