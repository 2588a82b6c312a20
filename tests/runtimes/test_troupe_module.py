"""The `troupe` module, against a stand-in for the node."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from function_listener import HANG_UP, SILENCE, FunctionListener, answer, refusal
from runtime_process import (
    INSTALLED,
    REPOSITORY,
    RuntimeProcess,
    extended_but,
    reserved_port,
    wait_until,
    write_code,
)

CHAIN = {
    "X-Fission-Request-ID": "request-1",
    "traceparent": f"00-{'a' * 32}-{'b' * 16}-01",
    "tracestate": "vendor=1",
    "X-Fission-Invocation-Depth": "3",
}
ID = "0123456789abcdef" * 2
LOCATION = f"/v1/call/mail?troupe-call=POST-{ID}"
STORED = answer(202, {"invocationId": f"asyncinv/{ID}"}, Location=LOCATION)
OPEN = answer(202, {"state": "waiting"})

# These functions carry out the operation that a request describes, and describe its outcome.
PYTHON = """
import operator, os, flask, troupe, troupe.aio

def describe(value):
    if isinstance(value, troupe.Response):
        return {"status": value.status, "headers": dict(value.headers), "text": value.text}
    if isinstance(value, troupe.Entry):
        return {"json": value.json(), "version": value.version}
    return vars(value) if hasattr(value, "location") else value

async def main():
    order = flask.request.get_json()
    module = troupe.aio if order["form"] == "aio" else troupe
    arguments = [
        bytes(a["bytes"]) * a["times"] if a and "times" in a else a for a in order["arguments"]
    ]
    saved = dict(os.environ)
    os.environ.update(order["variables"])
    try:
        if order["name"] in ("done", "result", "cancel"):
            module = module.Receipt(arguments.pop())
        value = operator.attrgetter(order["name"])(module)(*arguments, **order["options"])
        return [describe(await value if order["form"] == "aio" else value)]
    except Exception as error:
        response = describe(getattr(error, "response", None))
        kind, code = type(error).__name__, getattr(error, "code", None)
        return {"kind": kind, "code": code, "message": str(error), "response": response}, 400
    finally:
        os.environ.update(saved)
"""
NODEJS = """
const troupe = require("troupe");

function describe(value = null) {
  if (value?.status) return { status: value.status, headers: value.headers, text: value.text };
  return value?.version ? { json: value.json(), version: value.version } : value;
}

module.exports = async ({ request: { body: order } }) => {
  const values = order.arguments.map((a) =>
    a?.times ? Buffer.alloc(a.bytes.length * a.times, Buffer.from(a.bytes)) : a);
  const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const options = Object.entries(order.options).map(([name, value]) => [camel(name), value]);
  const saved = { ...process.env };
  Object.assign(process.env, order.variables);
  try {
    let owner = order.name.startsWith("state.") ? troupe.state : troupe;
    if (["done", "result", "cancel"].includes(order.name)) owner = new troupe.Receipt(values.pop());
    const value = await owner[order.name.split(".").pop()](...values, Object.fromEntries(options));
    return { status: 200, body: [describe(value)] };
  } catch ({ name: kind, code = null, message, response }) {
    return { status: 400, body: { kind, code, message, response: describe(response) } };
  } finally {
    Object.assign(process.env, saved);
  }
};
"""


class Module:
    def __init__(self, runtime, form):
        self._connection, self._form = runtime.connect(), form

    def _perform(self, name, arguments, options, status):
        variables = options.pop("variables", {})
        order = {"name": name, "arguments": arguments, "options": options, "variables": variables}
        body = json.dumps({"form": self._form, **order})
        reply = self._connection.call("POST", "/", body, {"Content-Type": "application/json"})
        assert reply.status == status, reply.text
        return reply.json

    def __call__(self, name, *arguments, **options):
        return self._perform(name, arguments, options, 200)[0]

    def error(self, name, *arguments, **options):
        return self._perform(name, arguments, options, 400)


def raw(content, times=1):
    return {"bytes": list(content), "times": times}


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with FunctionListener(tmp_path_factory.mktemp("tokens")) as served:
        yield served


@pytest.fixture(scope="module", params=["python", "aio", "nodejs"])
def module(request, listener):
    name, code = ("nodejs", NODEJS) if request.param == "nodejs" else ("python", PYTHON)
    with tempfile.TemporaryDirectory() as folder, reserved_port() as closed:
        proxy = f"http://127.0.0.1:{closed}"
        proxies = {"http_proxy": proxy, "HTTP_PROXY": proxy, "NODE_USE_ENV_PROXY": "1"}
        runtime = RuntimeProcess(name, Path(folder), listener.variables | proxies)
        try:
            yield Module(runtime.load(code), request.param)
        finally:
            runtime.stop()


def test_a_call_has_its_parts_and_gives_the_answer(module, listener):
    latin = {"Content_Type": "text/plain; charset=iso-8859-1"}
    requests = listener.expect(answer(201, b"caf\xe9", X_Name="é", **latin))
    payload = {"é": [1.5, None, 2**70, "12345678901234567890"]}
    headers = {"X-Name": "é", "Authorization": "Basic own", "Content-Length": "1", "Host": "other"}
    where = {"path": "a b/é%2F%", "query": {"q": ["x&y", "é z"], "none": None}}

    response = module("call", "shop:prod", payload, method="put", headers=headers, **where)

    assert (response["status"], response["text"]) == (201, "café")
    assert response["headers"]["x-name"] == "é"
    [(method, target, sent, body, _)] = requests
    assert (method, json.loads(body)) == ("PUT", payload)
    assert target == "/v1/call/shop:prod/a%20b/%C3%A9%2F%25?q=x%26y&q=%C3%A9%20z"
    assert sent.get_all("Authorization") == ["Bearer secret"]
    assert sent["X-Troupe-Authorization"] == "Basic own"
    assert (sent["Content-Type"], sent["X-Name"].encode("latin-1")) == (
        "application/json",
        b"\xc3\xa9",
    )


def test_payloads_go_by_their_type_on_one_connection(module, listener):
    requests = listener.expect()
    module("call", "f", None)
    module("call", "f", raw(b"\0\xff"), method="DELETE")
    module("call", "f", "é")
    module("call", "f", "é", headers={"content-type": "text/csv"})
    module("call", "f", raw(b"large", 600_000))

    assert [(request.headers["Content-Type"], request.body) for request in requests] == [
        (None, b""),
        ("application/octet-stream", b"\0\xff"),
        ("application/json", '"é"'.encode()),
        ("text/csv", "é".encode()),
        ("application/octet-stream", b"large" * 600_000),
    ]
    assert len({request.port for request in requests}) == 1


def test_every_framing_of_an_answer_is_read(module, listener):
    listener.expect(
        b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"2;a=b\r\nin\r\n7\r\n chunks\r\n0\r\nTrailer: 1\r\n\r\n",
        b"HTTP/1.1 204 None\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nto the end",
        answer(Content_Length=9),
    )
    assert [module("call", "f", None)["text"] for _ in range(3)] == ["in chunks", "", "to the end"]
    assert module("call", "f", None, method="HEAD")["text"] == ""


def test_a_failure_says_whose_it_is(module, listener):
    requests = listener.expect(
        answer(404, b"no such\norder"),
        refusal(508, "chain_too_deep"),
        answer(504, {"reason": "function_timeout"}, X_Fission_Component="timeout"),
        refusal(503, "capability_unavailable"),
    )
    errors = [module.error("call", "f", None) for _ in range(4)]

    assert {error["kind"] for error in errors} == {"ResponseError"}
    assert [(error["code"], error["response"]["status"]) for error in errors] == [
        ("function_status", 404),
        ("chain_too_deep", 508),
        ("function_timeout", 504),
        ("capability_unavailable", 503),
    ]
    assert errors[0]["message"] == "call to 'f': the function answered 404: no such order"
    assert errors[1]["message"] == "call to 'f': the cause (508 chain_too_deep)"
    assert len(requests) == 4


def test_what_may_have_arrived_is_not_sent_again(module, listener):
    cut = answer(body=b"half", Content_Length=8, Connection="close")
    requests = listener.expect(HANG_UP, cut, HANG_UP, HANG_UP, answer(), SILENCE)

    for name in ("call", "call", "publish", "state.set"):
        assert module.error(name, "f", [1])["code"] == "answer_lost"
    module("call", "f", None)  # With a connection ready, the short time cannot go on connecting.
    assert module.error("call", "f", None, timeout=0.05)["code"] == "timeout"

    wait_until(lambda: len(requests) >= 6)
    assert module("call", "f", None)["text"] == '"fine"'
    assert len(requests) == 7


def test_a_connection_that_the_node_has_closed_is_replaced(module, listener):
    listener.expect()
    module("call", "f", None)
    listener.hang_up()
    module.error("call", "", None)  # Node's event loop needs a turn to see the close.
    assert module("call", "f", None)["status"] == 200


def test_a_refusal_is_read_before_the_body_is_written(module, listener):
    listener.expect(refusal(413, "too_large"))
    assert module.error("call", "f", raw(b"x", 20_000_000))["code"] == "too_large"


def test_a_send_is_repeated_under_one_key(module, listener):
    requests = listener.expect(HANG_UP, refusal(503, "capability_unavailable"), STORED, STORED)

    receipt = module("send", "mail", {"to": "ada"}, delay=1.5)
    module("send", "mail", None)

    assert receipt == {"id": f"asyncinv/{ID}", "location": LOCATION}
    keys = [request.headers["Idempotency-Key"] for request in requests]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    sent = requests[2].headers
    assert (sent["X-Fission-Invoke-Mode"], sent["X-Troupe-Delay"]) == ("async", "1500ms")


def test_a_send_gives_up_when_waiting_cannot_help(module, listener):
    unavailable = refusal(503, "capability_unavailable", Retry_After=60)
    requests = listener.expect(unavailable, refusal(429, "backlog_full"))

    assert module.error("send", "mail", None)["code"] == "capability_unavailable"
    full = module.error("send", "mail", None, idempotency_key="order-7", delay="30d")

    assert (full["code"], len(requests)) == ("backlog_full", 2)
    sent = requests[1].headers
    assert (sent["Idempotency-Key"], sent["X-Troupe-Delay"]) == ("order-7", "30d")


def test_a_receipt_gives_the_result_and_cancels(module, listener):
    succeeded = answer(202, b"own", X_Troupe_Call_State="succeeded")
    dead = answer(503, X_Troupe_Call_State="dead")
    requests = listener.expect(OPEN, succeeded, dead, OPEN)
    assert module("result", LOCATION)["text"] == "own"
    assert module.error("result", LOCATION)["code"] == "function_status"
    assert module.error("result", LOCATION, timeout=0)["code"] == "timeout"
    assert [request[:2] for request in requests] == [("GET", LOCATION)] * 4

    listener.expect(OPEN, succeeded, dead, refusal(410, "cancelled"), refusal(404, "not_found"))
    assert [module("done", LOCATION) for _ in range(4)] == [False, True, True, True]
    assert module.error("done", LOCATION)["code"] == "not_found"

    requests = listener.expect(answer(), answer(202), refusal(409, "conflict"))
    assert [module("cancel", LOCATION) for _ in range(3)] == ["cancelled", "running", "ended"]
    assert requests[0][:2] == ("DELETE", LOCATION)


def test_publish_counts_the_receivers(module, listener):
    requests = listener.expect(answer(body={"published": True, "receivers": 2}))
    assert module("publish", "orders", "a,b", content_type="text/csv") == 2
    [(_, target, sent, body, _)] = requests
    assert target == "/v1/eventing/topic/publish?topic=orders"
    assert (sent["Content-Type"], body) == ("text/csv", b"a,b")


def test_state_has_versions_and_lists_every_page(module, listener):
    requests = listener.expect(
        answer(204, X_Fission_State_Version=1),
        answer(body={"n": 2**70}, X_Fission_State_Version=1),
        refusal(404, "not_found"),
        refusal(412, "version_conflict"),
        answer(body={"keys": ["a1"], "cursor": "a1"}),
        answer(body={"keys": ["a2"]}),
    )
    assert module("state.set", "a/é", None, ttl=0.0001, if_version=0) == 1
    assert module("state.get", "a") == {"json": {"n": 2**70}, "version": 1}
    assert module("state.get", "b") is None
    assert module.error("state.delete", "a", if_version=7)["kind"] == "VersionConflictError"
    assert module("state.list", "a") == ["a1", "a2"]

    method, target, sent, body, _ = requests[0]
    assert (method, target, body) == ("PUT", "/v1/state/a%2F%C3%A9", b"null")
    scope = [sent[f"X-Fission-State-{name}"] for name in ("Namespace", "Keyspace", "TTL")]
    assert scope == ["shop", "carts", "1ms"]
    assert (sent["Authorization"], sent["If-Match"]) == ("Bearer scoped", "0")
    assert requests[-1].target == "/v1/state?prefix=a&limit=1000&cursor=a1"


def test_a_wrong_argument_sends_nothing(module, listener):
    requests = listener.expect()
    mistakes = [
        ("not the name of a function", ["call", "shop/cart", None], {}),
        ("'..'", ["call", "f", None], {"path": "/%2e%2e/other"}),
        ("query", ["call", "f", None], {"path": "/a?b=1"}),
        ("line break", ["call", "f", None], {"headers": {"X-A": "1\r\nX-B: 2"}}),
        ("GET /", ["call", "f", None], {"method": "GET /"}),
        ("above 0", ["call", "f", None], {"timeout": 0}),
        ("delay", ["call", "f", None], {"delay": 1}),
        ("seconds from 0", ["send", "f", None], {"delay": -1}),
        ("is empty", ["send", "f", None], {"idempotency_key": ""}),
        ("receipt", ["result", f"asyncinv/{ID}"], {}),
        ("a key must be", ["state.get", ""], {}),
        ("integer from 1", ["state.delete", "a"], {"if_version": 0}),
    ]
    for hint, arguments, options in mistakes:
        error = module.error(*arguments, **options)
        assert error["kind"] in ("TypeError", "ValueError")
        assert hint in error["message"]
    assert requests == []


def test_without_a_node_the_error_gives_the_way_out(module, listener):
    def message(name, **variables):
        error = module.error(name, "f", None, variables=variables)
        assert error["code"] == "not_configured"
        return error["message"]

    assert "'troupe dev'" in message("call", TROUPE_URL="")
    assert "no token in /dev/null" in message("send", TROUPE_TOKEN_PATH="/dev/null")
    assert "--state'" in message("state.set", FISSION_STATE_TOKEN_PATH="/absent")
    with reserved_port() as port:
        url = f"http://localhost:{port}"
        error = module.error("call", "f", None, timeout=0.05, variables={"TROUPE_URL": url})
    assert error["code"] == "not_sent"
    assert url in error["message"]


CALL = "from troupe import call\n"
AWAIT = "from troupe.aio import call\n"
IMPORT = 'import { call } from "troupe";\n'
REQUIRE = 'const { call } = require("troupe");\n'
WSGI = "def app(environ, start):\n    start('200 OK', [])\n    return [call('f').body]"
ASGI = """
async def app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": (await call("f")).body})
"""
RELAY = 'async () => ({ status: 200, body: (await call("f")).text })'
FORMATS = {
    "python": ("python", CALL + "def main(): return call('f').text", {}),
    "wsgi": ("python", CALL + WSGI, {"handler": "wsgi"}),
    "asgi": ("python", AWAIT + ASGI, {"handler": "asgi"}),
    "flask-request": (
        "python",
        CALL + "def main(request): return call('f').text",
        {"handler": "flask-request"},
    ),
    "python-lambda": (
        "python",
        CALL + "def handler(event, context): return {'statusCode': 200, 'body': call('f').text}",
        {"handler": "lambda"},
    ),
    "fastapi": ("fastapi", AWAIT + "async def main(_): return (await call('f')).json()", {}),
    "nodejs": ("nodejs", f"{IMPORT}export default {RELAY};", {}),
    "typescript": ("nodejs", f"{IMPORT}export default {RELAY};", {"fileName": "relay.ts"}),
    "fetch": (
        "nodejs",
        IMPORT + 'export default { fetch: async () => new Response((await call("f")).body) };',
        {"handler": "fetch"},
    ),
    "node-http": (
        "nodejs",
        REQUIRE + 'module.exports = async (req, res) => res.end((await call("f")).body);',
        {"handler": "node-http"},
    ),
    "nodejs-lambda": (
        "nodejs",
        REQUIRE
        + 'exports.handler = async () => ({ statusCode: 200, body: (await call("f")).text });',
        {"handler": "lambda"},
    ),
}


@pytest.mark.parametrize("form", extended_but(FORMATS, "python", "fastapi", "nodejs"))
def test_each_format_has_the_module_and_passes_its_calls_chain_on(start, listener, form):
    name, code, fields = FORMATS[form]
    runtime = start(name, **listener.variables).load(code, **fields)
    requests, connection = listener.expect(), runtime.connect()

    assert connection.call(headers=CHAIN).json == "fine"
    assert connection.call(headers={"X-Fission-Request-ID": "2"}).json == "fine"

    assert {name: requests[0].headers[name] for name in CHAIN} == CHAIN
    assert [requests[1].headers[name] for name in CHAIN] == ["2", None, None, None]
    # A kept connection is no unfinished work.
    assert (runtime.terminate(), runtime.log) == (0, "")


def test_awaited_calls_overlap_and_a_cancelled_one_spoils_no_other(start, listener):
    code = """
import asyncio, os, subprocess, sys, troupe.aio

async def main():
    held = asyncio.create_task(troupe.aio.call("held"))
    while not os.path.exists("arrived"):
        await asyncio.sleep(0.005)
    first = await troupe.aio.call("f")
    held.cancel()
    await asyncio.wait([held])
    subprocess.check_call([sys.executable, "-c", "import troupe; troupe.call('child')"])
    return [first.json(), (await troupe.aio.call("f")).json()]
"""
    python = start("python", **listener.variables).load(code)
    requests, connection = listener.expect(SILENCE), python.connect()
    connection.request("GET", "/")
    wait_until(lambda: requests)
    (python.tmp / "arrived").touch()

    assert connection.answer().json == ["fine", "fine"]
    assert requests[2].target == "/v1/call/child"
    assert requests[0].port != requests[1].port == requests[3].port


OWN_PACKAGE = {"node_modules/troupe/index.js": 'exports.own = "own";'}
OWN = {
    "python": (
        "python",
        {"troupe.py": "own = 'own'", "main.py": "import troupe\nmain = lambda: troupe.own"},
        {},
    ),
    "python-app": (
        "python",
        "def app(environ, start):\n    start('200 OK', [])\n"
        "    return [b'own' if __name__ == 'troupe' else b'renamed']",
        {"handler": "wsgi", "fileName": "troupe.py"},
    ),
    "nodejs": (
        "nodejs",
        OWN_PACKAGE
        | {
            "required.cjs": 'module.exports = require("troupe").own;',
            "index.mjs": 'import { own } from "troupe"; import required from "./required.cjs";\n'
            "export default () => ({ status: 200, body: own === required && own });",
        },
        {},
    ),
}


@pytest.mark.parametrize("form", extended_but(OWN, "python", "nodejs"))
def test_a_functions_own_troupe_wins(start, form):
    name, code, fields = OWN[form]
    assert start(name).load(code, **fields).call().text == "own"


TYPED = """
import { call, send, state, ResponseError } from "troupe";
export default async () => {
  const receipt = await send("f", {}, { delay: "1h", idempotencyKey: "a" });
  const version: number | undefined = (await state.get(receipt.id))?.version;
  // @ts-expect-error
  await call("f", version, { delay: 1 }).catch((error) => error instanceof ResponseError);
};
"""


@pytest.mark.extended
def test_a_build_script_finds_the_types_and_leaves_no_copy(builder):
    compiler = f"node {REPOSITORY}/node_modules/typescript/bin/tsc"
    script = f"{compiler} --strict --module node16 --lib es2022 --outDir dist index.ts"
    source = {"package.json": json.dumps({"scripts": {"build": script}}), "index.ts": TYPED}
    build = builder("nodejs").build(source)
    assert build.status == 0
    assert not (build.result / "node_modules/troupe").exists()


def test_a_program_gets_what_the_protocol_needs(start, listener):
    binary = start("binary", **listener.variables)
    write_code(binary.volume, {".troupe-token": "secret", ".fission-state-token": "{}"})
    stored = {"X-Fission-Invocation-Id": f"asyncinv/{ID}", "X-Fission-Invocation-Attempt": "2"}
    sent = CHAIN | stored

    lines = binary.load("env").call(headers=sent).text.splitlines()

    headers = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in sent.items()}
    assert {f"{name}={value}" for name, value in (listener.variables | headers).items()} <= {*lines}


def test_a_server_command_has_the_module_in_python(listener, tmp_path):
    requests = listener.expect()
    command = [INSTALLED / "python/bin/python", "-c", "import troupe; troupe.call('f')"]
    subprocess.run(command, env=listener.variables | {"PYTHONPATH": str(tmp_path)}, check=True)
    assert len(requests) == 1
