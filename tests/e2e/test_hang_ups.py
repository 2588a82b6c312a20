"""A caller may leave at any stage, and no slot is lost or freed too early.

The function has a single slot, so a leak leaves the next call unanswered.
"""

import socket
import struct

import pytest

from harness import resources
from harness.waiting import settles
from harness.wire import LAST_CHUNK, chunk, head

pytestmark = pytest.mark.sanitize

MEASURE_BODY = """
from urllib.request import urlopen
from flask import request

def main():
    urlopen(request.args["visit"]).close()
    size = "cut"
    try:
        size = len(request.get_data())
    finally:
        urlopen(f"{request.args['afterwards']}?note={size}").close()
    return ""
"""


def close(wire):
    wire.close()


def reset(wire):
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wire.close()


def half_close(wire):
    wire.socket.shutdown(socket.SHUT_WR)


def assert_slot_is_free(function):
    assert function.call().status == 200
    settles(lambda: (function.slots_in_use(), function.state()["waiting"]), (0, 0))


@pytest.fixture
def function(space):
    return space.deploy(concurrency=1)


@pytest.fixture(params=[close, reset])
def leave(request):
    return request.param


def test_during_the_head(space, function, leave):
    leave(space.connect().send(head("GET", function.path)[:-4]))

    assert_slot_is_free(function)


def test_during_the_load(space, witness, leave):
    loads, runs = witness.gate(), witness.counter()
    function = space.deploy(code=resources.puppet(load_gate=loads), concurrency=1)
    wire = function.begin(visit=runs)
    loads.visit()

    leave(wire)
    function.wait_for_queue(0)
    loads.open()

    assert_slot_is_free(function)
    assert runs.visits == []


@pytest.mark.parametrize("leave", [close, reset, half_close])
@pytest.mark.parametrize("body", [b"", b"x" * 20_000], ids=["no body", "unread body"])
def test_in_the_queue(space, function, witness, leave, body):
    gate, runs = witness.gate(), witness.counter()
    function.begin(visit=gate)
    gate.visit()
    message = head("POST", function.target(visit=runs), {"Content-Length": len(body)}) + body
    leaving = space.connect().send(message)
    staying = function.begin()
    function.wait_for_queue(2)

    leave(leaving)
    function.wait_for_queue(1)
    gate.open()

    assert staying.read_response().status == 200
    assert_slot_is_free(function)
    assert runs.visits == []


def test_during_the_upload(space, function, witness, leave):
    starts, ends = witness.counter(), witness.counter()
    target = function.target(visit=starts, afterwards=ends)
    wire = space.connect().send(
        head("POST", target, {"Transfer-Encoding": "chunked"}) + b"9\r\nhalf"
    )
    starts.visit()

    leave(wire)

    assert ends.visit().note == "cut", "half a body must not look like a whole one"
    assert_slot_is_free(function)


def test_after_a_large_upload_which_arrives_whole_or_visibly_cut(space, witness):
    # Unlike the puppet's, this runtime's socket has a small buffer of a fixed size. Some of these
    # bodies just overflow it, so their tail is still in the node at the reset.
    function = space.deploy(code=MEASURE_BODY, env="python", concurrency=1)

    for size in range(2**17, 2**19, 2**14):
        gate, ends = witness.gate(), witness.counter()
        target = function.target(visit=gate, afterwards=ends)
        wire = space.connect().send(head("POST", target, {"Transfer-Encoding": "chunked"}))
        wire.send(chunk(bytes(size)) + LAST_CHUNK)
        gate.visit()

        reset(wire)
        gate.open()

        # The reset races the body's tail.
        assert ends.visit().note in (str(size), "cut")


def test_while_the_function_runs_its_slot_stays_taken(function, witness, leave):
    gate = witness.gate()
    wire = function.begin(visit=gate)
    abandoned_call = gate.visit()

    leave(wire)
    follower = function.begin(visit=gate)
    function.wait_for_queue(1)
    assert function.slots_in_use() == 1
    abandoned_call.release()
    gate.visit(2).release()

    assert follower.read_response().ok().json()["worker"] == abandoned_call.worker
    assert gate.most_held_by_one_worker == 1
    assert_slot_is_free(function)


def test_during_a_streaming_answer_which_is_then_closed(function, witness, leave):
    ends = witness.counter()
    wire = function.begin(do="flood", chunks=2000, size=10, interval=0.01, afterwards=ends)
    wire.read_head().ok()
    wire.read_chunk()

    leave(wire)

    assert ends.visit().note == "cut"
    assert_slot_is_free(function)


def test_a_crowd_that_leaves_while_slots_are_being_granted(space, witness, leave):
    function = space.deploy(concurrency=2, requestsPerPod=2)
    function.call().ok()

    for _ in range(10):
        for wire in [function.begin() for _ in range(20)]:
            leave(wire)

    assert_slot_is_free(function)
    gate = witness.gate()
    calls = [function.begin(visit=gate) for _ in range(4)]
    gate.visit(4)
    gate.open()
    assert [call.read_response().status for call in calls] == [200] * 4


def test_admin_streams_may_be_left_too(space, function):
    with space.functions.watch() as events:
        next(events)
    function.call(do="say", text="before").ok()
    with space.api.stream(f"/admin/logs/{function.qualified_name}?tail=5&follow=true") as lines:
        next(lines)

    function.update(idletimeout=300)

    assert function.call(do="say", text="after").status == 200
