"""Moving functions between one machine and a cluster, and out of a cluster that runs Fission."""

import json
import zipfile
from contextlib import ExitStack

import pytest

from harness import inventory, resources, showcase
from harness.node import Node
from harness.old_fission import Storage
from harness.space import Function, Space


@pytest.fixture
def new_machine(space, tmp_path_factory):
    """Starts a node that has nothing to do with the cluster, and gives the same namespace there."""
    with ExitStack() as cleanup:

        def start():
            node = cleanup.enter_context(Node(tmp_path_factory.mktemp("node")))
            return Space(node, space.namespace)

        yield start


def move(origin, target, file):
    origin.cli("dump", "--file", file)
    target.installation.cli("restore", "--file", file)


def answers(space):
    """The last holds the stamp of a build, so it is the same only if nothing was built again."""
    showcase.await_code(space, "built")
    return [*showcase.answers(space), Function(space, "built").call().ok().text]


def test_a_machine_moves_to_the_cluster_and_back(space, new_machine, tmp_path):
    first = new_machine()
    showcase.furnish(first)
    showcase.add_built_function(first)
    expected, names = answers(first), inventory.names(first)

    move(first, space, tmp_path / "there.zip")
    first.installation.stop()
    assert (answers(space), inventory.names(space)) == (expected, names)

    second = new_machine()
    move(space, second, tmp_path / "back.zip")
    assert (answers(second), inventory.names(second)) == (expected, names)


def test_a_dump_takes_only_the_secrets_that_are_troupes_business(space, tmp_path):
    for name in ("mounted", "variable", "unrelated"):
        space.secrets.create(resources.secret(name, key="value"))
    space.cli("secret", "create", "--name", "managed", "--from-literal", "key=value")
    references = {"secrets": space.references("mounted")}
    references["envFrom"] = [{"secretRef": {"name": "variable"}}]
    space.functions.create(resources.function("hello", **references))

    space.cli("dump", "--file", tmp_path / "dump.zip")

    with zipfile.ZipFile(tmp_path / "dump.zip") as dump:
        objects = json.loads(dump.read("troupe-dump.json"))["objects"]
    names = {each["metadata"]["name"] for each in objects}
    assert names == {"hello", "mounted", "variable", "managed"}


def test_a_live_fission_is_dumped_with_the_archives_in_its_storage(
    cluster, space, new_space, new_machine, tmp_path
):
    fission = new_space()
    fission.secrets.create(resources.secret("fission-internal-auth", secret="another key"))
    line = ["dump", "--file", tmp_path / "dump.zip", "-n", space.namespace]

    with Storage("the master key") as storage:
        space.deploy(code=storage.store(showcase.large_puppet("from Fission")))
        settings = {"FISSION_STORAGESVC_URL": storage.url, "FISSION_NAMESPACE": fission.namespace}
        assert "401" in cluster.cli(*line, env=settings, status=1).stderr
        fission.secrets.replace(resources.secret("fission-internal-auth", secret="the master key"))
        cluster.cli(*line, env=settings)

    machine = new_machine()
    machine.cli("restore", "--file", tmp_path / "dump.zip")
    assert Function(machine, "hello").describe()["version"] == "from Fission"
