"""A custom command that notes when each timer's call arrives, and lists the calls on a GET."""

import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CALLS: list[tuple[str, str, float]] = []


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def parse_request(self) -> bool:
        self.arrived = time.time()
        return super().parse_request()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if timer := self.headers["X-Fission-Timer-Name"]:
            CALLS.append((timer, self.headers["X-Troupe-Scheduled-Time"], self.arrived))
        self.answer(b"")

    def do_GET(self) -> None:
        self.answer(json.dumps(CALLS).encode())

    def answer(self, body: bytes) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


if __name__ == "__main__":
    Server(("127.0.0.1", int(os.environ["PORT"])), Recorder).serve_forever()
