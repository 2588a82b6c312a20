"""A pool whose workers do not work says why, in every place that shows a pool."""

import pytest

from harness import admin, resources
from harness.metrics import scrape
from harness.space import Space
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("the cluster suite has pods that do not start")

LISTENS_AND_EXITS = """
import os, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
time.sleep(1)
sys.exit("no licence")
"""


def create_pool(space, runtime):
    space.environments.create(resources.environment("puppet", runtime=runtime, poolsize=1))


def readiness(space):
    return space.environments.condition("puppet", "Ready")


def pool_of(space):
    pools = admin.listed(space.api, "pools")
    return pools[0] if pools else {}


def assert_fails_everywhere(space, words):
    eventually(lambda: words in readiness(space)["message"], "the condition to name the cause")
    assert space.environments.verdict("puppet", "Ready") == ("False", "StartFailed")
    assert words in pool_of(space)["trouble"]
    assert scrape(space.api).total("troupe_pool_failing") == 1
    [problem] = admin.view(space.api, "overview")["problems"]
    assert problem.startswith(f"pool {space.namespace}/puppet: ")
    assert words in problem
    lines = space.cli("check", status=1).stdout.splitlines()
    [failed] = [line for line in lines if line.startswith("failed: pool ")]
    assert words in failed


def outlast_a_worker(space):
    settles(lambda: pool_of(space).get("ready"), 1)
    settles(lambda: pool_of(space).get("ready"), 0)


def test_a_command_that_exits_after_listening_fails_its_pool_across_restarts(own_space):
    space = own_space()
    node = space.installation
    runtime = resources.puppet_runtime()
    runtime["container"]["args"] = [LISTENS_AND_EXITS]
    create_pool(space, runtime)

    assert_fails_everywhere(space, "soon after they start: the runtime exited with status 1")
    assert "no licence" in readiness(space)["message"]

    since = readiness(space)["lastTransitionTime"]
    admin.restart(node, "pool-manager", "pool-manager")
    outlast_a_worker(space)
    node.kill()
    space = Space(node.start(), space.namespace)
    outlast_a_worker(space)
    assert (readiness(space)["status"], readiness(space)["lastTransitionTime"]) == ("False", since)
    assert "no licence" in pool_of(space)["trouble"]

    space.environments.patch("puppet", {"spec": {"runtime": resources.puppet_runtime()}})
    assert readiness(space)["status"] == "True"
    space.cli("check")


@pytest.mark.extended
def test_a_command_that_does_not_listen_fails_its_pool_until_it_does(own_space, witness):
    space, starts = own_space(), witness.gate()
    create_pool(space, admin.slow_starting_runtime(starts))
    call = space.deploy().begin()

    assert_fails_everywhere(space, "not listening after 10s")

    starts.open()
    assert call.read_response().status == 200
    settles(lambda: readiness(space)["status"], "True")
    assert admin.view(space.api, "overview")["problems"] == []
