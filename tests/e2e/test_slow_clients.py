"""A client that makes no progress is cut off, and one that does is not."""

import select

import pytest

from harness.waiting import Stopwatch, eventually
from harness.wire import CutShortError, Wire, head

pytestmark = [pytest.mark.local, pytest.mark.sanitize]

LIMIT = 0.5
DURATION = "500ms"
# Of a body, before its call gets a slot.
COLLECTED_FIRST = 2**16


def has_news(wire, seconds):
    """Whether the server has sent something, or closed, within that time."""
    news = select.poll()
    news.register(wire.socket, select.POLLIN)
    return bool(news.poll(seconds * 1000))


@pytest.mark.parametrize("listener", ["url", "admin_url"])
def test_an_unfinished_head_gets_408(own_space, listener):
    node = own_space("--header-timeout", DURATION).installation
    clock = Stopwatch()

    with Wire(getattr(node, listener)) as wire:
        assert wire.send(b"GET /readyz HTTP/1.1\r\nHo").read_response().status == 408
        assert wire.read_until_closed() == b""

    assert clock.seconds >= LIMIT


def test_trickling_a_head_does_not_extend_its_time(own_space):
    wire = own_space("--header-timeout", DURATION).connect().send(b"GET / HTTP/1.1\r\nX-Slow: ")

    def answered_after_another_byte():
        return has_news(wire.send(b"x"), LIMIT / 5)

    eventually(answered_after_another_byte, "the node to lose patience")

    assert wire.read_response().status == 408


def test_a_connection_that_says_nothing_is_closed_without_an_answer(own_space):
    space = own_space("--header-timeout", DURATION, "--keep-alive-timeout", DURATION)

    assert space.connect().read_until_closed() == b""


def test_an_idle_connection_lasts_for_the_keep_alive_timeout(own_space):
    space = own_space("--header-timeout", DURATION, "--keep-alive-timeout", "1s")
    clock = Stopwatch()
    wire = space.connect().send(head("GET", "/router-healthz"))
    wire.read_response().ok()

    assert wire.read_until_closed() == b""
    assert clock.seconds >= 1


def test_a_stalled_upload_is_cut_and_frees_its_slot(own_space, witness):
    space = own_space("--client-timeout", DURATION)
    function = space.deploy(concurrency=1)
    # Or the cold start could use up the limit.
    function.call().ok()
    ends = witness.counter()
    clock = Stopwatch()

    message = head("POST", function.target(afterwards=ends), {"Content-Length": 2**20})
    message += b"x" * COLLECTED_FIRST
    answer = space.connect().send(message).read_until_closed()

    assert clock.seconds >= LIMIT
    assert answer.startswith(b"HTTP/1.1 408")
    assert ends.visit().note == "cut"
    assert function.call().status == 200


@pytest.mark.parametrize("length", [100, 10**7])
def test_an_upload_that_stalls_early_starts_no_worker(own_space, length):
    space = own_space("--client-timeout", DURATION)
    function = space.deploy()

    message = head("POST", function.path, {"Content-Length": length}) + b"start"

    assert space.connect().send(message).read_until_closed().startswith(b"HTTP/1.1 408")
    assert function.workers() == []


def test_a_caller_who_does_not_read_holds_the_function_back_and_is_cut(own_space, witness):
    function = own_space("--client-timeout", DURATION).deploy(concurrency=1)
    ends = witness.counter()

    # Far more than socket buffers hold: only a node that buffered it could let the function finish.
    wire = function.begin(do="flood", chunks=256, size=2**20, afterwards=ends)

    assert ends.visit().note == "cut"
    with pytest.raises(CutShortError):
        wire.read_response()
    assert function.call().status == 200


def test_a_slow_upload_that_keeps_moving_is_served(own_space):
    space = own_space("--client-timeout", "1s")
    wire = space.connect().send(head("POST", space.deploy().path, {"Content-Length": 15}))

    for _ in range(15):
        assert not has_news(wire, 0.1)
        wire.send(b"x")

    assert wire.read_response().status == 200


def test_waiting_for_a_slow_function_is_not_held_against_the_client(own_space, witness):
    flags = ("--client-timeout", "--header-timeout", "--keep-alive-timeout")
    space = own_space(*(word for flag in flags for word in (flag, DURATION)))
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    calls = [function.begin(visit=gate) for _ in range(2)]
    gate.visit()

    space.outlast_idle_timeout(1)
    gate.open()

    assert [call.read_response().status for call in calls] == [200, 200]


def test_past_the_bound_on_connections_clients_wait_but_the_admin_does_not(own_space):
    space = own_space("--max-connections", 2)
    first, second, third = (space.connect().send(head("GET", "/router-healthz")) for _ in range(3))
    for wire in (first, second):
        wire.read_response().ok()

    assert space.functions.names() == []
    assert not has_news(third, LIMIT)
    first.close()

    assert third.read_response().status == 200
