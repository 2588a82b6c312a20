"""Apps on real frameworks, deployed by `troupe deploy` alone, answer as under their own servers.

tests/runtimes compares each runtime with those servers in depth. This adds what lies around it:
finding the app, building it, the sandbox and the router.
"""

import random
import socket
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from websockets import ConnectionClosed
from websockets.sync import client

from harness import apps
from harness.client import connection_to
from harness.framework_index import FrameworkIndex
from harness.waiting import PATIENCE, settles

BYTES = random.Random(0).randbytes(300_000)
JSON = b'{ "spaces" :  "and\\u0020escapes" }\n'
PREFLIGHT = {"Origin": "http://other.test", "Access-Control-Request-Method": "POST"}
# These describe the connection, the server or the call, and not the app's answer.
INCIDENTAL = {
    "connection",
    "date",
    "keep-alive",
    "server",
    "transfer-encoding",
    "x-fission-request-id",
}


@dataclass
class Call:
    method: str
    target: str
    status: int | None = None  # None where frameworks disagree.
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    read: int | None = None  # How much to read of an answer without an end.


CALLS = [
    Call("GET", "/", 200),
    Call("DELETE", "/"),
    Call("GET", "/items/caf%C3%A9%20noir?tag=a%26b&tag=c+d", 200),
    Call("GET", "/items/a%2Fb"),
    Call("GET", "/items/tea/"),
    Call("GET", "/old", 302),
    Call("POST", "/login", 200),
    Call("GET", "/me", 200, {"Cookie": "user=ada; theme=dark"}),
    Call("POST", "/echo", 200, {"Content-Type": "application/octet-stream"}, BYTES),
    Call("POST", "/echo", 200, {"Content-Type": "application/json"}, JSON),
    Call("OPTIONS", "/echo", headers=PREFLIGHT),
    Call("GET", "/healthz", 200),
    Call("HEAD", "/healthz", 200),
    Call("GET", "/missing", 404),
    Call("GET", "/fail", 500),
]
STREAM = Call("GET", "/events", 200, read=len("data: 0\n\ndata: 1\n\n"))


@dataclass
class Site:
    """An app as a client reaches it."""

    url: str
    host: str
    prefix: str = ""
    headers: dict = field(default_factory=dict)

    def ask(self, call):
        headers = {"Host": self.host, **self.headers, **call.headers}
        with closing(connection_to(self.url)) as connection:
            connection.request(call.method, self.prefix + call.target, call.body, headers)
            with connection.getresponse() as answer:
                body = answer.read(call.read)
        return {"status": answer.status, "headers": comparable(answer.headers), "body": body}

    def chat(self):
        address = urlsplit(self.url)
        with (
            socket.create_connection((address.hostname, address.port), PATIENCE) as connection,
            client.connect(f"ws://{self.host}{self.prefix}/chat", sock=connection) as chat,
        ):
            chat.send("h\u00e9llo")
            text = chat.recv(PATIENCE)
            chat.send(BYTES)
            binary = chat.recv(PATIENCE)
            with pytest.raises(ConnectionClosed):
                chat.recv(PATIENCE)
            return text, binary, chat.close_code, chat.close_reason


def comparable(headers):
    fields = {name.lower(): headers.get_all(name) for name in headers}
    if "allow" in fields:  # Frameworks keep methods in sets, whose order differs by process.
        fields["allow"] = sorted(method.strip() for method in headers["Allow"].split(","))
    return {name: values for name, values in fields.items() if name not in INCIDENTAL}


def as_routed(answer):
    """With the headers that docs/routing.md says an answer gains."""
    headers = {"x-content-type-options": ["nosniff"], **answer["headers"]}
    if headers.get("access-control-allow-origin") != ["*"]:
        headers["vary"] = [*headers.get("vary", []), "Origin"]
    return answer | {"headers": headers}


def same_answers(*calls):
    def check(ours, theirs):
        for call in calls:
            answer, line = ours.ask(call), f"{call.method} {ours.prefix}{call.target}"
            assert answer == as_routed(theirs.ask(call)), line
            assert call.status in (None, answer["status"]), line

    return check


def same_chat(ours, theirs):
    assert ours.chat() == theirs.chat() == ("you said h\u00e9llo", BYTES, 4000, "closing time")


def same_lifespan_and_background_task(ours, theirs):
    same_answers(Call("POST", "/orders", 202))(ours, theirs)
    orders = b'["from the start-up","from the background"]'
    settles(lambda: [s.ask(Call("GET", "/orders"))["body"] for s in (ours, theirs)], [orders] * 2)


def case(app, found, *checks, marks=()):
    return pytest.param(app, found, [same_answers(*CALLS), *checks], id=app.name, marks=marks)


CASES = [
    case(
        apps.FASTAPI,
        "Python, asgi main:app",
        same_answers(STREAM, Call("GET", "/docs", 200), Call("GET", "/old/", 307)),
        same_chat,
        same_lifespan_and_background_task,
    ),
    case(
        apps.FLASK,
        "Python, wsgi app:app",
        same_answers(STREAM),
        same_chat,
        marks=pytest.mark.cluster,
    ),
    case(
        apps.DJANGO,
        "Python, wsgi shop.wsgi:application",
        same_answers(STREAM, Call("GET", "/about?a=b", 301)),
        marks=pytest.mark.extended,
    ),
    case(apps.POWERTOOLS, "Python, lambda lambda_function:lambda_handler"),
    case(apps.EXPRESS, "Node.js, node-http server.js", same_answers(STREAM), same_chat),
    case(apps.HONO, "Node.js, fetch src/index.ts", same_answers(STREAM)),
    case(
        apps.GO,
        "Go, server ./server",
        same_answers(STREAM),
        marks=[
            pytest.mark.extended,
            pytest.mark.local("the lab has no Go image"),
            pytest.mark.timeout(600),
        ],
    ),
]


@pytest.fixture
def index(installation):
    with FrameworkIndex(installation.witness_host) as server:
        yield server


@pytest.mark.parametrize(("app", "found", "checks"), CASES)
def test_an_app_answers_as_under_its_own_server(space, index, tmp_path, app, found, checks):
    """First at a host of its own. Then after an edit, which downloads nothing, behind a prefix."""
    folder, host = app.copy_to(tmp_path), f"{space.namespace}.test"

    def deploy(*flags):
        # `space.cli` allows too little time for a first build on a busy machine.
        arguments = "deploy", folder, "--namespace", space.namespace, *flags
        with space.installation.running_cli(*arguments) as command:
            output, _ = command.communicate()
        assert command.returncode == 0, output
        return output

    def compare(prefix, edition):
        ours = Site(space.installation.url, host, prefix)
        settles(lambda: ours.ask(Call("GET", "/"))["body"], edition.encode())
        with app.serving(folder, prefix) as url:
            theirs = Site(url, host, prefix)
            if app.behind_proxy and prefix:
                theirs = Site(url, host, headers={"X-Forwarded-Prefix": prefix})
            for check in checks:
                check(ours, theirs)

    assert deploy("--host", host, *index.builder_flags).startswith(f"shop: {found}")
    assert bool(index.downloads) == (app != apps.GO)
    compare("", apps.FIRST_EDITION)

    index.downloads.clear()
    app.edit(folder, "second edition")
    deploy("--prefix", "/store")

    assert index.downloads == []
    compare("/store", "second edition")
    # Not compared, since @hono/node-server 1.19 fails a HEAD of a plain `c.text()`.
    assert Site(space.installation.url, host, "/store").ask(Call("HEAD", "/"))["status"] == 200
