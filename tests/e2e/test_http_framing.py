"""Requests whose boundaries are in doubt are refused, and end the connection."""

import pytest

from harness.wire import head

pytestmark = pytest.mark.sanitize

HOST = "Host: troupe.test"
AMBIGUOUS = {
    "length and chunked": [HOST, "Content-Length: 5", "Transfer-Encoding: chunked"],
    "chunked and length": [HOST, "Transfer-Encoding: chunked", "Content-Length: 5"],
    "two lengths": [HOST, "Content-Length: 5", "Content-Length: 0"],
    "list of lengths": [HOST, "Content-Length: 5, 0"],
    "negative length": [HOST, "Content-Length: -5"],
    "signed length": [HOST, "Content-Length: +5"],
    "hexadecimal length": [HOST, "Content-Length: 0x5"],
    "overflowing length": [HOST, f"Content-Length: {2**64 + 5}"],
    "chunked not last": [HOST, "Transfer-Encoding: chunked, gzip"],
    "chunked twice": [HOST, "Transfer-Encoding: chunked", "Transfer-Encoding: chunked"],
    "unknown coding": [HOST, "Transfer-Encoding: xchunked"],
    "unknown coding and length": [HOST, "Transfer-Encoding: identity", "Content-Length: 5"],
    "space before colon": [HOST, "Transfer-Encoding : chunked"],
    "bare carriage return": [HOST, "X-Note: a\rTransfer-Encoding: chunked"],
    "null byte": [HOST, "X-Note: a\0b"],
    "no host": ["Content-Length: 5"],
    "two hosts": [HOST, "Host: other.test", "Content-Length: 5"],
}


def assert_refused(wire, status):
    assert wire.read_response().status == status
    assert wire.read_until_closed() == b""


@pytest.mark.parametrize("fields", AMBIGUOUS.values(), ids=AMBIGUOUS.keys())
def test_an_ambiguous_head_is_refused_before_any_function_is_asked(space, hello, fields):
    message = "\r\n".join([f"POST {hello.path} HTTP/1.1", *fields, "", "0\r\n\r\n"])

    wire = space.connect().send(message.encode() + head("GET", hello.path))

    assert_refused(wire, 400)
    assert hello.workers() == []


@pytest.mark.parametrize(
    "start",
    [
        "nonsense",
        "GET /",
        "GET /a b HTTP/1.1",
        "GET relative HTTP/1.1",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked",
    ],
)
def test_a_malformed_request_line_is_refused(space, start):
    assert_refused(space.connect().send(f"{start}\r\n{HOST}\r\n\r\n0\r\n\r\n".encode()), 400)


@pytest.mark.parametrize(
    "body",
    [b"zz\r\nhello\r\n0\r\n\r\n", b"2\r\nhello\r\n0\r\n\r\n", b"1%016d\r\nhello\r\n0\r\n\r\n" % 5],
    ids=["size is no number", "data exceeds size", "size overflows"],
)
def test_a_malformed_chunk_is_refused_and_costs_no_slot(space, body):
    function = space.deploy(concurrency=1)
    message = head("POST", function.path, {"Transfer-Encoding": "chunked"}) + body

    assert_refused(space.connect().send(message), 400)
    assert function.call().status == 200


@pytest.mark.parametrize(
    ("tail", "fields"),
    [
        pytest.param("", {"X-Large": "x" * 66_000}, id="one header"),
        pytest.param("", {f"X-{n}": "x" * 100 for n in range(700)}, id="many headers"),
        pytest.param("?" + "x" * 66_000, {}, id="target"),
    ],
)
@pytest.mark.warm
def test_an_oversized_head_gets_431(space, hello, tail, fields):
    assert_refused(space.connect().send(head("GET", hello.path + tail, fields)), 431)


@pytest.mark.warm
def test_a_large_head_within_the_limit_is_served(installation, hello):
    assert "x" * 60_000 in installation.get(hello.path, {"X-Large": "x" * 60_000}).ok().text


@pytest.mark.local
def test_the_limit_on_a_head_is_a_setting(own_space):
    node = own_space("--max-header-bytes", 1000).installation

    assert node.get("/", {"X-Large": "x" * 800}).status == 200
    assert node.get("/", {"X-Large": "x" * 1000}).status == 431
