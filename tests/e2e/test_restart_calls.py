"""A restart refuses no call, and cuts none that is open."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from websockets.sync import client

from harness import resources
from harness.certificates import Authority
from harness.client import connection_to
from harness.host import wait_for_end
from harness.restarts import Clients, Program, restart, run_folders
from harness.space import Space
from harness.waiting import PATIENCE, settles
from harness.wire import LAST_CHUNK, CutShortError, chunk, head

pytestmark = pytest.mark.local("on a cluster, Kubernetes replaces the pods")

ECHO = """
def main(ws, clients):
    while (message := ws.receive()) is not None:
        ws.send(message)
"""
# Waits at a gate, and then answers with what the router says at another path.
CALLER = """
from urllib.request import ProxyHandler, build_opener
from flask import request

def main():
    fetch = build_opener(ProxyHandler({})).open
    fetch(request.args["wait"]).read()
    return fetch(request.args["then"]).read()
"""


def open_stream(function):
    """A call that echoes each chunk, and is under way in a worker."""
    message = head("POST", function.target(do="echo"), {"Transfer-Encoding": "chunked"})
    stream = function.space.connect().send(message + chunk(b"open"))
    stream.read_head().ok()
    assert stream.read_chunked(4) == b"open"
    return stream


def post(connection, target):
    """Connects again if the last answer said to, and repeats nothing."""
    connection.request("POST", target, b"body")
    answer = connection.getresponse()
    assert (answer.status, json.load(answer)["method"]) == (200, "POST")


def test_ten_restarts_under_load_fail_no_call_and_cut_no_stream(new_node, tmp_path):
    node = new_node("--io-threads", 2)
    program = Program(node, tmp_path)
    space = Space(node.start())
    hello = space.deploy(requestsPerPod=20, functionTimeout=600)
    chat = space.deploy("chat", ECHO, "python", functionTimeout=600)
    stream, kept = open_stream(hello), connection_to(node.url)
    address = node.url.replace("http", "ws", 1) + chat.path

    def over_http2():
        result = node.curl(hello.path, "--http2-prior-knowledge", "-w", "%{stderr}%{http_code}")
        assert result.stderr == "200"

    calls = (lambda: hello.call(b"body").ok(), lambda: post(kept, hello.path), over_http2)
    with (
        closing(stream),
        closing(kept),
        client.connect(address, proxy=None, open_timeout=PATIENCE) as ws,
        Clients(*calls) as clients,
    ):
        serving = []
        for number in range(10):
            if number == 5:
                upgraded = program.upgrade()
            clients.await_round()
            serving.append(restart(node))
            assert stream.send(chunk(b"more")).read_chunked(4) == b"more"
            ws.send("more")
            assert ws.recv(PATIENCE) == "more"
        clients.await_round()
        assert stream.send(LAST_CHUNK).read_chunk() == b""

    assert Path(f"/proc/{serving[-1].pid}/exe").resolve() == upgraded
    wait_for_end(serving[:-1])
    settles(lambda: len(run_folders(node)), 1)


def test_an_http2_connection_over_tls_finishes_its_call_and_is_then_replaced(
    new_node, witness, tmp_path
):
    authority, gate = Authority(tmp_path), witness.gate()
    pair = authority.issue("node", "127.0.0.1")
    flags = [
        *("--tls-cert", pair.certificate, "--tls-key", pair.key),
        *("--admin-tls-cert", pair.certificate, "--admin-tls-key", pair.key),
    ]
    node = new_node(*flags).trust(authority.certificate).start()
    calls = Space(node).deploy().target(visit=gate) + "&call=[1-4]"
    report = "%{stderr}%{http_version} %{http_code} %{num_connects}\n"

    with ThreadPoolExecutor() as background:
        curl = background.submit(node.curl, calls, "--data", "body", "--write-out", report)
        gate.visit(1).release()
        gate.visit(2)
        restart(node)
        gate.open()

    assert curl.result().stderr.splitlines() == ["2 200 1", "2 200 0", "2 200 1", "2 200 0"]
    assert len(gate.visits) == 4


def test_an_open_call_reaches_another_function_through_the_router(own_space, witness):
    space, gate = own_space(), witness.gate()
    node, callee = space.installation, space.deploy()
    call = space.deploy("caller", CALLER, "python").begin(wait=gate, then=node.url + callee.path)
    gate.visit()

    restart(node)
    gate.open()

    assert call.read_response().ok().json()["worker"] == callee.worker()


def test_a_write_that_the_old_process_finishes_is_served_by_the_new_one(own_space):
    space = own_space()
    node, hello = space.installation, space.deploy()
    route = json.dumps(resources.trigger("late", prefix=space.path("/late"))).encode()
    fields = {
        "Authorization": f"Bearer {node.token}",
        "Content-Type": "application/json",
        "Content-Length": len(route),
        "Expect": "100-continue",
    }
    write = space.connect(node.admin_url).send(head("POST", space.triggers.path, fields))
    assert write.read_head().status == 100

    restart(node)
    # The old process must not give its object a version that this one has taken.
    first = space.route("early", prefix=space.path("/early"))
    second = write.send(route).read_response().ok().json()

    assert int(second["metadata"]["resourceVersion"]) > int(first["metadata"]["resourceVersion"])
    settles(lambda: space.get("/late").status, 200)
    assert space.get("/late").json()["worker"] == hello.worker()
    assert set(space.triggers.names()) == {"hello", "early", "late"}


@pytest.mark.sanitize
def test_restart_timeout_cuts_what_is_still_open(own_space):
    space = own_space("--restart-timeout", "100ms")
    node, hello = space.installation, space.deploy()
    stream = open_stream(hello)

    restart(node)

    with pytest.raises(CutShortError):
        stream.read_chunk()
    assert "cutting off" in node.log()
    assert hello.call().status == 200
