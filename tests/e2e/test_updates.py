"""Changing and deleting functions that are in use."""

import pytest

from harness import host, resources
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.sanitize


def through_the_function(function, version):
    name = f"version-{version}"
    archive = resources.literal(resources.puppet(version))
    function.space.packages.create(resources.package(name, deployment=archive))
    function.update(package={"packageref": {"name": name}})


def through_the_package(function, version):
    function.replace_code(resources.puppet(version))


def through_the_environment(function, version):
    runtime = resources.puppet_runtime(VERSION=version)
    function.space.environments.patch("puppet", {"spec": {"runtime": runtime}})


def version_of(response):
    account = response.ok().json()
    return account["environment"].get("VERSION", account["version"])


@pytest.mark.parametrize(
    "update", [through_the_function, through_the_package, through_the_environment]
)
def test_an_update_under_load_fails_no_call_and_ends_the_old_code(space, update):
    space.environments.create(resources.environment("puppet", poolsize=1))
    function = space.deploy(concurrency=2, requestsPerPod=2, retainPods=2)

    with Traffic(function, clients=6) as traffic:
        for version in ("2", "3", "4"):
            old_workers = set(eventually(function.workers, "a worker"))
            update(function, version)
            assert {version_of(response) for response in traffic.sample()} == {version}

    settles(lambda: old_workers.intersection(function.workers()), set())


@pytest.mark.extended
def test_a_burst_of_updates_under_load_ends_on_the_last(hello):
    with Traffic(hello) as traffic:
        for version in range(2, 12):
            through_the_package(hello, str(version))

        assert {version_of(response) for response in traffic.sample()} == {"11"}


def test_a_call_in_progress_finishes_on_the_old_code_and_blocks_nobody(space, witness):
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    running = function.begin(visit=gate)
    gate.visit()
    waiting = function.begin()
    function.wait_for_queue(1)

    through_the_package(function, "2")

    assert version_of(waiting.read_response()) == "2"
    gate.open()
    assert version_of(running.read_response()) == "1"
    settles(lambda: len(function.workers()), 1)


def test_a_load_that_an_update_overtakes_serves_no_later_call(space, witness):
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads))
    early = function.begin()
    loads.visit()

    through_the_package(function, "2")
    loads.open()

    assert early.read_response().status == 200
    assert {version_of(function.call()) for _ in range(10)} == {"2"}


def test_a_new_entry_point_is_loaded(hello):
    hello.call().ok()

    hello.update(package={"functionName": "other.entry"})

    assert hello.describe()["load"]["functionName"] == "other.entry"


def test_a_change_that_leaves_the_code_alone_restarts_nothing(space, hello):
    worker = hello.worker()
    revision = hello.state()["revision"]

    hello.update(functionTimeout=30, concurrency=7, idletimeout=300)
    space.functions.patch("hello", {"metadata": {"labels": {"tier": "web"}}})
    space.packages.patch("hello", {"metadata": {"annotations": {"note": "same code"}}})
    space.environments.patch("puppet", {"spec": {"poolsize": 1}})
    space.triggers.patch("hello", {"spec": {"methods": ["GET"]}})

    assert (hello.worker(), hello.state()["revision"]) == (worker, revision)


def test_a_function_made_again_under_its_old_name_gets_a_new_worker(space, hello):
    worker = hello.worker()

    space.functions.delete("hello")
    space.functions.create(resources.function("hello"))

    assert hello.worker() != worker


@pytest.mark.cluster
def test_deleting_a_function_lets_its_call_finish_and_answers_those_who_wait(space, witness):
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    running = function.begin(visit=gate)
    gate.visit()
    waiting = function.begin()
    function.wait_for_queue(1)

    space.functions.delete("hello")

    assert function.call().status == 404
    assert waiting.read_response().status == 404
    gate.open()
    assert running.read_response().status == 200
    settles(function.workers, [])


def test_deleting_a_function_stops_its_load(space, witness):
    loads = witness.gate()
    call = space.deploy(code=resources.puppet(load_gate=loads)).begin()
    load = loads.visit()

    space.functions.delete("hello")

    assert call.read_response().status == 404
    eventually(load.abandoned, "the loading worker to end")


@pytest.mark.local
def test_a_deleted_function_answers_404_and_leaves_no_process_or_file(installation, space):
    marker = f"marker of {space.namespace}"
    space.secrets.create(resources.secret("login", password=marker))
    code = resources.zipped({"code.json": resources.puppet(marker)})
    function = space.deploy(code=code, secrets=space.references("login"), retainPods=1)
    function.call().ok()
    processes = host.worker_processes(function)
    run_dir = installation.data_dir / "run"
    assert {path.name for path in host.files_holding(run_dir, marker)} == {"code.json", "password"}

    space.functions.delete("hello")

    assert function.call().status == 404
    assert space.api.request("GET", f"/fission-function/{function.qualified_name}").status == 404
    host.wait_for_end(processes)
    settles(lambda: host.files_holding(run_dir, marker), [])
    settles(lambda: installation.actor("function", function.qualified_name), {})


@pytest.mark.local
def test_a_deleted_environment_leaves_no_pool(own_space):
    space = own_space()
    node, pool = space.installation, f"{space.namespace}/puppet"
    space.environments.create(resources.environment("puppet", poolsize=2))
    settles(lambda: node.state("pool", pool).get("ready"), 2)
    processes = [host.Process.find(worker["pid"]) for worker in node.state("launcher")["workers"]]

    space.environments.delete("puppet")

    host.wait_for_end(processes)
    settles(lambda: node.actor("pool", pool), {})
