"""From the first command to the last deletion."""

import pytest

import traefik
from harness import resources
from harness.binary import REPOSITORY
from harness.client import request
from harness.lab import CONTEXT
from harness.request_meter import RequestMeter
from harness.space import Function
from harness.traffic import Traffic
from harness.waiting import eventually, settles


def test_the_quick_start_of_the_readme(cluster, new_space, monkeypatch):
    new_space("default")
    monkeypatch.chdir(REPOSITORY / "examples/apps/greeter")

    result = cluster.cli("deploy", "--kube-context", CONTEXT, env={"TROUPE_KUBE_CONTEXT": ""})

    assert (result.stdout.split()[-1], result.stderr) == ("http://router.troupe.svc/", "")
    answer = request(cluster.release.service_url(), "GET", "/hello/world")
    assert answer.ok().text == "Hello, world!\n"


def test_create_call_update_reap_and_delete_leave_nothing(space, tmp_path):
    code, function = tmp_path / "code.json", Function(space, "hello")
    code.write_bytes(resources.puppet("1"))
    named = ["--name", "hello"]
    space.start_pool(1)
    space.cli("fn", "create", *named, "--env", "puppet", "--code", code, "--rpp", 4)
    route = ["--function", "hello", "--prefix", function.path, "--createingress"]
    space.cli("route", "create", *named, *route)
    assert traefik.await_answer(function.path).json()["version"] == "1"
    [old] = space.pods_of(function)

    with Traffic(function, clients=2) as traffic:
        code.write_bytes(resources.puppet("2"))
        space.cli("fn", "update", *named, "--code", code)
        assert {response.json()["version"] for response in traffic.sample()} == {"2"}
    eventually(lambda: old.name not in space.pods.names(), "the old code's pod to go")

    space.cli("fn", "update", *named, "--idletimeout", 1)
    settles(lambda: space.pods.names(labelSelector="functionName=hello"), [])
    space.cli("fn", "update", *named, "--idletimeout", 600)
    assert function.describe()["version"] == "2"

    space.cli("route", "delete", *named)
    space.cli("fn", "delete", *named)
    space.cli("pkg", "delete", "--orphan")
    space.cli("env", "delete", "--name", "puppet")
    settles(lambda: space.pods.names() + space.deployments.names() + space.ingresses(), [])
    assert space.kubectl("get", "all,packages,secrets", "-o", "name") == ""


@pytest.mark.extended
def test_a_function_deleted_with_its_namespace_holds_nothing_up(cluster, lab, space, hello):
    hello.call().ok()

    lab.kubectl("delete", "namespace", space.namespace)

    assert hello.call().status == 404
    settles(lambda: cluster.actor("pool", f"{space.namespace}/puppet"), {})


@pytest.mark.exclusive
def test_warm_calls_cause_no_api_request(cluster, space, hello):
    meter = RequestMeter(cluster)

    def requests_during(calls):
        before = meter.read()
        for _ in range(calls):
            hello.call().ok()
        return meter.read() - before

    assert requests_during(1) > 0, "a first call takes a pod, which the meter must see"
    # The cold start's last writes may fall into the first rounds.
    settles(lambda: requests_during(1000), 0)
    assert requests_during(1000) == 0
