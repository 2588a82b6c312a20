"""The program of a `server` function: a web server that describes what it was given.

It listens on the address in its arguments, or else on every interface at $PORT. A call's `write`
names a file to which its `text` is added, and SIGTERM adds `ended` to the file in $FAREWELL.
After a call with `open`, `device` describes a second port.
"""

import json
import os
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


def add_to(path: str, text: str) -> str:
    with Path(path).open("a") as file:
        file.write(text)
    return Path(path).read_text()


class Describer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if "open" in query and not LATER:
            LATER.append(socket.create_server(("0.0.0.0", 0)))
        device = [SERVER.socket, *LATER][-1].getsockopt(
            socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16
        )
        account = {
            "worker": WORKER,
            "target": self.path,
            "headers": self.headers.items(),
            "files": sorted(os.listdir()),
            "environment": dict(os.environ),
            "device": device.rstrip(b"\0").decode(),
            "written": add_to(query["write"], query.get("text", "")) if "write" in query else None,
        }
        body = json.dumps(account).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


def end(*_: object) -> None:
    if "FAREWELL" in os.environ:
        add_to(os.environ["FAREWELL"], "ended")
    os._exit(0)


if __name__ == "__main__":
    LATER: list[socket.socket] = []
    WORKER = os.urandom(8).hex()
    signal.signal(signal.SIGTERM, end)
    host, port = sys.argv[1:] or ("0.0.0.0", os.environ["PORT"])
    ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    SERVER = ThreadingHTTPServer((host, int(port)), Describer)
    SERVER.serve_forever()
