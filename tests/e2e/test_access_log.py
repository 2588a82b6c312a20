"""The access log has a line for each request, and never holds up a call."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import resources
from harness.metrics import metrics
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import head

pytestmark = pytest.mark.local

# Together far more than a pipe and the node's 4 MiB hold.
LONG_PATH = "/" + "x" * 20_000
LONG_REQUESTS = 400


@pytest.fixture
def file(tmp_path):
    return tmp_path / "access.log"


@pytest.fixture
def fifo(tmp_path):
    """A pipe, and its reading end. Name it before the node, so that it stays open as long."""
    path = tmp_path / "fifo"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        yield path, reader


def entries(text):
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


def await_entries(file, count):
    settles(lambda: len(entries(file.read_text())), count)
    return entries(file.read_text())


def dropped(space):
    return metrics(space).total("troupe_access_log_dropped_lines_total")


def overflow(space):
    wire = space.connect()
    for _ in range(LONG_REQUESTS):
        assert wire.send(head("GET", LONG_PATH)).read_response().status == 404


def test_a_call_is_logged_without_its_query(own_space, file):
    hello = own_space("--access-log", file).deploy()
    started, watch = datetime.now(UTC).replace(microsecond=0), Stopwatch()

    answer = hello.call(b"", do="linger", seconds=0.05, password="hunter2").ok()

    [entry] = await_entries(file, 1)
    assert started <= datetime.fromisoformat(entry.pop("time")) <= datetime.now(UTC)
    assert 50 <= entry.pop("tookMs") <= watch.seconds * 1000
    assert entry == {
        "client": "127.0.0.1",
        "method": "POST",
        "path": hello.path,
        "status": 200,
        "bytes": len(answer.body),
        "function": hello.qualified_name,
        "requestId": answer.headers["X-Fission-Request-ID"],
    }


def test_misses_failures_and_direct_calls_are_logged_but_not_the_api(own_space, file, witness):
    space = own_space("--access-log", file)
    hello = space.deploy()
    slow = space.deploy("slow", resources.puppet(load_gate=witness.gate()))
    direct = f"/fission-function/{hello.qualified_name}"

    space.installation.get("/nowhere")
    space.api.request("GET", direct).ok()
    hello.call(do="die")
    with slow.begin():
        slow.wait_for_queue(1)

    logged = {(e["path"], e["status"], e["function"]) for e in await_entries(file, 4)}
    assert logged == {
        ("/nowhere", 404, ""),
        (direct, 200, hello.qualified_name),
        (hello.path, 500, hello.qualified_name),
        (slow.path, 499, slow.qualified_name),
    }


def test_only_a_trusted_proxy_names_the_client(own_space, file):
    claim = {"X-Forwarded-For": "192.0.2.7"}

    for flags in ([], ["--trusted-proxies", "127.0.0.1"]):
        space = own_space("--access-log", file, *flags)
        space.installation.get(space.deploy().path, claim).ok()
        space.installation.stop()

    assert [entry["client"] for entry in entries(file.read_text())] == ["127.0.0.1", "192.0.2.7"]


def test_a_callers_text_stays_inside_its_field(own_space, file):
    space = own_space("--access-log", file)
    hello = space.deploy()
    path, request_id = hello.path + '/"\\%0A', '","status":"\\'

    space.connect().send(head("GET", path, {"X-Fission-Request-ID": request_id})).read_response()
    [entry] = await_entries(file, 1)
    space.connect().send(b"GET /caf\xe9\xff HTTP/1.1\r\nHost: a\r\n\r\n").read_response()

    assert (entry["path"], entry["requestId"], entry["status"]) == (path, request_id, 200)
    assert await_entries(file, 2)[1]["path"].startswith("/caf")


def test_every_call_of_every_thread_is_written_by_the_exit(own_space, file):
    space = own_space("--access-log", file, "--io-threads", 2)
    busy = space.deploy(concurrency=1, requestsPerPod=8)
    with ThreadPoolExecutor(8) as callers:
        answers = list(callers.map(lambda _: busy.call().ok(), range(300)))
    assert dropped(space) == 0

    space.installation.stop()

    assert sorted(entry["requestId"] for entry in entries(file.read_text())) == sorted(
        answer.headers["X-Fission-Request-ID"] for answer in answers
    )


@pytest.mark.parametrize(
    ("variables", "paths"),
    [
        ({}, []),
        ({"DISPLAY_ACCESS_LOG": "false"}, []),
        ({"DISPLAY_ACCESS_LOG": "true"}, ["/nowhere"]),
        ({"TROUPE_ACCESS_LOG": "-"}, ["/nowhere"]),
    ],
    ids=str,
)
def test_it_goes_to_standard_output_if_asked(new_node, variables, paths):
    node = new_node(env=variables).start()

    node.get("/nowhere")
    node.stop()

    assert [entry["path"] for entry in entries(node.log())] == paths
    assert "DISPLAY_ACCESS_LOG" not in node.log()


def test_a_file_that_is_renamed_is_begun_anew(new_node, file):
    node = new_node("--access-log", file).start()
    node.get("/before")
    await_entries(file, 1)

    rotated = file.rename(file.with_suffix(".1"))
    node.get("/after")
    node.stop()

    paths = [[entry["path"] for entry in entries(each.read_text())] for each in (rotated, file)]
    assert paths == [["/before"], ["/after"]]


def test_a_request_that_cannot_be_read_is_logged_without_its_predecessors_path(own_space, file):
    wire = own_space("--access-log", file).connect()

    wire.send(head("GET", "/first")).read_response()
    assert wire.send(b"\x00\x01\r\n\r\n").read_response().status == 400

    logged = [(entry["path"], entry["status"]) for entry in await_entries(file, 2)]
    assert logged == [("/first", 404), ("", 400)]


def test_a_triggers_call_is_logged(own_space, file):
    space = own_space("--access-log", file)
    hello = space.deploy()

    space.timers.create(resources.timer("tick"))

    first, *_ = eventually(lambda: entries(file.read_text()), "a line")
    assert (first["function"], first["status"]) == (hello.qualified_name, 200)


def test_a_file_that_cannot_be_opened_stops_the_start(new_node, tmp_path):
    file = tmp_path / "missing" / "access.log"

    assert str(file) in new_node("--access-log", file).refusal()


def test_a_reader_who_never_reads_holds_up_neither_calls_nor_the_exit(fifo, own_space):
    space = own_space("--access-log", fifo[0])
    hello = space.deploy()

    overflow(space)

    hello.call().ok()
    assert 0 < dropped(space) < LONG_REQUESTS
    space.installation.stop()


def test_a_reader_who_comes_back_gets_whole_lines_and_the_rest_are_counted(fifo, own_space):
    path, reader = fifo
    space = own_space("--access-log", path)
    overflow(space)
    received = bytearray()

    def lines_read():
        while more := reader.read(1 << 20):
            received.extend(more)
        return received.count(b"\n")

    settles(lambda: lines_read() + dropped(space), LONG_REQUESTS)
    space.installation.get("/later")
    eventually(lambda: lines_read() and received.endswith(b"\n") and b"/later" in received, "more")

    *kept, later = entries(received.decode())
    assert {entry["path"] for entry in kept} == {LONG_PATH}
    assert len(kept) + dropped(space) == LONG_REQUESTS > len(kept)
    assert later["path"] == "/later"


@pytest.mark.parametrize("fault", ["reader gone", "disk full"])
def test_lines_that_cannot_be_written_are_counted(fifo, own_space, fault):
    path, reader = fifo
    space = own_space("--access-log", path if fault == "reader gone" else "/dev/full")
    hello = space.deploy()
    reader.close()

    for _ in range(3):
        hello.call().ok()

    settles(lambda: dropped(space), 3)
