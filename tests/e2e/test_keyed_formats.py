"""`actor` in every handler format, and the bare protocol in Go, in real workers of a real node.

tests/runtimes covers the module in depth, against a stand-in. This shows that the node agrees.
"""

import shutil

import pytest

from harness import admin, resources
from harness.binary import REPOSITORY
from harness.keyed import BY_QUERY, committed, key_entry, key_names
from harness.ledger import peek
from harness.space import Function
from harness.waiting import settles

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")

# Each call counts, and then does what its query's `do` says.
PYTHON = """
import json
from urllib.parse import parse_qs
from troupe import actor, publish, send

def turn(query):
    order, state = parse_qs(query).get("do", [""])[0], actor.state
    state["n"] = state.get("n", 0) + 1
    if order in ("tell", "fail"):
        send("orders", {"from": actor.key})
        publish("news", state["n"])
    if order == "fail":
        raise RuntimeError("told to fail")
    if order == "grow":
        state.update({f"item/{number}": "x" * 1000 for number in range(1500)})
    if order == "spoil":
        state["basket"] = object
    if order == "ring":
        actor.set_alarm(0)
    return json.dumps([actor.key, state["n"], sum(name.startswith("item/") for name in state)])

def alarm():
    count = actor.state["n"]
    actor.state.clear()
    actor.state["rang"] = count
    actor.expire_in("1h")
"""
WSGI = """
def app(environ, start):
    answer = turn(environ["QUERY_STRING"])
    start("200 OK", [])
    return [answer.encode()]
"""
ASGI = """
async def app(scope, receive, emit):
    if scope["type"] == "http":
        answer = turn(scope["query_string"].decode())
        await emit({"type": "http.response.start", "status": 200})
        await emit({"type": "http.response.body", "body": answer.encode()})
"""
PYTHON_FORMATS = {
    "fission": "from flask import request\ndef app(): return turn(request.query_string.decode())",
    "wsgi": WSGI,
    "asgi": ASGI,
    "flask-request": "def app(request): return turn(request.query_string.decode())",
    "lambda": "def app(event, _): return dict(statusCode=200, body=turn(event['rawQueryString']))",
    "server": f"""{WSGI}
import os, troupe.middleware
from wsgiref.simple_server import make_server
served = troupe.middleware.wsgi(app, alarm=alarm)
make_server(os.environ["HOST"], int(os.environ["PORT"]), served).serve_forever()
""",
}
NODEJS = """
import { actor, publish, send } from "troupe";

async function turn(url) {
  const order = new URL(url, "http://function").searchParams.get("do");
  const count = (await actor.state.get("n", 0)) + 1;
  actor.state.set("n", count);
  if (order === "tell" || order === "fail") {
    await send("orders", { from: actor.key });
    await publish("news", count);
  }
  if (order === "fail") throw new Error("told to fail");
  for (let number = 0; order === "grow" && number < 1500; number++) {
    actor.state.set(`item/${number}`, "x".repeat(1000));
  }
  if (order === "spoil") actor.state.set("basket", () => {});
  if (order === "ring") actor.setAlarm(0);
  return JSON.stringify([actor.key, count, (await actor.state.keys("item/")).length]);
}

export async function alarm() {
  const count = await actor.state.get("n");
  actor.state.clear();
  actor.state.set("rang", count);
  actor.expireIn("1h");
}
"""
LISTENER = """
const listener = (request, response) => turn(request.url).then(
  (answer) => response.end(answer),
  (error) => { console.error(error); response.writeHead(500).end(); },
);
"""
NODEJS_FORMATS = {
    "fission": "export default async (c) => ({ status: 200, body: await turn(c.request.url) });",
    "fetch": "export default { fetch: async ({ url }) => new Response(await turn(url)) };",
    "node-http": f"{LISTENER}export default listener;",
    "lambda": """export default async (event) =>
  ({ statusCode: 200, body: await turn(`/?${event.rawQueryString}`) });""",
    "server": f"""{LISTENER}
import {{ createServer }} from "node:http";
import {{ withTurns }} from "troupe/server";
createServer(withTurns(listener, {{ alarm }})).listen(process.env.PORT, process.env.HOST);
""",
}


def deploy_python(space, handler):
    code = resources.zipped({"cart.py": PYTHON + PYTHON_FORMATS[handler]})
    start = {"run": "python cart.py"} if handler == "server" else {"entry": "cart.app"}
    return space.deploy("cart", code, "python", handler=handler, keyed=BY_QUERY, **start)


def deploy_nodejs(space, handler):
    files, start = {"index.mjs": NODEJS + NODEJS_FORMATS[handler]}, {}
    if handler == "server":
        # A server brings its own copy of the module.
        module = REPOSITORY / "runtimes/nodejs/module"
        for file in module.rglob("*.js*"):
            files[f"node_modules/troupe/{file.relative_to(module)}"] = file.read_bytes()
        start = {"run": "node index.mjs"}
    code = resources.zipped(files)
    return space.deploy("cart", code, "nodejs", handler=handler, keyed=BY_QUERY, **start)


def formats(language, deploy, handlers):
    for handler in handlers:
        marks = [] if handler == "fission" else [pytest.mark.extended]
        yield pytest.param(deploy, handler, marks=marks, id=f"{language}-{handler}")


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("deploy", "handler"),
    [*formats("py", deploy_python, PYTHON_FORMATS), *formats("js", deploy_nodejs, NODEJS_FORMATS)],
)
def test_a_function_keeps_state_sends_and_is_woken(space, orders, deploy, handler):
    cart = deploy(space, handler)

    def turn(order=""):
        return cart.call(key="grün", do=order)

    assert turn().ok().json() == ["grün", 1, 0]
    assert [turn(order).status for order in ("fail", "spoil")] == [500, 500]
    admin.await_logged(cart, "basket")
    assert turn("tell").ok().json() == ["grün", 2, 0]
    assert (len(orders.records()), peek(space, "news")) == (1, [b"2"])
    assert orders.call().headers["Content-Type"] == "application/json"

    assert turn("grow").ok().json() == ["grün", 3, 1500]
    assert turn().ok().json() == ["grün", 4, 1500]
    assert cart.call(key="other").ok().json() == ["other", 1, 0]

    turn("ring").ok()
    settles(lambda: key_entry(cart, "grün")["fields"], 1)
    assert committed(cart, "grün") == {"rang": 5}
    assert "expiresAt" in key_entry(cart, "grün")


@pytest.mark.extended
def test_the_go_example_speaks_the_protocol(own_space, tmp_path):
    space = own_space()
    space.cli("deploy", shutil.copytree(REPOSITORY / "examples/go/counter", tmp_path / "counter"))
    counter, long = Function(space, "counter"), "x" * 1000

    def visit(query, site="shop"):
        return int(space.installation.request("POST", f"/visits/{site}?{query}", b"").ok().text)

    assert [visit("page=home"), visit("page=home"), visit("page=home", "blog")] == [1, 2, 1]
    # With these, the state no longer comes with the turn.
    assert [visit(f"page={long}{number}") for number in range(6)] == [1] * 6
    assert visit("page=home") == 3

    assert visit("page=home&reset=1ms") == 4
    settles(lambda: key_names(counter), ["blog"])
    assert visit("page=home") == 1
