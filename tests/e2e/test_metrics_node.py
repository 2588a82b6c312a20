"""What /metrics says of pools, actors and the process, and who may read it."""

import os
import time
from contextlib import ExitStack

import pytest

from harness import resources
from harness.client import request
from harness.host import Process
from harness.metrics import metrics, scrape
from harness.waiting import eventually, settles
from harness.wire import Wire, head

own_node = pytest.mark.local("it needs the figures of a whole node, which nothing else may move")


@pytest.mark.local("its pool would take two pods")
def test_a_pool_shows_its_size_its_ready_workers_and_its_claims(space, witness):
    def pool():
        now, name = metrics(space), f"{space.namespace}/puppet"
        figures = ("size", "ready_workers", "waiting_claims")
        return [now.total(f"troupe_pool_{figure}", pool=name) for figure in figures]

    # The shell holds each worker's start until the gate opens.
    start = witness.gate()
    runtime = resources.puppet_runtime(GATE=start.url)
    hold = 'curl --silent --noproxy "*" "$GATE" && exec "$@"'
    runtime["container"]["command"] = ["/bin/sh", "-c", hold, "hold", *resources.PUPPET_COMMAND]
    space.environments.create(resources.environment("puppet", runtime=runtime, poolsize=2))
    call = space.deploy().begin()
    settles(pool, [2, 0, 1])

    start.open()
    call.read_response().ok()
    settles(pool, [2, 2, 0])


@own_node
def test_actors_are_counted_by_kind_with_their_messages_and_restarts(own_space):
    space = own_space()
    for name in ("one", "two"):
        space.deploy(name).call().ok()
    before = metrics(space)
    assert before.by("troupe_actors", "kind").items() >= {"function": 2, "router": 1}.items()
    assert set(before.by("troupe_actors", "kind")) == {
        actor["kind"] for actor in space.installation.actors()
    }
    assert before.total("troupe_actors_stuck") == before.total("troupe_actor_restarts") == 0
    settles(lambda: metrics(space).total("troupe_actor_mailbox_depth", kind="function"), 0)

    space.api.request("POST", "/admin/actors/restart?kind=builder").ok()

    settles(lambda: metrics(space).total("troupe_actor_restarts", kind="builder"), 1)
    assert metrics(space).total("troupe_actor_restarts") == 1
    name = "troupe_actor_messages_total"
    assert metrics(space).total(name, kind="router") > before.total(name, kind="router") > 0
    assert before.select(name, kind="function") == []


@own_node
def test_routes_and_archives_are_counted(own_space):
    space = own_space()
    space.deploy()
    space.route("second", relativeurl="/second")
    for content in (b"a" * 1000, b"b" * 234):
        space.api.upload(content)

    now = metrics(space)

    assert now.by("fission_router_routes", "listener") == {"public": 2, "internal": 1}
    assert (now.total("fission_archives"), now.total("fission_archive_memory_bytes")) == (2, 1234)


@own_node
def test_the_process_describes_itself(new_node):
    before = time.time()
    node = new_node().start()

    now = scrape(node.api)

    # The kernel gives its own start in whole seconds.
    assert before - 2 <= now.total("process_start_time_seconds") <= time.time() + 1
    resident = int(Process.find(node.pid).status()["VmRSS"].split()[0]) * 1024
    assert now.total("process_resident_memory_bytes") == pytest.approx(resident, rel=0.3)
    descriptors = len(os.listdir(f"/proc/{node.pid}/fd"))
    assert now.total("process_open_fds") == pytest.approx(descriptors, abs=5)
    cpu = "process_cpu_seconds_total"
    eventually(lambda: scrape(node.api).total(cpu) > now.total(cpu), "scrapes to use CPU")
    [build] = now.select("troupe_build_info")
    assert build.value == 1
    assert f'"{build.labels["version"]}"' in node.get("/_version").ok().text


@pytest.mark.parametrize(
    "browser",
    [{"Sec-Fetch-Site": "same-origin"}, {"Origin": "http://x.test"}, {"User-Agent": "Mozilla/5.0"}],
    ids=lambda headers: next(iter(headers)),
)
def test_a_browser_needs_the_token_under_a_name_that_could_be_rebound(installation, browser):
    def status(host, **headers):
        return request(installation.admin_url, "GET", "/metrics", None, headers | host).status

    for name in ("other.test:8889", "localhost.other.test", "127.0.0.1.other.test"):
        assert status({"Host": name}, **browser) == 401
        assert status({"Host": name}, **browser, **installation.api.authorization) == 200
        assert status({"Host": name}) == 200
    for name in ("localhost:8889", "127.0.0.1:8889", "[::1]:8889", "192.0.2.1"):
        assert status({"Host": name}, **browser) == 200


@own_node
def test_scrapers_who_do_not_read_keep_out_only_those_without_the_token(own_space):
    space = own_space()
    node, hello = space.installation, space.deploy()
    # Every line repeats the path, which makes a scrape larger than the sockets' buffers.
    for number in range(16):
        tail = f"/{number}{'x' * 1900}"
        space.route(f"long-{number}", relativeurl=space.path(tail))
        for code in range(400, 416):
            assert space.get(f"{tail}?status={code}").status == code

    def status(headers=None):
        return request(node.admin_url, "HEAD", "/metrics", None, headers).status

    with ExitStack() as scrapers:
        for _ in range(4):
            wire = scrapers.enter_context(Wire(node.admin_url))
            assert wire.send(head("GET", "/metrics")).read_head().status == 200

        assert (status(), status(node.api.authorization)) == (429, 200)
        hello.call().ok()

    settles(status, 200)


def test_only_the_admin_listener_has_metrics_and_no_other_origin_may_read_them(installation):
    answer = request(installation.admin_url, "GET", "/metrics", None, {"Origin": "http://x.test"})

    assert answer.ok().headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert "Access-Control-Allow-Origin" not in answer.headers
    assert installation.get("/metrics").status == 404
