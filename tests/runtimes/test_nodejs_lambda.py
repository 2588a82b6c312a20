"""The handler format `lambda` in Node.js."""

import base64

import pytest

from nodejs_apps import load, routed


def test_the_event_and_the_context(nodejs):
    code = """export const handler = async (event, context) => ({ event, context,
      user: event.pathParameters?.userId, hasTime: context.getRemainingTimeInMillis() > 0,
      root: process.env.LAMBDA_TASK_ROOT });"""
    call = load(nodejs, {"index.mjs": code}, "lambda", "index.handler").call
    headers = routed("/a%20b?x=1&x=2", Cookie="a=1; b=2") | {
        "X-Fission-Params-Userid": "7",
        "X-Fission-Request-ID": "id",
        "X-Fission-Function-Name": "shop",
    }
    seen = call("POST", "/a%20b?x=1&x=2", b"\xff", headers).json
    event, context = seen.pop("event"), seen.pop("context")
    assert seen == {"user": "7", "hasTime": True, "root": str(nodejs.code_path)}
    assert (context["awsRequestId"], context["functionName"]) == ("id", "shop")
    assert event.pop("headers").items() >= {
        ("host", "shop.example"),
        ("x-forwarded-prefix", "/shop"),
    }
    assert event.pop("requestContext")["http"]["sourceIp"] == "203.0.113.7"
    assert event == {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": "/a%20b",
        "rawQueryString": "x=1&x=2",
        "queryStringParameters": {"x": "1,2"},
        "pathParameters": {"userid": "7"},
        "cookies": ["a=1", "b=2"],
        "body": base64.b64encode(b"\xff").decode(),
        "isBase64Encoded": True,
    }
    event = call("POST", "/", '"é"'.encode(), {"Content-Type": "application/json"}).json["event"]
    assert (event["body"], event["isBase64Encoded"]) == ('"é"', False)


def test_answers(nodejs):
    code = """exports.handler = (event, context, callback) => ({
      "/bytes": async () => ({ statusCode: 201, body: "/w==", isBase64Encoded: true,
        cookies: ["a=1", "b=2"], headers: { "content-type": "image/png", "X-Count": 1 } }),
      "/callback": () => setTimeout(callback, 1, null, { statusCode: 404, body: "no" }),
      "/succeed": () => context.succeed("text"),
      "/nothing": async () => {},
      "/error": () => callback(new Error("given")),
      "/late": () => setTimeout(() => null.x),
      "/object": async () => ({ statusCode: 200, body: {} }),
    })[event.rawPath]();"""
    call = load(nodejs, code, "lambda").call
    status, headers, body = call(path="/bytes")
    assert (status, headers["Content-Type"], headers["X-Count"], body) == (
        201,
        "image/png",
        "1",
        b"\xff",
    )
    assert headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert [call(path=path)[::2] for path in ("/callback", "/succeed", "/nothing")] == [
        (404, b"no"),
        (200, b"text"),
        (200, b"null"),
    ]
    assert [call(path=path).status for path in ("/error", "/late", "/object")] == [500] * 3
    assert "the body is not a string" in nodejs.log


def test_honos_adapter(nodejs):
    code = """import { Hono } from "hono"; import { handle } from "hono/aws-lambda";
    const app = new Hono().put("/a", async (c) => c.json([c.req.url, await c.req.text()]));
    export const handler = handle(app);"""
    answer = load(nodejs, code, "lambda").call("PUT", "/a?b=1", "text", routed("/a?b=1"))
    assert answer.json == ["https://shop.example/a?b=1", "text"]


@pytest.mark.parametrize("parameters", ["a", "a, b"])
def test_an_unrecognised_handler_under_no_flag_fails_its_call(nodejs, parameters):
    code = f"module.exports = async ({parameters}) => ({{ statusCode: 200, body: '' }});"
    assert load(nodejs, code).call().status == 500
    assert "Use --handler lambda" in nodejs.log
