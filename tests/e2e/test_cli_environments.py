"""`troupe env`."""

import shlex

import pytest

from harness import resources

IMAGE = resources.IMAGES["binary"]


def create(space, *flags, status=0):
    return space.cli("env", "create", "--name", "shell", *flags, status=status)


def test_create_writes_fissions_defaults(space):
    assert create(space, "--image", IMAGE).stdout == "environment 'shell' created\n"

    spec = space.environments.get("shell")["spec"]
    assert (spec["version"], spec["poolsize"], spec["terminationGracePeriod"]) == (3, 3, 360)
    assert spec["runtime"]["image"] == IMAGE
    assert IMAGE in space.cli("env", "get", "--name", "shell").stdout
    assert "exists" in create(space, "--image", IMAGE, status=1).stderr


def test_an_update_changes_only_what_its_flags_name(space):
    create(space, "--image", IMAGE, "--poolsize", 0, "--period", 5, "--keeparchive")
    before = space.environments.get("shell")["spec"]

    result = space.cli("env", "update", "--name", "shell", "--poolsize", 1)

    assert result.stdout == "environment 'shell' updated\n"
    assert (before["terminationGracePeriod"], before["keeparchive"]) == (5, True)
    assert space.environments.get("shell")["spec"] == {**before, "poolsize": 1}


def test_an_update_of_one_memory_bound_must_fit_the_other(space):
    bounds = {"requests": {"memory": "0.5Gi"}, "limits": {"memory": "1Gi"}}
    space.environments.create(resources.environment("puppet", resources=bounds))
    update = ["env", "update", "--name", "puppet"]

    too_high = space.cli(*update, "--minmemory", 1025, status=1)
    too_low = space.cli(*update, "--maxmemory", 511, status=1)

    assert "--maxmemory (1Gi) must not be below --minmemory (1025Mi)" in too_high.stderr
    assert "--maxmemory (511Mi) must not be below --minmemory (0.5Gi)" in too_low.stderr
    assert space.environments.get("puppet")["spec"]["resources"] == bounds
    space.cli(*update, "--minmemory", 1024)
    stored = space.environments.get("puppet")["spec"]["resources"]
    assert stored == {**bounds, "requests": {"memory": "1024Mi"}}


def test_a_custom_command_runs_with_its_variables(space):
    command = shlex.join([*resources.PUPPET_COMMAND, resources.PUPPET_SOURCE.read_text()])
    create(space, "--image", "puppet", "--command", command, "--runtime-env", "GREETING=a=b")
    function = space.deploy(env="shell")
    assert function.describe()["environment"]["GREETING"] == "a=b"

    space.cli("env", "update", "--name", "shell", "--runtime-env", "GREETING=pa$$word")

    assert function.describe()["environment"]["GREETING"] == "pa$$word"


@pytest.mark.local("a cluster runs any image")
@pytest.mark.parametrize(
    "image", ["ghcr.io/fission/jvm-env", "acme/python-env", "fission/python-env-ml"]
)
def test_an_unknown_image_is_refused_with_the_choices(space, image):
    message = create(space, "--image", image, status=1).stderr

    choices = ["python-env", "node-env", "binary-env", "command"]
    assert [choice for choice in choices if choice not in message] == []
    assert space.environments.names() == []


@pytest.mark.cluster
def test_an_image_that_names_another_version_is_remarked_on(space):
    remark = "'fission/node-env-16' names version 16, but "

    assert remark in create(space, "--image", "fission/node-env-16").stderr

    space.deploy(code="module.exports = () => ({ status: 200 });", env="shell")
    assert remark in space.cli("fn", "describe", "--name", "hello").stdout


def test_an_environment_in_use_is_deleted_only_by_force(space, hello):
    delete = ["env", "delete", "--name", "puppet"]

    assert "hello" in space.cli(*delete, status=1).stderr
    assert space.cli(*delete, "--force").stdout == "environment 'puppet' deleted\n"

    assert space.environments.names() == []
    space.cli(*delete, "--ignorenotfound")
