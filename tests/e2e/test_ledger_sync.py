"""A call is on the disk before its sender is told so."""

import os
import re
import select

import pytest

from harness.ledger import ASYNC, LATER, POSTGRESQL, Ticket, only
from harness.space import Space
from harness.waiting import eventually, settles
from harness.wire import head

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local

WRITES = "write,writev,pwrite64,pwritev,sendto,sendmsg"
SYNCS = "fsync,fdatasync"


def steps(trace, marks):
    """In order: each write of a mark to the ledger, each sync of it that has ended, each 202."""
    syncing = set()
    for line in trace.splitlines():
        thread, _, call = line.partition(" ")
        of_ledger = re.match(r" *(\w+)\(\d+<[^>]*/ledger\.db", call)
        if of_ledger and of_ledger[1].endswith("sync"):
            syncing.add(thread)
        elif of_ledger:
            yield from (mark for mark in marks if mark in call)
        elif "HTTP/1.1 202" in call:
            yield "202"
        if thread in syncing and "<unfinished" not in call:
            syncing.remove(thread)
            yield "synced" if re.search(r"= 0\b", call) else "failed"


def test_sqlite_has_synced_a_call_before_its_202(new_node, new_receiver, tmp_path):
    trace = tmp_path / "trace"
    # What io_uring sends is no system call. A leak check cannot run in a process that is traced.
    node = new_node(env={"TROUPE_IO_BACKEND": "epoll", "ASAN_OPTIONS": "detect_leaks=0"})
    node.under = [
        *("strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--decode-fds=path"),
        *(f"--output={trace}", "--string-limit=70000", f"--trace={WRITES},{SYNCS}"),
        # Slow syncs, so that a 202 that did not wait would overtake them.
        f"--inject={SYNCS}:delay_enter=10ms",
    ]
    orders = new_receiver("orders", Space(node.start()))
    marks = [os.urandom(8).hex() for _ in range(10)]

    for mark in marks:
        orders.send(mark.encode(), LATER)

    settles(lambda: trace.read_text().count("HTTP/1.1 202"), len(marks))
    before_each_202 = " ".join(steps(trace.read_text(), marks)).split(" 202")
    for mark, before in zip(marks, before_each_202, strict=False):
        assert re.search(f"{mark}.* synced", before), before_each_202


@only(POSTGRESQL)
@pytest.mark.parametrize("default", ["off", pytest.param("on", marks=pytest.mark.extended)])
def test_postgresql_has_committed_a_call_before_its_202(own_ledger, new_receiver, default):
    """A commit that waits for the disk also waits for a synchronous standby, which is absent."""
    ledger = own_ledger(own_server=True)
    server, orders = ledger.server, new_receiver("orders", ledger.space)
    ledger.node.stop()
    server.psql(f"ALTER SYSTEM SET synchronous_commit = {default}")
    server.restart()
    ledger.node.start()
    orders.send(b"first", LATER)

    def require_standby(name):
        server.psql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        server.psql("SELECT pg_reload_conf()")

    def commit_is_held():
        return server.psql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")

    require_standby("absent")
    eventually(lambda: "absent" in server.psql("SHOW synchronous_standby_names"), "the new setting")
    server.psql("CHECKPOINT")  # The process that does this also puts that setting into force.
    message = head("POST", orders.path, {**ASYNC, "Content-Length": 6}) + b"second"
    wire = ledger.space.connect().send(message)
    eventually(commit_is_held, "a commit to wait for the standby")

    orders.function.call(b"plain").ok()

    assert select.select([wire.socket], [], [], 0)[0] == []
    assert orders.bodies == [b"plain"]
    require_standby("")
    assert Ticket(ledger.space, wire.read_response()).result().body == b"second"
