"""`troupe fn` and `troupe pkg`."""

import hashlib
import json
import re

import pytest

from harness import resources
from harness.space import Function, Space
from harness.waiting import eventually

INLINE_LIMIT = 256 * 1024
SYNTAX_ERRORS = {
    "python": ("hello.py", "import os\n\ndef main(:\n    pass\n"),
    "nodejs": ("hello.js", "const a = 1;\n\nmodule.exports = async ( => {};\n"),
}


@pytest.fixture
def code(space, tmp_path):
    """A file of puppet code, with an environment that runs it."""
    space.environments.create(resources.environment("puppet"))
    path = tmp_path / "code.json"
    path.write_bytes(resources.puppet())
    return path


def create(space, *flags, name="hello", status=0):
    return space.cli("fn", "create", "--name", name, "--env", "puppet", *flags, status=status)


def call(space, *flags, name="hello"):
    return json.loads(space.cli("fn", "test", "--name", name, *flags).stdout)


def deployment(space):
    [package] = space.packages.page()["items"]
    return package["spec"]["deployment"]


def test_create_makes_a_package_and_a_function_with_fissions_defaults(space, code):
    output = create(space, "--code", code).stdout

    [package] = space.packages.names()
    assert re.fullmatch("hello-[-0-9a-f]{36}", package)
    assert output.splitlines() == [f"Package '{package}' created", "function 'hello' created"]
    spec = space.functions.get("hello")["spec"]
    defaults = {"functionTimeout": 60, "idletimeout": 120, "concurrency": 500, "requestsPerPod": 1}
    assert spec.items() >= defaults.items()
    assert spec["package"]["packageref"]["name"] == package
    execution = spec["InvokeStrategy"]["ExecutionStrategy"]
    assert (execution["ExecutorType"], execution["SpecializationTimeout"]) == ("poolmgr", 120)
    assert space.cli("fn", "get", "--name", "hello").stdout.strip() == code.read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--entrypoint a.b --fntimeout 5 --concurrency 6 --requestsperpod 7 --onceonly"
        " --specializationtimeout 8",
        "--entry a.b --ft 5 --con 6 --rpp 7 --yolo --st 8",
    ],
    ids=["long", "aliases"],
)
def test_flags_become_fields(space, code, flags):
    space.secrets.create(resources.secret("login"))
    space.config_maps.create(resources.config_map("settings"))
    shared = "--idletimeout 0 --retainpods 2 --secret login --configmap settings"
    shared += " --labels a=b,c=d --annotation note=x=y"

    create(space, "--code", code, *flags.split(), *shared.split())

    function = space.functions.get("hello")
    spec = function["spec"]
    numbers = ["functionTimeout", "concurrency", "requestsPerPod", "idletimeout", "retainPods"]
    assert [spec[key] for key in numbers] == [5, 6, 7, 0, 2]
    assert spec["InvokeStrategy"]["ExecutionStrategy"]["SpecializationTimeout"] == 8
    assert (spec["package"]["functionName"], spec["onceOnly"]) == ("a.b", True)
    assert spec["secrets"] == space.references("login")
    assert spec["configmaps"] == space.references("settings")
    assert function["metadata"]["labels"] == {"a": "b", "c": "d"}
    assert function["metadata"]["annotations"]["note"] == "x=y"


def test_a_streaming_limit_needs_streaming(space, code):
    flags = ["--code", code, "--streamingidletimeout", 5]

    assert "needs --streaming" in create(space, *flags, status=1).stderr
    create(space, *flags, "--streaming")

    assert space.functions.get("hello")["spec"]["streaming"]["idleTimeoutSeconds"] == 5


def test_create_can_add_a_route(installation, space, code):
    output = create(space, "--code", code, "--url", space.path("/a"), "--method", "POST").stdout

    assert "created" in output.splitlines()[-1]
    assert installation.request("POST", space.path("/a")).status == 200


def test_a_refused_create_leaves_no_package(space, code):
    create(space, "--code", code)

    assert "exists" in create(space, "--code", code, status=1).stderr
    assert "Bad_Name" in create(space, "--code", code, name="Bad_Name", status=1).stderr
    assert len(space.packages.names()) == 1


def test_the_longest_name_still_gets_a_package(space, code):
    create(space, "--code", code, name="x" * 63)

    assert call(space, name="x" * 63)["version"] == "1"


def test_the_next_call_after_an_update_gets_the_new_code(space, code):
    function = Function(space, "hello")
    create(space, "--code", code, "--prefix", function.path)

    for version in "2345":
        function.call().ok()
        code.write_bytes(resources.puppet(version))
        assert "updated" in space.cli("fn", "update", "--name", "hello", "--code", code).stdout
        assert function.describe()["version"] == version


def test_an_update_changes_only_what_its_flags_name(space, code):
    create(space, "--code", code, "--rpp", 7, "--entry", "a.b")
    before = space.functions.patch("hello", {"spec": {"fromTheFuture": True}})["spec"]

    space.cli("fn", "update", "--name", "hello", "--fntimeout", 5)

    assert space.functions.get("hello")["spec"] == {**before, "functionTimeout": 5}


def test_delete_removes_the_package_that_create_made(space, code):
    create(space, "--code", code)
    delete = ["fn", "delete", "--name", "hello"]

    assert space.cli(*delete).stdout == "function 'hello' deleted\n"

    assert (space.functions.names(), space.packages.names()) == ([], [])
    assert "not found" in space.cli(*delete, status=1).stderr
    space.cli(*delete, "--ignorenotfound")


def test_code_below_256_kib_is_inlined(space, code):
    code.write_bytes(resources.puppet().ljust(INLINE_LIMIT - 1))

    create(space, "--code", code)

    assert deployment(space)["literal"] == resources.literal(code.read_bytes())["literal"]


def test_code_of_256_kib_goes_to_archive_storage(space, code, tmp_path):
    code.write_bytes(resources.puppet("large").ljust(INLINE_LIMIT))

    create(space, "--code", code)

    assert deployment(space) == resources.stored(hashlib.sha256(code.read_bytes()).hexdigest())
    assert call(space)["version"] == "large"
    space.cli("pkg", "getdeploy", "--name", space.packages.names()[0], "-o", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == code.read_bytes()


def test_deploy_takes_a_zip_as_it_is(space, code, tmp_path):
    archive = resources.zipped({"code.json": resources.puppet("zipped")})
    (tmp_path / "code.zip").write_bytes(archive)

    create(space, "--deploy", tmp_path / "code.zip")

    assert deployment(space)["literal"] == resources.literal(archive)["literal"]
    assert call(space)["version"] == "zipped"


def test_deploy_zips_what_its_globs_match(space, code, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "data.txt").write_text("found")
    (tmp_path / "unmatched.txt").touch()
    function = Function(space, "hello")

    globs = ["--deploy", tmp_path / "*.json", "--deployarchive", tmp_path / "lib"]
    create(space, *globs, "--prefix", function.path)

    folder = "$USERFUNCVOL/deployarchive"
    assert function.call(do="read", path=f"{folder}/lib/data.txt").text == "found"
    assert function.call(do="read", path=f"{folder}/unmatched.txt").status == 404


def test_functions_can_share_a_package_that_is_then_protected(space, code):
    created = space.cli("pkg", "create", "--name", "shared", "--env", "puppet", "--code", code)
    assert created.stdout == "Package 'shared' created\n"
    for name in ("first", "second"):
        space.cli("fn", "create", "--name", name, "--pkg", "shared")
        assert call(space, name=name)["version"] == "1"
    code.write_bytes(resources.puppet("2"))
    update = ["pkg", "update", "--name", "shared", "--code", code]

    assert "--force" in space.cli(*update, status=1).stderr
    assert "Package 'shared' updated" in space.cli(*update, "--force").stdout

    assert [call(space, name=name)["version"] for name in ("first", "second")] == ["2", "2"]
    space.cli("pkg", "delete", "--name", "shared", status=1)
    space.cli("pkg", "delete", "--name", "shared", "-f")
    assert space.packages.names() == []


def test_new_code_for_another_functions_package_needs_force(space, code, hello):
    owner = space.deploy("owner")
    code.write_bytes(resources.puppet("2"))
    update = ["fn", "update", "--name", "hello", "--pkg", "owner", "--code", code]

    assert "--force" in space.cli(*update, status=1).stderr
    assert [function.describe()["version"] for function in (hello, owner)] == ["1", "1"]

    space.cli(*update, "--force")
    assert [function.describe()["version"] for function in (hello, owner)] == ["2", "2"]


@pytest.mark.parametrize(("shared", "expected"), [(False, "other"), (True, "puppet")])
def test_a_package_follows_its_only_function_to_an_environment(space, hello, shared, expected):
    space.environments.create(resources.environment("other"))
    if shared:
        space.cli("fn", "create", "--name", "second", "--pkg", "hello")

    space.cli("fn", "update", "--name", "hello", "--env", "other")

    assert space.functions.get("hello")["spec"]["environment"]["name"] == "other"
    assert space.packages.get("hello")["spec"]["environment"]["name"] == expected


def test_orphaned_packages_can_be_listed_and_deleted(space, code):
    space.deploy("used")
    space.cli("pkg", "create", "--env", "puppet", "--code", code)
    [orphan] = set(space.packages.names()) - {"used"}

    rows = space.cli("pkg", "list", "--orphan").stdout.splitlines()[1:]
    space.cli("pkg", "delete", "--orphan")

    assert re.fullmatch("code.*-[a-z0-9]{4}", orphan)
    assert [row.split()[0] for row in rows] == [orphan]
    assert space.packages.names() == ["used"]


@pytest.mark.warm
@pytest.mark.cluster
def test_fn_test_sends_what_its_flags_say(installation, space, hello):
    flags = ["--method", "PUT", "-b", "body", "--subpath", "/x/y", "-q", "a=1 2", "-q", "b=&"]
    flags += ["-H", "X-Time:12:30", "--header", "Authorization:Basic eA=="]

    result = space.cli("fn", "test", "--name", "hello", *flags)

    account = json.loads(result.stdout)
    headers = {name.lower(): value for name, value in account["headers"]}
    assert account["method"] == "PUT"
    assert account["target"].replace("%20", "+") == "/x/y?a=1+2&b=%26"
    assert account["sha256"] == hashlib.sha256(b"body").hexdigest()
    assert (headers["x-time"], headers["authorization"]) == ("12:30", "Basic eA==")
    assert installation.token not in result.stdout
    assert f"Request ID: {headers['x-fission-request-id']}" in result.stderr


@pytest.mark.local("it needs the namespace default to itself")
def test_a_subpath_never_leads_fn_test_to_another_function(new_node):
    node = new_node().start()
    space = Space(node, "default")
    space.deploy("shop", resources.puppet("mine"))
    Space(node, "shop").deploy("cart", resources.puppet("other"))

    for path in ("/", "/cart", "/cart/1", "/cart?a=1", "/a/cart"):
        account = call(space, "--subpath", path, name="shop")
        assert (account["version"], account["target"]) == ("mine", path)


def test_fn_test_fails_on_an_error_status_and_shows_the_log(space, hello):
    hello.call(do="say", text="a clue").ok()
    eventually(lambda: "a clue" in space.cli("fn", "logs", "--name", "hello").stdout, "the log")

    result = space.cli("fn", "test", "--name", "hello", "-q", "status=418", status=1)

    assert "418" in result.stderr
    assert "a clue" in result.stderr


@pytest.mark.parametrize("command", ["test", "logs"])
def test_only_fissions_default_source_of_logs_is_taken(space, hello, command):
    line = ["fn", command, "--name", "hello", "--dbtype"]

    space.cli(*line, "kubernetes")

    assert "loki is not supported" in space.cli(*line, "loki", status=1).stderr


@pytest.mark.local("a cluster lists pods")
def test_pods_lists_the_workers_of_a_function_or_an_environment(space, hello):
    hello.call().ok()
    space.deploy("other", env="pantomime").call().ok()

    def listed(*line):
        return [row.split()[0] for row in space.cli(*line).stdout.splitlines()[1:]]

    assert listed("fn", "pods", "--name", "hello") == hello.workers()
    assert listed("env", "pods", "--name", "puppet") == hello.workers()
    assert listed("env", "pods", "--name", "puppet", "--executortype", "newdeploy") == []


def test_fn_test_gives_up_at_its_timeout(space, hello, witness):
    flags = ["-q", f"visit={witness.gate().url}", "--timeout", "300ms"]

    result = space.cli("fn", "test", "--name", "hello", *flags, status=1)

    assert "timed out" in result.stderr


@pytest.mark.parametrize("runtime", SYNTAX_ERRORS)
def test_a_syntax_error_shows_its_file_and_line(space, tmp_path, runtime):
    file, source = SYNTAX_ERRORS[runtime]
    (tmp_path / file).write_text(source)
    space.environments.create(resources.environment(runtime))
    space.cli("fn", "create", "--name", "hello", "--env", runtime, "--code", tmp_path / file)

    tested = space.cli("fn", "test", "--name", "hello", status=1)

    assert f"{file}:3" in tested.stderr
    assert "SyntaxError" in tested.stderr
    assert f"{file}:3" in space.cli("fn", "logs", "--name", "hello").stdout
    eventually(
        lambda: f"{file}:3" in space.functions.condition("hello", "Ready").get("message", ""),
        "the condition to name the line",
    )
