"""The handler formats `node-http` and `fetch`, with the real frameworks."""

import json
import signal

import pytest

from nodejs_apps import load, load_error, routed
from runtime_process import reserved_port, wait_until

BYTES = b'{"a":  1}\xff\x00'
JSON = {"Content-Type": "application/json"}

EXPRESS = """
const express = require("%s"), app = express();
app.use("/files", express.static("public"));
app.post("/json", express.json(), (req, res) => res.json(req.body));
app.post(["/echo", "/specialize"], (req, res) => req.pipe(res));
app.get("/cookies", (req, res) => res.cookie("a", "1").cookie("b", "2").send("ok"));
app.get("/fail", async () => { await null; throw new Error("rejected"); });
app.get("/late", () => setTimeout(() => { throw new Error("thrown"); }));
app.get("/healthz", (req, res) => res.send("mine"));
app.get("/who", (req, res) =>
  res.json([req.protocol, req.get("host"), req.baseUrl, req.originalUrl, req.ip]));
module.exports = app;
"""
KOA = 'const app = new (require("koa"))().use((ctx) => { ctx.body = "ok"; });'
FASTIFY = 'const app = require("fastify")(); app.get("/", async () => "ok");'
HONO = 'import { Hono } from "hono"; const app = new Hono().get("/", (c) => c.text("ok"));'
APP = 'const app = require("express")().get("/", (req, res) => res.send("ok"));'
SERVER = 'const server = require("http").createServer((req, res) => res.end("ok"));'
OTHER = 'require("http").createServer((req, res) => res.end("no"))'
FRAMEWORK = 'const functions = require("@google-cloud/functions-framework");'


@pytest.mark.parametrize(("package", "handler"), [("express", ""), ("express4", "node-http")])
def test_express_answers_as_under_its_own_server(nodejs, package, handler):
    code = {"server.js": EXPRESS % package, "public/docs/index.html": "docs"}
    call = load(nodejs, code, handler).call
    who = ["https", "shop.example", "/shop", "/shop/who?a=%20", "203.0.113.7"]
    assert call(path="/who?a=%20", headers=routed("/who?a=%20")).json == who
    assert call(path="/who").json == ["http", "localhost", "", "/who", None]
    behind_proxy = routed("/files/docs") | {"X-Forwarded-Prefix": "/outer"}
    assert call(path="/files/docs", headers=behind_proxy).headers["Location"] == (
        "/outer/shop/files/docs/"
    )
    assert call("POST", "/json", '{"a": 1}', JSON).json == {"a": 1}
    assert call("POST", "/echo", BYTES, JSON).body == BYTES
    assert call(path="/cookies").headers.get_all("Set-Cookie") == ["a=1; Path=/", "b=2; Path=/"]
    assert call("HEAD", "/healthz").headers["Content-Length"] == "4"
    assert call("OPTIONS", "/json").headers["Allow"] == "POST"
    assert call("POST", "/specialize", "mine", routed("/specialize")).text == "mine"
    assert call("POST", "/specialize", "{}").status == 400
    assert [call(path=path).status for path in ("/fail", "/late", "/healthz")] == [500, 500, 200]


@pytest.mark.parametrize(
    ("code", "handler"),
    [
        (f"{APP} module.exports = app;", ""),
        (f"{APP} app.listen(3000);", ""),
        (f"{APP} module.exports = {{ app }};", "fetch"),
        (f"{APP} if (require.main === module) setTimeout(() => app.listen(0), 50);", "node-http"),
        (f"{APP} if (process.env.LOCAL) app.listen(3000); module.exports = app;", "node-http"),
        (f"{KOA} module.exports = app;", ""),
        (f"{KOA} module.exports = app.callback();", "node-http"),
        (f"{FASTIFY} module.exports = app;", "node-http"),
        (f"{FASTIFY} app.listen({{ port: 3000 }});", "node-http"),
        (f"{SERVER} module.exports = server;", "node-http"),
        (f"{SERVER} {OTHER}.listen(9000); server.listen(process.env.PORT);", "node-http"),
        (f"{SERVER} {OTHER}.unref().listen(9464); server.listen(80);", "node-http"),
        (f"{HONO} export default app;", ""),
        (f"{HONO} export default app;", "node-http"),
        (f"{HONO} import {{ serve }} from '@hono/node-server'; serve(app);", "fetch"),
        ("export default async (request) => new Response('ok');", "node-http"),
        ("export const fetch = () => new Response('ok');", "fetch"),
        ("export default (req, res) => res.end('ok');", "fetch"),
        (f"{FRAMEWORK} functions.http('hello', (req, res) => res.send('ok'));", "node-http"),
    ],
)
def test_each_form_is_served(nodejs, code, handler):
    assert load(nodejs, code, handler).call().text == "ok"


@pytest.mark.parametrize(
    ("files", "entry_point", "handler"),
    [
        ({"src/a.cjs": f"{APP} exports.web = app;"}, "src/a.cjs:web", ""),
        ({"a.js": f"{APP} exports.web = app;"}, "a.web", "node-http"),
        ({"a.js": f"{APP} module.exports = app;"}, "a.js", ""),
        ({"src/index.js": f"{APP} app.listen(1);", "a.config.js": "throw 1"}, "", "node-http"),
        (
            {"bin/www": f"{APP} app.listen(1);", "app.js": ""}
            | {"package.json": '{"scripts": {"start": "node ./bin/www"}}'},
            "",
            "node-http",
        ),
    ],
)
def test_entry_points(nodejs, files, entry_point, handler):
    assert load(nodejs, files, handler, entry_point).call().text == "ok"


@pytest.mark.parametrize(
    ("code", "handler", "message"),
    [
        ("exports.default = async (event, context) => 1;", "", "Use --handler lambda"),
        ("exports.handler = async (event, context) => 1;", "", "Use --handler lambda"),
        ("module.exports = (req, res) => res.end();", "", "Use --handler node-http"),
        ("setTimeout(() => {}, 1e6);", "", "use --handler node-http"),
        ("module.exports = async (context) => 1;", "fetch", "Use --handler fission"),
        ("exports.handler = async (event) => 1;", "node-http", "does not take (req, res)"),
        (f"{HONO} export default app;", "lambda", "Use --handler fetch"),
        ("", "wsgi", "It has fission, fetch, node-http, lambda"),
        ("console.log('done');", "node-http", ": nothing to serve. Export an app"),
        ("exports.a = (x, y) => 1; exports.b = (x, y) => 1;", "node-http", "one of :a, :b"),
        ("export {}; await new Promise(() => {});", "fetch", "nothing can settle"),
        ("setTimeout(async () => {\nnull.x; });", "node-http", ":2: TypeError"),
        (
            f"{FRAMEWORK} for (const name of 'ab') functions.http(name, () => {{}});",
            "node-http",
            "Add one of :a, :b",
        ),
    ],
)
def test_wrong_code_fails_the_load(nodejs, code, handler, message):
    assert message in load_error(nodejs, code, handler)


@pytest.mark.extended
def test_a_busy_script_that_never_listens_fails_the_load(nodejs, monkeypatch):
    monkeypatch.setattr("runtime_process.PATIENCE_SECONDS", 90)
    assert "call listen()" in load_error(nodejs, "setInterval(() => {}, 1000);", "node-http")


def test_fissions_form_keeps_its_own_server_and_its_parameter_names(nodejs):
    with reserved_port() as port:
        code = f"""{SERVER} server.listen({port}, "127.0.0.1");
        module.exports = async (event, context) =>
          context(200, await (await fetch("http://127.0.0.1:{port}")).text());"""
        assert load(nodejs, code).call().text == "ok"


def test_websockets_reach_a_captured_server(nodejs):
    code = f"""{APP} module.exports = app;
    const server = app.listen(3000, () =>
      new (require("ws").Server)({{ server }}).on("connection", (ws, request) =>
        ws.on("message", (text) => ws.send(`${{text}} ${{request.headers.host}}`))));"""
    load(nodejs, code, "node-http")
    with nodejs.websocket(additional_headers=routed("/")) as socket:
        socket.send("hello")
        assert socket.recv() == "hello shop.example"


def test_socket_io_polls_and_upgrades(nodejs):
    code = """new (require("socket.io").Server)(3000).on("connection", (s) => s.emit("hi"));"""
    call = load(nodejs, code, "node-http").call
    assert call(path="/socket.io/?EIO=4&transport=polling").text.startswith('0{"sid"')
    with nodejs.websocket("/socket.io/?EIO=4&transport=websocket") as socket:
        socket.recv()
        socket.send("40")
        assert [socket.recv()[:2], socket.recv()] == ["40", '42["hi"]']


def test_a_bare_function_may_take_the_parsed_body_or_the_stream(nodejs):
    code = """exports.hello = (req, res) => {
      if (req.path === "/stream") return req.pipe(res);
      if (req.path === "/late") return setTimeout(() => null.x);
      res.json([req.body, req.rawBody?.toString(), req.query]);
    };"""
    call = load(nodejs, code, "node-http").call
    assert call("PUT", "/?q[a]=1", '{"a":  1}', JSON).json == [
        {"a": 1},
        '{"a":  1}',
        {"q": {"a": "1"}},
    ]
    assert call().json == [{}, None, {}]
    for body in (BYTES, b"x" * 3_000_000):
        assert call("POST", "/stream", body, JSON).body == body
    assert call("POST", "/stream", iter([]), JSON).body == b""
    assert call("POST", "/", "{", JSON).status == 400
    assert call(path="/late").status == 500


def test_workers_style_code(start):
    code = """
    const headers = { "X-Shared": "1" };
    export default { async fetch(request, env) {
      const { pathname } = new URL(request.url);
      if (pathname === "/echo") return new Response(await request.arrayBuffer());
      if (pathname === "/fail") throw new Error("failed");
      if (pathname === "/wrong") return { status: 200 };
      if (pathname === "/stream") return new Response(request.body);
      const seen = [request.url, request.headers.get("X-Forwarded-Prefix"), { ...env }.COLOUR];
      return new Response(JSON.stringify([...seen, crypto.randomUUID().length]), { headers });
    } };"""
    nodejs = start("nodejs", COLOUR="red")
    call = load(nodejs, code, "fetch").call
    assert call().json == ["http://localhost/", None, "red", 36]
    assert call(path="/a", headers=routed("/a")).json[:2] == ["https://shop.example/a", "/shop"]
    assert call("PATCH", "/echo", BYTES).body == BYTES
    assert [call(path=path).status for path in ("/fail", "/wrong")] == [500, 500]
    assert "did not return a Response" in nodejs.log

    streaming = nodejs.connect()
    streaming.putrequest("POST", "/stream")
    streaming.putheader("Content-Length", "6")
    streaming.endheaders(b"one")
    answer = streaming.getresponse()
    assert answer.read(3) == b"one"
    streaming.send(b"two")
    assert answer.read() == b"two"


def test_the_end_waits_for_background_work(nodejs):
    code = """export default { fetch(request, env, ctx) {
      const signalled = new Promise((resolve) => process.once("SIGUSR2", resolve));
      const alive = setInterval(() => process.listenerCount("SIGTERM") || console.log("ending"), 5);
      ctx.waitUntil(signalled.then(() => console.log("finished")));
      return new Response("ok");
    } };"""
    load(nodejs, code, "fetch").call()
    nodejs.process.terminate()
    wait_until(lambda: "ending" in nodejs.log)
    nodejs.process.send_signal(signal.SIGUSR2)
    assert nodejs.process.wait() == 0
    assert "finished" in nodejs.log


def test_an_apps_own_signal_handler_ends_it(nodejs):
    code = f"""{SERVER} server.listen(3000);
    process.on("SIGTERM", () => server.close(() => setTimeout(() => console.log("closed"), 20)));"""
    load(nodejs, code, "node-http").call()
    nodejs.process.terminate()
    assert (nodejs.process.wait(), nodejs.log) == (0, "closed\n")


def test_an_app_is_the_program_in_its_own_folder(nodejs):
    code = """
    import { execSync } from "node:child_process";
    import { fileURLToPath } from "node:url";
    const isMain = process.argv[1] === fileURLToPath(import.meta.url);
    const found = String(execSync("command -v tool; node -p process.execPath")).split("\\n");
    export default { fetch: () => Response.json([isMain, process.cwd(), found[0],
      found[1] === process.execPath]) };"""
    tool = nodejs.code_path / "node_modules/.bin/tool"
    tool.parent.mkdir(parents=True)
    tool.touch(0o755)
    answer = load(nodejs, {"index.mjs": code}, "fetch").call()
    assert json.loads(answer.body) == [True, str(nodejs.code_path), str(tool), True]
