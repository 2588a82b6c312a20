"""All namespaces share one table of routes, and no command leaves a route unserved unnoticed."""

import pytest

from harness import resources
from harness.space import Space, received_headers
from harness.waiting import eventually


def namespace_serving(installation, path, host="shop.test"):
    return received_headers(installation.get(path, {"Host": host}))["X-Fission-Function-Namespace"]


@pytest.mark.cluster
def test_the_same_specs_are_refused_in_a_second_namespace(installation, repo, new_space):
    function = repo.add_puppet()
    repo.apply()
    second = new_space()

    refusal = second.cli("spec", "apply", status=1).stderr

    assert f"trigger 'hello' in namespace {repo.space.namespace} already has this" in refusal
    assert [second.environments.names(), second.functions.names()] == [[], []]
    assert namespace_serving(installation, function.path) == repo.space.namespace


def test_with_a_host_each_they_are_served_side_by_side(installation, repo, new_space):
    repo.add_puppet()
    path, spaces = repo.space.path("/shop"), {"staging.test": repo.space, "prod.test": new_space()}
    documents = repo.documents("hello")[:-1]

    for host, space in spaces.items():
        repo.declare("hello", *documents, resources.trigger("hello", relativeurl=path, host=host))
        assert space.cli("spec", "apply").stderr == ""

    for host, space in spaces.items():
        assert namespace_serving(installation, path, host) == space.namespace


@pytest.mark.local
def test_a_restore_keeps_the_route_that_wins(new_node, tmp_path):
    source, target = new_node().start(), new_node().start()
    staging, prod = Space(source, "staging"), Space(source, "prod")
    for space in (staging, prod):
        space.deploy()
    older = staging.route("shop", relativeurl="/shop")["metadata"]["creationTimestamp"]

    def is_younger():
        if "shop" in prod.triggers.names():
            prod.triggers.delete("shop")
        return prod.route("shop", relativeurl="/shop")["metadata"]["creationTimestamp"] > older

    eventually(is_younger, "the next second")
    assert namespace_serving(source, "/shop") == "staging"
    source.cli("dump", "--file", tmp_path / "dump.zip")

    target.cli("restore", "--file", tmp_path / "dump.zip")

    assert namespace_serving(target, "/shop") == "staging"


@pytest.mark.local
def test_a_restore_names_a_route_that_the_target_already_has(own_space, tmp_path):
    source, target = own_space(), own_space()
    for space in (source, target):
        space.deploy()
        space.route("shop", relativeurl="/shop")
    source.cli("dump", "--file", tmp_path / "dump.zip")

    warned = target.installation.cli("restore", "--file", tmp_path / "dump.zip").stderr

    assert f"for {source.namespace}/shop, trigger 'shop' in namespace {target.namespace}" in warned
