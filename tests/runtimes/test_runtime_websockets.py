"""Functions of the form `f(ws, clients)`."""

from contextlib import suppress

import pytest
from websockets import ConnectionClosed, InvalidStatus

from runtime_process import wait_until

MAX_MESSAGE_BYTES = 10 * 2**20
HANDSHAKE = {
    "Connection": "keep-alive, Upgrade",
    "Upgrade": "WebSocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}
ECHO = {
    "python": """
def main(ws, clients):
    while not ws.closed:
        ws.send(ws.receive())
""",
    "nodejs": "module.exports = (ws) =>"
    " ws.on('message', (message, binary) => ws.send(message, { binary }));",
}
COUNTS_CLIENTS = {
    "python": """
def main(ws, clients):
    while ws.receive():
        ws.send(str(len(clients)))
""",
    "nodejs": "module.exports = (ws, clients) =>"
    " ws.on('message', () => ws.send(`${clients.size}`));",
}
NAMES_ITS_LIBRARIES = {
    "python": "import sys\ndef main():\n    return [m for m in sys.modules if 'websocket' in m]",
    "nodejs": "module.exports = () =>"
    " ({ status: 200, body: Object.keys(require.cache).filter((m) => m.includes('/ws/')) });",
}
PING_INTERVAL = {"python": str, "nodejs": lambda seconds: str(seconds * 1000)}


@pytest.fixture(params=["python", "nodejs"])
def runtime(request, start):
    return start(request.param)


def close_code(ws):
    with pytest.raises(ConnectionClosed) as closed:
        ws.recv()
    return closed.value.rcvd.code


def exchange(ws, message):
    ws.send(message)
    return ws.recv()


def test_a_plain_call_loads_no_websocket_library(runtime):
    assert runtime.load(NAMES_ITS_LIBRARIES[runtime.name]).call().json == []


def test_a_client_that_leaves_is_no_longer_listed(runtime):
    with runtime.load(COUNTS_CLIENTS[runtime.name]).websocket() as staying:
        with runtime.websocket():
            assert exchange(staying, "?") == "2"
        wait_until(lambda: exchange(staying, "?") == "1")


def test_an_ordinary_conversation_logs_nothing(runtime):
    with runtime.load(ECHO[runtime.name]).websocket(subprotocols=["one", "two"]) as ws:
        assert ws.subprotocol == "one"
        assert exchange(ws, ["in ", "pieces"]) == "in pieces"
    assert ws.close_code == 1000
    with runtime.websocket() as ws:
        assert exchange(ws, "again") == "again"
    assert runtime.log == ""


def test_a_message_has_a_limit(runtime):
    with runtime.load(ECHO[runtime.name]).websocket(max_size=None) as ws:
        largest = bytes(MAX_MESSAGE_BYTES)
        assert exchange(ws, largest) == largest
        # The head of a binary frame is enough.
        ws.socket.sendall(b"\x82\xff" + (MAX_MESSAGE_BYTES + 1).to_bytes(8) + b"mask")
        assert close_code(ws) == 1009
    wait_until(lambda: "closed a WebSocket" in runtime.log)


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("python", "def main(ws, clients): ws.receive(); 1 / 0", "ZeroDivisionError"),
        ("python", "def main(ws, clients): ws.receive(); ws.send({})", "str or bytes, not dict"),
        ("nodejs", "module.exports = (ws) => ws.on('message', () => oops);", "oops"),
        ("nodejs", "module.exports = (ws) => ws.on('message', async () => oops);", "oops"),
    ],
)
def test_a_failure_closes_only_its_socket(start, name, code, cause):
    runtime = start(name).load(code)
    with runtime.websocket() as failing, runtime.websocket() as other:
        failing.send("go")
        assert close_code(failing) == 1011
        assert other.ping().wait()
    wait_until(lambda: cause in runtime.log)


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("python", "def main(): return 'hello'", "must take (ws, clients)"),
        ("nodejs", "module.exports = async () => ({ status: 200 });", "take (ws, clients)"),
        ("nodejs", "module.exports = (context, done) => done(200);", "done is not a function"),
    ],
)
def test_a_function_of_another_form_closes_the_socket(start, name, code, cause):
    runtime = start(name).load(code)
    with runtime.websocket() as ws:
        assert close_code(ws) == 1011
    wait_until(lambda: cause in runtime.log)
    assert runtime.call().status == 200


@pytest.mark.parametrize("name", ECHO)
def test_a_client_that_answers_no_ping_is_cut_off(start, name):
    runtime = start(name, TIMEOUT=PING_INTERVAL[name](0.05)).load(ECHO[name])
    connection = runtime.connect()
    connection.request("GET", "/", headers=HANDSHAKE)

    with connection.sock.makefile("rb") as incoming:
        head, _, frames = incoming.read().partition(b"\r\n\r\n")
    connection.close()

    assert head.startswith(b"HTTP/1.1 101 ")
    assert frames.startswith(b"\x89")
    wait_until(lambda: "ping timeout" in runtime.log)


def test_text_must_be_utf8(runtime):
    with runtime.load(ECHO[runtime.name]).websocket() as ws:
        ws.send(b"\xff", text=True)
        assert close_code(ws) == 1007


@pytest.mark.parametrize("name", ECHO)
def test_a_client_that_answers_pings_stays(start, name):
    def stays(seconds):
        runtime = start(name, TIMEOUT=PING_INTERVAL[name](seconds)).load(ECHO[name])
        try:
            with runtime.websocket() as ws:
                with pytest.raises(TimeoutError):
                    ws.recv(timeout=2.4 * seconds)
                return exchange(ws, "here") == "here"
        except ConnectionClosed:
            return False

    # On a busy machine a pong may be late, so a client that is cut off gets a longer interval.
    assert any(stays(seconds) for seconds in (0.5, 2, 8))


def test_a_malformed_handshake_is_refused(runtime):
    runtime.load(ECHO[runtime.name])
    assert runtime.call(headers={**HANDSHAKE, "Sec-WebSocket-Key": "short"}).status == 400


def test_an_upgrade_before_the_load_is_refused(runtime):
    with pytest.raises(InvalidStatus, match="500"), runtime.websocket():
        pass


def test_python_sees_the_handshake_and_closes_when_it_returns(python):
    python.load("""
from flask import request
def main(ws, clients):
    ws.send(f"{ws.path} {ws.origin} {request.args['a']}")
""")
    with python.websocket("/room?a=1", origin="https://shop.example") as ws:
        assert ws.recv() == "/room https://shop.example 1"
        assert close_code(ws) == 1000


def test_python_has_the_rest_of_the_interface_of_gevent_ws(python):
    python.load("""
from gevent.queue import Empty
def main(ws, clients):
    ws.set_max_message_length(3)
    try:
        ws.receive_nowait()
    except Empty:
        ws.send("empty")
    ws.receive()
    print("status", ws.status)
""")
    with python.websocket() as ws:
        assert ws.recv() == "empty"
        ws.close(4000)
    wait_until(lambda: "status 4000" in python.log)
    with python.websocket() as ws:
        assert ws.recv() == "empty"
        ws.send("four")
        assert close_code(ws) == 1009


def test_a_python_broadcast_survives_a_client_that_has_left(python):
    python.load("""
def main(ws, clients):
    everyone = list(clients)
    while message := ws.receive():
        for client in everyone:
            client.send(message)
""")
    with python.websocket() as leaving, python.websocket() as ws:
        assert exchange(ws, "one") == leaving.recv()
        leaving.close()
        assert exchange(ws, "two") == "two"


def test_python_keeps_the_messages_that_came_before_the_close(python):
    python.load("def main(ws, clients): print(len(list(iter(ws.receive, None))), 'messages')")
    with python.websocket() as ws:
        for _ in range(100):
            ws.send("one")
    wait_until(lambda: "100 messages" in python.log)


def test_python_sees_a_client_leave_though_it_reads_nothing(start):
    python = start("python", TIMEOUT="0.05").load("""
import time
def main(ws, clients):
    while not ws.closed:
        time.sleep(0.01)
    print("left")
""")
    # On a busy machine, the runtime's pings run out before the last is sent.
    with python.websocket(close_timeout=0) as ws, suppress(ConnectionClosed):
        for _ in range(100):
            ws.send("unread")
    wait_until(lambda: "left" in python.log)


def test_a_python_websocket_function_asks_a_plain_call_to_upgrade(python):
    answer = python.load(ECHO["python"]).call()
    assert answer.status == 426
    assert answer.text in python.log


def test_a_python_function_may_bring_its_own_websockets_package(python):
    code = f"import websockets\nassert websockets.mine\n{ECHO['python']}"
    with python.load({"main.py": code, "websockets.py": "mine = True"}).websocket() as ws:
        assert exchange(ws, "hello") == "hello"


def test_a_python_function_may_apply_the_patches_of_gevent(python):
    python.load("""
from gevent import monkey
monkey.patch_all()
def main(ws, clients):
    while message := ws.receive():
        for client in clients:
            client.send(message)
""")
    with python.websocket(max_queue=None) as first, python.websocket(max_queue=None) as second:
        for _ in range(200):
            first.send("one")
            second.send("two")
        for ws in (first, second):
            assert sorted(ws.recv() for _ in range(400)) == ["one"] * 200 + ["two"] * 200
    assert (first.close_code, second.close_code) == (1000, 1000)
