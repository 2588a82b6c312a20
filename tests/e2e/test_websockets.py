"""WebSockets through the router to our own runtimes."""

import socket
import struct

import pytest
from websockets import ConnectionClosedError, InvalidStatus
from websockets.sync import client

from harness.binary import REPOSITORY
from harness.host import Process, wait_for_end, worker_processes
from harness.waiting import PATIENCE, Stopwatch, settles

pytestmark = pytest.mark.sanitize

CHAT = {
    "python": (REPOSITORY / "examples/python/chat.py").read_text(),
    "nodejs": (REPOSITORY / "examples/nodejs/chat.mjs").read_text(),
}
# Answers a plain call with its version, and a message with its version and the message.
VERSIONED = """
def main(ws=None, clients=None):
    if ws is None:
        return "{0}"
    while (message := ws.receive()) is not None:
        ws.send("{0} " + message)
"""
DEAF = """
from threading import Event

def main(ws, clients):
    Event().wait()
"""
FLOOD = """
from urllib.request import urlopen
from flask import request

def main(ws, clients):
    while True:
        urlopen(request.args["sends"]).read()
        ws.send(bytes(2**20))
"""

router_only = pytest.mark.local("a cluster's router is the same, and each test would cost a pod")


def connect(function, target="", **options):
    url = function.space.installation.url.replace("http", "ws", 1) + (target or function.path)
    return client.connect(url, proxy=None, open_timeout=PATIENCE, max_size=None, **options)


def exchange(ws, message):
    ws.send(message)
    return ws.recv(PATIENCE)


def deploy_echo(space, **spec):
    return space.deploy(code=VERSIONED.format("old"), env="python", **spec)


@pytest.mark.parametrize("language", CHAT)
def test_a_message_is_echoed_and_broadcast(space, language):
    function = space.deploy(code=CHAT[language], env=language, requestsPerPod=2, concurrency=1)

    with connect(function, subprotocols=["chat"]) as speaker:
        assert speaker.subprotocol == "chat"
        assert exchange(speaker, "alone") == "alone"
        with connect(function, f"{function.path}/any/path") as listener:
            for message in ("héllo", bytes(range(256)) * 4096):
                assert exchange(speaker, message) == message
                assert listener.recv(PATIENCE) == message
        assert exchange(speaker, "alone again") == "alone again"

    assert speaker.close_code == 1000


@router_only
def test_a_silent_socket_outlives_every_limit_but_the_maximum(space):
    plain = deploy_echo(space, name="plain", idletimeout=1, functionTimeout=1)
    streaming = deploy_echo(space, name="streaming", streaming={"idleTimeoutSeconds": 1})

    with connect(plain) as first, connect(streaming) as second:
        workers = plain.workers()
        space.outlast_idle_timeout(2)

        assert exchange(first, "here") == exchange(second, "here") == "old here"
        assert plain.workers() == workers

    settles(plain.workers, [])


@router_only
def test_the_maximum_duration_cuts_a_socket(space):
    function = deploy_echo(space, streaming={"maxDurationSeconds": 2})
    function.call().ok()
    clock = Stopwatch()

    with connect(function) as ws:
        assert exchange(ws, "here") == "old here"
        with pytest.raises(ConnectionClosedError):
            ws.recv(PATIENCE)

    assert clock.seconds >= 2
    settles(function.slots_in_use, 0)


@pytest.mark.local
def test_a_socket_stays_on_the_old_code_through_an_update(space):
    function = deploy_echo(space)

    with connect(function) as old:
        processes = worker_processes(function)
        function.replace_code(VERSIONED.format("new"))
        settles(lambda: function.call().text, "new")

        with connect(function) as new:
            assert exchange(new, "code") == "new code"
        assert exchange(old, "code") == "old code"

    wait_for_end(processes)


@router_only
@pytest.mark.parametrize("politely", [True, False])
def test_a_disconnect_frees_the_slot(space, politely):
    function = deploy_echo(space, concurrency=1)

    with connect(function) as ws:
        workers = function.workers()
        waiting = function.begin()
        function.wait_for_queue(1)
        if not politely:
            ws.socket.shutdown(socket.SHUT_RDWR)

    assert waiting.read_response().text == "old"
    assert function.workers() == workers
    settles(function.slots_in_use, 0)


@pytest.mark.local
def test_the_death_of_the_worker_reaches_the_client(space):
    function = deploy_echo(space)

    with connect(function) as ws:
        [worker] = worker_processes(function)
        worker.kill()
        with pytest.raises(ConnectionClosedError):
            ws.recv(PATIENCE)


@router_only
def test_a_refusal_of_the_upgrade_passes_through(hello):
    with pytest.raises(InvalidStatus, match="403"), connect(hello, hello.target(status=403)):
        pass

    settles(hello.slots_in_use, 0)


@pytest.mark.local
def test_a_slow_client_slows_the_function_and_costs_the_node_no_memory(space, witness):
    function = space.deploy(code=FLOOD, env="python")
    sends = witness.counter()
    node = Process.find(space.installation.pid)

    def resident_megabytes():
        return int(node.status()["RssAnon"].split()[0]) / 1024

    with connect(function, function.target(sends=sends), max_queue=1, close_timeout=0) as ws:
        before = resident_megabytes()
        space.outlast_idle_timeout(1)

        # Socket buffers hold a few megabytes. Unhindered, the function sends hundreds by now.
        assert len(sends.visits) < 32
        assert resident_megabytes() < before + 32
        for _ in range(64):
            assert len(ws.recv(PATIENCE)) == 2**20

    settles(function.slots_in_use, 0)


@router_only
def test_a_client_that_leaves_a_function_which_does_not_read_frees_the_slot(space):
    function = space.deploy(code=DEAF, env="python")

    with connect(function, compression=None, close_timeout=0) as ws, ws.socket.dup() as raw:
        # Masked binary frames of 60,000 bytes, until nothing on the way takes any more.
        frame = b"\x82\xfe\xea\x60" + bytes(4 + 60_000)
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 1, 0))
        with pytest.raises(BlockingIOError):
            raw.sendall(frame * 2000)
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raw.shutdown(socket.SHUT_RDWR)

    settles(function.slots_in_use, 0)
