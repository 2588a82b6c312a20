"""The Deployment of generic pods, and taking pods out of it."""

import json

from harness import resources
from harness.cluster import NAME
from harness.waiting import eventually, settles

MISSING_IMAGE = "localhost/missing:lab"
NOT_LOADED = (500, "executor", "specialization_failed")


def trouble(space, env="puppet"):
    """The message of the environment's condition, once that is false."""
    settles(lambda: space.environments.verdict(env, "Ready"), ("False", "StartFailed"))
    return space.environments.condition(env, "Ready")["message"]


def test_a_burst_of_first_calls_at_all_routers_takes_one_pod_and_the_pool_refills(
    cluster, space, witness
):
    pool = {pod.name for pod in space.start_pool(2)}
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads), requestsPerPod=100)

    def of_each_router(field):
        return [function.state(router.name).get(field) for router in cluster.routers]

    calls = [function.begin_at(url) for url in cluster.router_urls * 30]
    settles(lambda: of_each_router("waiting"), [30, 30, 30])
    loads.open()

    assert len({call.read_response().ok().json()["worker"] for call in calls}) == 1
    assert of_each_router("lookups") == [1, 1, 1]
    [taken] = space.pods_of(function)
    assert (len(loads.visits), function.workers()) == (1, [taken.name])
    assert pool - {pod.name for pod in space.await_pool(2)} == {taken.name}


def test_a_pod_has_fissions_labels_and_leaves_the_pool_while_it_loads(space, witness):
    [generic] = space.start_pool(1)
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads))
    of_the_pool = {
        "executorType": "poolmgr",
        "environmentName": "puppet",
        "environmentNamespace": space.namespace,
        "environmentUid": space.environments.get("puppet")["metadata"]["uid"],
        "troupe/installation": NAME,
    }
    of_the_function = {
        "functionName": "hello",
        "functionNamespace": space.namespace,
        "functionUid": space.functions.get("hello")["metadata"]["uid"],
    }

    call = function.begin()
    load = loads.visit()
    [taken] = eventually(lambda: space.pods_of(function), "the relabel, beside the load")
    load.release()

    assert call.read_response().status == 200
    assert generic.labels.items() >= {**of_the_pool, "managed": "true"}.items()
    assert taken.labels.items() >= {**of_the_pool, **of_the_function, "managed": "false"}.items()


def test_with_the_pool_empty_callers_wait_and_are_served(space, witness):
    space.start_pool(1)
    function, gate = space.deploy(), witness.gate()

    calls = [function.begin(visit=gate) for _ in range(3)]
    gate.visit(3)
    gate.open()

    assert [call.read_response().status for call in calls] == [200] * 3
    assert len(gate.workers) == len(space.pods_of(function)) == 3
    space.await_pool(1)


def test_a_deployment_that_is_scaled_or_deleted_is_put_back(space):
    space.start_pool(1)
    [original] = space.deployments.items()
    name = original["metadata"]["name"]

    space.kubectl("scale", "deployment", name, "--replicas", 0)
    settles(lambda: space.deployments.get(name)["spec"]["replicas"], 1)
    space.kubectl("delete", "deployment", name, "--wait=false")

    [replacement] = eventually(space.deployments.items, "a new Deployment")
    assert replacement["metadata"]["uid"] != original["metadata"]["uid"]
    assert space.deploy().call().status == 200


def test_an_image_that_cannot_be_pulled_is_named_until_it_is_replaced(space):
    space.cli("env", "create", "--name", "shell", "--image", MISSING_IMAGE, "--poolsize", 1)
    function = space.deploy(code="printf hello", env="shell")

    assert MISSING_IMAGE in trouble(space, "shell")
    assert function.call().failure == NOT_LOADED
    assert MISSING_IMAGE in space.cli("fn", "test", "--name", "hello", status=1).stderr
    for line in (["env", "pods", "--name", "shell"], ["check"]):
        result = space.cli(*line, status=1 if line == ["check"] else 0)
        assert MISSING_IMAGE in result.stdout + result.stderr, line

    space.cli("env", "update", "--name", "shell", "--image", resources.IMAGES["binary"])

    assert function.call().ok().text == "hello"
    settles(lambda: space.environments.condition("shell", "Ready")["status"], "True")
    settles(lambda: len(space.deployments.names()), 1)


def test_a_quota_that_admits_no_pod_is_named(space):
    space.kubectl("create", "quota", "none", "--hard", "pods=0")
    space.kubectl("wait", "quota/none", "--for", "jsonpath={.status.hard.pods}=0")

    space.environments.create(resources.environment("puppet", poolsize=1))

    assert "quota" in trouble(space)
    assert space.deploy().call().failure == NOT_LOADED


def test_callers_wait_for_pods_that_cannot_be_scheduled_yet(lab, space):
    podspec = {"containers": [], "nodeSelector": {space.namespace: "yes"}}
    runtime = {**resources.puppet_runtime(), "podspec": podspec}
    space.environments.create(resources.environment("puppet", runtime=runtime))
    call = space.deploy().begin()
    assert "selector" in trouble(space)

    lab.kubectl("label", "node", "lab", f"{space.namespace}=yes")

    assert call.read_response().status == 200
    settles(lambda: space.environments.condition("puppet", "Ready")["status"], "True")


def test_a_namespace_with_a_pool_gets_the_policy_that_admits_only_nodes(space, hello):
    def policies():
        return json.loads(space.kubectl("get", "networkpolicies", "-o", "json"))["items"]

    hello.call().ok()
    [policy] = eventually(policies, "a NetworkPolicy")

    labels = policy["spec"]["podSelector"]["matchLabels"]
    selector = ",".join(map("=".join, labels.items()))
    [pod] = hello.workers()
    assert pod in space.pods.names(labelSelector=selector)
    [[peer]] = [rule["from"] for rule in policy["spec"]["ingress"]]
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "node"
