"""A runtime whose every move the test dictates. It runs as an environment's custom command.

Its "code" is a JSON object: `version` is reported in answers, and `load_gate` is visited during
the load, where the verdict `fail` fails it, and `die`, `refuse` or `jam` run that action. With a
`call_gate`, calls are reported there instead of described, since a trigger's calls have no orders.
Its `status` is that of a description whose call orders none.

A call's query holds its orders. `visit` and `afterwards` name gates to visit before and after
acting, and `do` picks the action from `ACTIONS`. It uses no HTTP library, so that it starts
quickly and shows or sends exactly the bytes in question.

The variable START_GATE names a gate that is told whether the puppet could listen.
"""

import hashlib
import itertools
import json
import os
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, quote, urlsplit

CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def visit(gate: str, note: str = "") -> str:
    address = urlsplit(gate)
    with socket.socket() as witness, witness.makefile("rb") as answer:
        witness.connect((address.hostname, address.port))
        witness.sendall(f"GET {address.path}?worker={WORKER}&note={note} HTTP/1.0\r\n\r\n".encode())
        return answer.read().partition(b"\r\n\r\n")[2].decode()


class Connection:
    """A connection from the node, and the request that is current on it."""

    def __init__(self, peer: socket.socket, number: int) -> None:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.peer = peer
        self.number = number
        self.incoming = peer.makefile("rb")

    def read_line(self) -> str:
        line = self.incoming.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line.decode("latin-1").strip()

    def read_head(self) -> None:
        self.method, self.target, _ = self.read_line().split(" ")
        fields = (line.partition(":") for line in iter(self.read_line, ""))
        self.fields = [(name, value.strip()) for name, _, value in fields]
        self.headers = {name.lower(): value for name, value in self.fields}
        self.orders = dict(parse_qsl(self.target.partition("?")[2]))
        if "expect" in self.headers:
            self.peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")

    def read_pieces(self, size: int) -> Iterator[bytes]:
        while size:
            piece = self.incoming.read1(min(size, 65536))
            if not piece:
                raise EOFError
            size -= len(piece)
            yield piece

    def body_pieces(self) -> Iterator[bytes]:
        if "transfer-encoding" not in self.headers:
            yield from self.read_pieces(int(self.headers.get("content-length", 0)))
            return
        while size := int(self.read_line().split(";")[0], 16):
            yield from self.read_pieces(size)
            self.read_line()
        while self.read_line():
            pass

    def body(self) -> bytes:
        return b"".join(self.body_pieces())

    def answer(self, status: int, body: bytes = b"", close: bool = False) -> None:
        head = f"HTTP/1.1 {status} Puppet\r\nContent-Length: {len(body)}\r\n"
        head += "Connection: close\r\n\r\n" if close else "\r\n"
        self.peer.sendall(head.encode() + (b"" if self.method == "HEAD" else body))
        if close:
            raise EOFError

    def send_chunk(self, data: bytes) -> None:
        self.peer.sendall(b"%x\r\n%b\r\n" % (len(data), data))


def describe(call: Connection) -> None:
    """Answers with `status` and an account of the request and the worker."""
    body = call.body()
    account = {
        "worker": WORKER,
        "version": CODE.get("version"),
        "load": LOAD,
        "environment": dict(os.environ),
        "connection": call.number,
        "method": call.method,
        "target": call.target,
        "headers": call.fields,
        "sha256": hashlib.sha256(body).hexdigest(),
    }
    call.answer(
        int(call.orders.get("status", CODE.get("status", 200))), json.dumps(account).encode()
    )


def report(call: Connection) -> None:
    """Takes the request to the `call_gate`, whose verdict is a status, `ok` or `die`."""
    request = [call.method, call.target, call.fields, call.body().decode()]
    verdict = visit(CODE["call_gate"], quote(json.dumps(request)))
    if verdict == "die":
        die(call)
    call.answer(int(verdict) if verdict.isdigit() else 200)


def echo(call: Connection) -> None:
    """Returns each piece of the body as soon as it arrives."""
    call.peer.sendall(CHUNKED_HEAD)
    for piece in call.body_pieces():
        call.send_chunk(piece)
    call.send_chunk(b"")


def recite(call: Connection) -> None:
    """Sends `text` verbatim, then visits `pause` and sends `rest`.

    After that it sends `refrain` for ever, or resets if `reset` is set, or closes if `close` is.
    """
    call.peer.sendall(call.orders.get("text", "").encode())
    if "pause" in call.orders:
        visit(call.orders["pause"])
        call.peer.sendall(call.orders.get("rest", "").encode())
    while "refrain" in call.orders:
        call.peer.sendall(call.orders["refrain"].encode() * 100)
        time.sleep(0.001)
    if "reset" in call.orders:
        call.peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        call.incoming.close()
        call.peer.close()
        raise EOFError
    if "close" in call.orders:
        call.peer.shutdown(socket.SHUT_WR)
        raise EOFError


def flood(call: Connection) -> None:
    """Sends `chunks` chunks of `size` bytes, `interval` seconds apart."""
    call.peer.sendall(CHUNKED_HEAD)
    for _ in range(int(call.orders["chunks"])):
        call.send_chunk(b"x" * int(call.orders["size"]))
        time.sleep(float(call.orders.get("interval", 0)))
    call.send_chunk(b"")


def die(_: Connection) -> None:
    os._exit(1)


def hoard(call: Connection) -> None:
    """Fills `megabytes` of memory before it answers."""
    ballast = b"x" * (int(call.orders["megabytes"]) * 2**20)
    call.answer(200, ballast[:1])


def linger(call: Connection) -> None:
    """Stays for `seconds`, and says how many other such calls were inside when it came."""
    LINGERING.append(call)
    account = {"worker": WORKER, "others": len(LINGERING) - 1}
    time.sleep(float(call.orders["seconds"]))
    LINGERING.remove(call)
    call.answer(200, json.dumps(account).encode())


def spawn(call: Connection) -> None:
    """Forks a child that waits at `child`, in its own session if `detach`, and waits at `pause`."""
    if os.fork() == 0:
        if "detach" in call.orders:
            os.setsid()
        os.closerange(0, 1024)
        visit(call.orders["child"])
        os._exit(0)
    visit(call.orders["pause"])
    call.answer(200)


def read(call: Connection) -> None:
    """Answers with the file at `path`, or 404."""
    try:
        with open(os.path.expandvars(call.orders["path"]), "rb") as file:
            content = file.read()
    except OSError as error:
        call.answer(404, str(error).encode())
    else:
        call.answer(200, content)


def write(call: Connection) -> None:
    """Stores the body at `path`, or answers 403."""
    content = call.body()
    try:
        with open(call.orders["path"], "wb") as file:
            file.write(content)
    except OSError as error:
        call.answer(403, str(error).encode())
    else:
        call.answer(200)


def say(call: Connection) -> None:
    """Writes `text` and a newline to the descriptor `fd`."""
    os.write(int(call.orders.get("fd", 1)), f"{call.orders['text']}\n".encode())
    call.answer(200)


def refuse(call: Connection) -> None:
    """Stops listening, so that the next connect is refused."""
    LISTENER.shutdown(socket.SHUT_RDWR)
    call.answer(200, close=True)


def jam(call: Connection) -> None:
    """Stops accepting and fills the backlog, so that the next connect times out."""
    STOP_ACCEPTING.set()
    PLUGS.append(socket.create_connection(LISTENER.getsockname()))
    STOPPED_ACCEPTING.wait()
    LISTENER.listen(0)
    PLUGS.append(socket.create_connection(LISTENER.getsockname()))
    call.answer(200, close=True)


ANSWERS = (describe, report, echo, recite, flood, linger, spawn, read, write, say)
FAULTS = (die, hoard, refuse, jam)
ACTIONS: dict[str, Callable[[Connection], None]] = {
    action.__name__: action for action in (*ANSWERS, *FAULTS)
}


def load(call: Connection) -> None:
    request = json.loads(call.body() or "{}")
    LOAD.update(request, target=call.target)
    path = request.get("filepath") or os.environ["USERFUNCVOL"] + "/user"
    with open(path + "/code.json" if os.path.isdir(path) else path, "rb") as file:
        code = file.read()
    if not code.startswith(b"PK"):  # A zip that was kept whole holds no settings.
        CODE.update(json.loads(code))
    verdict = visit(CODE["load_gate"]) if CODE.get("load_gate") else "ok"
    if verdict == "fail":
        call.answer(500, f"{path}:1: told to fail".encode())
    elif verdict in ACTIONS:
        ACTIONS[verdict](call)
    else:
        call.answer(200)


def perform(call: Connection) -> None:
    if "visit" in call.orders:
        visit(call.orders["visit"])
    outcome = "cut"
    try:
        ACTIONS[call.orders.get("do", "report" if CODE.get("call_gate") else "describe")](call)
        outcome = "complete"
    finally:
        if "afterwards" in call.orders:
            visit(call.orders["afterwards"], outcome)


def serve(connection: Connection) -> None:
    with connection.peer, connection.incoming, suppress(EOFError, ConnectionError):
        while True:
            connection.read_head()
            if LOAD:
                perform(connection)
            elif connection.target.endswith("/specialize"):
                load(connection)
            else:
                connection.answer(200)


def listen() -> socket.socket:
    outcome = "refused"
    try:
        address = ("0.0.0.0" if IN_POD else "127.0.0.1", int(os.environ["PORT"]))
        listener = socket.create_server(address, backlog=1024)
        outcome = "listening"
        return listener
    finally:
        if "START_GATE" in os.environ:
            visit(os.environ["START_GATE"], outcome)


if __name__ == "__main__":
    IN_POD = "KUBERNETES_SERVICE_HOST" in os.environ
    if IN_POD:
        # A container's first process gets only the signals that it handles.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    WORKER = os.urandom(8).hex()
    LOAD: dict[str, object] = {}
    CODE: dict[str, str] = {}
    LINGERING: list[Connection] = []
    PLUGS: list[socket.socket] = []
    STOP_ACCEPTING = threading.Event()
    STOPPED_ACCEPTING = threading.Event()
    LISTENER = listen()
    with suppress(OSError):
        for number in itertools.count():
            peer, _ = LISTENER.accept()
            if STOP_ACCEPTING.is_set():
                break
            threading.Thread(target=serve, args=(Connection(peer, number),), daemon=True).start()
    # A worker that cannot be reached stays alive, so that only a connect can find that out.
    STOPPED_ACCEPTING.set()
    threading.Event().wait()
