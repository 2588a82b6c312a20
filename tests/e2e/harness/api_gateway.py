"""A program that calls `lambda_function.lambda_handler` directly, with version 2.0 events.

It runs in the handler's folder, and listens on $HOST and $PORT.
"""

import base64
import importlib
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs


class Gateway(BaseHTTPRequestHandler):
    def event(self) -> dict[str, Any]:
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        cookies = headers.pop("cookie", "")
        body = self.rfile.read(int(headers.get("content-length", 0)))
        return {
            "version": "2.0",
            "routeKey": "$default",
            "rawPath": path,
            "rawQueryString": query,
            "queryStringParameters": {k: ",".join(v) for k, v in parse_qs(query).items()},
            "headers": headers,
            "cookies": cookies.split("; ") if cookies else [],
            "requestContext": {
                "domainName": headers["host"],
                "stage": "$default",
                "http": {"method": self.command, "path": path},
            },
            "body": base64.b64encode(body).decode(),
            "isBase64Encoded": True,
        }

    def do_GET(self) -> None:
        result = FUNCTION.lambda_handler(self.event(), None)
        text = result["body"] or ""
        body = base64.b64decode(text) if result["isBase64Encoded"] else text.encode()
        self.send_response(result["statusCode"])
        for name, value in result["headers"].items():
            self.send_header(name, value)
        for cookie in result["cookies"]:
            self.send_header("Set-Cookie", cookie)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_DELETE = do_OPTIONS = do_GET  # noqa: N815


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    FUNCTION = importlib.import_module("lambda_function")
    HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Gateway).serve_forever()
