"""The hello functions under the servers that their authors would otherwise use."""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from bench import bare_runtime
from bench.languages import NODEJS, PYTHON, Language
from harness.servers import Server, free_port, serving

Peers = Iterator[tuple[str, AbstractContextManager[Server]]]

FLASK_APP = f"""
from flask import Flask

{PYTHON.hello}
app = Flask(__name__)
app.add_url_rule("/", view_func=main)
"""

EXPRESS_APP = """
const [express, port] = JSON.parse(process.argv[1]);
const app = require(express)();
app.get("/", (_, response) => response.send("hello"));
app.listen(port, "127.0.0.1");
"""


def peers(language: Language, folder: Path, connections: int) -> Peers:
    """Each has one process that serves, as the runtime has."""
    return _gunicorns(folder, connections) if language == PYTHON else _express(folder)


def _gunicorns(folder: Path, connections: int) -> Peers:
    (folder / "hello_app.py").write_text(FLASK_APP)
    for kind, threads in (("sync", 1), ("gthread", connections), ("gevent", 1)):
        port = free_port()
        command = [sys.executable, "-m", "gunicorn", "hello_app:app", f"--bind=127.0.0.1:{port}"]
        command += [f"--worker-class={kind}", f"--threads={threads}", "--log-level=error"]
        yield f"gunicorn ({kind})", serving([*command, "--no-control-socket"], port, folder)


def _express(folder: Path) -> Peers:
    port, package = free_port(), bare_runtime.home(NODEJS) / "node_modules" / "express"
    node = bare_runtime.description(NODEJS)["interpreter"]
    command = [node, "--eval", EXPRESS_APP, json.dumps([str(package), port])]
    yield "plain Express", serving(command, port, folder)
