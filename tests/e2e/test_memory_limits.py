"""On one machine a worker that exceeds `resources.limits.memory` is killed, and the log says so."""

import pytest

from harness import executors, resources
from harness.api import refusal
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("Kubernetes enforces a pod's limits")

BROKE = (500, "function", "function_error")
NOT_LOADED = (500, "executor", "specialization_failed")
KILLED = "was killed for exceeding its memory limit"
LIMITED = {"limits": {"memory": "96Mi"}}

# Takes `megabytes` in the way that `how` names, and with `stay` never answers.
HOARDER = """
import mmap, os, threading, uuid
from flask import request

WORKER = uuid.uuid4().hex
MEGABYTE = b"x" * 2**20
KEPT = []

def in_the_heap(megabytes):
    KEPT.append(MEGABYTE * megabytes)

def in_a_child(megabytes):
    if os.fork() == 0:
        in_the_heap(megabytes)
        threading.Event().wait()

def in_a_daemon(megabytes):
    if os.fork() == 0:
        os.setsid()
        in_a_child(megabytes)
        os._exit(0)

def in_a_shared_map(megabytes):
    KEPT.append(mmap.mmap(-1, megabytes * 2**20))
    for _ in range(megabytes):
        KEPT[-1].write(MEGABYTE)

def in_tmp(megabytes):
    with open("/tmp/ballast", "wb") as file:
        for _ in range(megabytes):
            file.write(MEGABYTE)

def shared_with_children(megabytes):
    in_the_heap(megabytes)
    for _ in range(4):
        in_a_child(0)

def main():
    if "how" in request.args:
        globals()[request.args["how"]](int(request.args["megabytes"]))
    if "stay" in request.args:
        threading.Event().wait()
    return {"worker": WORKER}
"""


def deploy(space, name="hello", code=HOARDER, limits=LIMITED, **spec):
    if "python" not in space.environments.names():
        space.environments.create(resources.environment("python", resources=limits))
    return space.deploy(name, code, "python", **spec)


def log(function):
    return function.space.cli("fn", "logs", "--name", function.name).stdout


def assert_killed(function, how="in_the_heap"):
    assert function.call(how=how, megabytes=128, stay=1).failure == BROKE
    eventually(lambda: KILLED in log(function), "the log to name the cause")


@pytest.mark.parametrize(
    "how", ["in_the_heap", "in_a_child", "in_a_daemon", "in_a_shared_map", "in_tmp"]
)
@pytest.mark.usefixtures("needs_sandbox")
def test_a_worker_over_the_limit_is_killed_and_the_next_call_gets_another(space, how):
    function = deploy(space)
    first = function.worker()

    assert_killed(function, how)

    assert function.worker() != first


@pytest.mark.parametrize("how", ["in_the_heap", "in_a_child"])
def test_the_limit_holds_without_a_sandbox(own_space, how):
    assert_killed(deploy(own_space("--sandbox", "off")), how)


def test_a_load_over_the_limit_fails_with_that_cause(space):
    function = deploy(space, code=f"{HOARDER}\nin_the_heap(128)\nthreading.Event().wait()")

    assert function.call().failure == NOT_LOADED

    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    assert "memory limit" in space.functions.condition("hello", "Ready")["message"]
    eventually(lambda: KILLED in log(function), "the log to name the cause")


@pytest.mark.parametrize("how", ["in_the_heap", "shared_with_children"])
def test_a_worker_under_the_limit_outlives_a_neighbour_over_it(space, how):
    modest = deploy(space, "modest")
    worker = modest.describe(how=how, megabytes=32)["worker"]

    assert_killed(deploy(space, "greedy"))

    assert modest.worker() == worker
    assert KILLED not in log(modest)


def test_address_space_that_is_only_reserved_does_not_count(space):
    space.environments.create(resources.environment("nodejs", resources=LIMITED))
    code = "module.exports = async () => ({ status: 200, body: 'hello' });"
    function = space.deploy("reserver", code, "nodejs")
    function.call().ok()
    workers = function.workers()

    assert_killed(deploy(space))

    assert function.workers() == workers


def test_a_raised_limit_reaches_the_function(space):
    function = deploy(space)
    function.call().ok()

    space.cli("env", "update", "--name", "python", "--maxmemory", 512)
    worker = function.describe(how="in_the_heap", megabytes=128)["worker"]

    own_limit = {"InvokeStrategy": executors.scale(0, 1), "resources": LIMITED}
    assert_killed(deploy(space, "greedy", **own_limit))
    assert function.worker() == worker


def test_a_newdeploy_functions_own_limit_beats_its_environments(space):
    roomy = {"limits": {"memory": "512Mi"}}
    function = deploy(space, InvokeStrategy=executors.scale(0, 1), resources=roomy)
    worker = function.describe(how="in_the_heap", megabytes=128)["worker"]

    assert_killed(deploy(space, "inheritor", InvokeStrategy=executors.scale(0, 1)))

    assert function.worker() == worker


def test_a_container_function_over_its_limit_is_killed(space):
    hoard = "import signal; ballast = b'x' * 2**27; signal.pause()"
    podspec = executors.podspec(args=[hoard])
    function = executors.deploy_container(space, podspec=podspec, resources=LIMITED)

    assert function.call().failure == NOT_LOADED

    eventually(lambda: KILLED in log(function), "the log to name the cause")


def test_a_memory_limit_draws_no_warning(space):
    flags = ["--name", "shell", "--image", "binary-env", "--poolsize", 0, "--maxmemory", 96]

    assert space.cli("env", "create", *flags).stderr == ""
    assert space.environments.condition("shell", "Supported") == {}


@pytest.mark.parametrize("amount", ["512m", "128mi", 512])
def test_an_amount_that_no_program_fits_in_is_refused(space, amount):
    limits = {"limits": {"memory": amount}}

    status = refusal(space.environments.create, resources.environment("python", resources=limits))

    [cause] = status["details"]["causes"]
    assert (cause["field"], "128Mi" in cause["message"]) == ("spec.resources.limits.memory", True)
