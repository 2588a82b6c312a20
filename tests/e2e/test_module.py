"""The `troupe` module and the manual's use of curl, in real workers of a real node.

tests/runtimes covers the module in depth, against a stand-in. This shows that the node agrees.
"""

import json
import re

import pytest

from harness import resources
from harness.binary import REPOSITORY
from harness.queues import queue_trigger
from harness.waiting import eventually

pytestmark = pytest.mark.local("the shared cluster has no ledger")

REQUEST_ID = {"X-Fission-Request-ID": "order-7"}
TRACE_ID = "ab" * 16

# It answers with what it got, and keeps the account of a stored call in its state.
ECHO = """
from flask import request
from troupe import state

def main():
    if "recall" in request.args:
        entry = state.get("last")
        return [entry and entry.json()]
    account = {"target": request.full_path, "body": request.get_json(silent=True)}
    account["headers"] = {name.lower(): value for name, value in request.headers}
    if "X-Fission-Invocation-Id" in request.headers:
        state.set("last", account)
    return account, int(request.args.get("status", 200))
"""
PYTHON = """
import troupe.aio
from troupe import Receipt, TroupeError, call, publish, send, state

at_import = call("echo").status

def code_of(operation):
    try:
        operation()
    except TroupeError as error:
        return error.code

async def main():
    own = {"Authorization": "Basic own"}
    direct = await troupe.aio.call("echo", {"n": 1}, path="/a b", query={"q": "é"}, headers=own)
    first, again = (send("echo", {"n": 2}, idempotency_key="once") for _ in range(2))
    stored = Receipt(first.location).result().json()
    late = send("echo", delay=3600, query={"q": 1})
    version = state.set("a/é", [1], ttl=60, if_version=0)
    entry = state.get("a/é")
    codes = [
        code_of(lambda: call("echo", query={"status": 418})),
        code_of(lambda: call("absent")),
        code_of(lambda: send("echo", bytes(17 << 20))),
        code_of(lambda: send("echo", query={"status": 400}).result()),
        code_of(lambda: state.set("a/é", 2, if_version=version + 1)),
    ]
    keys = state.list("a/")
    state.delete("a/é", if_version=version)
    return {
        "atImport": at_import,
        "direct": direct.json(),
        "stored": stored,
        "ids": [first.id, again.id],
        "cancelling": [
            late.done(), late.cancel(), late.done(), code_of(late.result), first.cancel()
        ],
        "state": [entry.json(), entry.version == version, keys, state.list()],
        "codes": codes,
        "receivers": publish("orders", {"n": 3}),
    }
"""
NODEJS = """
import { Receipt, call, publish, send, state } from "troupe";

const atImport = (await call("echo")).status;
const codeOf = (promise) => promise.then(() => null, (error) => error.code);

export default async () => {
  const headers = { Authorization: "Basic own" };
  const direct = await call("echo", { n: 1 }, { path: "/a b", query: { q: "é" }, headers });
  const once = () => send("echo", { n: 2 }, { idempotencyKey: "once" });
  const [first, again] = await Promise.all([once(), once()]);
  const stored = (await new Receipt(first.location).result()).json();
  const late = await send("echo", null, { delay: 3600, query: { q: 1 } });
  const version = await state.set("a/é", [1], { ttl: 60, ifVersion: 0 });
  const entry = await state.get("a/é");
  const codes = [
    await codeOf(call("echo", null, { query: { status: 418 } })),
    await codeOf(call("absent")),
    await codeOf(send("echo", Buffer.alloc(17 << 20))),
    await codeOf((await send("echo", null, { query: { status: 400 } })).result()),
    await codeOf(state.set("a/é", 2, { ifVersion: version + 1 })),
  ];
  const keys = await state.list("a/");
  await state.delete("a/é", { ifVersion: version });
  const body = {
    atImport,
    direct: direct.json(),
    stored,
    ids: [first.id, again.id],
    cancelling: [await late.done(), await late.cancel(), await late.done(),
      await codeOf(late.result()), await first.cancel()],
    state: [entry.json(), entry.version === version, keys, await state.list()],
    codes,
    receivers: await publish("orders", { n: 3 }),
  };
  return { status: 200, body };
};
"""
LOOP = """
const { call } = require("troupe");
module.exports = async ({ request }) => {
  const depth = request.headers["x-fission-invocation-depth"];
  const last = (error) => ({ depth, code: error.code });
  return { status: 200, body: await call("hello").then((answer) => answer.json(), last) };
};
"""
SERVER = """
import os, troupe
from wsgiref.simple_server import make_server

def app(environ, start):
    start("200 OK", [])
    return [troupe.call("echo").body]

make_server(os.environ["HOST"], int(os.environ["PORT"]), app).serve_forever()
"""


@pytest.fixture
def echo(space):
    return space.deploy("echo", ECHO, "python", state={})


def stored_call_with(body, echo):
    def probe():
        [account] = echo.call(recall=1).ok().json()
        return account if account and account["body"] == body else None

    return eventually(probe, "the stored call")


@pytest.mark.parametrize(
    ("env", "code"), [("python", PYTHON), ("nodejs", NODEJS)], ids=["py", "js"]
)
def test_a_function_calls_sends_publishes_and_keeps_state(space, echo, env, code):
    topic = {"messageQueueType": "statestore", "mqtkind": "fission", "topic": "orders"}
    triggers = space.installation.objects.collection("messagequeuetriggers", space.namespace)
    triggers.create(queue_trigger("orders", "echo", **topic))
    space.deploy("hello", code, env, state={})

    trace = {"traceparent": f"00-{TRACE_ID}-{'cd' * 8}-01"}
    report = space.get("/fn/hello", REQUEST_ID | trace).ok().json()

    direct, stored = report.pop("direct"), report.pop("stored")
    assert (direct["target"], direct["body"]) == ("/a b?q=%C3%A9", {"n": 1})
    assert direct["headers"]["authorization"] == "Basic own"
    assert stored["body"] == {"n": 2}
    assert report.pop("ids") == [stored["headers"]["x-fission-invocation-id"]] * 2
    for headers in (direct["headers"], stored["headers"]):
        assert headers["x-troupe-auth-subject"] == "hello"
        assert headers["x-fission-request-id"] == "order-7"
        assert headers["x-fission-invocation-depth"] == "1"
        assert TRACE_ID in headers["traceparent"]
    assert report == {
        "atImport": 200,
        "cancelling": [False, "cancelled", True, "cancelled", "ended"],
        "state": [[1], True, ["a/é"], []],
        "codes": [
            "function_status",
            "not_found",
            "too_large",
            "function_status",
            "version_conflict",
        ],
        "receivers": 1,
    }
    stored_call_with({"n": 3}, echo)


def test_a_function_that_calls_itself_is_stopped(space):
    loop = space.deploy("hello", LOOP, "nodejs", requestsPerPod=40)

    assert loop.call().ok().json() == {"depth": "32", "code": "chain_too_deep"}


def test_a_python_server_has_the_module(space, echo):
    code = resources.zipped({"server.py": SERVER})
    server = space.deploy("hello", code, "python", handler="server", run="python server.py")

    assert server.call().ok().json()["headers"]["x-troupe-auth-subject"] == "hello"


def test_the_manuals_shell_function_sends(space, echo):
    [script] = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/module.md").read_text(), re.S)
    space.deploy("hello", script.replace("mailer", "echo").replace("90s", "1ms"), "binary")

    body = json.dumps({"n": 4}).encode()
    answer = space.installation.request("POST", space.path("/fn/hello"), body, REQUEST_ID).ok()

    headers = stored_call_with({"n": 4}, echo)["headers"]
    assert headers["x-fission-invocation-id"] == answer.json()["invocationId"]
    assert headers["x-fission-request-id"] == "order-7"
