"""The program of a container function: a plain web server that describes itself.

It listens on the port in its first argument, or else on $OWN_SETTING, or else on $PORT. A call's
`visit` names a gate to visit before answering, and $START_GATE one that is told $PORT first.
"""

import json
import os
import signal
import socket
import socketserver
import sys
from urllib.parse import parse_qsl, urlsplit

WORKER = os.urandom(8).hex()


def visit(gate: str, note: str = "") -> None:
    address = urlsplit(gate)
    with socket.create_connection((address.hostname, address.port or 80)) as witness:
        witness.sendall(f"GET {address.path}?worker={WORKER}&note={note} HTTP/1.0\r\n\r\n".encode())
        witness.recv(4096)


class Describer(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        while request := self.rfile.readline().decode().split():
            while self.rfile.readline().strip():
                pass
            self.answer(request[1])

    def answer(self, target: str) -> None:
        TARGETS.append(target)
        if gate := dict(parse_qsl(urlsplit(target).query)).get("visit"):
            visit(gate)
        account = {
            "worker": WORKER,
            "port": PORT,
            "arguments": sys.argv[1:],
            "environment": dict(os.environ),
            "firstTarget": TARGETS[0],
        }
        body = json.dumps(account).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128


if __name__ == "__main__":
    # A container's first process gets only the signals that it handles.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if "START_GATE" in os.environ:
        visit(os.environ["START_GATE"], os.environ["PORT"])
    PORT = int("".join(sys.argv[1:2]) or os.environ.get("OWN_SETTING") or os.environ["PORT"])
    TARGETS: list[str] = []
    host = "0.0.0.0" if "KUBERNETES_SERVICE_HOST" in os.environ else "127.0.0.1"
    Server((host, PORT), Describer).serve_forever()
