"""Pods that are made for one function or one build, instead of taken from a pool."""

import base64
import json
from itertools import takewhile

from harness import executors, resources
from harness.cluster import NAME
from harness.executors import await_workers, scale
from harness.pods import SIDECAR, Pod
from harness.waiting import eventually, settles
from watched import Watched

MISSING_IMAGE = "localhost/missing:lab"
PASSWORD = "open-sesame-4711"


def assert_belongs_to_hello(space, pod, executor):
    uid = space.functions.get("hello")["metadata"]["uid"]
    labels = {"executorType": executor, "troupe/installation": NAME, "functionUid": uid}
    labels |= {"functionName": "hello", "functionNamespace": space.namespace}
    assert pod.labels.items() >= labels.items()
    [owner] = pod.metadata["ownerReferences"]
    assert (owner["kind"], owner["name"], owner["uid"]) == ("Function", "hello", uid)
    document = json.dumps([pod.metadata, pod.spec])
    assert PASSWORD not in document
    assert base64.b64encode(PASSWORD.encode()).decode().rstrip("=") not in document


def test_a_newdeploy_function_gets_exactly_its_pods_and_takes_them_with_it(cluster, space):
    cluster.await_effect(space.secrets.create(resources.secret("login", PASSWORD=PASSWORD)))
    base = {"requests": {"cpu": "5m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "64Mi"}}
    space.environments.create(resources.environment("puppet", resources=base))
    start = space.pods.page()["metadata"]["resourceVersion"]

    function = space.deploy(
        InvokeStrategy=scale(2, 3),
        resources={"limits": {"memory": "96Mi"}},
        envFrom=[{"secretRef": {"name": "login"}}],
    )

    workers = await_workers(function, 2)
    for url in cluster.router_urls:
        account = function.begin_at(url).read_response().ok().json()
        assert account["environment"]["PASSWORD"] == PASSWORD
    for pod in map(space.pod, workers):
        assert_belongs_to_hello(space, pod, "newdeploy")
        assert pod.labels["environmentName"] == "puppet"
        limits = {"cpu": "1", "memory": "96Mi"}
        assert pod.container("puppet")["resources"] == {**base, "limits": limits}
    assert space.deployments.names(labelSelector="executorType!=poolmgr") == []

    space.functions.delete("hello")

    settles(space.pods.names, [])
    # A watch keeps the order, so every pod that there ever was comes before this one.
    markers = Watched(space, "Pod")
    markers.add("last")
    markers.remove("last")
    with space.pods.watch(resourceVersion=start) as events:
        names = (event["object"]["metadata"]["name"] for event in events)
        assert sorted(set(takewhile(lambda name: name != "last", names))) == workers


def test_a_container_may_have_the_sidecars_usual_port_and_is_replaced_when_deleted(cluster, space):
    cluster.await_effect(space.secrets.create(resources.secret("login", PASSWORD=PASSWORD)))
    limits = {"requests": {"cpu": "5m", "memory": "32Mi"}, "limits": {"memory": "96Mi"}}
    settings = {"resources": limits, "secrets": space.references("login")}
    settings["podspec"] = executors.podspec("8000", port=8000)
    function = executors.deploy_container(
        space, InvokeStrategy=scale(1, 1, "container"), **settings
    )
    assert function.describe()["environment"]["PASSWORD"] == PASSWORD

    [pod] = space.pods_of(function)
    assert_belongs_to_hello(space, pod, "container")
    assert pod.container("hello")["resources"] == limits
    assert space.deployments.names() == []

    space.pods.delete(pod.name)

    await_workers(function, 1, without=[pod.name])
    assert function.call().status == 200


def test_a_containers_image_that_cannot_be_pulled_is_named_until_it_is_replaced(space):
    podspec = executors.podspec(image=MISSING_IMAGE)
    function = executors.deploy_container(space, podspec=podspec)

    assert MISSING_IMAGE in space.cli("fn", "test", "--name", "hello", status=1).stderr
    settles(lambda: space.functions.condition("hello", "Ready")["status"], "False")
    assert MISSING_IMAGE in space.functions.condition("hello", "Ready")["message"]

    space.cli("fn", "update-container", "--name", "hello", "--image", executors.IMAGE)

    assert function.call().status == 200
    settles(space.pods.names, function.workers())


def test_a_build_has_a_pod_of_its_own_for_as_long_as_it_runs(space, witness):
    gate = witness.gate()
    script = f"""
import os, shutil, urllib.request
urllib.request.urlopen("{gate.url}").read()
shutil.copytree(os.environ["SRC_PKG"], os.environ["DEPLOY_PKG"])
"""
    builder = {"image": "python-builder", "command": "python3 build.py"}
    space.environments.create(resources.environment("python", builder=builder))
    source = resources.literal(resources.zipped({"build.py": script}))

    space.packages.create(resources.package("built", "python", source=source, deployment={}))

    gate.visit()
    [pod] = map(Pod, space.pods.items())
    assert [container["name"] for container in pod.spec["containers"]] == ["builder", SIDECAR]
    assert pod.container("builder")["command"] == ["/builder", "/packages"]
    labels = {"app.kubernetes.io/component": "worker", "troupe/installation": NAME}
    assert pod.labels.items() >= labels.items()
    assert pod.spec["automountServiceAccountToken"] is False

    gate.open()

    eventually(
        lambda: space.packages.get("built")["status"]["buildstatus"] == "succeeded", "the build"
    )
    settles(space.pods.names, [])
