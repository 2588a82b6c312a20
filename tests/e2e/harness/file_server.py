"""A web server that packages are downloaded from, and that fails as a test tells it to."""

import hashlib
import ssl
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.api import Object
from harness.background import InBackground
from harness.certificates import Identity


def by_url(url: str, content: bytes | None = None) -> Object:
    """An Archive object, with the checksum of `content` if that is given."""
    if content is None:
        return {"type": "url", "url": url}
    checksum = {"type": "sha256", "sum": hashlib.sha256(content).hexdigest()}
    return {"type": "url", "url": url, "checksum": checksum}


@dataclass
class Download:
    target: str
    headers: Message


class FileServer(InBackground):
    """A context in which it answers the targets that it was given, and all others with 404."""

    def __init__(self, host: str, identity: Identity | None = None) -> None:
        self.downloads: list[Download] = []
        self._answers: dict[str, bytes] = {}
        files = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self) -> None:
                # A client that does not trust the certificate hangs up.
                with suppress(OSError):
                    super().handle()

            def do_GET(self) -> None:
                files.downloads.append(Download(self.path, self.headers))
                self.wfile.write(files._answers.get(self.path, _answer(404, b"no such file")))

        self._server = ThreadingHTTPServer((host, 0), Handler)
        if identity:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(identity.certificate, identity.key)
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if identity else 'http'}://{host}:{self._server.server_port}"

    @property
    def targets(self) -> list[str]:
        return [download.target for download in self.downloads]

    def offer(self, target: str, content: bytes) -> str:
        """Returns the URL, as the methods below do."""
        return self.recite(target, _answer(200, content))

    def offer_half(self, target: str, content: bytes) -> str:
        """Announces all of the content, and closes the connection halfway."""
        return self.recite(target, _answer(200, content)[: -len(content) // 2])

    def redirect(self, target: str, location: str, status: int = 302) -> str:
        return self.recite(target, _answer(status, b"moved", f"Location: {location}"))

    def recite(self, target: str, answer: bytes) -> str:
        """Sends exactly these bytes, and closes the connection."""
        self._answers[target] = answer
        return self.url + target


def _answer(status: int, body: bytes, *fields: str) -> bytes:
    head = [f"HTTP/1.1 {status} Test", "Connection: close", f"Content-Length: {len(body)}", *fields]
    return "\r\n".join([*head, "", ""]).encode() + body
