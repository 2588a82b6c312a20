"""Keyed functions in the Node.js runtime, against a stand-in for the node."""

import http.client
import subprocess
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from function_listener import FunctionListener, answer, refusal
from nodejs_apps import load
from nodejs_turns import changes_of, turn, values_set
from runtime_process import INSTALLED, PATIENCE_SECONDS, REPOSITORY, Answer, write_code

MODULE = INSTALLED / "nodejs/node_modules/troupe"
COUNT = """
async function count() {
  const n = (await actor.state.get("n", 0)) + 1;
  actor.state.set("n", n);
  if (n > 9) throw new Error("too many");
  return `${actor.key} ${n}`;
}
"""
IMPORT, REQUIRE = 'import { actor } from "troupe";', 'const { actor } = require("troupe");'
FORMATS = {
    "fission": (
        "",
        REQUIRE + "module.exports = async () => ({ status: 200, body: await count() });"
        "module.exports.alarm = count;",
    ),
    "fetch": (
        "fetch",
        IMPORT + "export default { fetch: async () => new Response(await count()), count,"
        " alarm() { return this.count(); } };",
    ),
    "express": (
        "node-http",
        IMPORT + 'import express from "express"; export { count as alarm };'
        "export default express().use(express.json(), async (_, res) => res.send(await count()));",
    ),
    "server": (
        "node-http",
        REQUIRE + 'require("http").createServer((req, res) => req.resume().on("end", () =>'
        " count().then((text) => res.end(text), (error) => {"
        " console.error(error); res.writeHead(500).end(); }))).listen(8080);"
        "exports.alarm = count;",
    ),
    "lambda": (
        "lambda",
        IMPORT + "export const lone = async () => ({ statusCode: 200, body: await count() });"
        "export const alarm = count;",
    ),
}
# Runs the request's body as a function of the module's exports.
EVALUATOR = """
const troupe = require("troupe");
module.exports = async ({ request, response }) => {
  const run = eval(`async ({ ${Object.keys(troupe)} }) => { ${request.body} }`);
  const result = await run(troupe).catch(({ code, message }) => ({ code, message }));
  return response.headersSent ? response : { status: 200, body: [result] };
};
"""


@pytest.fixture
def listener(tmp_path):
    with FunctionListener(tmp_path) as served:
        yield served


@pytest.fixture
def evaluate(start, listener):
    runtime = start("nodejs", **listener.variables).load(EVALUATOR)
    connection, text = runtime.connect(), {"Content-Type": "text/plain"}
    return lambda code, headers: connection.call("POST", "/", code.encode(), headers | text)


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_has_turns_and_alarms(nodejs, form):
    handler, code = FORMATS[form]
    connection = load(nodejs, code + COUNT, handler, fileName="counter.js")

    def call(kind, count):
        headers = turn(kind, {"n": count}) | {"Content-Type": "application/json"}
        return connection.call("POST", "/", "{}" if kind == "call" else None, headers)

    counted, rung = call("call", 4), call("alarm", 1)
    assert (counted.text, changes_of(counted)) == ("k é 5", {"set": {"n": "5"}})
    assert (rung.status, changes_of(rung)) == (204, {"set": {"n": "2"}})
    for failed in (call("call", 9), call("alarm", 9)):
        assert (failed.status, changes_of(failed)) == (500, {})
        assert unquote(failed.headers["X-Troupe-Cause"]) == "counter.js:5: Error: too many"
    # The worker remembers nothing of a key.
    assert call("call", 0).text == "k é 1"


def test_an_alarm_without_a_function_says_so(evaluate):
    rung = evaluate("", turn("alarm"))
    assert rung.status == 500
    assert "the function has no alarm()" in unquote(rung.headers["X-Troupe-Cause"])
    assert evaluate("", {"X-Troupe-Turn": "nonsense"}).status == 400


def test_the_changes_have_each_part(evaluate, listener):
    code = """
    actor.state.set("dropped", 1); actor.state.clear(); actor.state.delete("old");
    actor.state.set("é", 2n ** 64n); actor.expireIn("1d");
    const before = actor.alarm; actor.setAlarm(new Date(5000));
    const headers = { Authorization: "secret", "X-Name": "é" };
    await send("mailer:live", [1], { key: "é/1", delay: 1.5, idempotencyKey: "é", headers });
    await send("f", undefined, { method: "get", path: "a b", query: { c: 1 } });
    await publish("orders", "text", { contentType: "text/plain" });
    await signal("order", "7", "paid", { n: 1 });
    return before;
    """
    reply = evaluate(code, turn(alarm=1000))
    mail = {"function": "mailer:live", "key": "é/1", "method": "POST", "path": "/", "body": "WzFd"}
    mail |= {"headers": {"content-type": "application/json", "x-name": "é"}}
    assert reply.json == ["1970-01-01T00:00:01.000Z"]
    assert changes_of(reply) == {
        "clear": True,
        "delete": ["old"],
        "set": {"é": str(2**64)},
        "alarm": 5000,
        "expireIn": 86_400_000,
        "send": [
            mail | {"delay": 1500, "idempotencyKey": "é"},
            {"function": "f", "method": "GET", "path": "/a%20b?c=1", "headers": {}, "body": ""},
        ],
        "publish": [{"topic": "orders", "contentType": "text/plain", "body": "dGV4dA=="}],
        "signal": [{"function": "order", "id": "7", "name": "paid", "value": '{"n":1}'}],
    }
    assert changes_of(evaluate("actor.cancelAlarm()", turn())) == {"alarm": None}
    assert "X-Troupe-Changes" not in evaluate("actor.state.get('n')", turn()).headers
    assert listener.received == []


def test_the_protocols_headers_are_not_the_functions(evaluate):
    headers = turn(fields={"secret": 1})
    echo = evaluate("return [request.headers, request.rawHeaders]", headers)
    assert headers["X-Troupe-Turn"] not in echo.text

    passed_on = 'response.set("x-troupe-changes", btoa(`{"clear":true}`));'
    assert changes_of(evaluate(passed_on, turn())) == {}
    assert changes_of(evaluate(passed_on + "actor.expireIn(0)", turn())) == {"expireIn": 0}


def test_a_turn_ends_with_its_head(evaluate):
    code = """
    actor.state.set("early", 1);
    response.write("[");
    const late = [async () => actor.state.set("late", 1), () => send("f")];
    const codes = await Promise.all(late.map((use) => use().catch((error) => `"${error.code}"`)));
    response.end(`${codes}]`);
    """
    reply = evaluate(code, turn())
    assert (reply.json, values_set(changes_of(reply))) == (["turn_ended"] * 2, {"early": 1})


def test_large_state_is_read_as_far_as_it_is_touched(evaluate, listener):
    code = """
    state = actor.state;
    const reads = [state.get("a b"), state.get("a b")];
    state.set("a b", "new"); state.delete("p9"); state.set("p0", 0);
    return [await Promise.all(reads), await state.get("a b"), await state.get("absent", 0),
      await state.keys("p"), await state.get("stale").catch((error) => error.code)];
    """
    requests = listener.expect(
        answer(body={"fields": {"a b": '"old"'}}),
        answer(body={"fields": {}}),
        answer(body={"fields": {"p1": "", "p10": ""}, "more": True, "last": "p10"}),
        answer(body={"fields": {"p9": ""}, "more": False}),
        refusal(409, "conflict"),
    )
    reply = evaluate(code, turn(complete=False))
    assert reply.json == [[["old", "old"], "new", 0, ["p0", "p1", "p10"], "conflict"]]
    assert requests[0].target == "/v1/turn/fields?key=k%20%C3%A9&version=7&name=a%20b"
    page = {"key": ["k é"], "version": ["7"], "prefix": ["p"], "values": ["false"]}
    pages = [parse_qs(urlsplit(request.target).query) for request in requests[2:4]]
    assert pages == [page, page | {"after": ["p10"]}]


def test_the_largest_heads_pass(evaluate, monkeypatch):
    monkeypatch.setattr(http.client, "_MAXLINE", 8 * 2**20)
    code = """
    const text = (await actor.state.get("text")).repeat(87);
    for (const name of "abcd") actor.state.set(name, text);
    """
    reply = evaluate(code, turn(fields={"text": "x" * 12_000}))
    assert values_set(changes_of(reply)) == dict.fromkeys("abcd", "x" * 12_000 * 87)


def test_keys_signals_and_the_chain_reach_the_node(evaluate, listener):
    code = """
    await call("f", 1, { key: "é/1" });
    await call("f", 2, { key: "a", idempotencyKey: "once" });
    const unsure = await call("f", 3, { key: "a" }).catch((error) => error.code);
    await signal("order", "é", "paid", "yes");
    return [unsure, (await send("order", 4, { key: "7" })).runId];
    """
    down = refusal(503, "capability_unavailable")
    stored = answer(202, {"runId": "7"}, Location=f"/v1/call/order?troupe-call=POST-{'0' * 32}")
    conflict = refusal(503, "turn_conflict")
    requests = listener.expect(conflict, answer(), down, answer(), down, answer(204), stored)

    reply = evaluate(code, {"X-Troupe-Chain": "opaque"})

    assert reply.json == [["capability_unavailable", "7"]]
    assert b" ".join(request.body for request in requests) == b'1 1 2 2 3 "yes" 4'
    assert {request.headers["X-Troupe-Chain"] for request in requests} == {"opaque"}
    assert requests[0].headers["X-Troupe-Key"] == "%C3%A9%2F1"
    assert requests[5].target == "/v1/runs/signal?function=order&id=%C3%A9&signal=paid"


def test_a_plain_function_loads_no_code_for_turns(evaluate):
    code = (
        "return Object.keys(require.cache).filter((file) => /\\/(turns?|workflow)\\b/.test(file))"
    )
    assert evaluate(code, {}).json == [[]]
    assert evaluate(code, turn()).json != [[]]


def test_a_server_gets_turns_from_its_wrapper(tmp_path):
    code = f"""{REQUIRE}{COUNT}
    const express = require("{REPOSITORY}/node_modules/express");
    const app = express();
    app.use((req, res) => req.resume().on("end", () => count().then(() => res.end())));
    const listener = require("troupe/server").withTurns(app, {{ alarm: count }});
    const server = require("http").createServer(listener);
    server.listen(0, "127.0.0.1", () => console.log(server.address().port));
    """
    write_code(tmp_path, {"server.js": code, "node_modules/troupe": MODULE})
    command = [INSTALLED / "nodejs/bin/node", tmp_path / "server.js"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
            for kind, status in (("call", 200), ("alarm", 204)):
                connection.request("POST", "/", "body", turn(kind, {"n": 1, "x": "x" * 9000}))
                response = connection.getresponse()
                reply = Answer(response.status, response.headers, response.read())
                assert (reply.status, changes_of(reply)) == (status, {"set": {"n": "2"}})
            connection.close()
        finally:
            server.kill()
