"""The apps in tests/apps, and how each runs without Troupe."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.binary import REPOSITORY
from harness.servers import reserved_port, serving

FIRST_EDITION = "first edition"


@dataclass(frozen=True)
class App:
    name: str
    # The file that says FIRST_EDITION.
    home: str
    # A shell line that serves it on $HOST and $PORT, mounted at $PREFIX, which may be empty.
    own_server: str
    # Whether that server expects a proxy to have taken the prefix off the path.
    behind_proxy: bool = False
    # A command that compiles what `own_server` runs.
    own_build: tuple[str, ...] = ()

    def copy_to(self, parent: Path) -> Path:
        """Its own server finds npm packages above the copy, where a deploy does not look."""
        folder = parent / "shop"
        shutil.copytree(REPOSITORY / "tests/apps" / self.name, folder)
        (parent / "node_modules").symlink_to(REPOSITORY / "node_modules")
        return folder

    def edit(self, folder: Path, edition: str) -> None:
        """Makes the copy in `folder` answer `/` with these words."""
        original = (REPOSITORY / "tests/apps" / self.name / self.home).read_text()
        (folder / self.home).write_text(original.replace(FIRST_EDITION, edition))

    def serving(self, folder: Path, prefix: str) -> AbstractContextManager[str]:
        """Builds apart, since a first build may take longer than a server is given to listen."""
        if self.own_build:
            subprocess.run(self.own_build, cwd=folder, check=True)
        return serving_by(self.own_server, folder, prefix)


@contextmanager
def serving_by(line: str, folder: Path, prefix: str = "") -> Iterator[str]:
    """Runs a shell line such as `App.own_server` with the repository's tools, and gives its URL."""
    tools = [Path(sys.executable).parent, REPOSITORY / "node_modules/.bin", os.environ["PATH"]]
    with reserved_port() as port:
        variables = {
            "HOST": "127.0.0.1",
            "PORT": str(port),
            "PREFIX": prefix,
            "PATH": os.pathsep.join(map(str, tools)),
            # Bytecode would hide an edit that keeps a file's size and second.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        with serving(["sh", "-c", line], port, folder, variables) as server:
            yield server.url


_GUNICORN = (
    "SCRIPT_NAME=$PREFIX exec python -m gunicorn --bind $HOST:$PORT --threads 4"
    " --no-control-socket --graceful-timeout 0"
)
_UVICORN = 'exec python -m uvicorn main:app --host $HOST --port $PORT --root-path "$PREFIX"'

_EXPRESS = """exec node --eval '
const server = require("./server");
const [app] = server.listeners("request");
const { PREFIX } = process.env;
if (PREFIX) server.off("request", app).on("request", require("express")().use(PREFIX, app));
'"""

_HONO = """esbuild src/index.ts --bundle --packages=external --format=esm --outfile=../app.mjs &&
exec node --input-type=module --eval '
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import app from "../app.mjs";
const { HOST, PORT, PREFIX } = process.env;
const { fetch } = PREFIX ? new Hono().mount(PREFIX, app.fetch) : app;
serve({ fetch, hostname: HOST, port: Number(PORT) });
'"""

_GATEWAY = f'exec python "{Path(__file__).with_name("api_gateway.py")}"'

FASTAPI = App("fastapi", "main.py", _UVICORN, behind_proxy=True)
FLASK = App("flask", "app.py", f"{_GUNICORN} app:app")
DJANGO = App("django", "shop/views.py", f"{_GUNICORN} shop.wsgi")
POWERTOOLS = App("powertools", "lambda_function.py", _GATEWAY, behind_proxy=True)
EXPRESS = App("express", "server.js", _EXPRESS)
HONO = App("hono", "src/index.ts", _HONO)
GO = App(
    "go",
    "main.go",
    "exec ../server",
    behind_proxy=True,
    own_build=("go", "build", "-o", "../server"),
)
