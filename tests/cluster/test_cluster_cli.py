"""Commands that need a node, given nothing but a kubeconfig."""

import json
import subprocess

import pytest

from harness import binary, resources
from harness.waiting import eventually, settles

COLUMNS = "NAME NAMESPACE READY STATUS IP EXECUTORTYPE MANAGED".split()  # noqa: SIM905


def rows(result, *further):
    heading, *lines = (line.split() for line in result.stdout.splitlines())
    assert heading == [*COLUMNS, *further]
    return {line[0]: dict(zip(heading, line, strict=True)) for line in lines}


def test_fn_test_calls_a_function_that_has_no_route(space, hello):
    space.triggers.delete("hello")

    result = space.cli("fn", "test", "--name", "hello", "--method", "PUT", "--subpath", "/a")

    account = json.loads(result.stdout)
    assert (account["method"], account["target"]) == ("PUT", "/a")


def test_fn_logs_shows_what_kubectl_logs_does_and_outlives_the_pod(space, hello):
    hello.call(do="say", text="last words").ok()
    [pod] = space.pods_of(hello)

    def logs():
        return space.cli("fn", "logs", "--name", "hello").stdout

    settles(logs, "last words\n")
    assert space.kubectl("logs", pod.name, "-c", "puppet") == "last words\n"
    space.kubectl("delete", "pod", pod.name)
    assert logs().startswith("last words\n")


def test_fn_pods_and_env_pods_list_the_real_pods(space):
    space.start_pool(1)
    function = space.deploy()
    function.call().ok()
    [taken], [generic] = space.pods_of(function), space.await_pool(1)

    of_function = rows(space.cli("fn", "pods", "--name", "hello"), "VERSION")
    of_environment = rows(space.cli("env", "pods", "--name", "puppet"))

    assert list(of_function) == [taken.name]
    assert (of_function[taken.name]["IP"], of_function[taken.name]["MANAGED"]) == (
        taken.address,
        "false",
    )
    assert of_environment[generic.name]["MANAGED"] == "true"
    assert of_environment[generic.name]["IP"] == generic.address


def test_version_reports_the_nodes(cluster):
    version = cluster.get("/_version").json()["Build"]["Version"]

    assert cluster.cli("version").stdout.count(version) == 2


@pytest.mark.extended
@pytest.mark.exclusive
def test_check_passes_with_a_node_and_says_when_there_is_none(cluster, space):
    passed = space.cli("check").stdout.splitlines()
    with cluster.stopped():
        failed = space.cli("check", status=1).stdout
        stored = space.cli("env", "create", "--name", "e", "--image", "node-env", "--poolsize", 0)

    assert {line.split(":")[0] for line in passed} == {"ok"}
    assert "failed:" in failed
    assert "node" in stored.stderr, "a write that no node confirms is stored, with a warning"
    eventually(space.deployments.names, "the node to catch up")


def test_linked_as_fission_it_uses_the_current_context(lab, space, tmp_path):
    space.functions.create(resources.function("listed"))
    (tmp_path / "fission").symlink_to(binary.BINARY)
    settings = binary.environment({"KUBECONFIG": str(lab.kubeconfig)})

    line = [tmp_path / "fission", "fn", "list", "-n", space.namespace]

    assert "listed" in subprocess.check_output(line, env=settings, text=True)
