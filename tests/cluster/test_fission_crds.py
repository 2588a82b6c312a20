"""A cluster with the CRDs of Fission v1.27: no versions, no aliases, and no `access` in routes."""

import pytest

from harness import resources
from harness.binary import REPOSITORY
from harness.releases import SYNTAX_ERROR, Released
from harness.traffic import Traffic
from harness.waiting import settles

PLURALS = ("functionversions", "functionaliases")
FILES = [f"--filename={REPOSITORY}/deploy/crds/{plural}.yaml" for plural in PLURALS]


def install(lab):
    lab.kubectl("apply", "--server-side", *FILES)
    lab.kubectl("wait", "--for=condition=Established", *FILES)


@pytest.mark.exclusive
@pytest.mark.extended
def test_updates_are_safe_and_versions_begin_once_the_crds_are_there(request, lab, space, tmp_path):
    request.addfinalizer(lambda: install(lab))
    lab.kubectl("delete", *FILES)
    orders = Released(space, tmp_path)

    with Traffic(orders, clients=2) as traffic:
        assert "orders.py:2: SyntaxError" in orders.push(SYNTAX_ERROR, status=1)
        assert {response.text for response in traffic.sample()} == {"1"}
        orders.release("3")
        assert {response.text for response in traffic.sample()} == {"3"}

    for command in ("versions", "rollback"):
        assert "deploy/crds" in orders.cli(command, status=1)
    assert "deploy/crds" in orders.alias("create", "--version", 1, status=1)

    install(lab)
    settles(orders.states, {1: "loaded", 2: "failed", 3: "live"})
    orders.cli("rollback")

    assert orders.answer() == "1"
    orders.cli("delete")
    settles(space.packages.names, [])


@pytest.mark.exclusive
def test_a_route_that_would_lose_its_access_is_refused_before_it_is_stored(request, lab, space):
    def keeps_access():
        probe = resources.trigger("probe", relativeurl=space.path(""), access={"type": "apiKey"})
        return "access" in space.triggers.create(probe, dryRun="All")["spec"]

    def restore():
        definitions.patch(name, {"spec": {"versions": versions}})
        settles(keeps_access, True)

    definitions, name = lab.collection("customresourcedefinitions"), "httptriggers.fission.io"
    versions = definitions.get(name)["spec"]["versions"]
    request.addfinalizer(restore)
    spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
    fields = ("properties/access", "x-kubernetes-preserve-unknown-fields")
    definitions.patch(name, [{"op": "remove", "path": f"{spec}/{field}"} for field in fields])
    settles(keeps_access, False)
    space.deploy()

    route = ["--name", "keyed", "--function", "hello", "--url", space.path("/keyed")]
    refused = space.cli("route", "create", *route, "--access", "apikey", status=1)

    assert "drops spec.access" in refused.stderr
    assert space.triggers.names() == ["hello"]
