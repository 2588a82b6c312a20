"""The `newdeploy` executor: workers that are started for one function, within its scale."""

import pytest

from harness import host, resources
from harness.client import with_query
from harness.executors import await_workers, scale
from harness.space import Function, Space
from harness.traffic import Traffic
from harness.waiting import eventually, settles

STRICT = {"annotations": {"fission.io/concurrency-enforcement": "strict"}}

same_scheduler = pytest.mark.local("the scheduler is the same on a cluster")


def deploy(space, least, most, **spec):
    return space.deploy(InvokeStrategy=scale(least, most), **spec)


def execution(space):
    settings = space.functions.get("hello")["spec"]["InvokeStrategy"]["ExecutionStrategy"]
    return settings["ExecutorType"], settings.get("MinScale", 0), settings.get("MaxScale", 0)


@pytest.mark.cluster
def test_min_scale_is_loaded_before_any_call_and_outlasts_idleness(space, witness):
    loads = witness.counter()
    function = deploy(space, 2, 3, code=resources.puppet(load_gate=loads), idletimeout=1)

    loads.visit(2)
    workers = await_workers(function, 2)
    space.outlast_idle_timeout(1)

    assert function.worker() in loads.workers
    assert (sorted(function.workers()), len(loads.visits)) == (workers, 2)
    assert space.functions.verdict("hello", "Ready") == ("True", "Available")
    assert space.functions.condition("hello", "Supported") == {}


@same_scheduler
def test_workers_are_started_for_the_function_and_leave_the_pool_alone(installation, space):
    space.environments.create(resources.environment("puppet", poolsize=1))
    settles(lambda: installation.state("pool", f"{space.namespace}/puppet").get("ready"), 1)
    pooled = [worker["name"] for worker in installation.state("launcher")["workers"]]

    [worker] = await_workers(deploy(space, 1, 1), 1)

    assert worker not in pooled


def test_a_worker_that_dies_in_a_call_is_replaced_without_another_call(space):
    function = deploy(space, 1, 1)
    old = await_workers(function, 1)

    assert function.call(do="die").failure == (500, "function", "function_error")

    new = await_workers(function, 1, without=old)
    function.call().ok()
    assert function.workers() == new


@pytest.mark.local
def test_a_killed_worker_is_replaced_though_nobody_ever_called(space, witness):
    loads = witness.counter()
    function = deploy(space, 1, 1, code=resources.puppet(load_gate=loads))
    loads.visit()
    old = await_workers(function, 1)

    host.worker_processes(function)[0].kill()

    await_workers(function, 1, without=old)


@pytest.mark.exclusive
def test_min_scale_is_kept_through_a_restart_of_the_pool_manager(installation, space, witness):
    loads = witness.counter()
    function = deploy(space, 2, 2, code=resources.puppet(load_gate=loads), idletimeout=0)
    workers = await_workers(function, 2)
    before = installation.actor("pool-manager")
    query = {"kind": "pool-manager", "node": before["node"]}

    restart = with_query("/admin/actors/restart", query)
    installation.api_of(before["node"]).request("POST", restart).ok()
    settles(lambda: installation.actor("pool-manager").get("restarts"), before["restarts"] + 1)
    space.outlast_idle_timeout(1)

    assert function.worker() in loads.workers
    assert (sorted(function.workers()), len(loads.visits)) == (workers, 2)


@pytest.mark.local
def test_min_scale_comes_back_with_the_node(new_node):
    node = new_node().start()
    function = deploy(Space(node), 2, 2)
    await_workers(function, 2)

    node.stop()
    node.start()

    await_workers(function, 2)


@same_scheduler
def test_min_scale_is_tried_again_until_the_code_loads(space, witness):
    loads = witness.counter("fail")
    function = deploy(space, 1, 1, code=resources.puppet(load_gate=loads))
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))

    loads.open()

    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))
    await_workers(function, 1)


def test_max_scale_caps_the_workers_under_load_and_idleness_leaves_min_scale(space, witness):
    loads, gate = witness.counter(), witness.gate()
    code = resources.puppet(load_gate=loads)
    function = deploy(space, 1, 3, code=code, requestsPerPod=2, idletimeout=1)

    calls = [function.begin(visit=gate) for _ in range(30)]
    gate.visit(6)
    function.wait_for_queue(24)
    gate.open()

    assert [call.read_response().status for call in calls] == [200] * 30
    assert (len(loads.visits), len(gate.workers), gate.most_held_by_one_worker) == (3, 3, 2)
    await_workers(function, 1)
    assert function.worker() in gate.workers


@same_scheduler
@pytest.mark.parametrize(
    ("most", "metadata", "calls", "each"),
    [
        pytest.param(2, {}, 45, 20, id="room to grow"),
        pytest.param(2, STRICT, 5, 1, id="strict"),
        pytest.param(1, {}, 100, 100, id="fixed scale"),
    ],
)
def test_how_many_calls_a_worker_takes_unless_told(space, witness, most, metadata, calls, each):
    function, gate = deploy(space, 1, most, requestsPerPod=1), witness.gate()
    space.functions.patch("hello", {"metadata": metadata})

    for _ in range(calls):
        function.begin(visit=gate)

    gate.visit(most * each)
    function.wait_for_queue(calls - most * each)
    assert (len(gate.workers), gate.most_held_by_one_worker) == (most, each)


def test_a_function_scales_to_zero_and_back(space, witness):
    loads = witness.counter()
    function = deploy(space, 0, 2, code=resources.puppet(load_gate=loads), idletimeout=1)
    first = function.worker()

    settles(function.workers, [])

    assert function.worker() != first
    assert len(loads.visits) == 2


@same_scheduler
def test_min_scale_can_be_raised_and_lowered_without_a_restart(space):
    function = deploy(space, 0, 3, idletimeout=1)
    update = ["fn", "update", "--name", "hello", "--minscale"]
    space.outlast_idle_timeout(0)
    assert function.workers() == []

    space.cli(*update, 1)
    first = await_workers(function, 1)
    space.cli(*update, 3)
    three = await_workers(function, 3)
    space.cli(*update, 2)
    two = await_workers(function, 2)
    space.cli(*update, 0)

    settles(function.workers, [])
    assert set(first) | set(two) <= set(three)


@same_scheduler
def test_max_scale_can_be_raised_and_lowered_while_calls_run(space, witness):
    function, gate = deploy(space, 1, 1, requestsPerPod=2), witness.gate()
    calls = [function.begin(visit=gate) for _ in range(6)]
    gate.visit(2)
    function.wait_for_queue(4)

    function.update(InvokeStrategy=scale(1, 3))
    gate.visit(6)
    function.update(InvokeStrategy=scale(1, 1))
    gate.open()

    assert [call.read_response().status for call in calls] == [200] * 6
    assert len(gate.workers) == 3
    with Traffic(function) as traffic:
        await_workers(function, 1)
        [survivor] = {response.json()["worker"] for response in traffic.sample()}
    assert survivor in gate.workers


def test_an_update_under_load_fails_no_call_and_keeps_the_scale(space):
    function = deploy(space, 2, 2)

    with Traffic(function) as traffic:
        old = await_workers(function, 2)
        function.replace_code(resources.puppet("2"))
        assert {response.json()["version"] for response in traffic.sample()} == {"2"}

    await_workers(function, 2, without=old)


@same_scheduler
def test_an_update_replaces_standing_workers_without_a_call(space):
    space.secrets.create(resources.secret("login", password="old"))
    function = deploy(space, 1, 1, secrets=space.references("login"))
    old = await_workers(function, 1)

    space.secrets.patch("login", {"stringData": {"password": "new"}})

    await_workers(function, 1, without=old)
    file = f"$TROUPE_SECRETS_DIR/{space.namespace}/login/password"
    assert function.call(do="read", path=file).text == "new"


@pytest.mark.sanitize
def test_the_executor_can_change_under_load(space):
    function = space.deploy(requestsPerPod=4, idletimeout=1)
    update = ["fn", "update", "--name", "hello", "--executortype"]

    with Traffic(function) as traffic:
        pooled = eventually(function.workers, "a worker from the pool")
        space.cli(*update, "newdeploy", "--minscale", 2, "--maxscale", 2)
        traffic.sample()
        await_workers(function, 2, without=pooled)
        space.cli(*update, "poolmgr")
        traffic.sample()

    settles(function.workers, [])
    assert space.functions.condition("hello", "Supported") == {}


@pytest.mark.local
def test_a_deleted_function_leaves_no_process_file_or_actor(own_space):
    space = own_space()
    node, marker = space.installation, f"marker of {space.namespace}"
    nodes_own = host.descendants(node.pid)
    function = deploy(space, 2, 2, code=resources.zipped({"code.json": resources.puppet(marker)}))
    function.call().ok()
    await_workers(function, 2)
    assert host.files_holding(node.data_dir / "run", marker)

    space.functions.delete("hello")

    assert function.call().status == 404
    settles(lambda: host.descendants(node.pid), nodes_own)
    settles(lambda: host.files_holding(node.data_dir / "run", marker), [])
    settles(lambda: [a for a in node.actors() if "hello" in a["name"]], [])


@same_scheduler
@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", (1, 1)), ("--minscale 2", (2, 2)), ("--minscale 0 --maxscale 4", (0, 4))],
)
def test_the_scale_has_fissions_defaults(space, tmp_path, flags, expected):
    (tmp_path / "code").write_text("printf hello")
    space.environments.create(resources.environment("binary"))
    function = Function(space, "hello")
    line = ["fn", "create", "--name", "hello", "--env", "binary", "--code", tmp_path / "code"]
    line += ["--prefix", function.path, "--executortype", "newdeploy", "--maxmemory", 128]

    assert space.cli(*line, *flags.split()).stderr == ""

    assert execution(space) == ("newdeploy", *expected)
    assert space.functions.get("hello")["spec"]["resources"]["limits"] == {"memory": "128Mi"}
    assert function.call().ok().text == "hello"


@same_scheduler
def test_one_request_per_pod_by_flag_means_exactly_one(space):
    deploy(space, 0, 2)

    space.cli("fn", "update", "--name", "hello", "--requestsperpod", 1)

    annotations = space.functions.get("hello")["metadata"]["annotations"]
    assert annotations.items() >= STRICT["annotations"].items()


@pytest.mark.parametrize("flags", ["--minscale 3 --maxscale 2", "--maxscale 0", "--minscale -1"])
def test_an_impossible_scale_is_refused(space, flags):
    deploy(space, 0, 2)

    result = space.cli("fn", "update", "--name", "hello", *flags.split(), status=1)

    assert "scale" in result.stderr.lower()
    assert execution(space) == ("newdeploy", 0, 2)


@same_scheduler
@pytest.mark.parametrize("flag", ["--targetcpu", "--concurrency"])
def test_a_flag_without_effect_on_the_scale_only_warns(space, flag):
    function = deploy(space, 0, 2)

    result = space.cli("fn", "update", "--name", "hello", flag, 50)

    assert "Warning" in result.stderr
    assert function.call().status == 200


@pytest.mark.local
def test_at_the_bound_on_workers_min_scale_gives_way_to_a_function_with_none(own_space):
    space = own_space("--max-workers", 2)
    standing = deploy(space, 2, 2)
    await_workers(standing, 2)

    assert space.deploy("newcomer", idletimeout=0).call().status == 200

    await_workers(standing, 2)
