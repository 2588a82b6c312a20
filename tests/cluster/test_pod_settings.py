"""What an environment may change in its pods, and what a function finds in one."""

import json

from harness import resources
from harness.pods import SIDECAR

ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


def read(function, path):
    return function.call(do="read", path=path)


def test_the_environments_settings_reach_its_pods(space):
    space.config_maps.create(resources.config_map("extra", note="mounted"))
    limits = {"requests": {"cpu": "5m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "96Mi"}}
    for_sidecar = {"requests": {"cpu": "7m", "memory": "20Mi"}}
    toleration = {"key": "dedicated", "operator": "Exists"}
    runtime = resources.puppet_runtime(KEPT="container", OVERRIDDEN="container")
    runtime["podspec"] = {
        "tolerations": [toleration],
        "volumes": [{"name": "extra", "configMap": {"name": "extra"}}],
        "containers": [
            {
                "name": "puppet",
                "env": [{"name": "OVERRIDDEN", "value": "podspec"}],
                "volumeMounts": [{"name": "extra", "mountPath": "/extra"}],
            },
            {"name": SIDECAR, "image": "not-honoured", "resources": for_sidecar},
        ],
    }
    settings = {"resources": limits, "imagepullsecret": "registry", "terminationGracePeriod": 17}
    space.environments.create(resources.environment("puppet", runtime=runtime, **settings))
    function = space.deploy()

    variables = function.describe()["environment"]

    assert (variables["KEPT"], variables["OVERRIDDEN"]) == ("container", "podspec")
    assert read(function, "/extra/note").text == "mounted"
    [pod] = space.pods_of(function)
    assert pod.container("puppet")["resources"] == limits
    assert pod.container(SIDECAR)["image"] == "localhost/troupe:lab"
    assert pod.container(SIDECAR)["resources"]["requests"] == for_sidecar["requests"]
    assert pod.spec["imagePullSecrets"] == [{"name": "registry"}]
    assert pod.spec["terminationGracePeriodSeconds"] == 17
    assert toleration in pod.spec["tolerations"]


def test_the_clis_flags_become_the_pods_limits(space):
    flags = "--mincpu 5 --maxcpu 1000 --minmemory 32 --maxmemory 96 --imagepullsecret registry"
    image = ["--image", resources.IMAGES["binary"], "--poolsize", 1]

    result = space.cli("env", "create", "--name", "shell", *image, *flags.split())

    [pod] = space.await_pool(1, "shell")
    assert result.stderr == ""
    assert pod.container("shell")["image"] == "localhost/binary-env:lab"
    assert pod.container("shell")["resources"] == {
        "requests": {"cpu": "5m", "memory": "32Mi"},
        "limits": {"cpu": "1", "memory": "96Mi"},
    }
    assert pod.spec["imagePullSecrets"] == [{"name": "registry"}]


def test_a_pod_holds_no_token_and_only_its_own_namespaces_secret(cluster, space, new_space):
    other = new_space()
    other.secrets.create(resources.secret("login", password="theirs"))
    cluster.await_effect(space.secrets.create(resources.secret("login", password="open sesame")))
    function = space.deploy(secrets=space.references("login"))

    assert read(function, f"/secrets/{space.namespace}/login/password").text == "open sesame"

    assert read(function, f"/secrets/{other.namespace}/login/password").status == 404
    assert read(function, f"{ACCOUNT_FOLDER}/token").status == 404
    [pod] = space.pods_of(function)
    document = json.dumps([pod.metadata, pod.spec])
    private = [ACCOUNT_FOLDER, cluster.token, "open sesame"]
    assert [text for text in private if text in document] == []


def test_a_function_that_names_another_namespaces_secret_gets_no_pod(space, new_space):
    other = new_space()
    other.secrets.create(resources.secret("login", password="theirs"))

    function = space.deploy(secrets=other.references("login"))

    assert function.call().failure == (500, "executor", "specialization_failed")
    assert "spec.secrets" in space.functions.condition("hello", "Ready")["message"]
    assert space.pods.names() == []


def test_a_podspec_that_breaks_the_safety_rules_gets_no_deployment(cluster, space):
    token = {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    unsafe = {
        "hostNetwork": {"hostNetwork": True},
        "serviceAccountName": {"serviceAccountName": "default"},
        "automountServiceAccountToken": {"automountServiceAccountToken": True},
        "serviceAccountToken": {"volumes": [{"name": "token", **token}]},
        "troupe-agent": {"volumes": [{"name": "troupe-agent", "emptyDir": {}}]},
        "privileged": {"containers": [{"name": "side", "securityContext": {"privileged": True}}]},
    }

    for rule, podspec in unsafe.items():
        runtime = {"image": "python-env", "podspec": {"containers": [], **podspec}}
        environment = resources.environment(rule.lower(), runtime=runtime)
        cluster.await_effect(space.environments.create(environment))
        ready = space.environments.condition(rule.lower(), "Ready")
        assert (ready["status"], "spec.runtime.podspec" in ready["message"]) == ("False", True), (
            rule
        )

    assert space.deployments.names() == []


def test_pods_are_admitted_under_the_baseline_security_standard(lab, space):
    lab.kubectl(
        "label", "namespace", space.namespace, "pod-security.kubernetes.io/enforce=baseline"
    )

    assert space.deploy().call().status == 200
