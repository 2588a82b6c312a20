"""The function that warms the runtime up. It touches what most functions do."""

from flask import request


def main() -> dict[str, object] | str:
    if request.method == "GET":
        return "hello"
    return {"host": request.headers["Host"], "query": request.args, "body": request.get_json()}
