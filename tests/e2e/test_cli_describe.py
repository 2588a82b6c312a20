"""`fn describe` says why a function does not work, and `fn recycle` gives it new workers."""

import json

import pytest
import yaml

from harness import admin, builds, resources
from harness.executors import deploy_container, podspec
from harness.inbox import Inbox
from harness.waiting import eventually, settles

alike_on_a_cluster = pytest.mark.local("the command prints the same view on a cluster")


def describe(space, *flags):
    return space.cli("fn", "describe", "--name", "hello", *flags).stdout


def line_with(text, word):
    [line] = [line for line in text.splitlines() if word in line]
    return line


def no_environment(space, _):
    space.deploy()
    space.environments.delete("puppet")


def no_package(space, _):
    space.environments.create(resources.environment("puppet"))
    space.functions.create(resources.function("hello"))


def no_secret(space, _):
    space.deploy(secrets=space.references("login"))


def no_config_map(space, _):
    space.deploy(configmaps=space.references("settings"))


def no_secret_key(space, _):
    space.secrets.create(resources.secret("login", user="ali"))
    source = {"secretKeyRef": {"name": "login", "key": "password"}}
    space.deploy(variables=[{"name": "A", "valueFrom": source}])


def no_config_map_key(space, _):
    space.config_maps.create(resources.config_map("settings", size="9"))
    source = {"configMapKeyRef": {"name": "settings", "key": "colour"}}
    space.deploy(variables=[{"name": "A", "valueFrom": source}])


def no_command(space, _):
    deploy_container(space, podspec=podspec(command=None, args=None))


def syntax_error(space, _):
    space.deploy(code="\ndef main(:\n", env="python").call()


def unfinished_build(space, witness):
    builds.build(space, builds.source(gate=witness.gate())).expose()


def failed_build(space, _):
    builds.build(space, builds.source(script="sys.exit(7)")).expose()


@alike_on_a_cluster
@pytest.mark.parametrize(
    ("arrange", "reason", "clue"),
    [
        (no_environment, "EnvironmentNotFound", "puppet"),
        (no_package, "PackageNotFound", "hello"),
        (no_secret, "SecretNotFound", "login"),
        (no_config_map, "ConfigMapNotFound", "settings"),
        (no_secret_key, "SecretKeyNotFound", "password"),
        (no_config_map_key, "ConfigMapKeyNotFound", "colour"),
        (no_command, "Unsupported", "command"),
        (syntax_error, "LoadFailed", ":2: SyntaxError"),
        (unfinished_build, "PackageBuildPending", "buil"),
        (failed_build, "PackageBuildFailed", "buil"),
    ],
)
def test_describe_says_near_its_top_why_a_function_is_not_ready(
    space, witness, arrange, reason, clue
):
    arrange(space, witness)
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", reason))
    message = space.functions.condition("hello", "Ready")["message"]

    top = "\n".join(describe(space).splitlines()[:6])

    assert clue in message
    assert reason in top
    assert message in top


@alike_on_a_cluster
def test_describe_says_why_calls_wait_for_a_runtime_that_does_not_start(space):
    runtime = {"image": "puppet", "container": {"command": ["/bin/false"]}}
    space.environments.create(resources.environment("puppet", runtime=runtime, poolsize=1))
    space.deploy()
    settles(lambda: space.environments.verdict("puppet", "Ready"), ("False", "StartFailed"))

    assert "exited with status 1" in describe(space)


@pytest.mark.local
def test_describe_says_when_the_node_has_no_room_for_a_worker(own_space, witness):
    space, gate = own_space("--max-workers", 1), witness.gate()
    space.deploy("occupant").begin(visit=gate)
    gate.visit()
    hello = space.deploy()
    call = hello.begin()

    eventually(lambda: "--max-workers" in describe(space), "the cause of the wait")

    gate.open()
    call.read_response().ok()
    assert "Held up" not in describe(space)


def test_describe_shows_workers_routes_triggers_and_failures(space, hello):
    space.timers.create(resources.timer("new-year", "@yearly"))
    request_id = hello.call(status=503).headers["X-Fission-Request-ID"]
    shown = admin.details_after(hello, 1)

    text = describe(space)

    assert "failing" in text
    assert shown["workerList"][0]["name"] in text
    assert "@yearly" in line_with(text, "new-year")
    assert {"503", "GET", hello.path} <= set(line_with(text, request_id).split())
    assert text.count(hello.path) == 2, "the route and the failure"


@alike_on_a_cluster
def test_describe_shows_a_triggers_last_error(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(resources.timer("tick"))
    inbox.call(1).visit.release("503")
    inbox.call(2)
    state = space.state("timer", "tick")

    row = line_with(describe(space), "@every 1s")

    assert row.endswith(f"{state['lastErrorTime']} request returned failure: 503")
    inbox.gate.open()


@alike_on_a_cluster
def test_describe_says_that_a_stream_may_last_for_ever(space):
    space.deploy(streaming={"protocol": "auto"})

    assert "no limit on a call" in line_with(describe(space), "Limits:")


@alike_on_a_cluster
def test_describe_gives_the_view_as_json_or_yaml(space, hello):
    shown = admin.details(hello)

    assert json.loads(describe(space, "-o", "json")) == shown
    assert yaml.safe_load(describe(space, "-o", "yaml")) == shown


@alike_on_a_cluster
@pytest.mark.parametrize("command", ["describe", "recycle"])
def test_a_function_that_does_not_exist_is_named(space, command):
    result = space.cli("fn", command, "--name", "absent", status=1)

    assert (result.stdout, "absent" in result.stderr) == ("", True)


@alike_on_a_cluster
def test_after_recycle_the_next_call_has_a_new_worker(space, hello):
    old = hello.worker()

    assert "1 worker" in space.cli("fn", "recycle", "--name", "hello").stdout

    assert hello.worker() != old


@alike_on_a_cluster
def test_a_function_that_serves_old_code_names_the_build_that_failed(space):
    package = builds.serving(space)
    describe = ("fn", "describe", "--name", "hello")
    assert "outdated" not in space.cli(*describe).stdout
    package.replace_source(builds.source("2", "sys.exit(3)"))
    package.fails("exited with status 3")

    shown = space.cli(*describe).stdout

    assert "outdated\nBecause:     PackageBuildFailed: the package failed to build: " in shown
    assert "troupe pkg logs --name hello" in shown
