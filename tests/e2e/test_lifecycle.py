"""Starting, stopping and killing a node."""

import json
import os
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException

import pytest

from harness import host, resources
from harness.space import Function, Space
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import head

pytestmark = [pytest.mark.local, pytest.mark.sanitize]


@pytest.fixture(params=["on", "off"])
def sandbox(request):
    if request.param == "on":
        request.getfixturevalue("needs_sandbox")
    return request.param


def test_sigterm_lets_calls_finish_and_leaves_nothing(own_space, witness, sandbox):
    space = own_space("--sandbox", sandbox)
    node = space.installation
    space.environments.create(resources.environment("puppet", poolsize=1))
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    calls = [function.begin(visit=gate), function.begin(visit=gate)]
    gate.visit()
    function.wait_for_queue(1)
    processes = host.descendants(node.pid)

    node.terminate()
    eventually(node.has_stopped_accepting, "the node to turn newcomers away")
    gate.open()

    assert [call.read_response().status for call in calls] == [200, 200]
    node.wait()
    host.wait_for_end(processes)
    assert not (node.data_dir / "node.json").exists()


def test_idle_connections_and_watches_do_not_hold_up_a_shutdown(own_space):
    space = own_space()
    idle = space.connect().send(head("GET", "/router-healthz"))
    idle.read_response().ok()

    with space.functions.watch():
        space.installation.stop()

    assert idle.read_until_closed() == b""


def test_during_the_drain_delay_a_node_is_not_ready_but_serves_and_closes_connections(own_space):
    space = own_space("--drain-delay", "1h")
    node, function = space.installation, space.deploy()
    kept = function.begin()
    assert kept.read_response().ok().headers["Connection"] != "close"

    node.terminate()

    settles(lambda: node.get("/readyz").status, 503)
    assert node.api.request("GET", "/readyz").status == 503
    for wire in (kept.send(head("GET", function.path)), function.begin()):
        assert wire.read_response().ok().headers["Connection"] == "close"
        assert wire.read_until_closed() == b""
    node.stop()  # A second signal ends the delay.


def test_a_node_exits_once_the_drain_delay_has_passed(new_node):
    node = new_node("--drain-delay", "500ms").start()
    clock = Stopwatch()

    node.stop()

    assert clock.seconds >= 0.5


def test_the_drain_timeout_bounds_the_wait_for_a_call(own_space, witness):
    space = own_space("--drain-timeout", "500ms")
    gate = witness.gate()
    space.deploy().begin(visit=gate)
    visit = gate.visit()
    clock = Stopwatch()

    space.installation.stop()

    assert clock.seconds >= 0.5
    eventually(visit.abandoned, "the worker to end")


def test_kill_9_leaves_no_worker_behind(own_space, witness, sandbox):
    space = own_space("--sandbox", sandbox)
    node = space.installation
    space.environments.create(resources.environment("puppet", poolsize=1))
    busy, child, loads = witness.gate(), witness.gate(), witness.gate()
    space.deploy("idle").call().ok()
    space.deploy("busy").begin(do="spawn", pause=busy, child=child)
    space.deploy("loading", resources.puppet(load_gate=loads)).begin()
    visits = [gate.visit() for gate in (busy, child, loads)]
    processes = host.descendants(node.pid)

    node.kill()

    host.wait_for_end(processes)
    assert all(visit.abandoned() for visit in visits)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_serves_everything_that_was_stored(new_node, ending):
    node = new_node().start()
    space = Space(node)
    space.secrets.create(resources.secret("login", password="open sesame"))
    archive = resources.stored(node.api.upload(resources.puppet("from storage")))
    function = space.deploy(code=archive, secrets=space.references("login"))
    function.call().ok()
    revision, token = function.state()["revision"], node.token
    space.deploy("deleted")
    space.functions.delete("deleted")
    last = space.config_maps.create(resources.config_map("last", key="value"))

    getattr(node, ending)()
    leftover = node.data_dir / "run" / "leftover"
    leftover.parent.mkdir(exist_ok=True)
    leftover.touch()
    space = Space(node.start(), space.namespace)

    function = Function(space, "hello")
    assert function.describe()["version"] == "from storage"
    password = f"$TROUPE_SECRETS_DIR/{space.namespace}/login/password"
    assert function.call(do="read", path=password).text == "open sesame"
    assert (function.state()["revision"], node.token) == (revision, token)
    assert space.functions.names() == ["hello"]
    assert space.config_maps.get("last") == last
    later = space.config_maps.create(resources.config_map("later"))
    assert int(later["metadata"]["resourceVersion"]) > int(last["metadata"]["resourceVersion"])
    assert not leftover.exists()


def test_every_acknowledged_write_survives_kill_9(new_node):
    node = new_node().start()
    maps = node.api.collection("configmaps", "default")
    acknowledged = []

    def write_until_killed(writer):
        with suppress(OSError, HTTPException):
            for number in range(10_000):
                created = maps.create(resources.config_map(f"map-{writer}-{number}"))
                acknowledged.append(created["metadata"]["name"])

    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(write_until_killed, range(4))
        eventually(lambda: len(acknowledged) >= 50, "fifty writes")
        node.kill()
        list(writers)

    stored = node.start().api.collection("configmaps", "default").names()
    assert set(acknowledged) <= set(stored)


def test_a_second_node_on_the_same_folder_is_refused_and_disturbs_nothing(own_space, new_node):
    space = own_space()
    first = space.installation
    function = space.deploy()
    worker = function.worker()

    assert "already" in new_node(data_dir=first.data_dir).refusal()

    assert json.loads((first.data_dir / "node.json").read_text())["pid"] == first.pid
    assert function.worker() == worker
    assert function.call(do="read", path="$USERFUNCVOL/deployarchive").body == resources.puppet()


@pytest.mark.parametrize("name", ["run", "run/notes"])
def test_a_foreign_folder_that_holds_run_is_refused_and_left_alone(new_node, name):
    node = new_node()
    file = node.data_dir / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("mine")

    assert str(node.data_dir / "run") in node.refusal()

    assert os.listdir(node.data_dir) == ["run"]
    assert file.read_text() == "mine"


@pytest.mark.parametrize("flag", ["--listen", "--admin-listen"])
def test_a_taken_port_is_refused(new_node, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        node = new_node(flag, address)

        message = node.refusal()

    assert address in message
    assert "in use" in message
    assert not (node.data_dir / "node.json").exists()


def test_a_store_from_a_newer_version_is_refused_and_left_alone(new_node):
    node = new_node().start()
    node.stop()
    with closing(sqlite3.connect(node.data_dir / "store.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (2,)
        store.execute("PRAGMA user_version = 3")

    assert "newer" in node.refusal()

    with closing(sqlite3.connect(node.data_dir / "store.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (3,)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROUTER_ROUND_TRIP_TIMEOUT", "soon"),
        ("ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT", "steep"),
        ("ROUTER_ROUND_TRIP_MAX_RETRIES", "-1"),
        ("ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE", "perhaps"),
        ("ROUTER_STREAM_IDLE_TIMEOUT", "0s"),
    ],
)
def test_a_bad_variable_is_refused_by_name(new_node, name, value):
    assert name in new_node(env={name: value}).refusal()


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--listen", "127.0.0.1:99999"),
        ("--header-timeout", "soon"),
        ("--sandbox", "maybe"),
        ("--drain-delay", "soon"),
        ("--roles", "router"),
        ("--link-keys", "keys"),
        ("--archives-dir", "archives"),
    ],
)
def test_a_bad_flag_is_refused_by_name(new_node, flag, value):
    assert flag in new_node(flag, value).refusal()


def test_a_setting_is_also_a_variable_and_the_flag_wins(own_space):
    large = {"X-Large": "x" * 2000}

    by_variable = own_space(TROUPE_MAX_HEADER_BYTES="1000")
    by_both = own_space("--max-header-bytes", 4000, TROUPE_MAX_HEADER_BYTES="1000")

    assert by_variable.installation.get("/", large).status == 431
    assert by_both.installation.get("/", large).status == 200


def test_calls_leave_no_descriptor_open(own_space):
    space = own_space()
    function = space.deploy(idletimeout=0)

    def descriptors():
        return len(host.descriptors(space.installation.pid))

    def exercise():
        function.call().ok()
        assert function.call(do="die").status == 500
        settles(function.workers, [])

    exercise()
    baseline = descriptors()
    for _ in range(10):
        exercise()

    eventually(lambda: descriptors() <= baseline, f"no more than {baseline} descriptors")
