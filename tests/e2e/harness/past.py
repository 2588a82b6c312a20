"""Reading a function's log, and giving a stopped node's logs and history a past."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from harness import admin
from harness.api import Object, RefusedError
from harness.client import with_query
from harness.node import Node
from harness.space import Function
from harness.waiting import eventually

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
STEPS = (60, 300, 1800)


def log(function: Function, **query: object) -> list[Object]:
    path = f"/admin/logs/{function.qualified_name}"
    response = function.space.api.request("GET", with_query(path, query))
    if response.status != 200:
        raise RefusedError(response)
    return [json.loads(line) for line in response.text.splitlines()]


def texts(function: Function, **query: object) -> list[str]:
    return [line["text"] for line in log(function, **query)]


def say(function: Function, *lines: str, fd: int = 1) -> None:
    """Returns once a puppet's lines have reached the log, which they do beside the answer."""
    before = max((line["sequence"] for line in log(function, tail=1)), default=0)
    function.call(do="say", text="\n".join(lines), fd=fd).ok()
    eventually(
        lambda: any(lines[-1].endswith(text) for text in texts(function, after=before)), "the line"
    )


def history(function: Function, **query: object) -> Object:
    names = {"namespace": function.space.namespace, "name": function.name}
    return admin.view(function.space.api, "history", **names, **query)


@contextmanager
def stopped(node: Node) -> Iterator[None]:
    node.stop()
    yield
    node.start()


def backdate_line(node: Node, text: str, seconds: int) -> None:
    with _editing(node.data_dir / "logs.db") as logs:
        moved = logs.execute(
            "UPDATE lines SET id = id - ?1 * 1000000, time = time - ?1 * 1000 WHERE text = ?2",
            (seconds, text),
        )
        assert moved.rowcount == 1


def add_failed_calls(node: Node, uid: str, counts_by_age: Mapping[int, int]) -> None:
    """Each age, in seconds, also gets a failure whose request id is `aged-AGE`."""
    with _editing(node.data_dir / "history.db") as file:
        for age, count in counts_by_age.items():
            when = int(time.time()) - age
            failure = {
                "time": datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z"),
                "requestId": f"aged-{age}",
                "node": "local",
                "worker": "",
                "method": "GET",
                "path": "/",
                "tookMs": 5,
                "status": 500,
                "reason": "function_response",
                "cause": "long ago",
            }
            spans: dict[tuple[str, int], Object] = {
                (f"{uid} failures", 1800): {"failures": [failure]}
            }
            for step in STEPS:
                spans["", step] = {"calls": {"20": count}, "errors": count}
                spans[uid, step] = {"calls": count, "errors": count, "totalMs": 5 * count}
            for (subject, step), span in spans.items():
                row = (subject, step, when - when % step, json.dumps(span))
                file.execute("INSERT INTO spans VALUES (?, ?, ?, ?)", row)


def age_of_oldest_span(node: Node) -> float:
    with _editing(node.data_dir / "history.db") as file:
        [(start,)] = file.execute("SELECT min(start) FROM spans")
    return float(time.time() - start)


def stored_texts(node: Node) -> list[str]:
    """Also those that a read would hide."""
    with _editing(node.data_dir / "logs.db") as logs:
        return [text for (text,) in logs.execute("SELECT text FROM lines ORDER BY log, id")]


@contextmanager
def _editing(path: Path) -> Iterator[sqlite3.Connection]:
    assert path.exists()
    with closing(sqlite3.connect(path)) as file, file:
        yield file
