"""A Python package index whose packages a test makes up."""

import hashlib
import io
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.background import InBackground


def package(name, files, version="0.1", metadata=""):
    """The files that installing it gives. `metadata` is more lines for METADATA."""
    about = f"{name}-{version}.dist-info"
    files = {path.replace("ABOUT", about): text for path, text in files.items()} | {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return files | {f"{about}/RECORD": "".join(f"{one},,\n" for one in [*files, f"{about}/RECORD"])}


def wheel(name, files, version="0.1", metadata="", tag="py3-none-any"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, text in package(name, files, version, metadata).items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return {f"{name}-{version}-{tag}.whl": content.getvalue()}


class PythonIndex(InBackground):
    def __init__(self, tls=None):
        self.wheels = {}
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/simple"

    def add(self, name, version, metadata="", files=None, **options):
        self.wheels |= wheel(name, files or {f"{name}.py": ""}, version, metadata, **options)

    def file(self, name, version):
        """A wheel's name and hash."""
        [file] = [file for file in self.wheels if file.startswith(f"{name}-{version}-")]
        return file, f"sha256:{hashlib.sha256(self.wheels[file]).hexdigest()}"

    def page(self, path):
        name = path.rstrip("/").rpartition("/")[2]
        links = [f'<a href="/{one}">{one}</a>' for one in self.wheels if one.startswith(f"{name}-")]
        return self.wheels.get(name) or "".join(links).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.index.requests.append((self.path, self.headers["Authorization"]))
        body = self.server.index.page(self.path)
        self.send_response(200 if body else 404)
        is_wheel = self.path.endswith(".whl")
        self.send_header("Content-Type", "application/zip" if is_wheel else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
