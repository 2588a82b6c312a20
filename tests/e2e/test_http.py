"""HTTP/1.1 as a valid client may speak it."""

import hashlib
import os

import pytest

from harness.space import received_headers
from harness.wire import LAST_CHUNK, chunk, head

pytestmark = [pytest.mark.warm, pytest.mark.sanitize]

CHUNKED = {"Transfer-Encoding": "chunked"}


def post(target, body):
    return head("POST", target, {"Content-Length": len(body)}) + body


def assert_received(response, body):
    assert response.ok().json()["sha256"] == hashlib.sha256(body).hexdigest()


def assert_still_usable(wire, function):
    assert wire.send(head("GET", function.target(status=201))).read_response().status == 201


def test_a_connection_stays_open_across_answers_of_every_origin(space, hello):
    wire = space.connect()
    calls = [
        (head("GET", hello.path), 200),
        (post(hello.target(status=503), b"body"), 503),
        (head("GET", space.path("/nothing")), 404),
        (head("GET", "/router-healthz"), 200),
        (head("GET", hello.target(do="die")), 500),
        (post(hello.path, b""), 200),
    ]

    for message, status in calls:
        assert wire.send(message).read_response().status == status


def test_connection_close_is_honoured(space, hello):
    wire = space.connect().send(head("GET", hello.path, {"Connection": "close"}))

    assert wire.read_response().ok().headers["Connection"] == "close"
    assert wire.read_until_closed() == b""


def test_a_request_may_arrive_a_byte_at_a_time(space, hello):
    wire = space.connect()

    for byte in head("POST", hello.path, CHUNKED) + chunk(b"slowly") + LAST_CHUNK:
        wire.send(bytes([byte]))

    assert_received(wire.read_response(), b"slowly")


def test_a_chunked_request_may_have_extensions_and_trailers(space, hello):
    body = b"5;note=x\r\nhello\r\nA\r\n, 0\r\n\r\nall\r\n0\r\nX-Checksum: none\r\n\r\n"
    wire = space.connect().send(head("POST", hello.path, CHUNKED) + body)

    assert_received(wire.read_response(), b"hello, 0\r\n\r\nall")
    assert_still_usable(wire, hello)


def test_a_large_body_arrives_intact(hello):
    body = os.urandom(20 * 2**20)

    assert_received(hello.call(body), body)


def test_a_large_chunked_response_arrives_intact(hello):
    wire = hello.begin(do="flood", chunks=200, size=100_001)

    assert wire.read_response().ok().body == b"x" * 200 * 100_001
    assert_still_usable(wire, hello)


def test_a_response_that_ends_by_closing_is_delivered_whole(hello):
    response = hello.call(do="recite", text="HTTP/1.0 200 OK\r\n\r\nto the end", close=1)

    assert response.ok().text == "to the end"
    assert hello.call().status == 200


@pytest.mark.parametrize("status", [204, 304])
def test_a_response_that_can_have_no_body_ends_with_its_head(hello, status):
    wire = hello.begin(do="recite", text=f"HTTP/1.1 {status} Empty\r\n\r\n")

    assert wire.read_head().status == status
    assert_still_usable(wire, hello)


def test_an_interim_response_is_not_taken_for_the_final_one(hello):
    text = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfinal"
    wire = hello.begin(do="recite", text=text)

    response = wire.read_response()

    assert (response.status, response.text) == (200, "final")


def test_head_gets_the_length_and_no_body(space, hello):
    wire = space.connect()

    for target, status in [(hello.path, 200), (space.path("/nothing"), 404)]:
        response = wire.send(head("HEAD", target)).read_head()
        assert response.status == status
        assert int(response.headers["Content-Length"]) > 0
    assert_still_usable(wire, hello)


def test_head_of_a_chunked_response_has_no_chunks(space, hello):
    target = hello.target(do="recite", text="HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    wire = space.connect().send(head("HEAD", target))

    assert wire.read_head().status == 200
    assert_still_usable(wire, hello)


def test_expect_gets_one_go_ahead_before_the_body(space, hello):
    fields = {"Expect": "100-continue", "Content-Length": 4}
    wire = space.connect().send(head("POST", hello.path, fields))

    assert wire.read_head().status == 100
    assert_received(wire.send(b"body").read_response(), b"body")
    assert_still_usable(wire, hello)


def test_expect_gets_no_go_ahead_for_a_body_that_nobody_wants(space):
    fields = {"Expect": "100-continue", "Content-Length": 4}

    wire = space.connect().send(head("POST", space.path("/nothing"), fields))

    assert wire.read_response().status == 404


def test_an_http_1_0_client_needs_no_host_and_gets_no_chunks(space, hello):
    target = hello.target(do="flood", chunks=3, size=2)
    wire = space.connect().send(f"GET {target} HTTP/1.0\r\n\r\n".encode())

    assert "Transfer-Encoding" not in wire.read_head().ok().headers
    assert wire.read_until_closed() == b"xxxxxx"


def test_an_http_1_0_connection_stays_open_only_on_request(space, hello):
    line = f"GET {hello.path} HTTP/1.0\r\n".encode()
    wire = space.connect()

    kept = wire.send(line + b"Connection: keep-alive\r\n\r\n").read_response().ok()
    wire.send(line + b"\r\n").read_response().ok()

    assert kept.headers["Connection"].lower() == "keep-alive"
    assert wire.read_until_closed() == b""


def test_an_absolute_target_is_routed_by_its_path(space, hello):
    wire = space.connect().send(head("GET", f"http://troupe.test{hello.path}/x"))

    response = wire.read_response()

    assert response.ok().json()["target"] == "/x"
    assert received_headers(response)["X-Forwarded-Host"] == "troupe.test"


def test_pipelined_requests_are_answered_in_order(space, hello, witness):
    gate = witness.gate()
    wire = space.connect().send(
        head("GET", hello.target(visit=gate, status=201))
        + post(hello.path, b"second")
        + head("GET", space.path("/nothing"))
    )
    first = gate.visit()
    wire.send(head("POST", hello.path, CHUNKED) + chunk(b"fourth") + LAST_CHUNK)
    first.release()

    assert wire.read_response().status == 201
    assert_received(wire.read_response(), b"second")
    assert wire.read_response().status == 404
    assert_received(wire.read_response(), b"fourth")


def test_the_unread_body_of_a_refused_request_is_not_taken_for_a_request(space, hello, witness):
    runs = witness.counter()
    hidden = head("GET", hello.target(visit=runs))
    last = head("GET", "/router-healthz", {"Connection": "close"})

    wire = space.connect().send(post(space.path("/nothing"), hidden) + last)

    assert wire.read_response().status == 404
    assert wire.read_response().status == 200
    assert wire.read_until_closed() == b""
    assert runs.visits == []
