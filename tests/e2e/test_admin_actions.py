"""Recycling a function, draining a node, setting its log level, and session tokens."""

import signal
from datetime import datetime, timedelta

import pytest

from harness import resources
from harness.admin import act, details, listed, new_session, view
from harness.api import Api, refusal
from harness.client import request
from harness.executors import await_workers, scale
from harness.host import Process
from harness.inbox import now
from harness.space import received_headers
from harness.traffic import Traffic
from harness.waiting import eventually, settles

alike_on_a_cluster = pytest.mark.local("the cluster suite has this across nodes")


def recycle(function):
    return act(function.space.api, f"functions/{function.qualified_name}/recycle")["workers"]


def deliver_sigterm(node):
    """Returns once the node has taken the signal."""
    process = Process.find(node.pid)
    node.terminate()
    settles(lambda: int(process.status()["ShdPnd"], 16) & (1 << (signal.SIGTERM - 1)), 0)


def session_of(installation, **query):
    return Api(installation.admin_url, new_session(installation.api, **query)["token"])


@alike_on_a_cluster
def test_recycling_under_load_replaces_the_workers_and_fails_no_call(space):
    function, bystander = space.deploy(concurrency=2, requestsPerPod=2), space.deploy("bystander")
    spared = bystander.worker()

    with Traffic(function) as traffic:
        for _ in range(3):
            served = {response.json()["worker"] for response in traffic.sample()}
            old = set(function.workers())
            # The second worker starts only once three calls happen to overlap.
            assert recycle(function) in (1, 2)
            settles(lambda: old.intersection(function.workers()), set())  # noqa: B023
            assert served.isdisjoint(response.json()["worker"] for response in traffic.sample())

    assert bystander.worker() == spared
    assert details(function)["errors"] == 0


@pytest.mark.cluster
def test_a_recycled_worker_finishes_its_call_and_takes_no_other(space, witness):
    function, gate = space.deploy(requestsPerPod=5), witness.gate()
    call = function.begin(visit=gate)
    visit = gate.visit()
    [old] = function.workers()

    assert recycle(function) == 1

    eventually(lambda: function.worker() != visit.worker, "a new worker")
    assert old in function.workers()
    visit.release()
    assert call.read_response().ok().json()["worker"] == visit.worker
    await_workers(function, 1, without=[old])


@alike_on_a_cluster
def test_recycling_replaces_standing_workers_without_a_call(space):
    function = space.deploy(InvokeStrategy=scale(2, 2))
    old = await_workers(function, 2)

    assert recycle(function) == 2

    await_workers(function, 2, without=old)


@alike_on_a_cluster
def test_recycling_during_a_load_fails_no_call(space, witness):
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads), concurrency=1)
    call = function.begin()
    loads.visit()

    recycle(function)
    loads.open()

    assert call.read_response().status == 200


@alike_on_a_cluster
def test_recycling_ends_a_back_off(space, witness):
    loads = witness.counter("fail")
    function = space.deploy(code=resources.puppet(load_gate=loads))
    assert function.call().status == 500
    loads.open()

    assert recycle(function) == 0

    assert function.call().status == 200
    settles(lambda: details(function)["ready"], True)


def test_only_a_function_that_exists_is_recycled(space, hello):
    assert recycle(hello) == 0
    assert refusal(act, space.api, f"functions/{space.namespace}/absent/recycle")["code"] == 404


@pytest.mark.local
def test_a_drained_node_finishes_its_calls_despite_a_sigterm_and_exits(own_space, witness):
    space, gate = own_space(), witness.gate()
    node = space.installation
    call = space.deploy().begin(visit=gate)
    gate.visit()

    assert act(node.api, "nodes/drain") == {"node": "local"}

    eventually(lambda: node.curl("/readyz").returncode, "the node to close its listener")
    deliver_sigterm(node)
    gate.open()
    assert call.read_response().status == 200
    node.wait()


@pytest.mark.local
def test_neither_a_second_drain_nor_a_first_sigterm_ends_the_drain_delay(own_space):
    space = own_space("--drain-delay", "1h")
    node, function = space.installation, space.deploy()

    act(node.api, "nodes/drain")

    settles(lambda: node.get("/readyz").status, 503)
    act(node.api, "nodes/drain")
    deliver_sigterm(node)
    assert function.call().status == 200
    assert [each["draining"] for each in listed(node.api, "nodes")] == [True]
    node.stop()


@pytest.mark.local
def test_a_drain_names_one_node_that_exists(new_node):
    api = new_node().start().api

    assert refusal(act, api, "nodes/drain", node="nobody")["code"] == 404
    assert refusal(act, api, "nodes/drain", node="all")["code"] == 400

    assert [each["draining"] for each in listed(api, "nodes")] == [False]


@pytest.mark.local
def test_the_log_level_holds_until_the_node_restarts(new_node):
    node = new_node("--log-level", "error").start()

    def warns_of_a_restart():
        restarts = node.actor("canary")["restarts"]
        start = len(node.log())
        act(node.api, "actors/restart", kind="canary")
        settles(lambda: node.actor("canary").get("restarts"), restarts + 1)
        return "restarting the canary" in node.log()[start:]

    assert not warns_of_a_restart()
    assert act(node.api, "nodes/log-level", level="warn") == {"nodes": ["local"], "gaps": []}
    assert warns_of_a_restart()
    assert refusal(act, node.api, "nodes/log-level")["code"] == 400
    assert listed(node.api, "nodes")[0]["logLevel"] == "warn"

    node.stop()
    assert listed(node.start().api, "nodes")[0]["logLevel"] == "error"


@pytest.mark.cluster
def test_a_session_sees_acts_and_calls_but_reaches_no_object(installation, space, hello):
    space.secrets.create(resources.secret("login", password="hunter2"))
    session = session_of(installation)

    assert view(session, f"functions/{hello.qualified_name}")["name"] == "hello"
    assert act(session, f"functions/{hello.qualified_name}/recycle") == {"workers": 0}
    answer = session.request("GET", f"/fission-function/{hello.qualified_name}")
    assert "Authorization" not in received_headers(answer)
    for method, target in [
        ("GET", f"{space.secrets.path}/login"),
        ("GET", space.functions.path),
        ("DELETE", f"{space.functions.path}/hello"),
        ("GET", "/v1/archive"),
        ("POST", "/v1/console-session"),
    ]:
        assert session.request(method, target).status == 403, target
    for detour in ("/admin/..", "/admin/%2e%2e", "/fission-function/..", "/admin"):
        assert session.request("GET", f"{detour}{space.secrets.path}/login").status == 404, detour


def test_a_session_ends_when_it_says(installation):
    before = now()
    usual, brief = new_session(installation.api), new_session(installation.api, seconds=1)
    session = Api(installation.admin_url, brief["token"])

    settles(lambda: session.request("GET", "/admin/nodes").status, 401)

    assert now() >= datetime.fromisoformat(brief["expires"])
    made = datetime.fromisoformat(usual["expires"]) - timedelta(hours=12)
    assert before - timedelta(seconds=2) <= made <= now()


def test_a_session_token_that_was_changed_anywhere_is_refused(installation):
    token = new_session(installation.api)["token"]

    def status(text):
        headers = {"Authorization": f"Bearer {text}"}
        return request(installation.admin_url, "GET", "/admin/nodes", None, headers).status

    changed = [
        f"{token[:i]}{'8' if c == '9' else '9'}{token[i + 1 :]}" for i, c in enumerate(token)
    ]
    assert status(token) == 200
    assert {status(text) for text in [*changed, token[:-1], f"{token}0"]} == {401}
    assert installation.token not in token


@pytest.mark.local
def test_a_session_lasts_as_long_as_the_admin_token(new_node):
    node = new_node().start()
    token = new_session(node.api)["token"]

    def status_after_a_restart():
        node.stop()
        return Api(node.start().admin_url, token).request("GET", "/admin/nodes").status

    assert status_after_a_restart() == 200
    (node.data_dir / "admin-token").unlink()
    assert status_after_a_restart() == 401
