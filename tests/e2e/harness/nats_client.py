"""As much of the NATS protocol as tests need. It sends any bytes, and a great many at once."""

import json
import secrets
import socket
import ssl
from collections.abc import Mapping

from harness.api import Object
from harness.broker import Headers, Record
from harness.waiting import PATIENCE


class NatsClient:
    def __init__(
        self, host: str, port: int, login: Mapping[str, str], tls: ssl.SSLContext | None
    ) -> None:
        self._socket = socket.create_connection((host, port), PATIENCE)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The server greets in the clear.
        with self._socket.makefile("rb") as greeting:
            greeting.readline()
        if tls:
            self._socket = tls.wrap_socket(self._socket)
        self._incoming = self._socket.makefile("rb")
        self.inbox = f"_INBOX.{secrets.token_hex(8)}"
        options = {"verbose": False, "headers": True, "no_responders": True, **login}
        self.send(f"CONNECT {json.dumps(options)}\r\nSUB {self.inbox} 1\r\n".encode())

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def send(self, frames: bytes) -> None:
        self._socket.sendall(frames)

    def receive(self) -> tuple[Record, str]:
        """The next message to the inbox, and the subject for a reply to it, if any."""
        while (line := self._incoming.readline()) == b"PING\r\n" or line.startswith(b"INFO"):
            self.send(b"PONG\r\n")
        assert line.startswith((b"MSG", b"HMSG")), f"the server said {line!r}"
        verb, _, _, *rest = line.decode().split()
        content = self._incoming.read(int(rest.pop()) + 2)[:-2]
        head_size = int(rest.pop()) if verb == "HMSG" else 0
        return record(content[:head_size], content[head_size:]), "".join(rest)

    def pull(self, stream: str, consumer: str) -> tuple[Record, str]:
        self.send(frame(f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}", b"1", reply=self.inbox))
        return self.receive()

    def acknowledge(self, receipt: str) -> None:
        self.send(frame(receipt, b"+ACK"))

    def request(self, subject: str, document: Object | None = None) -> Object:
        body = b"" if document is None else json.dumps(document).encode()
        self.send(frame(subject, body, reply=self.inbox))
        return self.answer()

    def answer(self) -> Object:
        body = self.receive()[0].body
        return dict(json.loads(body)) if body else {"error": "nobody answers on that subject"}


def frame(subject: str, body: bytes, headers: Headers = (), reply: str = "") -> bytes:
    address = f"{subject} {reply}".encode()
    if not headers:
        return b"PUB %b %d\r\n%b\r\n" % (address, len(body), body)
    fields = b"".join(b"%b: %b\r\n" % (name.encode(), value) for name, value in headers)
    head = b"NATS/1.0\r\n%b\r\n" % fields
    return b"HPUB %b %d %d\r\n%b%b\r\n" % (address, len(head), len(head + body), head, body)


def record(head: bytes, body: bytes) -> Record:
    fields = (line.partition(b":") for line in head.split(b"\r\n")[1:] if line)
    return Record(body, [(name.decode(), value.strip()) for name, _, value in fields])
