"""A Python package index and an npm registry, so that a build needs no network beyond the test's.

It holds one real package for each, which `scripts/setup --dev` pins by hash and downloads once:

    inflection 0.5.1    inflection.pluralize("actor") == "actors"
    left-pad 1.3.0      leftPad("7", 3, "0") === "007"

No runtime ships either. examples/python/plural and examples/nodejs/pad depend on them.

    with PackageIndex(host) as index:
        env = [{"name": name, "value": value} for name, value in index.variables.items()]
        ...  # Build with `env` as the environment's builder.container.env.
        assert "inflection-0.5.1-py2.py3-none-any.whl" in index.downloads

`host` is an address of this machine that the builder can reach. Any other package answers 404.
"""

import base64
import hashlib
import json
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.background import InBackground

FOLDER = Path(__file__).resolve().parents[3] / "build/tools/test-packages"
WHEEL = FOLDER / "inflection-0.5.1-py2.py3-none-any.whl"
TARBALL = FOLDER / "left-pad-1.3.0.tgz"

_Pages = dict[str, tuple[str, bytes]]  # A path's content type and body.


class PackageIndex(InBackground):
    def __init__(self, host: str = "127.0.0.1", npm_token: str | None = None) -> None:
        """With `npm_token`, the registry answers 401 to a request that does not bear it."""
        assert WHEEL.is_file(), "run scripts/setup --dev"
        self.downloads: list[str] = []  # The names of the package files sent, in order.
        self._host = host
        self._npm_token = npm_token
        self._server = _Server((host, 0), _Handler)
        self._server.index = self
        self.address = f"{host}:{self._server.server_port}"
        self.url = f"http://{self.address}"
        self._python_pages, self._npm_pages = _python_pages(), _npm_pages(self.url)

    @property
    def variables(self) -> dict[str, str]:
        """What sends pip and npm here, and nowhere else."""
        return {
            "PIP_INDEX_URL": f"{self.url}/simple/",
            "PIP_TRUSTED_HOST": self._host,
            "PIP_RETRIES": "0",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "NPM_CONFIG_REGISTRY": f"{self.url}/",
            "NPM_CONFIG_FETCH_RETRIES": "0",
            "NPM_CONFIG_AUDIT": "false",
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        }

    def answer(self, path: str, authorization: str | None) -> tuple[int, str, bytes]:
        is_let_in = self._npm_token is None or authorization == f"Bearer {self._npm_token}"
        if path in self._npm_pages and not is_let_in:
            return 401, "application/json", b'{"error": "a token is needed"}'
        page = self._python_pages.get(path) or self._npm_pages.get(path)
        if page is None:
            return 404, "application/json", b'{"error": "not found"}'
        return 200, *page


def _python_pages() -> _Pages:
    wheel, path = WHEEL.read_bytes(), f"/files/{WHEEL.name}"

    def listing(target: str, text: str) -> tuple[str, bytes]:
        return "text/html", f'<!DOCTYPE html><a href="{target}">{text}</a>'.encode()

    digest = hashlib.sha256(wheel).hexdigest()
    return {
        "/simple/": listing("inflection/", "inflection"),
        "/simple/inflection/": listing(f"{path}#sha256={digest}", WHEEL.name),
        path: ("application/octet-stream", wheel),
    }


def _npm_pages(url: str) -> _Pages:
    tarball, path = TARBALL.read_bytes(), f"/left-pad/-/{TARBALL.name}"
    with tarfile.open(TARBALL) as archive:
        member = archive.extractfile("package/package.json")
        assert member is not None
        manifest = json.load(member)
    digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    manifest["dist"] = {"tarball": url + path, "integrity": f"sha512-{digest}"}
    version = manifest["version"]
    listing = {
        "name": "left-pad",
        "dist-tags": {"latest": version},
        "versions": {version: manifest},
    }
    return {
        "/left-pad": ("application/json", json.dumps(listing).encode()),
        path: ("application/octet-stream", tarball),
    }


class _Server(ThreadingHTTPServer):
    index: PackageIndex


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        self.wfile.write(self._send_head())

    def do_HEAD(self) -> None:
        self._send_head()

    def _send_head(self) -> bytes:
        """Returns the body."""
        index = self.server.index
        status, kind, body = index.answer(self.path, self.headers["Authorization"])
        if status == 200 and self.command == "GET" and self.path.endswith((".whl", ".tgz")):
            index.downloads.append(self.path.rpartition("/")[2])
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_: object, **__: object) -> None:
        pass
