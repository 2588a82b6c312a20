"""A runtime that breaks HTTP harms only the call that it does it to, with either event loop.

test_failures.py has single faults. Here they come mixed, from many callers at once.
"""

import random
import socket
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import host
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import CutShortError, chunk, head

pytestmark = [pytest.mark.local, pytest.mark.sanitize]

OK = "HTTP/1.1 200 OK\r\n"
CHUNKED = f"{OK}Transfer-Encoding: chunked\r\n\r\n"
STRAY = f"{OK}Content-Length: 5\r\n\r\nstray"
# What a caller can make of an answer.
WHOLE, CUT, LEFT = "whole", "cut", "left"
BROKE, TIMED_OUT = "function_error", "function_timeout"
CALLERS, SLOTS = 12, 8


def sized(body, error=0):
    return f"{OK}Content-Length: {len(body) + error}\r\n\r\n{body}"


def chunked(body):
    return CHUNKED + chunk(body.encode()).decode()


# For the body that a caller is due: the puppet's orders, and the outcomes that are right.
# A reset may overtake what was sent before it.
HONEST = {
    "sized": (lambda body: {"text": sized(body)}, {WHOLE}),
    "chunked": (lambda body: {"text": chunked(body) + "0\r\n\r\n"}, {WHOLE}),
    "ended by closing": (lambda body: {"text": f"{OK}\r\n{body}", "close": 1}, {WHOLE}),
    "echo": (lambda _: {"do": "echo"}, {WHOLE}),
}
FAULTS = {
    "a second answer": (lambda body: {"text": sized(body) + STRAY}, {WHOLE}),
    "garbage afterwards": (lambda body: {"text": chunked(body) + "0\r\n\r\n\0\1"}, {WHOLE}),
    "longer than it says": (lambda body: {"text": sized(body + "stray", -5)}, {WHOLE}),
    "shorter than it says": (lambda body: {"text": sized(body, +1), "close": 1}, {CUT}),
    "no last chunk": (lambda body: {"text": chunked(body), "close": 1}, {CUT}),
    "garbage for a chunk": (lambda body: {"text": chunked(body) + STRAY}, {CUT}),
    "garbage instead": (lambda body: {"text": f"\0{body}\r\n\r\n{STRAY}"}, {BROKE}),
    "a reset instead": (lambda _: {"reset": 1}, {BROKE}),
    "a reset in the body": (lambda body: {"text": sized(body, +1), "reset": 1}, {CUT, BROKE}),
    "a reset for a close": (lambda body: {"text": f"{OK}\r\n{body}", "reset": 1}, {CUT, BROKE}),
    "an endless head": (lambda body: {"text": OK, "refrain": f"X: {body[:99]}\r\n"}, {BROKE}),
    "an endless body": (lambda body: {"text": f"{OK}\r\n{body}", "refrain": body[:99]}, {LEFT}),
}
EARLY_CLOSES = {
    "closed when idle": (lambda body: {"text": sized(body), "close": 1}, {WHOLE}),
    "reset when idle": (lambda body: {"text": sized(body), "reset": 1}, {WHOLE, CUT}),
}
# Only the function's time limit ends these.
STALLS = {
    "silence": (lambda _: {}, {TIMED_OUT}),
    "half a head": (lambda _: {"text": OK}, {TIMED_OUT}),
    "half a body": (lambda body: {"text": sized(body, +1)}, {CUT}),
    "half a body that a close would end": (lambda body: {"text": f"{OK}\r\n{body}"}, {CUT}),
    "endless interim answers": (lambda _: {"refrain": "HTTP/1.1 102 Wait\r\n\r\n"}, {TIMED_OUT}),
    "endless trailers": (
        lambda body: {"text": chunked(body) + "0\r\n", "refrain": "X: y\r\n"},
        {CUT},
    ),
    "an endless chunk size": (lambda body: {"text": chunked(body) + "1;", "refrain": "x"}, {CUT}),
}


class Caller:
    """Keeps its connection for as long as it may, so that stray bytes would meet its next call."""

    def __init__(self, function, seed):
        self._function = function
        self._random = random.Random(seed)
        self._wire = None

    def call_at_random(self, behaviours, count, also_right=frozenset()):
        try:
            for name in self._random.choices(list(behaviours), k=count):
                self.call(name, behaviours, also_right)
        finally:
            self.hang_up()

    def call(self, name, behaviours, also_right=frozenset()):
        orders_for, right = behaviours[name]
        # Around 1 KiB, an answer ends where the node's first read does.
        size = self._random.choice([16, self._random.randrange(960, 1030), 20_000])
        marker = self._random.randbytes(8).hex()
        body = (marker * size)[:size]
        orders = {"do": "recite", **orders_for(body)}
        upload = body.encode() if orders["do"] == "echo" else b""
        fields = {"X-Fission-Request-ID": marker, "Content-Length": len(upload)}
        self._wire = self._wire or self._function.space.connect()
        self._wire.send(head("POST", self._function.target(**orders), fields) + upload)

        outcome = self._read_answer(marker, body.encode(), leaves=LEFT in right)

        assert outcome in right | also_right, f"{name}, with {size} bytes"
        if outcome in (CUT, LEFT):
            self.hang_up()

    def hang_up(self):
        if self._wire:
            self._wire.close()
        self._wire = None

    def _read_answer(self, marker, body, leaves):
        response = self._wire.read_head()
        assert response.headers["X-Fission-Request-ID"] == marker
        if response.status != 200:
            response.body = self._wire.read_body(response)
            return response.failure[2]
        if leaves:
            assert self._wire.read_chunked(len(body)).startswith(body)
            return LEFT
        received = b""
        try:
            if response.headers["Content-Length"]:
                received = self._wire.read_body(response)
            else:
                while piece := self._wire.read_chunk():
                    received += piece
        except CutShortError:
            assert body.startswith(received)
            return CUT
        assert received == body
        return WHOLE


@pytest.fixture(params=["epoll", "io_uring"])
def start_space(request, own_space):
    def start(*flags, **variables):
        try:
            return own_space("--io-backend", request.param, "--io-threads", 2, *flags, **variables)
        except AssertionError as refusal:
            if "cannot set up io_uring" in str(refusal):
                pytest.skip("this kernel does not allow io_uring")
            raise

    return start


@pytest.fixture
def function(start_space, witness):
    """It has `SLOTS` slots. After the test, neither one of those nor a descriptor may be lost."""
    space = start_space()
    function = space.deploy(concurrency=2, requestsPerPod=SLOTS // 2, idletimeout=0)

    def descriptors():
        return len(host.descriptors(space.installation.pid))

    function.call().ok()
    settles(function.workers, [])
    baseline = descriptors()
    function.update(idletimeout=120)
    yield function

    settles(function.slots_in_use, 0)
    function.update(idletimeout=0, functionTimeout=60)
    gate = witness.gate()
    calls = [function.begin(visit=gate) for _ in range(SLOTS)]
    gate.visit(SLOTS)
    gate.open()
    assert [call.read_response().status for call in calls] == [200] * SLOTS
    space.hang_up()
    eventually(lambda: descriptors() <= baseline, f"no more than {baseline} descriptors")


def side_by_side(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(work, items))


def test_in_a_mix_of_faults_each_caller_gets_its_own_answer_or_a_visible_failure(function):
    behaviours = HONEST | FAULTS

    side_by_side(lambda seed: Caller(function, seed).call_at_random(behaviours, 12), range(CALLERS))


def test_bytes_beyond_an_answer_fail_no_call_and_cost_no_worker(function):
    behaviours = HONEST | {name: fault for name, fault in FAULTS.items() if fault[1] == {WHOLE}}

    side_by_side(lambda seed: Caller(function, seed).call_at_random(behaviours, 40), range(CALLERS))

    # The fixture's worker, and two more, unless the first of those kept up with the callers.
    assert function.state()["coldStarts"] <= 1 + 2


@pytest.mark.extended
def test_idle_connections_that_end_early_mix_up_no_answers(function):
    # A close can cross the next request, which is then not sent again.
    side_by_side(
        lambda seed: Caller(function, seed).call_at_random(HONEST | EARLY_CLOSES, 20, {BROKE}),
        range(CALLERS),
    )


def test_a_runtime_that_stalls_or_never_stops_is_cut_off_at_the_time_limit(function):
    function.update(functionTimeout=2)

    side_by_side(lambda name: Caller(function, name).call(name, STALLS), STALLS)


@pytest.mark.parametrize(
    "afterthought",
    [{"rest": STRAY}, {"rest": "\0"}, {"close": 1}, {"reset": 1}],
    ids=["an answer", "garbage", "a close", "a reset"],
)
def test_what_comes_on_an_idle_connection_reaches_no_caller(start_space, witness, afterthought):
    function = start_space().deploy()
    idle, done = witness.gate(), witness.counter()
    # Calls on one connection share an I/O thread, and so its idle connections.
    wire = function.begin(
        do="recite", text=sized("mine"), pause=idle, afterwards=done, **afterthought
    )
    assert wire.read_response().text == "mine"
    idle.open()
    worker = done.visit().worker

    account = wire.send(head("GET", function.path)).read_response().ok().json()

    assert account["worker"] == worker


def test_a_cut_answer_does_not_look_whole_to_a_caller_without_chunks(start_space, witness):
    function = start_space().deploy()
    gate = witness.gate()
    target = function.target(do="recite", text=chunked("start"), pause=gate, close=1)
    wire = function.space.connect().send(f"GET {target} HTTP/1.0\r\n\r\n".encode())
    response = wire.read_head().ok()

    gate.open()

    with pytest.raises(ConnectionResetError):
        wire.read_body(response)


def test_a_caller_who_has_half_closed_and_does_not_read_keeps_no_thread_busy(start_space):
    function = start_space("--client-timeout", "2s").deploy()
    threads = Path(f"/proc/{function.space.installation.pid}/task")
    loops = [each for each in threads.iterdir() if (each / "comm").read_text() == "troupe-io\n"]
    busy = []

    def is_cut_off():
        # Unlike CPU time, a thread's state does not depend on what else the machine runs.
        busy.append(any("(troupe-io) R" in (loop / "stat").read_text() for loop in loops))
        return function.slots_in_use() == 0

    clock = Stopwatch()
    wire = function.begin(do="flood", chunks=1000, size=2**16)
    wire.read_head().ok()

    wire.socket.shutdown(socket.SHUT_WR)

    eventually(is_cut_off, "the caller to be cut off")
    assert clock.seconds >= 2, "a thread had no time in which to spin"
    assert len(loops) == 2
    # At first the buffers fill.
    assert statistics.mean(busy[len(busy) // 2 :]) < 0.5, busy


def test_a_connect_does_not_time_out_before_it_was_tried(start_space):
    space = start_space(ROUTER_ROUND_TRIP_TIMEOUT="1us", ROUTER_ROUND_TRIP_MAX_RETRIES="1")
    # Its Unix socket connects at once.
    function = space.deploy(code="echo hello", env="binary")

    assert [function.call().status for _ in range(5)] == [200] * 5
