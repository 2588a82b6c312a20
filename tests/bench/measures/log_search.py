"""Finding a call's lines by its request id among ten million lines, against among one million.

A function prints the first line. SQL adds the rest while the node is stopped, in a fraction of the
time. Both files are in the page cache, as far as it has room.
"""

import json
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from statistics import median

from bench.deployment import NAMESPACE, add_environment, add_function
from bench.languages import PYTHON
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.node import Node
from harness.waiting import eventually

FEW, MANY = 1_000_000, 10_000_000
LINES_PER_CALL = 2
SEARCHES = 200
LOG = f"/admin/logs/{NAMESPACE}/orders"
CODE = 'def main():\n    print("order 1234 of customer 5678 was paid by card")\n    return ""\n'
# Like the router's ids, these are UUIDs that rise with time.
REQUEST_ID = "%08x-0000-7000-8000-000000000000"
# The schema is that of workers/log_table.cpp.
COPY_FIRST_LINE = f"""
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?1)
    INSERT INTO lines
    SELECT log, id - ?1 + n, time, worker, printf('{REQUEST_ID}', n / {LINES_PER_CALL}), level, text
    FROM numbers, (SELECT * FROM lines LIMIT 1)
"""


def fill(node: Node, lines: int) -> None:
    with node:
        node.get(add_function(node, "orders", add_environment(node, PYTHON), CODE)).ok()
        eventually(lambda: node.api.request("GET", LOG).ok().text, "the first line")
    with closing(sqlite3.connect(node.data_dir / "logs.db")) as logs:
        # A journal would take as much room again.
        logs.execute("PRAGMA journal_mode = OFF")
        with logs:
            logs.execute(COPY_FIRST_LINE, (lines,))
        logs.execute("PRAGMA journal_mode = WAL")


def search_milliseconds(node: Node, lines: int) -> float:
    """The mean for calls from all over the log."""
    calls = random.choices(range(lines // LINES_PER_CALL), k=SEARCHES)
    began = time.perf_counter()
    for request_id in (REQUEST_ID % call for call in calls):
        found = node.api.request("GET", f"{LOG}?requestId={request_id}").ok().text.splitlines()
        if [json.loads(line)["requestId"] for line in found] != [request_id] * LINES_PER_CALL:
            raise RuntimeError(f"the search for {request_id} found {found}")
    return (time.perf_counter() - began) * 1000 / SEARCHES


def measure(trial: Trial) -> Iterator[Row]:
    with ExitStack() as running:
        contenders = {}
        for lines in (FEW, MANY):
            node = Node(trial.scratch / str(lines), "--max-log-bytes", 16 << 30)
            fill(node, lines)
            contenders[lines] = partial(search_milliseconds, running.enter_context(node), lines)
        times = interleave(trial.rounds, contenders)
    yield Row(
        f"Time to find a request id among {MANY:,} lines, as a multiple of that among {FEW:,}",
        ratios(times[MANY], times[FEW]),
        Target("≤", 2),
        detail=f"{median(times[MANY]):.2f} ms against {median(times[FEW]):.2f} ms",
    )
