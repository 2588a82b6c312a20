"""The `container` executor: a function that is a command with a port, and has no code to load."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import resources
from harness.api import refusal
from harness.cluster import Cluster
from harness.executors import IMAGE, await_workers, deploy_container, free_port, podspec, scale
from harness.space import Function
from harness.traffic import Traffic
from harness.waiting import eventually, settles

NOT_LOADED = (500, "executor", "specialization_failed")

shared_ports = pytest.mark.local("a pod has its ports to itself")


def container(space):
    [only] = space.functions.get("hello")["spec"]["podspec"]["containers"]
    return only


def editions(responses):
    return {response.json()["arguments"][-1] for response in responses}


def fixed(port, edition, told_by="argument"):
    """A podspec whose program listens on `port`, whatever $PORT it is started with."""
    ways = {
        "argument": podspec(str(port), edition, port=port),
        "own setting": podspec(
            "", edition, port=port, env=[{"name": "OWN_SETTING", "value": str(port)}]
        ),
        "assignment": podspec(
            "", edition, port=port, command=["env", f"PORT={port}", *resources.PUPPET_COMMAND]
        ),
    }
    return ways[told_by]


@pytest.mark.cluster
def test_the_command_serves_on_the_port_it_is_given_and_gets_no_load_call(space):
    function = deploy_container(space)

    account = space.get("/fn/hello/first?a=1").ok().json()

    assert account["port"] == int(account["environment"]["PORT"])
    assert account["firstTarget"] == "/first?a=1"
    assert function.worker() == account["worker"]
    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))
    assert space.functions.condition("hello", "Supported") == {}


def test_arguments_expand_the_port_and_the_containers_variables(space):
    arguments = ["$(PORT)", "$(COLOUR) sky", "$$(COLOUR)", "$(UNKNOWN)", "$COLOUR", ""]
    variables = [{"name": "COLOUR", "value": "blue"}]

    account = deploy_container(space, podspec=podspec(*arguments, env=variables)).describe()

    port = account["environment"]["PORT"]
    assert account["arguments"] == [port, "blue sky", "$(COLOUR)", "$(UNKNOWN)", "$COLOUR", ""]


@shared_ports
def test_another_program_on_the_declared_port_gets_no_call(space):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        taken = occupant.getsockname()[1]

        function = deploy_container(space, podspec=podspec(port=taken))

        assert function.describe()["port"] != taken


@shared_ports
def test_a_command_on_the_wrong_port_is_told_so(space):
    wrong = free_port()

    deploy_container(space, podspec=podspec(str(wrong)), InvokeStrategy=scale(1, 1, "container"))

    logs = ["fn", "logs", "--name", "hello"]
    eventually(lambda: f"listens on port {wrong}" in space.cli(*logs).stdout, "a note in the log")


@shared_ports
def test_workers_of_one_function_each_get_a_port(space, witness):
    function = deploy_container(space, InvokeStrategy=scale(2, 3, "container"), requestsPerPod=2)
    gate = witness.gate()
    await_workers(function, 2)

    calls = [function.begin(visit=gate) for _ in range(8)]
    gate.visit(6)
    function.wait_for_queue(2)
    gate.open()

    assert len({call.read_response().ok().json()["port"] for call in calls}) == 3


def test_an_update_under_load_fails_no_call(space):
    port = free_port()
    settings = {"InvokeStrategy": scale(1, 1, "container")}
    function = deploy_container(space, podspec=podspec("$(PORT)", "1", port=port), **settings)

    with Traffic(function) as traffic:
        old = function.workers()
        function.update(podspec=podspec("$(PORT)", "2", port=port))
        assert editions(traffic.sample()) == {"2"}

    await_workers(function, 1, without=old)


@shared_ports
@pytest.mark.parametrize("least", [0, 1])
@pytest.mark.parametrize("told_by", ["argument", "own setting", "assignment"])
def test_a_command_that_knows_only_one_port_gets_it_back_after_an_update(space, told_by, least):
    port = free_port()
    settings = {"InvokeStrategy": scale(least, 1, "container")}
    function = deploy_container(space, podspec=fixed(port, "1", told_by), **settings)

    with Traffic(function) as traffic:
        for edition in "23":
            function.update(podspec=fixed(port, edition, told_by))
            assert editions(traffic.sample()) == {edition}


@shared_ports
def test_a_stranger_that_takes_a_starting_workers_port_gets_no_call(space, witness):
    port, gate = free_port(), witness.gate()
    start = [{"name": "START_GATE", "value": gate.url}]
    function = deploy_container(space, podspec=podspec(str(port), port=port, env=start))
    waiting = function.begin()

    with socket.create_server(("127.0.0.1", int(gate.visit().note))) as stranger:
        stranger.settimeout(1)
        with pytest.raises(TimeoutError):
            stranger.accept()
        gate.open()

        assert waiting.read_response().ok().json()["port"] == port


@shared_ports
def test_a_command_with_one_port_waits_for_the_old_workers_last_call(space, witness):
    port, gate = free_port(), witness.gate()
    function = deploy_container(space, podspec=fixed(port, "1"))
    running = function.begin(visit=gate)
    gate.visit()

    with ThreadPoolExecutor() as background:
        update = background.submit(function.update, podspec=fixed(port, "2"))
        settles(lambda: space.functions.verdict("hello", "Released"), ("Unknown", "Loading"))
        space.outlast_idle_timeout(1)
        waiting = function.begin()
        function.wait_for_queue(1)
        gate.open()
        update.result()

    assert [editions([call.read_response().ok()]) for call in (running, waiting)] == [{"1"}, {"2"}]


@shared_ports
def test_a_command_with_one_port_scales_to_zero_and_back(space):
    port = free_port()
    function = deploy_container(space, podspec=fixed(port, "1"), idletimeout=0)
    first = function.worker()

    settles(function.workers, [])

    assert function.worker() != first


def test_secrets_and_config_maps_become_variables_and_follow_changes(space):
    space.secrets.create(resources.secret("login", PASSWORD="open sesame"))
    space.config_maps.create(resources.config_map("settings", COLOUR="blue"))
    copy = {"name": "COPY", "valueFrom": {"secretKeyRef": {"name": "login", "key": "PASSWORD"}}}
    function = deploy_container(
        space,
        podspec=podspec(env=[copy]),
        secrets=space.references("login"),
        configmaps=space.references("settings"),
        env=[{"name": "OWN", "value": "plain"}],
    )

    def variables():
        environment = function.describe()["environment"]
        return [environment.get(name) for name in ("PASSWORD", "COPY", "COLOUR", "OWN")]

    assert variables() == ["open sesame", "open sesame", "blue", "plain"]

    space.secrets.patch("login", {"stringData": {"PASSWORD": "changed"}})

    assert variables() == ["changed", "changed", "blue", "plain"]


@pytest.mark.local("a cluster runs the image's own command")
def test_on_one_machine_a_container_needs_a_command(space):
    function = deploy_container(space, podspec=podspec(command=None, args=None))

    assert space.functions.verdict("hello", "Ready") == ("False", "Unsupported")
    assert "command" in space.functions.condition("hello", "Ready")["message"]
    assert function.call().failure == NOT_LOADED

    function.update(podspec=podspec())
    assert function.call().status == 200


@pytest.mark.cluster
def test_a_command_that_exits_is_explained_until_it_is_replaced(space):
    complain = "import sys; print('no database', file=sys.stderr); sys.exit(37)"
    function = deploy_container(space, podspec=podspec(args=[complain]))

    assert "status 37" in space.cli("fn", "test", "--name", "hello", status=1).stderr

    assert function.call().failure == NOT_LOADED
    settles(lambda: space.functions.condition("hello", "Ready")["status"], "False")
    assert "status 37" in space.functions.condition("hello", "Ready")["message"]
    eventually(
        lambda: "no database" in space.cli("fn", "logs", "--name", "hello").stdout, "its last words"
    )

    function.update(podspec=podspec())
    assert function.call().status == 200


@pytest.mark.local("Kubernetes words this itself")
def test_a_program_that_does_not_exist_is_named(space):
    deploy_container(space, podspec=podspec(command=["/no/such/program"], args=None))

    assert "/no/such/program" in space.cli("fn", "test", "--name", "hello", status=1).stderr


@pytest.mark.parametrize(
    "broken",
    [None, {"containers": []}, podspec(ports=None)],
    ids=["no podspec", "no container", "no port"],
)
def test_a_function_without_a_container_and_port_is_refused(space, broken):
    status = refusal(deploy_container, space, podspec=broken)

    assert status["code"] == 422
    assert "spec.podspec" in status["message"]


def test_run_container_serves_and_update_container_changes_what_its_flags_name(installation, space):
    port = free_port()
    address = "0.0.0.0" if isinstance(installation, Cluster) else "127.0.0.1"
    serve = f"--args=-m http.server $(PORT) --bind {address} --directory"
    flags = ["--image", IMAGE, "--port", port, "--command", "/usr/bin/python3 -I"]
    function = Function(space, "hello")

    created = space.cli("fn", "run-container", "--name", "hello", *flags, f"{serve} /usr")

    assert (created.stdout, created.stderr) == ("function 'hello' created\n", "")
    old = await_workers(function, 1)
    assert "share/" in space.cli("fn", "test", "--name", "hello").stdout
    before = container(space)
    assert (before["name"], before["ports"][0]["containerPort"]) == ("hello", port)

    space.cli("fn", "update-container", "--name", "hello", f"{serve} /usr/lib")

    assert "python3/" in space.cli("fn", "test", "--name", "hello").stdout
    assert container(space) == {**before, "args": [*before["args"][:-1], "/usr/lib"]}
    await_workers(function, 1, without=old)
    assert "container" in space.cli("fn", "list").stdout.split()
    assert space.packages.names() == []


@pytest.mark.local("the CLI splits words before it reaches its target")
def test_quotes_group_words_only_from_a_words_start(space):
    flags = ["--image", IMAGE, "--minscale", 0, "--maxscale", 1]
    command = """sh -c 'echo "a b"' it's {"a":1}"""

    space.cli("fn", "run-container", "--name", "hello", *flags, "--command", command)

    assert container(space)["command"] == ["sh", "-c", 'echo "a b"', "it's", '{"a":1}']


def test_update_container_leaves_other_functions_alone(space, hello):
    before = space.functions.get("hello")["spec"]

    result = space.cli("fn", "update-container", "--name", "hello", "--image", IMAGE, status=1)

    assert "container" in result.stderr
    assert space.functions.get("hello")["spec"] == before
