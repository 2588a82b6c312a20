"""New code loads before it gets calls, and a release that fails costs none."""

import pytest

from harness import admin, builds, resources
from harness.executors import await_workers, deploy_container, podspec, scale
from harness.projects import flask_app, write_files
from harness.releases import SYNTAX_ERROR, Released, answering
from harness.space import Function
from harness.traffic import Traffic
from harness.waiting import eventually, settles


def a_syntax_error(function):
    return function.push(SYNTAX_ERROR, status=1), "orders.py:2: SyntaxError"


def a_failing_import(function):
    refusal = function.push(answering("2", "import absent"), status=1)
    return refusal, "orders.py:1: ModuleNotFoundError: No module named 'absent'"


def a_hanging_import(function):
    function.update(InvokeStrategy=resources.strategy(SpecializationTimeout=2))
    hanging = answering("2", "import time; time.sleep(600)")
    return function.push(hanging, status=1), "SpecializationTimeout of 2s"


def a_missing_secret(function):
    function.update(secrets=function.space.references("absent"))
    return function.push(answering("2"), status=1), "Secret 'absent' does not exist"


def a_failed_build(function):
    builder = {"image": builds.BUILDER_IMAGES["python"]}
    function.space.environments.patch("python", {"spec": {"builder": builder}})
    source = write_files(function.file.with_name("source"), {"orders.py": SYNTAX_ERROR})
    refusal = function.cli("update", "--src", source, "--entrypoint", "orders.main", status=1)
    return refusal, "orders.py:2: SyntaxError"


def serves(function, text):
    return function.call().ok().text == text


@pytest.mark.local
@pytest.mark.parametrize(
    "fault", [a_syntax_error, a_failing_import, a_hanging_import, a_missing_secret, a_failed_build]
)
def test_a_bad_release_costs_no_call_also_after_an_idle_stop_and_a_kill(own_space, tmp_path, fault):
    space = own_space()
    function = Released(space, tmp_path, "--idletimeout", 1, "--concurrency", 2)

    with Traffic(function, clients=2) as traffic:
        refusal, cause = fault(function)
        assert {response.text for response in traffic.sample()} == {"1"}

    assert cause in refusal
    settles(function.workers, [])
    assert serves(function, "1")
    assert serves(Function(builds.restarted(space, kill=True), function.name), "1")


@pytest.mark.cluster
@pytest.mark.sanitize
def test_a_failed_release_shows_in_a_condition_until_it_is_mended(space, tmp_path):
    function = Released(space, tmp_path)

    [package] = space.packages.names()
    space.packages.patch(package, {"spec": {"deployment": resources.literal(SYNTAX_ERROR)}})

    settles(lambda: space.functions.verdict("orders", "Released"), ("False", "LoadFailed"))
    assert "SyntaxError" in space.functions.condition("orders", "Released")["message"]
    assert space.functions.verdict("orders", "Ready") == ("True", "Available")
    assert admin.details(function)["state"] == "outdated"
    assert serves(function, "1")

    function.release("3")

    assert serves(function, "3")
    assert function.states() == {1: "loaded", 2: "failed", 3: "live"}
    settles(lambda: space.functions.verdict("orders", "Released"), ("True", "Live"))


def test_a_release_that_lacks_a_secret_goes_live_once_that_is_there(hello, space):
    hello.call().ok()
    hello.update(secrets=space.references("late"))
    hello.replace_code(resources.puppet("2"))
    assert hello.describe()["version"] == "1"

    space.secrets.create(resources.secret("late", key="value"))

    settles(lambda: hello.describe()["version"], "2")


def test_the_same_update_tries_a_failed_version_again(space, witness, tmp_path):
    loads = witness.counter("fail")
    function = space.deploy()
    code = write_files(tmp_path, {"code": resources.puppet("2", loads).decode()}) / "code"
    line = ["fn", "update", "--name", "hello", "--code", code]
    space.cli(*line, status=1)

    loads.open()
    space.cli(*line)

    assert function.describe()["version"] == "2"


def test_an_update_that_is_told_not_to_wait_returns_during_the_load(
    hello, space, witness, tmp_path
):
    loads = witness.gate()
    code = write_files(tmp_path, {"code": resources.puppet("2", loads).decode()}) / "code"

    done = space.cli("fn", "update", "--name", "hello", "--code", code, "--wait=false")

    assert done.stderr == ""
    loads.visit().release()
    settles(lambda: hello.describe()["version"], "2")


def test_create_with_wait_loads_the_code(space, tmp_path):
    space.environments.create(resources.environment("python"))
    code = write_files(tmp_path, {"new.py": SYNTAX_ERROR}) / "new.py"

    line = ["fn", "create", "--name", "new", "--env", "python", "--code", code, "--wait"]

    assert "new.py:2: SyntaxError" in space.cli(*line, status=1).stderr
    code.write_text("import absent")
    refusal = space.cli("fn", "update", "--name", "new", "--code", code, status=1).stderr
    assert "'absent'" in refusal
    assert "serves" not in refusal


@pytest.mark.sanitize
@pytest.mark.parametrize("spec", [{"concurrency": 2}, {"InvokeStrategy": scale(2, 2)}])
def test_a_busy_function_has_its_new_workers_before_the_old_ones_go(space, witness, tmp_path, spec):
    function = space.deploy(**spec)
    calls, loads = witness.gate(), witness.gate()
    busy = [function.begin(visit=calls) for _ in range(2)]
    calls.visit(2)
    calls.open()
    old = {wire.read_response().json()["worker"] for wire in busy}
    code = write_files(tmp_path, {"code": resources.puppet("2", loads).decode()}) / "code"
    line = ["fn", "update", "--name", "hello", "--code", code, "-n", space.namespace]

    with space.installation.running_cli(*line) as update:
        for number in (1, 2):
            load = loads.visit(number)
            assert function.worker() in old
            assert update.poll() is None
            load.release()
        assert update.wait() == 0

    assert function.worker() in loads.workers
    assert len(loads.visits) == 2


@pytest.mark.cluster
def test_a_container_that_does_not_start_leaves_the_old_one_serving(space):
    function = deploy_container(space, InvokeStrategy=scale(1, 1, "container"))
    [old] = await_workers(function, 1)

    with Traffic(function, clients=2) as traffic:
        function.update(podspec=podspec(args=["raise SystemExit(3)"]))
        settles(lambda: space.functions.verdict("hello", "Released"), ("False", "LoadFailed"))
        assert function.workers() == [old]

        function.update(podspec=podspec())
        await_workers(function, 1, without=[old])
        traffic.sample()


def test_spec_apply_fails_and_moves_no_route_if_the_code_cannot_load(repo, space, witness):
    function = repo.add_puppet()
    repo.apply()
    function.call().ok()

    repo.write("hello.json", resources.puppet("2", witness.counter("fail")))

    assert "keeps its old version" in repo.apply(status=1).stderr
    assert function.describe()["version"] == "1"
    assert "keeps its old version" in repo.apply(status=1).stderr


class TestDeploy:
    @pytest.fixture
    def deploy(self, space, tmp_path):
        space.environments.create(resources.environment("python"))

        def deploy(expression, *flags, status=0):
            folder = write_files(tmp_path / "shop", {"app.py": flask_app(expression)})
            place = ["--prefix", space.path("/fn/shop")]
            return space.cli("deploy", folder, *place, *flags, status=status)

        deploy("'1'")
        return deploy

    @pytest.fixture
    def shop(self, space, deploy):
        return Function(space, "shop")

    CANARY = ("--canary", "--canary-step", 50, "--canary-interval", "1s")

    def test_code_that_cannot_load_leaves_the_old_serving(self, shop, deploy):
        assert "app.py:7: SyntaxError" in deploy(")", status=1).stderr
        assert serves(shop, "1")

    def test_a_canary_takes_some_calls_and_then_all(self, shop, deploy):
        with Traffic(shop, clients=2) as traffic:
            output = deploy("'2'", *self.CANARY).stdout

            assert "shop-v2 has weight 50 of 100" in output
            assert {response.text for response in traffic.sample()} == {"2"}

    def test_a_canary_that_fails_calls_is_rolled_back(self, space, shop, deploy):
        with Traffic(shop, clients=2, may_fail=True) as traffic:
            refusal = deploy("'2', 500", *self.CANARY, status=1).stderr

        assert "rolled back at weight 50" in refusal
        assert {response.text for response in traffic.casualties} == {"2"}
        assert {shop.call().ok().text for _ in range(30)} == {"1"}
        eventually(lambda: len(shop.workers()) == 1, "the canary's worker to stop")
        deploy("'3'")
        assert serves(shop, "3")
