"""The Ingress of a trigger, and calls through Traefik."""

import pytest

import traefik
from harness.cluster import NAME
from harness.lab import run
from harness.space import received_headers, received_path
from harness.waiting import eventually, settles

TLS_SWITCH = "traefik.ingress.kubernetes.io/router.tls"


def create(space, *flags, name="route"):
    space.cli("route", "create", "--name", name, "--function", "hello", *flags)


def update(space, *flags):
    space.cli("route", "update", "--name", "route", *flags)


def ingress_of(space):
    [ingress] = eventually(space.ingresses, "an Ingress")
    return ingress


def rule_of(space):
    """The host, the path and its type."""
    [rule] = ingress_of(space)["spec"]["rules"]
    [path] = rule["http"]["paths"]
    return rule.get("host"), path["path"], path["pathType"]


@pytest.mark.parametrize(
    ("flag", "pattern", "path", "path_type"),
    [
        ("--url", "/a/b", "/a/b", "Exact"),
        ("--prefix", "/a", "/a", "Prefix"),
        ("--url", "/a/v{n:[0-9]+}/b", "/a", "Prefix"),
    ],
)
def test_a_route_becomes_a_path_that_a_controller_can_match(
    space, hello, flag, pattern, path, path_type
):
    create(space, flag, space.path(pattern), "--createingress")

    assert rule_of(space) == (None, space.path(path), path_type)
    labels = {"triggerName": "route", "functionName": "hello", "troupe/installation": NAME}
    assert ingress_of(space)["metadata"]["labels"].items() >= labels.items()
    settles(lambda: space.triggers.condition("route", "IngressReady").get("status"), "True")


def test_a_call_through_traefik_reaches_a_template_with_its_variables(space, hello):
    create(space, "--url", space.path("/users/{name}"), "--createingress")

    headers = received_headers(traefik.await_answer(space.path("/users/ada")))

    assert headers["X-Fission-Params-Name"] == "ada"
    assert traefik.get(hello.path).status == 404, "a route without an Ingress stays inside"


def test_the_ingress_of_a_template_publishes_no_other_route_below_it(space, hello):
    create(space, "--url", space.path("/users/{name}"), "--createingress")
    inside, elsewhere = space.path("/users/all/export"), space.path("/users/all/count")
    other_host = f"--ingressrule=other.{space.namespace}.test={elsewhere}"
    for name, *flags in [
        ("inside", inside),
        ("elsewhere", elsewhere, "--createingress", other_host),
    ]:
        space.cli("route", "create", "--name", name, "--function", "hello", "--url", *flags)
    traefik.await_answer(space.path("/users/ada"))

    for path in (inside, elsewhere):
        assert space.installation.get(path).status == 200
        assert traefik.get(path).status == 404


def test_an_ingress_follows_its_trigger_until_it_is_switched_off(space, hello):
    old, new = (f"{age}.{space.namespace}.test" for age in ("old", "new"))
    path = space.path("/a")
    rule = ["--ingressrule", f"{old}={path}", "--ingressannotation", "team=web"]
    create(space, "--prefix", path, "--createingress", *rule)
    assert received_path(traefik.await_answer(path, old)) == "/"
    assert traefik.get(path, new).status == 404
    assert ingress_of(space)["metadata"]["annotations"]["team"] == "web"

    update(space, "--ingressrule", f"{new}={path}", "--ingressannotation", "-")
    traefik.await_answer(path, new)
    assert traefik.get(path, old).status == 404
    assert "team" not in ingress_of(space)["metadata"].get("annotations", {})

    update(space, "--createingress=false")
    settles(space.ingresses, [])
    settles(lambda: traefik.get(path, new).status, 404)
    assert space.get("/a").status == 200


@pytest.mark.parametrize(
    "flags",
    [
        "--createingress --ingressrule {host}={path} --ingresstls {secret} --ingressannotation",
        "--route-provider ingress --route-host {host} --route-tls {secret} --route-annotation",
    ],
    ids=["ingressconfig", "routeConfig"],
)
def test_a_host_is_served_with_its_certificate(lab, space, hello, tmp_path, flags):
    host, path = f"{space.namespace}.test", space.path("/a")
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", f"subjectAltName=DNS:{host}"]
    run("openssl", *request.split(), *names, "-out", certificate, "-keyout", key)
    files = ["--cert", certificate, "--key", key]
    lab.kubectl("create", "secret", "tls", space.namespace, "-n", NAME, *files)

    words = flags.format(host=host, path=path, secret=space.namespace).split()
    create(space, "--url", path, *words, f"{TLS_SWITCH}=true")

    response = eventually(lambda: traefik.get_with_tls(path, host, certificate), "the certificate")
    # Traefik says https, but it is not among this installation's `router.trustedProxies`.
    assert received_headers(response)["X-Forwarded-Proto"] == "http"
    assert traefik.get(path, host).status == 404


def test_equal_names_in_two_namespaces_do_not_collide(new_space):
    first, second = new_space(), new_space()
    for space in (first, second):
        space.deploy()
        create(space, "--url", space.path("/a"), "--createingress")

    for space in (first, second):
        headers = received_headers(traefik.await_answer(space.path("/a")))
        assert headers["X-Fission-Function-Namespace"] == space.namespace

    first.triggers.delete("route")
    settles(first.ingresses, [])
    assert len(second.ingresses()) == 1
    assert traefik.get(second.path("/a")).status == 200


def test_an_ingress_that_is_edited_or_deleted_is_put_back(cluster, space, hello):
    create(space, "--url", space.path("/a"), "--createingress")
    rule, metadata = rule_of(space), ingress_of(space)["metadata"]

    edit = {"op": "replace", "path": "/spec/rules/0/http/paths/0/path", "value": "/edited"}
    cluster.ingresses.patch(metadata["name"], [edit])
    settles(lambda: rule_of(space), rule)

    cluster.ingresses.delete(metadata["name"])
    assert ingress_of(space)["metadata"]["uid"] != metadata["uid"]


def test_an_ingress_that_is_refused_is_a_condition_and_the_route_still_works(space, hello):
    # A name that Troupe leaves to Kubernetes to judge.
    config = {"host": "10.0.0.1", "path": space.path("/a")}
    space.route("route", relativeurl=config["path"], createingress=True, ingressconfig=config)

    settles(lambda: space.triggers.condition("route", "IngressReady").get("status"), "False")

    assert "DNS name" in space.triggers.condition("route", "IngressReady")["message"]
    assert space.get("/a").status == 200


def test_a_gateway_route_says_that_it_is_not_supported(space, hello):
    gateway = {"provider": "gateway", "gateway": {"parentRefs": [{"name": "edge"}]}}

    space.route("route", relativeurl=space.path("/a"), routeConfig=gateway)

    assert space.triggers.condition("route", "Supported")["status"] == "False"
    assert space.ingresses() == []
