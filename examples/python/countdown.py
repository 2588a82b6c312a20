"""Counts down from ?from=N in server-sent events, one a second."""

import time
from collections.abc import Iterator

from flask import Response, request


def main() -> Response:
    return Response(events(request.args.get("from", 10, int)), mimetype="text/event-stream")


def events(start: int) -> Iterator[str]:
    for number in range(start, 0, -1):
        yield f"data: {number}\n\n"
        time.sleep(1)
    yield "data: liftoff\n\n"
