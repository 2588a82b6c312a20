"""Bodies pass on as they come, within the limits of `spec.streaming`."""

import pytest

from harness.waiting import Stopwatch
from harness.wire import LAST_CHUNK, CutShortError, chunk, head

pytestmark = pytest.mark.sanitize

CHUNKED_START = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"


@pytest.mark.warm
def test_a_chunk_reaches_the_caller_before_the_next_is_written(hello, witness):
    gate = witness.gate()
    wire = hello.begin(do="recite", text=CHUNKED_START, pause=gate, rest="4\r\nlast\r\n0\r\n\r\n")

    response = wire.read_head().ok()
    assert wire.read_chunked(5) == b"first"
    gate.open()
    assert wire.read_body(response) == b"last"


@pytest.mark.warm
def test_a_body_of_known_length_streams_too(hello, witness):
    gate = witness.gate()
    start = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfirst"
    wire = hello.begin(do="recite", text=start, pause=gate, rest="last")

    wire.read_head().ok()
    assert wire.read_exactly(5) == b"first"
    gate.open()
    assert wire.read_exactly(4) == b"last"


@pytest.mark.warm
@pytest.mark.cluster
def test_both_directions_stream_at_once(space, hello):
    message = head("POST", hello.target(do="echo"), {"Transfer-Encoding": "chunked"})
    wire = space.connect().send(message + chunk(b"one"))

    response = wire.read_head().ok()
    assert wire.read_chunked(3) == b"one"
    assert wire.send(chunk(b"two")).read_chunked(3) == b"two"
    assert wire.send(LAST_CHUNK).read_body(response) == b""


@pytest.mark.warm
def test_a_function_may_answer_before_the_upload_ends(space, hello):
    refusal = "HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno"
    target = hello.target(do="recite", text=refusal, close=1)

    wire = space.connect().send(head("POST", target, {"Content-Length": 2**20}) + b"x" * 2**16)

    response = wire.read_response()
    assert (response.status, response.text) == (413, "no")
    assert hello.call().status == 200


def test_the_slot_is_held_until_the_body_ends(space, witness):
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    streaming = function.begin(do="recite", text=CHUNKED_START, pause=gate, rest="0\r\n\r\n")
    response = streaming.read_head().ok()

    waiting = function.begin()
    function.wait_for_queue(1)
    assert function.slots_in_use() == 1
    gate.open()

    assert streaming.read_body(response) == b"first"
    assert waiting.read_response().status == 200


def test_a_stream_that_never_starts_ends_at_its_idle_limit(space, witness):
    function = space.deploy(streaming={"idleTimeoutSeconds": 1})
    clock = Stopwatch()

    assert function.call(visit=witness.gate()).failure == (504, "timeout", "stream_idle")
    assert clock.seconds >= 1


def test_a_stream_that_never_starts_ends_at_its_maximum(space, witness):
    function = space.deploy(streaming={"maxDurationSeconds": 1})

    assert function.call(visit=witness.gate()).failure == (504, "timeout", "stream_max_duration")


def test_a_stream_that_stalls_is_cut(space, witness):
    function = space.deploy(streaming={"idleTimeoutSeconds": 1})
    wire = function.begin(do="recite", text=CHUNKED_START, pause=witness.gate())

    response = wire.read_head().ok()
    with pytest.raises(CutShortError):
        wire.read_body(response)


def test_a_lively_stream_outlasts_every_limit_but_its_maximum(hello):
    hello.call().ok()
    hello.update(functionTimeout=1, streaming={"idleTimeoutSeconds": 1, "maxDurationSeconds": 2})
    clock = Stopwatch()
    wire = hello.begin(do="flood", chunks=400, size=1, interval=0.05)

    response = wire.read_head().ok()
    with pytest.raises(CutShortError):
        wire.read_body(response)

    assert clock.seconds >= 2


@pytest.mark.local
def test_the_default_idle_limit_is_a_setting(own_space, witness):
    function = own_space(ROUTER_STREAM_IDLE_TIMEOUT="500ms").deploy(streaming={})

    assert function.call(visit=witness.gate()).failure == (504, "timeout", "stream_idle")
