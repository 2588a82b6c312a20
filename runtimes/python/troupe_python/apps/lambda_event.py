"""API Gateway's version 2 payloads: a request as an event, and a handler's result as an answer."""

import base64
import contextlib
import json
import re
import time
from decimal import Decimal
from http.client import responses
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import WSGIEnvironment

from troupe_python.apps.public_request import read_environ
from troupe_runtime.http_server import HEADERS_KEY, TARGET_KEY
from troupe_runtime.request_headers import PATH_VARIABLE_PREFIX

ACCOUNT_ID = "000000000000"
TEXT_TYPE = re.compile(r"text/|application/([^;]*\+)?(json|xml|javascript|yaml)\s*(;|$)", re.I)
FINAL_STATUSES = range(200, 600)


class Answer(NamedTuple):
    status: str
    headers: list[tuple[str, str]]
    body: bytes


def make_event(environ: WSGIEnvironment, request_id: str) -> dict[str, Any]:
    origin, client, mount = read_environ(environ)
    path, _, query = _text(environ[TARGET_KEY]).partition("?")
    fields = [(name, _text(value)) for name, value in environ[HEADERS_KEY].fields]
    headers = _joined([field for field in fields if field[0] != "cookie"])
    headers |= {"host": origin.host, "x-forwarded-proto": origin.scheme}
    headers["x-forwarded-port"] = str(origin.port)
    if mount:  # As under a custom domain's base path, the event's path lacks it.
        headers["x-forwarded-prefix"] = mount
    body = environ["wsgi.input"].read()
    if headers.pop("transfer-encoding", None):
        headers["content-length"] = str(len(body))

    now = time.time()
    event = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": headers,
        "requestContext": {
            "accountId": ACCOUNT_ID,
            "apiId": "troupe",
            "domainName": origin.name,
            "domainPrefix": origin.name.partition(".")[0],
            "http": {
                "method": environ["REQUEST_METHOD"],
                "path": path,
                "protocol": environ["SERVER_PROTOCOL"],
                "sourceIp": client,
                "userAgent": headers.get("user-agent", ""),
            },
            "requestId": request_id,
            "routeKey": "$default",
            "stage": "$default",
            "time": time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(now)),
            "timeEpoch": int(now * 1000),
        },
        "isBase64Encoded": False,
    }
    cookies = [
        one.strip() for name, value in fields if name == "cookie" for one in value.split(";")
    ]
    optional = {
        "cookies": list(filter(None, cookies)),
        "queryStringParameters": _joined(parse_qsl(query, keep_blank_values=True)),
        "pathParameters": {
            name.removeprefix(PATH_VARIABLE_PREFIX): value
            for name, value in fields
            if name.startswith(PATH_VARIABLE_PREFIX)
        },
    }
    event |= {key: value for key, value in optional.items() if value}
    return event | _body_fields(body, headers.get("content-type", "")) if body else event


def read_result(result: object) -> Answer:
    """Raises TypeError or ValueError for a result that cannot be sent."""
    if isinstance(result, dict) and "statusCode" in result:
        return _read_response(result)
    body = result if isinstance(result, str | bytes) else _json(result)
    headers = {"Content-Type": "application/json"}
    return _read_response({"statusCode": 200, "headers": headers, "body": body})


def _read_response(result: dict[str, Any]) -> Answer:
    status = result["statusCode"]
    code = int(status) if isinstance(status, int | str) and str(status).isdecimal() else 0
    if code not in FINAL_STATUSES:
        raise ValueError(f"statusCode is {status!r}. Give an integer from 200 to 599")

    single = (result.get("headers") or {}).items()
    multiple = (result.get("multiValueHeaders") or {}).items()
    fields = [
        *((name, value) for name, value in single if value is not None),
        *((name, value) for name, values in multiple for value in values),
        *(("Set-Cookie", cookie) for cookie in result.get("cookies") or ()),
    ]
    headers = [(name, _header_value(value)) for name, value in fields]
    if not any(name.lower() == "content-type" for name, _ in headers):
        headers.append(("Content-Type", "text/plain; charset=utf-8"))
    return Answer(f"{code} {responses.get(code, 'Unknown')}", headers, _body_of(result))


def _body_fields(body: bytes, content_type: str) -> dict[str, Any]:
    if TEXT_TYPE.match(content_type):
        with contextlib.suppress(UnicodeError):
            return {"body": body.decode()}
    return {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}


def _body_of(result: dict[str, Any]) -> bytes:
    body = result.get("body")
    if body is None:
        return b""
    if not isinstance(body, str | bytes):
        raise TypeError(f"body is a {type(body).__name__}. Give text, for example from json.dumps")
    if result.get("isBase64Encoded"):
        return base64.b64decode(body)
    return body.encode() if isinstance(body, str) else body


def _header_value(value: object) -> str:
    text = value if isinstance(value, str) else _json(value)
    return text.encode().decode("latin-1")


def _json(value: object) -> str:
    def number(other: object) -> float:
        if isinstance(other, Decimal):  # DynamoDB's numbers, which Lambda writes too.
            return float(other)
        raise TypeError(f"the result holds a {type(other).__name__}, which JSON cannot")

    return json.dumps(value, default=number, allow_nan=False)


def _joined(fields: list[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in fields:
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _text(wsgi_text: str) -> str:
    return wsgi_text.encode("latin-1").decode(errors="replace")
