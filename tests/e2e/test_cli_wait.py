"""`wait`, for objects of any kind."""

import pytest

from harness import builds, resources
from harness.terminal import on_terminal

alike_on_a_cluster = pytest.mark.local("it reads objects in the same way on a cluster")


def waiting(space, *arguments):
    """Verbose, so that a test can see when it has begun to watch."""
    return on_terminal(space.installation, "wait", *arguments, "-n", space.namespace, "-v", 2)


def test_it_returns_once_every_object_is_ready(space, hello):
    objects = ["fn/hello", "function/hello", "pkg/hello", "route/hello", "httptrigger/hello"]

    lines = space.cli("wait", *objects).stdout.splitlines()

    assert ["hello" in line for line in lines] == [True] * len(objects)


@alike_on_a_cluster
def test_it_waits_for_a_condition_to_change_either_way(space, hello):
    with waiting(space, "fn/hello", "--for", "condition=Ready=False") as command:
        command.read_until("watch=true")
        space.environments.delete("puppet")
        assert command.wait() == 0

    with waiting(space, "route/hello", "fn/hello") as command:
        command.read_until("watch=true")
        space.environments.create(resources.environment("puppet"))
        assert command.wait() == 0


@alike_on_a_cluster
def test_it_waits_for_a_deletion_which_may_have_happened_already(space, hello):
    late = space.cli("wait", "fn/hello", "--for", "delete", "--timeout", "100ms", status=1)
    assert "timed out" in late.stderr

    with waiting(space, "fn/hello", "--for", "delete") as command:
        command.read_until("watch=true")
        space.functions.delete("hello")
        assert command.wait() == 0

    space.cli("wait", "fn/hello", "--for", "delete")


@alike_on_a_cluster
def test_a_timeout_gives_the_conditions_message(space, hello):
    space.deploy("needy", secrets=space.references("login"))
    message = space.functions.condition("needy", "Ready")["message"]

    result = space.cli("wait", "fn/hello", "fn/needy", "--timeout", "1s", status=1)

    assert "'needy'" in result.stderr
    assert message in result.stderr


@alike_on_a_cluster
@pytest.mark.parametrize("subject", ["pkg/hello", "fn/hello"])
def test_a_failed_build_ends_the_wait(space, witness, subject):
    gate = witness.gate()
    package = builds.build(space, builds.source(script="sys.exit(7)", gate=gate))
    package.expose()

    with waiting(space, subject, "--timeout", "1h") as command:
        command.read_until("watch=true")
        gate.open()
        command.read_until("Package 'hello' failed to build")
        assert command.wait() == 1

    assert "pkg rebuild" in space.cli("wait", subject, "--timeout", "1h", status=1).stderr
    space.cli("wait", subject, "--for", "condition=Ready=False")
    package.replace_source(builds.source("2"))
    space.cli("wait", subject)


@alike_on_a_cluster
@pytest.mark.parametrize(
    ("arguments", "clue"),
    [
        ([], "KIND/NAME"),
        (["hello"], "KIND/NAME"),
        (["fn/"], "KIND/NAME"),
        (["gadget/hello"], "gadget"),
        (["fn/absent"], "absent"),
        (["fn/hello", "--for", "ready"], "condition="),
    ],
)
def test_what_it_cannot_wait_for_is_refused_at_once(space, arguments, clue):
    assert clue in space.cli("wait", *arguments, "--timeout", "1h", status=1).stderr
