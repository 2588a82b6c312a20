"""What a runtime tells the node of a call that failed."""

from urllib.parse import unquote

import pytest

from nodejs_apps import load
from runtime_process import built, extended_but, reserved_port

STARLETTE = built("starlette", "anyio", "typing_extensions")
DJANGO = built("django", "asgiref", "sqlparse")


def cause_of(answer):
    cause = answer.headers["X-Troupe-Cause"]
    if cause is None:
        return None
    assert answer.status >= 500
    assert "X-Troupe-Cause" in answer.headers.get_all("Connection")
    return unquote(cause)


def causes_of(connection, *paths):
    return [cause_of(connection.call(path=path)) for path in paths]


# In each, /fail raises in orders.py, /busy answers 503 by itself, and / succeeds.
ORDERS_PY = """def take(path):
    if path == "/fail":
        {}["milk"]
    return 503 if path == "/busy" else 200
"""
DJANGO_APP = """
from django.conf import settings
from django.core.{0} import get_{0}_application
from django.http import HttpResponse
from django.urls import re_path
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
urlpatterns = [re_path("", lambda request: HttpResponse(status=take(request.path)))]
main = get_{0}_application()
"""
PYTHON_FORMS = {
    "fission": ("", {}, "import flask\ndef main(): return '', take(flask.request.path)"),
    "fission, async": (
        "",
        {},
        "import flask\nasync def main(): return '', take(flask.request.path)",
    ),
    "flask-request": ("flask-request", {}, "def main(request): return '', take(request.path)"),
    "lambda": ("lambda", {}, "def main(event, _): return {'statusCode': take(event['rawPath'])}"),
    "wsgi": (
        "wsgi",
        {},
        "def main(environ, start): start(f'{take(environ[\"PATH_INFO\"])} X', []); return []",
    ),
    "flask": (
        "wsgi",
        {},
        "import flask\nmain = flask.Flask(__name__)\n"
        "main.before_request(lambda: ('', take(flask.request.path)))",
    ),
    "asgi": (
        "asgi",
        {},
        "async def main(scope, receive, send):\n"
        "    await send({'type': 'http.response.start', 'status': take(scope['path'])})\n"
        "    await send({'type': 'http.response.body'})",
    ),
    "starlette": (
        "asgi",
        STARLETTE,
        "from starlette import applications, responses, routing\n"
        "def view(request): return responses.Response(status_code=take(request.url.path))\n"
        "main = applications.Starlette(routes=[routing.Route('/{any:path}', view)])",
    ),
    "django-wsgi": ("wsgi", DJANGO, DJANGO_APP.format("wsgi")),
    "django-asgi": ("asgi", DJANGO, DJANGO_APP.format("asgi")),
}
# An error that was logged during the import is the cause of no call.
PYTHON_START = """
import logging
from orders import take
logging.error("optional", exc_info=OSError("no cache"))
"""


@pytest.mark.parametrize("form", extended_but(PYTHON_FORMS, "fission", "lambda", "flask", "asgi"))
def test_python_names_the_line_that_raised(python, form):
    handler, libraries, code = PYTHON_FORMS[form]
    files = libraries | {"orders.py": ORDERS_PY, "shop.py": PYTHON_START + code}
    if handler:
        python.load(files, "shop:main", handler=handler)
    else:
        python.load(files, "shop.main")

    first = python.connect()
    assert causes_of(first, "/", "/busy", "/fail") == [None, None, "orders.py:3: KeyError: 'milk'"]
    # uvicorn closes the connection of a bare app that raised.
    assert causes_of(python.connect() if form == "asgi" else first, "/busy", "/") == [None, None]


def test_the_fastapi_runtime_names_the_line_that_raised(fastapi):
    fastapi.load("def main(request):\n    {}['milk']", fileName="orders.py")
    assert cause_of(fastapi.call()) == "orders.py:2: KeyError: 'milk'"


@pytest.mark.parametrize(
    ("fields", "code"),
    [({}, "def main():"), ({"handler": "lambda"}, "def handler(event, context):")],
)
def test_a_single_python_file_has_its_users_name(python, fields, code):
    python.load(f"import json\n{code}\n    json.loads('')", fileName="my orders.py", **fields)
    assert cause_of(python.call()) == (
        "my orders.py:3: JSONDecodeError: Expecting value: line 1 column 1 (char 0)"
    )


@pytest.mark.parametrize("folder", extended_but(["", "shop/"], "shop/"))
def test_an_installed_librarys_line_gives_way_to_the_users(python, folder):
    files = {
        "dairy.py": "def get(): raise ValueError('sour')",
        "dairy-1.dist-info/METADATA": "Name: dairy\nVersion: 1",
        "dairy-1.dist-info/RECORD": "dairy.py,,",
        "main.py": "import dairy\ndef main(): dairy.get()",
    }
    python.load({folder + name: text for name, text in files.items()}, "main.main")
    assert cause_of(python.call()) == f"{folder}main.py:2: ValueError: sour"


def test_any_python_exception_makes_one_short_line(python):
    causes = {
        "ValueError('50% café\\r\\nX-Other: 1')": "ValueError: 50% café",
        "ValueError('x' * 9000)": f"ValueError: {'x' * 280}",
        "ValueError('\\ud800')": "ValueError: ?",
        "ExceptionGroup('tasks', [OSError()])": "OSError",
        "type('Mute', (Exception,), {'__str__': None})()": "Mute",
        "type('Empty', (Exception,), {'__len__': lambda _: 0})('none')": "Empty: none",
    }
    python.load(f"def main(): raise ALL.pop(0)\nALL = [{', '.join(causes)}]", fileName="a.py")
    for cause in causes.values():
        answer = python.call()
        assert (cause_of(answer), answer.text) == (f"a.py:1: {cause}", "Internal server error")


ORDERS_JS = """module.exports = (path) => {
  if (path === "/fail")
    throw new RangeError("no milk");
  return path === "/busy" ? 503 : 200;
};
"""
EXPRESS = """
module.exports = require("%s")().get(/./, (req, res) => res.sendStatus(take(req.path)));"""
OWN_HANDLER = """
module.exports.use((error, req, res, next) => res.status(500).send("sorry"));"""
FASTIFY = """
module.exports = require("fastify")().get("*", (req, reply) => reply.code(take(req.url)).send());"""
NODEJS_FORMS = {
    "fission": ("", "module.exports = async ({ request }) => ({ status: take(request.path) });"),
    "lambda": ("lambda", "exports.handler = async (e) => ({ statusCode: take(e.rawPath) });"),
    "function": ("node-http", "module.exports = (req, res) => res.sendStatus(take(req.url));"),
    "server": (
        "node-http",
        'require("http").createServer((req, res) => res.writeHead(take(req.url)).end()).listen(0);',
    ),
    "express": ("node-http", EXPRESS % "express"),
    "express4": ("", EXPRESS % "express4"),
    "express, own handler": ("node-http", EXPRESS % "express" + OWN_HANDLER),
    "koa": (
        "node-http",
        'module.exports = new (require("koa"))().use((ctx) => { ctx.status = take(ctx.path); });',
    ),
    "fastify": ("node-http", FASTIFY),
    "fastify, detected": ("", FASTIFY),
    "fetch": (
        "fetch",
        "exports.fetch = async (r) => new Response('', { status: take(new URL(r.url).pathname) });",
    ),
    "hono": (
        "fetch",
        'module.exports = new (require("hono").Hono)()'
        '.get("*", (c) => c.text("", take(c.req.path)));',
    ),
}


@pytest.mark.parametrize(
    "form", extended_but(NODEJS_FORMS, "fission", "express", "koa", "fastify", "hono")
)
def test_nodejs_names_the_line_that_threw(nodejs, form):
    handler, code = NODEJS_FORMS[form]
    start = 'const take = require("./orders.js"); console.error(new Error("no cache"));\n'
    connection = load(nodejs, {"orders.js": ORDERS_JS, "index.js": start + code}, handler)
    thrown = "orders.js:3: RangeError: no milk"
    paths = ("/", "/busy", "/fail", "/busy", "/")
    assert causes_of(connection, *paths) == [None, None, thrown, None, None]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("orders.js", "module.exports = async () => {"),
        pytest.param("orders.mjs", "export default async () => {", marks=pytest.mark.extended),
        pytest.param(
            "orders.ts", "export default async (context: unknown) => {", marks=pytest.mark.extended
        ),
    ],
)
def test_a_single_script_has_its_users_name(nodejs, name, code):
    nodejs.load(f"// Orders\n{code}\n  JSON.parse('');\n}};", fileName=name)
    assert cause_of(nodejs.call()) == f"{name}:3: SyntaxError: Unexpected end of JSON input"


def test_anything_thrown_makes_one_short_line(nodejs):
    causes = {
        "new Error('50% café\\r\\nX-Other: 1')": "a.js:1: Error: 50% café",
        "new Error('x'.repeat(9000))": f"a.js:1: Error: {'x' * 285}",
        "'\\ud800'": "\ufffd",
        "{ code: 7 }": "{ code: 7 }",
        "null": "null",
    }
    code = (
        f"const all = [{', '.join(causes)}]; module.exports = async () => {{ throw all.shift() }}"
    )
    nodejs.load(code, fileName="a.js")
    assert [cause_of(nodejs.call()) for _ in causes] == list(causes.values())


def test_a_server_of_the_functions_own_tells_its_callers_no_cause(nodejs):
    code = """
const server = require("http").createServer((req, res) => {
  console.error(new Error("secret"));
  res.writeHead(500).end();
});
module.exports = async () => {
  await new Promise((resolve) => server.listen(%d, "127.0.0.1", resolve));
  const answer = await fetch(`http://127.0.0.1:${server.address().port}`);
  return { status: 200, body: [answer.status, answer.headers.has("X-Troupe-Cause")] };
};"""
    with reserved_port() as port:
        assert nodejs.load(code % port).call().json == [500, False]


def test_a_program_that_fails_is_named_with_its_status(binary):
    assert cause_of(binary.load("exit 3", fileName="a.sh").call()) == "a.sh: exit status 3"
