"""The `lambda` and `flask-request` formats, and Fission's form in `python-fastapi-env`."""

import json

import pytest

from runtime_process import INSTALLED, built

ROUTED = {
    "X-Fission-Full-Url": "/shop/a%20b?x=1&x=2&y=",
    "X-Forwarded-Host": "shop.example",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-For": "192.0.2.7",
    "X-Fission-Request-ID": "id-1",
    "X-Fission-Params-Item": "7",
    "Cookie": "a=1; b=2",
    "Api_Key": "kept",
}


def test_a_request_is_a_version_2_event(python):
    code = """
import os
NAME = os.environ["AWS_LAMBDA_FUNCTION_NAME"]
def handler(event, context):
    assert context.get_remaining_time_in_millis() > 0
    return [event, NAME, context.function_name, context.aws_request_id]
"""
    python.load(code, handler="lambda", FunctionMetadata={"name": "orders"})
    event, *rest = python.call("PUT", "/a%20b?x=1&x=2&y=", b"\xff", ROUTED).json
    assert rest == ["orders", "orders", "id-1"]
    headers, context = event.pop("headers"), event.pop("requestContext")
    assert event == {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": "/a%20b",
        "rawQueryString": "x=1&x=2&y=",
        "queryStringParameters": {"x": "1,2", "y": ""},
        "pathParameters": {"item": "7"},
        "cookies": ["a=1", "b=2"],
        "body": "/w==",
        "isBase64Encoded": True,
    }
    assert (headers["host"], headers["x-forwarded-prefix"]) == ("shop.example", "/shop")
    assert (headers.get("cookie"), headers["api_key"], python.log) == (None, "kept", "")
    assert (context["http"]["method"], context["http"]["sourceIp"]) == ("PUT", "192.0.2.7")

    by_trigger = python.call("POST", "/", b'"\xc3\xa9"', {"Content-Type": "application/json"}).json[
        0
    ]
    assert (by_trigger["body"], by_trigger["isBase64Encoded"]) == ('"é"', False)


def test_a_result_is_read_as_api_gateway_does(python):
    python.load("def handler(event, context): return eval(event['body'])", handler="lambda")
    connection = python.connect()

    def answer_to(result):
        return connection.call("POST", "/", result.encode(), {"Content-Type": "text/plain"})

    failure = (500, b'{"message":"Internal Server Error"}')
    for result, expected in [
        ("'text'", (200, b"text")),
        ("None", (200, b"null")),
        ("{'body': __import__('decimal').Decimal('1.5')}", (200, b'{"body": 1.5}')),
        ("{'statusCode': '204', 'body': 'dropped'}", (204, b"")),
        ("{'statusCode': 201, 'body': 'é', 'headers': {'content-length': 1}}", (201, "é".encode())),
        ("{'statusCode': 200, 'body': '/w==', 'isBase64Encoded': True}", (200, b"\xff")),
        ("{'statusCode': 200, 'body': {}}", failure),
        ("{'statusCode': 100}", failure),
        ("exit(1)", failure),
    ]:
        answer = answer_to(result)
        assert (answer.status, answer.body) == expected, result
    headers = answer_to(
        "{'statusCode': 200, 'cookies': ['a', 'b'], 'headers': {'x': True}}"
    ).headers
    assert (headers.get_all("Set-Cookie"), headers["x"]) == (["a", "b"], "true")
    assert "body is a dict. Give text" in python.log


def test_mangum_runs_unchanged_also_when_calls_overlap(python):
    code = """
import mangum, threading
from starlette.requests import Request
from starlette.responses import Response
both = threading.Barrier(2)
async def app(scope, receive, send):
    request = Request(scope, receive)
    answer = Response(await request.body(), media_type="image/png")
    answer.set_cookie("seen", request.cookies["b"] + scope["path"].strip("/"))
    both.wait()
    await answer(scope, receive, send)
handler = mangum.Mangum(app, lifespan="off")
"""
    libraries = built("mangum", "starlette", "anyio", "typing_extensions")
    python.load(libraries | {"main.py": code}, "main.handler", handler="lambda")
    connections = [python.connect(), python.connect()]
    for connection in connections:
        connection.request("POST", "/%61", b"\xff\0", ROUTED)
    for answer in [connection.answer() for connection in connections]:
        assert (answer.body, answer.headers["Set-Cookie"][:8]) == (b"\xff\0", "seen=2a;")


def test_powertools_runs_unchanged(python):
    code = """
from aws_lambda_powertools import Logger
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
app, logger = APIGatewayHttpResolver(), Logger()
@app.get("/items/<item>")
def item(item):
    logger.info("seen")
    return {"item": item, "q": app.current_event.query_string_parameters["q"]}
@logger.inject_lambda_context
def lambda_handler(event, context):
    return app.resolve(event, context)
"""
    libraries = built("aws_lambda_powertools", "jmespath", "typing_extensions")
    python.load(libraries | {"app.py": code}, handler="lambda")
    assert python.call(path="/items/7?q=a", headers=ROUTED).json == {"item": "7", "q": "a"}
    assert json.loads(python.log)["function_request_id"] == "id-1"


def test_an_async_lambda_handler_is_awaited_and_ends_in_order(python):
    code = "import atexit\natexit.register(print, 'end')\nasync def handler(event, _): return 'ok'"
    assert python.load(code, handler="lambda").call().text == "ok"
    assert (python.terminate(), python.log) == (0, "end\n")


def test_a_functions_framework_function_runs_in_that_framework(python):
    code = """
import flask, functions_framework
@functions_framework.errorhandler(KeyError)
def missing(error): return "missing", 418
def helper(request): pass
@functions_framework.http
def hello(request):
    if request.path == "/fail": 1 / 0
    return flask.render_template("page.html", text={"/a b": request.url}[request.path])
"""
    python.load({"main.py": code, "templates/page.html": "{{ text }}"}, handler="flask-request")
    assert python.call("PATCH", "/a%20b", None, ROUTED).text == "https://shop.example/shop/a%20b"
    assert [python.call(path=path).status for path in ("/", "/robots.txt")] == [418, 404]
    assert python.call(path="/fail").headers["X-Google-Status"] == "crash"


def test_functions_frameworks_other_decorators_work(start):
    code = """
import functions_framework.aio
@functions_framework.cloud_event
def event(event): print(event["type"])
@functions_framework.aio.http
async def echo(request): return await request.json()
"""
    code = built("starlette", "anyio", "typing_extensions") | {"main.py": code}
    python = start("python").load(code, "event", handler="flask-request")
    headers = {"ce-specversion": "1.0", "ce-type": "made", "ce-source": "test", "ce-id": "1"}
    assert (python.call("POST", "/", "{}", headers).text, python.log) == ("OK", "made\n")
    python = start("python", FUNCTION_TARGET="echo").load(code, handler="flask-request")
    assert python.call("POST", "/", '{"a": 1}').json == {"a": 1}


def test_fissions_fastapi_functions_run(fastapi):
    code = """
import logging
from fastapi import HTTPException, Request, Response
async def run(request: Request):
    logging.info("called")
    if request.method == "DELETE":
        raise HTTPException(403, "no")
    if request.method == "PUT":
        return Response(await request.body(), 201)
    return {"path": request.url.path, "item": request.headers["X-Fission-Params-Item"]}
"""
    connection = fastapi.load({"sub/alt.py": code, "README": ""}, "sub.alt.run").load_connection
    assert connection.call(path="/docs", headers=ROUTED).json == {"path": "/docs", "item": "7"}
    assert connection.call("PUT", "/", b"\xff")[::2] == (201, b"\xff")
    assert connection.call("DELETE")[::2] == (403, b'{"detail":"no"}')
    assert fastapi.log.count(" - INFO - called") == 3
    assert fastapi.terminate() == 0


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("def main(request): return 'plain'", '"plain"'),
        ("import fastapi\napp = fastapi.FastAPI()\napp.get('/')(lambda: 'app')", '"app"'),
    ],
)
def test_the_fastapi_runtime_takes_plain_functions_and_apps(fastapi, code, text):
    assert fastapi.load(code).call().text == text


def test_a_fastapi_function_must_take_the_request(fastapi):
    assert "main() is called with one argument" in fastapi.try_load("def main(): pass").text


def test_the_fastapi_builder_is_pythons():
    assert (INSTALLED / "fastapi-builder").samefile(INSTALLED / "python-builder")
