"""Stand-ins on loopback for the servers of a Fission that is being left."""

import hashlib
import hmac
import json
import time
from collections.abc import Mapping
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from uuid import uuid4

from harness.api import Object
from harness.background import InBackground

Answer = tuple[int, bytes]

# The arrays of the legacy dumps, and where a controller serves each below its version.
PATHS = {
    "packages": "packages",
    "functions": "functions",
    "environments": "environments",
    "httptriggers": "triggers/http",
    "timetriggers": "triggers/time",
    "mqtriggers": "triggers/messagequeue",
    "watches": "watches",
}
_NOT_FOUND = 404, b"404 page not found\n"


class _Server(InBackground, ThreadingHTTPServer):
    """Serves within a `with` block. It knows only GET, since a dump must change nothing."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._server = self
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.archives: dict[str, bytes] = {}

    def store(self, content: bytes) -> Object:
        """Returns an Archive object with an id such as Fission's storage gives."""
        archive_id = f"/fission/fission-functions/{uuid4()}"
        self.archives[archive_id] = content
        return {
            "type": "url",
            "url": f"{self.url}/v1/archive?{urlencode({'id': archive_id})}",
            "checksum": {"type": "sha256", "sum": hashlib.sha256(content).hexdigest()},
        }

    def archive(self, query: Mapping[str, str]) -> Answer:
        content = self.archives.get(query.get("id", ""))
        return _NOT_FOUND if content is None else (200, content)

    def answer(self, target: str, headers: Message) -> Answer:
        raise NotImplementedError


class ControllerV1(_Server):
    """Of several functions with one name in `state`, the first is the current revision."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__()
        self._state = state

    def answer(self, target: str, headers: Message) -> Answer:
        path, query = _split(target)
        if path == "/v1/functions":
            current = {f["metadata"]["name"]: f for f in reversed(self._state["functions"])}
            # Code comes only with a single function.
            return _json([{**function, "code": ""} for function in current.values()])
        for function in self._state["functions"]:
            name, uid = function["metadata"]["name"], function["metadata"]["uid"]
            if path == f"/v1/functions/{name}" and query.get("uid", uid) == uid:
                return _json(function)
        for array, tail in PATHS.items():
            if path == f"/v1/{tail}" and array != "packages":
                return _json(self._state.get(array, []))
        return _NOT_FOUND


class ControllerV2(_Server):
    """Its archives are behind the proxy only, as the storage's own address is inside a cluster."""

    def __init__(self) -> None:
        super().__init__()
        self.state: dict[str, list[Object]] = {}

    def answer(self, target: str, headers: Message) -> Answer:
        path, query = _split(target)
        if path == "/proxy/storage/v1/archive":
            return self.archive(query)
        for array, tail in {**PATHS, "canaryconfigs": "canaryconfigs"}.items():
            if path == f"/v2/{tail}":
                only = query.get("namespace") or ("default" if array == "canaryconfigs" else "")
                items = self.state.get(array, [])
                return _json([i for i in items if only in ("", i["metadata"]["namespace"])])
        return _NOT_FOUND


class Storage(_Server):
    """Refuses a request that is not signed with a key derived from `secret`."""

    def __init__(self, secret: str) -> None:
        super().__init__()
        self._secret = secret

    def answer(self, target: str, headers: Message) -> Answer:
        moment = int(headers.get("X-Fission-Auth-Timestamp", 0))
        signed = "\n".join(["GET", target, hashlib.sha256().hexdigest(), str(moment // 60 * 60)])
        key = self._key(headers.get("X-Fission-Auth-Namespace", ""))
        signature = hmac.digest(key, signed.encode(), "sha256").hex()
        if headers["X-Fission-Auth-Signature"] != signature or abs(time.time() - moment) > 60:
            return 401, b""
        path, query = _split(target)
        return self.archive(query) if path == "/v1/archive" else _NOT_FOUND

    def _key(self, namespace: str) -> bytes:
        """HKDF-SHA256 with no salt, of which one block is needed."""
        info = "fission-internal-v1:storagesvc" + (f":{namespace}" if namespace else "")
        extracted = hmac.digest(bytes(32), self._secret.encode(), "sha256")
        return hmac.digest(extracted, info.encode() + b"\x01", "sha256")


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        status, body = self.server.answer(self.path, self.headers)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keeps the requests out of a failed test's report."""


def _split(target: str) -> tuple[str, dict[str, str]]:
    parts = urlsplit(target)
    return unquote(parts.path), dict(parse_qsl(parts.query))


def _json(document: object) -> Answer:
    return 200, json.dumps(document).encode()
