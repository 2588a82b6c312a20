"""WSGI and ASGI apps in the Python runtime."""

import http.client
import re
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from runtime_process import Connection, built, wait_until

FASTAPI = built(
    *("fastapi", "starlette", "pydantic", "pydantic_core", "anyio", "annotated-types"),
    *("annotated-doc", "typing_extensions", "typing-inspection", "opentelemetry-api"),
)
DJANGO = built("django", "asgiref", "sqlparse")

FLASK_APP = """
import flask
app = flask.Flask(__name__)
@app.route("/echo", methods=["POST", "PUT", "DELETE"])
def echo(): return flask.request.get_data()
@app.get("/folder/")
def folder(): return flask.url_for("echo", _external=True) + " " + flask.request.remote_addr
@app.get("/cookies")
def cookies():
    answer = flask.jsonify(flask.request.cookies | {"not a number": float("nan")})
    answer.set_cookie("a", "1")
    answer.set_cookie("b", "é")
    return answer
@app.get("/stream")
def stream(): return (piece for piece in "abc")
@app.get("/empty")
def empty(): return "", 204
@app.get("/healthz")
def healthz(): return flask.render_template("page.html", text=open("data.txt").read())
@app.get("/fail")
def fail(): 1 / 0
"""
FASTAPI_APP = """
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
app = FastAPI()
app.mount("/static", StaticFiles(directory="templates"))
@app.api_route("/echo", methods=["POST", "PUT", "DELETE"])
async def echo(request: Request): return Response(await request.body())
@app.get("/folder/", response_class=PlainTextResponse)
def folder(request: Request): return f"{request.url_for('echo')} {request.client.host}"
@app.get("/cookies")
def cookies(request: Request, answer: Response):
    answer.set_cookie("a", "1")
    answer.set_cookie("b", "2")
    return request.cookies
@app.api_route("/stream", methods=["GET", "HEAD"])
def stream(): return StreamingResponse(iter("abc"))
@app.get("/empty", status_code=204)
def empty(): pass
@app.get("/healthz")
def healthz(): return open("data.txt").read()
@app.get("/fail")
def fail(): 1 / 0
"""
DJANGO_SETTINGS = """
import os
SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = "test", ["localhost", "shop.example"], "shop.urls"
MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
NAME = os.environ["TMPDIR"] + "/db"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": NAME}}
"""
DJANGO_URLS = """
from django.db import connection
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.urls import path, reverse
def folder(request):
    link = request.build_absolute_uri(reverse("echo"))
    return HttpResponse(f"{link} {request.META['REMOTE_ADDR']}")
def cookies(request):
    answer = JsonResponse(request.COOKIES)
    answer.set_cookie("a", "1")
    answer.set_cookie("b", "2")
    return answer
def rows():
    return connection.cursor().execute("select 'a' union select 'b'")
urlpatterns = [
    path("echo", lambda request: HttpResponse(request.body), name="echo"),
    path("folder/", folder),
    path("cookies", cookies),
    path("stream", lambda _: StreamingHttpResponse(row[0] for row in rows())),
    path("empty", lambda _: HttpResponse(status=204)),
    path("healthz", lambda _: HttpResponse(rows().fetchone())),
    path("fail", lambda _: 1 / 0),
]
"""
DJANGO_ENTRY = """
import os
from django.core.{0} import get_{0}_application
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
application = get_{0}_application()
"""
DJANGO_PROJECT = DJANGO | {
    "shop/__init__.py": "",
    "shop/settings.py": DJANGO_SETTINGS,
    "shop/urls.py": DJANGO_URLS,
    "shop/wsgi.py": DJANGO_ENTRY.format("wsgi"),
    "shop/asgi.py": DJANGO_ENTRY.format("asgi"),
}
DATA = {"data.txt": "mine", "templates/page.html": "<p>{{ text }}</p>"}
APPS = {
    "flask": ("wsgi", "main:app", DATA | {"main.py": FLASK_APP}),
    "fastapi": ("asgi", "main:app", DATA | FASTAPI | {"main.py": FASTAPI_APP}),
    "django-wsgi": ("wsgi", "shop.wsgi:application", DJANGO_PROJECT),
    "django-asgi": ("asgi", "shop.asgi:application", DJANGO_PROJECT),
}
JSON = {"Content-Type": "application/json"}
REQUESTS = [
    ("POST", "/echo", b'{ "a" :1 }\r\n\xff', JSON),
    ("PUT", "/echo", bytes(300_000)),
    ("DELETE", "/echo"),
    ("OPTIONS", "/folder/"),
    ("GET", "/folder?q=%2F"),
    ("GET", "/cookies", None, {"Cookie": "x=1; y=2"}),
    ("GET", "/stream"),
    ("HEAD", "/stream"),
    ("GET", "/empty"),
    ("GET", "/healthz"),
    ("GET", "/static/page.html"),
    ("GET", "/caf%C3%A9"),
    ("GET", "/fail"),
]


def routed(public_url, **more):
    return {
        "Host": "worker",
        "X-Fission-Full-Url": public_url,
        "X-Forwarded-Host": "shop.example, inner.example",
        "X-Forwarded-Proto": "https",
        "X-Forwarded-For": "192.0.2.1, 192.0.2.7",
        **{name.replace("_", "-"): value for name, value in more.items()},
    }


@contextmanager
def own_server(handler, entry_point, runtime):
    """Gives a function that connects to gunicorn or uvicorn, which serves the runtime's code."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, address = listener.fileno(), listener.getsockname()
        command = {
            "wsgi": ["gunicorn", "--no-control-socket", "--bind", f"fd://{fd}"],
            "asgi": ["uvicorn", "--fd", str(fd)],
        }[handler]
        server = subprocess.Popen(
            [sys.executable, "-m", *command, entry_point],
            cwd=runtime.code_path,
            env={"TMPDIR": str(runtime.tmp), "HOME": str(runtime.tmp)},
            pass_fds=[fd],
        )
    try:
        yield lambda: Connection(socket.AF_INET, address)
    finally:
        server.terminate()
        server.wait()


def comparable(answer):
    servers_own = {"date", "server", "connection", "transfer-encoding"}
    if answer.status == 204:
        servers_own.add("content-length")
    fields = [(name.lower(), value) for name, value in answer.headers.items()]
    # Flask lists the methods in a set's order.
    fields = [
        (name, sorted(text.split(", ")) if name == "allow" else text) for name, text in fields
    ]
    return answer.status, sorted(one for one in fields if one[0] not in servers_own), answer.body


@pytest.mark.parametrize("name", APPS)
def test_an_app_answers_as_under_its_own_server_and_knows_its_public_address(python, name):
    handler, entry_point, code = APPS[name]
    connection = python.load(code, entry_point, handler=handler).load_connection
    with own_server(handler, entry_point, python) as connect:
        for request in REQUESTS:
            with closing(connect()) as theirs:
                expected = comparable(theirs.call(*request))
            answer = connection.call(*request)
            if request[1] == "/fail":  # The node takes this header out.
                assert "ZeroDivisionError" in answer.headers["X-Troupe-Cause"]
                del answer.headers["X-Troupe-Cause"]
            assert comparable(answer) == expected, request[:2]

    headers = routed("/my%20shop/folder/?q", X_Forwarded_Prefix="/eu/")
    link, client = connection.call("GET", "/folder/?q", None, headers).text.split(" 192")
    assert (link.replace(" ", "%20"), client) == (
        "https://shop.example/eu/my%20shop/echo",
        ".0.2.7",
    )
    moved = connection.call("GET", "/folder", None, routed("/shop/folder")).headers["Location"]
    assert moved.removeprefix("https://shop.example") == "/shop/folder/"
    assert connection.call("POST", "/v2/specialize", '{"filepath": "/"}').status == 400


WSGI_PLACE = """
from wsgiref.validate import validator
def place(environ, start_response):
    write = start_response("200 OK", [("Content-Type", "text/plain")])
    environ["wsgi.input"].read(1)
    write(environ["SCRIPT_NAME"].encode("latin-1"))
    yield "|{PATH_INFO}|{REMOTE_ADDR}|{SERVER_PORT}".format(**environ).encode("latin-1")
app = validator(place)
"""
ASGI_PLACE = """
async def app(scope, receive, send):
    assert scope["type"] == "http"
    root = scope["root_path"]
    assert scope["path"].startswith(root)
    text = f"{root}|{scope['path'][len(root):]}|{scope['client'][0]}|{scope['server'][1]}"
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": text.encode()})
"""


@pytest.mark.parametrize(("handler", "code"), [("wsgi", WSGI_PLACE), ("asgi", ASGI_PLACE)])
def test_the_mount_point_is_what_the_route_took_off(start, handler, code):
    python = start("python", PYTHONWARNINGS="error::Warning:wsgiref.validate")
    earlier = python.connect()
    assert earlier.call(path="/healthz").status == 200
    python.load(code, handler=handler)
    for path, headers, expected in [
        ("/a", {}, "|/a|127.0.0.1|80"),
        ("/a", routed("/a?b"), "|/a|192.0.2.7|443"),
        ("/", routed("/shop"), "/shop|/|192.0.2.7|443"),
        ("/", routed("/shop/"), "/shop|/|192.0.2.7|443"),
        ("/a/a", routed("/a/a/a"), "/a|/a/a|192.0.2.7|443"),
        ("/~", routed("/%C3%A9/%7E"), "/é|/~|192.0.2.7|443"),
        ("/", routed("/", X_Fission_Client_Address="2001:db8::1"), "|/|2001:db8::1|443"),
        (
            "/",
            {"X-Forwarded-Host": "[::1]:8080", "X-Forwarded-Prefix": "/p"},
            "/p|/|127.0.0.1|8080",
        ),
    ]:
        assert earlier.call("POST", path, b"body", headers).text == expected
    assert earlier.call("HEAD").status == 200
    assert python.log == ""


def test_a_wrong_length_cannot_spill_into_the_next_answer(python):
    python.load("""
def app(environ, start_response):
    start_response("200 OK", [("Content-Length", environ["QUERY_STRING"])])
    return [b"abc"]
""")
    connection = python.connect()
    assert [connection.call(path=f"/?{length}").text for length in (2, 3)] == ["ab", "abc"]
    with pytest.raises(http.client.IncompleteRead):
        connection.call(path="/?4")


def test_an_app_may_apply_gevents_patches(python):
    code = "from gevent import monkey\nmonkey.patch_all()\n" + FLASK_APP
    python.load({"app.py": code})
    assert [python.call(path="/stream").text for _ in range(2)] == ["abc"] * 2
    assert (python.terminate(), python.log) == (0, "")


def test_flask_sock_gets_its_socket(python):
    code = """
import flask, flask_sock
app = flask.Flask(__name__)
@flask_sock.Sock(app).route("/echo")
def echo(ws):
    while True: ws.send(ws.receive())
"""
    python.load(built("flask-sock", "simple-websocket", "wsproto") | {"app.py": code})
    with python.websocket("/echo") as ws:
        ws.send("hello")
        assert ws.recv() == "hello"


def test_a_wsgi_app_ends_in_order(python):
    python.load("""
import atexit, flask, signal, sys, threading
app, signalled = flask.Flask(__name__), threading.Event()
def on_signal(*arguments):
    signalled.set()
    previous(*arguments)
    sys.exit(3)
previous = signal.signal(signal.SIGTERM, on_signal)
atexit.register(print, "atexit")
def finish():
    threading.main_thread().join()
    print("thread")
@app.get("/")
def index():
    threading.Thread(target=finish).start()
    answer = flask.Response("ok")
    answer.call_on_close(lambda: (signalled.wait(), print("closed")))
    return answer
""")
    assert python.call().text == "ok"
    assert python.terminate() == 0
    # The notice and the answer's close() come from two threads, in either order.
    notice = re.compile(r"troupe: the worker is stopping, .* at mod\.py:\d+\n")
    printed, notices = notice.subn("", python.log)
    assert (printed.split(), notices) == (["closed", "thread", "atexit"], 1)
    assert not list(python.tmp.iterdir())


LIVING_APP = """
import asyncio, atexit, contextlib, logging, signal
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
signalled = asyncio.Event()
atexit.register(print, "atexit")
@contextlib.asynccontextmanager
async def lifespan(app):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signalled.set)
    yield {"word": "ready"}
    logging.getLogger("uvicorn.error").info("shutdown")
async def later():
    await signalled.wait()
    print("background")
async def endless():
    try:
        yield "first"
        await asyncio.Event().wait()
    finally:
        print("left")
async def talk(ws):
    await ws.accept("chat")
    await ws.send_text(f"{ws.url} {ws.state.word} {await ws.receive_text()}")
    await ws.close(4000)
app = Starlette(lifespan=lifespan, routes=[
    Route("/", lambda request: Response(request.state.word, background=BackgroundTask(later))),
    Route("/fails", lambda _: Response("sent", background=BackgroundTask(lambda: 1 / 0))),
    Route("/endless", lambda _: StreamingResponse(endless())),
    WebSocketRoute("/talk", talk),
])
"""


def test_an_asgi_app_has_a_lifespan_and_ends_in_order(python):
    assert python.load(FASTAPI | {"app.py": LIVING_APP}).call().text == "ready"
    assert python.terminate() == 0
    assert python.log.splitlines() == ["background", "INFO: shutdown", "atexit"]


def test_an_asgi_app_serves_websockets_sees_disconnects_and_keeps_its_connection(python):
    connection = python.load(FASTAPI | {"app.py": LIVING_APP}).load_connection
    headers = routed("/shop/talk")
    del headers["Host"]
    with python.websocket("/talk", subprotocols=["chat"], additional_headers=headers) as ws:
        ws.send("hello")
        assert ws.recv() == "wss://shop.example/shop/talk ready hello"

    assert connection.call(path="/fails").text == "sent"
    wait_until(lambda: "ZeroDivisionError" in python.log)
    connection.request("GET", "/endless")
    with connection.getresponse() as answer:
        assert answer.read(5) == b"first"
    connection.close()
    wait_until(lambda: "left" in python.log)


def test_an_asgi_app_runs_on_the_loop_that_it_got_at_import(python):
    code = "import asyncio\nloop = asyncio.get_event_loop()\n" + ASGI_PLACE
    python.load(code + "    print(asyncio.get_running_loop() is loop)").call()
    assert (python.terminate(), python.log) == (0, "True\n")


def test_a_failed_startup_fails_the_load_at_its_line(python):
    code = LIVING_APP.replace('yield {"word": "ready"}', "yield 1 / 0")
    answer = python.try_load(FASTAPI | {"app.py": code})
    assert answer.text == f"{python.code_path}/app.py:12: ZeroDivisionError: division by zero"
