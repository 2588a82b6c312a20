"""The node's memory while a large package goes from upload to its first answer."""

import random
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench.deployment import add_environment, add_function, greets, settle
from bench.languages import PYTHON
from bench.processes import bytes_written, peak_rss_megabytes, reset_peak_rss, rss_megabytes
from bench.report import Row, Target
from bench.trial import Trial
from harness.node import Node
from harness.witness import Witness

MEGABYTES = 200

# It answers with the size of its ballast, and the inode, which tells a copy from a link.
CODE = """
import os, urllib.request
from flask import request

def main():
    urllib.request.urlopen(request.args["gate"]).read()
    ballast = os.stat(os.path.join(os.path.dirname(__file__), "ballast"))
    return {"size": ballast.st_size, "inode": ballast.st_ino}
"""


def write_package(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("main.py", CODE)
        with package.open("ballast", "w") as ballast:
            for _ in range(MEGABYTES):
                ballast.write(random.randbytes(1_000_000))


def measure(trial: Trial) -> Iterator[Row]:
    package = trial.scratch / "large.zip"
    write_package(package)
    with (
        Node(trial.scratch / "node") as node,
        ThreadPoolExecutor(2) as callers,
        closing(Witness(node.witness_host)) as witness,
    ):
        environment = add_environment(node, PYTHON)
        # So that what any first call allocates is not put down to the package's size.
        warmed = greets(node, add_function(node, "small", environment, PYTHON.hello))
        settle(node, environment)
        reset_peak_rss(node.pid)
        before, started = rss_megabytes(node.pid), time.perf_counter()
        create = ["fn", "create", "--name", "large", "--env", environment, "--url", "/large"]
        node.cli(*create, "--deploy", package)
        first = node.get(f"/large?gate={witness.counter().url}").ok().json()
        elapsed, peak = time.perf_counter() - started, peak_rss_megabytes(node.pid)

        # A worker takes one call at a time, so holding two takes a second worker.
        written, gate = bytes_written(node.pid), witness.gate()
        calls = [callers.submit(node.get, f"/large?gate={gate.url}") for _ in range(2)]
        gate.visit(2)
        gate.open()
        later = [call.result().ok().json() for call in calls]
        written = bytes_written(node.pid) - written
    yield Row(
        f"Node RSS growth at its peak, from uploading {MEGABYTES} MB to the first answer",
        [peak - before],
        Target("<", 20),
        "MB",
        errors=[warmed, first["size"] == MEGABYTES * 1_000_000].count(False),
        detail=f"peak {peak:.1f} MB, answered after {elapsed:.1f} s",
    )
    yield Row(
        "Further copies of that package for a second worker",
        [sum(answer != first for answer in later)],
        Target("≤", 0),
        detail=f"the node wrote {written / 1000:.0f} kB meanwhile",
    )
