"""Conditions say whether an object works, and are in place when the write returns."""

import pytest

from harness import resources
from harness.executors import scale
from harness.resources import function, package, strategy, trigger
from harness.waiting import settles

pytestmark = pytest.mark.cluster


def route(**spec):
    return trigger("route", relativeurl="/unsupported", host="nowhere.test", **spec)


def test_a_route_is_admitted_while_its_function_exists(space):
    space.route("early", relativeurl=space.path("/early"))
    assert space.triggers.verdict("early", "RouteAdmitted") == ("False", "FunctionNotFound")
    assert space.triggers.condition("early", "Ready")["status"] == "False"
    assert space.get("/early").status == 404

    space.deploy("hello")
    assert space.triggers.verdict("early", "RouteAdmitted") == ("True", "RouteAdmitted")
    assert space.triggers.condition("early", "Ready")["status"] == "True"
    assert space.get("/early").status == 200

    space.functions.delete("hello")
    assert space.triggers.verdict("early", "RouteAdmitted") == ("False", "FunctionNotFound")


def test_a_condition_follows_the_generation_and_keeps_its_transition_time(space, hello):
    before = space.triggers.condition("hello", "Ready")

    space.triggers.patch("hello", {"spec": {"methods": ["GET"]}})

    after = space.triggers.condition("hello", "Ready")
    assert (before["observedGeneration"], after["observedGeneration"]) == (1, 2)
    assert after["lastTransitionTime"] == before["lastTransitionTime"]


def test_a_package_with_a_deployment_needs_no_build(space, hello):
    assert space.packages.get("hello")["status"]["buildstatus"] == "none"
    assert space.packages.verdict("hello", "BuildSucceeded") == ("True", "NoBuildRequired")
    assert space.packages.condition("hello", "Ready")["status"] == "True"


def test_a_package_without_code_has_failed(space):
    space.packages.create(package("empty", deployment={}))

    assert space.packages.get("empty")["status"]["buildstatus"] == "failed"
    assert space.packages.condition("empty", "Ready")["status"] == "False"


def test_a_function_that_serves_is_ready(space, hello):
    hello.call().ok()

    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))
    assert space.functions.verdict("hello", "PackageReady") == ("True", "PackageReady")


def test_the_live_version_outlasts_its_package(space, hello):
    space.packages.delete("hello")

    assert space.functions.verdict("hello", "Released") == ("False", "PackageNotFound")
    hello.call().ok()


def test_a_function_is_not_ready_without_its_environment(space, hello):
    space.environments.delete("puppet")

    ready = space.functions.condition("hello", "Ready")
    assert ready["status"] == "False"
    assert "puppet" in ready["message"]
    assert hello.call().failure == (500, "executor", "specialization_failed")


@pytest.mark.parametrize(
    "resource",
    [
        pytest.param(
            function("f", resources={"limits": {"cpu": "1"}}), id="a pool function's limits"
        ),
        pytest.param(function("f", InvokeStrategy=strategy(MinScale=1)), id="a pool's MinScale"),
        pytest.param(
            function("f", InvokeStrategy=scale(0, 1), resources={"limits": {"cpu": "1"}}),
            id="CPU limit",
            marks=pytest.mark.local("a pod has one"),
        ),
        pytest.param(
            route(createingress=True), id="Ingress", marks=pytest.mark.local("a cluster has them")
        ),
        pytest.param(
            resources.environment("e", allowedFunctionsPerContainer="infinite"), id="infinite"
        ),
    ],
)
def test_an_unsupported_field_is_accepted_with_a_warning_and_a_condition(space, resource):
    collection = space.api.collection(resource["kind"].lower() + "s", space.namespace)

    response = space.api.send("POST", collection.path, resource)

    assert response.status == 201
    assert response.headers.get("Warning", "").startswith('299 - "')
    supported = collection.condition(resource["metadata"]["name"], "Supported")
    assert supported["status"] == "False"
    assert supported["message"]


def test_the_warning_goes_with_the_unsupported_field(space):
    space.functions.create(function("f", tool={"description": "A tool"}))

    response = space.api.send("PUT", f"{space.functions.path}/f", function("f")).ok()

    assert "Warning" not in response.headers
    assert space.functions.condition("f", "Supported") == {}


@pytest.mark.parametrize(
    "resource",
    [
        pytest.param(route(corsConfig={"allowOrigins": ["*"]}), id="CORS"),
        pytest.param(function("f", streaming={"protocol": "websocket"}), id="WebSocket"),
    ],
)
def test_a_supported_field_brings_no_warning(space, resource):
    collection = space.api.collection(resource["kind"].lower() + "s", space.namespace)

    response = space.api.send("POST", collection.path, resource).ok()

    assert "Warning" not in response.headers
    assert collection.condition(resource["metadata"]["name"], "Supported") == {}


def test_a_canary_says_that_it_waits_for_its_route(space):
    canaries = space.api.collection("canaryconfigs", space.namespace)
    spec = {"trigger": "absent", "newfunction": "new", "oldfunction": "hello"}
    spec |= {"weightincrement": 10, "duration": "2m"}
    canary = {"apiVersion": "fission.io/v1", "kind": "CanaryConfig", "metadata": {"name": "later"}}

    canaries.create({**canary, "spec": spec})

    settles(lambda: canaries.verdict("later", "Ready"), ("False", "TriggerNotFound"))
    assert "absent" in canaries.condition("later", "Ready")["message"]
    assert canaries.get("later")["spec"].items() >= spec.items()
    canaries.delete("later")
    assert canaries.names() == []
