"""A package's source is built when its content changes, and only then."""

import hashlib
import json

import pytest

from harness import builds, host, resources
from harness.binary import REPOSITORY
from harness.builds import Package, announcement, build, decided_by_the_actor, serving, source
from harness.client import request
from harness.package_index import TARBALL, WHEEL, PackageIndex
from harness.traffic import Traffic
from harness.waiting import settles


def write_files(folder, files):
    """Returns a glob for them."""
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "*"


def create_from_source(space, env, glob, entry, *flags, variables=None):
    """Does what a user of one of our runtimes does, and returns the answer to a call."""
    images = ["--image", resources.IMAGES[env], "--builder", builds.BUILDER_IMAGES[env]]
    settings = [f"--builder-env={name}={value}" for name, value in (variables or {}).items()]
    space.cli("env", "create", "--name", env, *images, "--poolsize", 0, *settings)
    function = ["--name", "hello", "--env", env, "--src", glob, "--entry", entry]
    space.cli("fn", "create", *function, "--url", space.path("/hello"), "--wait", *flags)
    return space.get("/hello").ok().text


@pytest.fixture
def index(installation):
    with PackageIndex(installation.witness_host) as server:
        yield server


@pytest.mark.parametrize(
    ("env", "example", "entry", "dependency", "expected"),
    [
        pytest.param("python", "plural", "plural.main", WHEEL, "actors\n", id="python"),
        pytest.param("nodejs", "pad", "pad", TARBALL, "007\n", id="nodejs"),
    ],
)
@pytest.mark.cluster
def test_a_function_gets_its_dependency(space, index, env, example, entry, dependency, expected):
    glob = REPOSITORY / "examples" / env / example / "*"

    answer = create_from_source(space, env, glob, entry, variables=index.variables)

    assert (answer, set(index.downloads)) == (expected, {dependency.name})


@pytest.mark.local("a pod reports any command's failure alike")
def test_a_dependency_that_does_not_exist_is_named_in_the_log(space, index):
    builder = builds.builder("python", "build", **index.variables)
    space.environments.create(resources.environment("python", builder=builder))
    code = resources.zipped({"main.py": "", "requirements.txt": "no-such-dependency"})

    package = Package(space).create(code, "python")

    package.fails("exited with status 1")
    assert "no-such-dependency" in package.log()


def test_the_binary_builder_delivers_a_script(space, tmp_path):
    glob = write_files(tmp_path, {"main.sh": "echo built"})

    assert create_from_source(space, "binary", glob, "main.sh") == "built\n"


def test_a_packages_own_command_replaces_the_builders(space, tmp_path):
    script = '#!/bin/sh\nmkdir "$DEPLOY_PKG"\necho "echo $# $1 $2" >"$DEPLOY_PKG/made.sh"\n'
    glob = write_files(tmp_path, {"make.sh": script})
    (tmp_path / "make.sh").chmod(0o755)

    answer = create_from_source(space, "binary", glob, "made.sh", "--buildcmd", "./make.sh  a\tb")

    assert answer == "2 a b\n"


def test_a_build_runs_by_fissions_protocol(space):
    space.environments.create(builds.environment(builder=builds.builder(FLAVOUR="a b")))
    script = """
        import json
        facts = {"existed": RESULT.exists(), "cwd": os.getcwd(), "env": dict(os.environ)}
        deliver()
        (RESULT / "facts").write_text(json.dumps(facts))
        print("on the other stream", file=sys.stderr)
    """

    package = serving(space, source(script=script))

    facts = package.function.call(do="read", path="$USERFUNCVOL/deployarchive/facts").ok().json()
    assert (facts["existed"], facts["cwd"]) == (False, facts["env"]["SRC_PKG"])
    assert facts["env"]["FLAVOUR"] == "a b"
    assert "on the other stream" in package.log()
    result = space.api.request("GET", f"/v1/archive?id={package.result_id()}").ok().body
    assert hashlib.sha256(result).hexdigest() == package.result_id()
    for kind in ("BuildSucceeded", "Ready"):
        assert space.packages.verdict("hello", kind) == ("True", "BuildSucceeded")


def test_links_and_executable_bits_of_the_result_reach_the_function(space):
    space.environments.create(resources.environment("binary", builder=builds.builder()))
    script = """
        (RESULT / "lib").mkdir(parents=True)
        (RESULT / "lib/tööl").write_text("#!/bin/sh\\necho ran")
        (RESULT / "lib/tööl").chmod(0o755)
        (RESULT / "alias").symlink_to("lib/tööl")
        (RESULT / "main.sh").write_text('"${0%/*}/alias"')
    """

    package = Package(space).create(source(script=script), "binary").succeeds()

    assert package.expose("binary", "main.sh").call().ok().text == "ran\n"


def test_keeparchive_unpacks_the_source_and_keeps_the_result_as_it_is(space):
    space.environments.create(builds.environment(keeparchive=True))
    jar = resources.zipped({"META-INF/MANIFEST.MF": "Manifest-Version: 1.0"})

    function = serving(space, source(script=f"RESULT.write_bytes({jar!r})")).function

    assert function.call(do="read", path=function.describe()["load"]["filepath"]).body == jar


def test_a_source_and_a_result_may_be_single_files(space):
    script = b"import os; open(os.environ['DEPLOY_PKG'], 'w').write('{\"version\": \"file\"}')"
    # The source has no fixed name, and there is no shell to expand a variable.
    command = "find . -maxdepth 1 -type f -exec python3 {} +"

    package = build(space, script, buildcmd=command).succeeds(None)

    assert package.expose().describe()["version"] == "file"


def test_a_new_source_takes_over_once_built_and_no_call_fails(space, witness):
    package, gate = serving(space), witness.gate()

    with Traffic(package.function) as traffic:
        package.replace_source(source("2", gate=gate))
        gate.visit()
        settles(package.status, "running")
        assert space.packages.condition("hello", "BuildSucceeded")["reason"] == "BuildRunning"
        assert {response.json()["version"] for response in traffic.sample()} == {"1"}

        gate.open()
        package.succeeds("2").serves("2")

    assert len(gate.visits) == 1


def test_the_start_of_a_build_leaves_its_functions_version_alone(space, witness):
    """Fission's CLI writes a package's functions next, and gives up on a conflict."""
    package, gate = serving(space), witness.gate()
    settles(lambda: space.functions.verdict("hello", "PackageReady"), ("True", "PackageReady"))
    before = space.functions.get("hello")["metadata"]["resourceVersion"]

    package.replace_source(source("2", gate=gate))
    gate.visit()

    assert space.functions.get("hello")["metadata"]["resourceVersion"] == before


def move_to_another_environment(package):
    package.space.environments.create(builds.environment("other"))
    package.update(environment={"name": "other"})


def write_pending(package):
    stored = package.get()
    stored["status"]["buildstatus"] = "pending"
    package.space.packages.replace(stored, "/status")


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            lambda package: package.update(buildcmd=f"{builds.COMMAND} again"),
            id="command",
            marks=decided_by_the_actor,
        ),
        pytest.param(move_to_another_environment, id="environment", marks=decided_by_the_actor),
        pytest.param(write_pending, id="pending"),
    ],
)
def test_the_same_source_is_built_again_after(space, witness, change):
    gate = witness.gate()
    package = build(space, source(gate=gate))
    gate.visit().release()
    package.succeeds()

    change(package)

    gate.visit(2)
    settles(package.status, "running")
    gate.open()
    package.succeeds().outlast_a_build()
    assert (package.status(), len(gate.visits)) == ("succeeded", 2)


def add_label(package, _):
    package.space.packages.patch(package.name, {"metadata": {"labels": {"a": "b"}}})


def upload_the_literal(package, code):
    package.replace_source(resources.stored(package.space.api.upload(code)))


def change_the_environments_runtime(package, _):
    package.space.environments.patch(
        "puppet", {"spec": {"runtime": resources.puppet_runtime(A="b")}}
    )


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(add_label, marks=decided_by_the_actor),
        pytest.param(upload_the_literal, marks=decided_by_the_actor),
        pytest.param(change_the_environments_runtime, marks=decided_by_the_actor),
        Package.overwrite,
    ],
)
def test_equal_content_starts_no_build(space, witness, change):
    runs = witness.counter()
    code = source(gate=runs)
    package = serving(space, code)
    result = package.result_id()

    with Traffic(package.function):
        change(package, code)
        package.outlast_a_build()

    assert (package.status(), package.result_id(), len(runs.visits)) == ("succeeded", result, 1)


@decided_by_the_actor
def test_a_rebuild_with_an_equal_result_restarts_no_worker(space, witness):
    runs = witness.counter()
    package = serving(space, source(gate=runs))
    worker = package.function.worker()

    write_pending(package)
    runs.visit(2)
    package.succeeds().outlast_a_build()

    assert package.function.worker() == worker


@pytest.mark.local
def test_a_restart_starts_no_build(own_space, witness):
    space, runs = own_space(), witness.counter()
    serving(space, source(gate=runs))
    build(space, source(script="sys.exit(3)", gate=runs), "broken").fails("status 3")

    space = builds.restarted(space)

    package = Package(space)
    package.outlast_a_build()
    assert (package.status(), Package(space, "broken").status()) == ("succeeded", "failed")
    assert len(runs.visits) == 2
    assert package.function.describe()["version"] == "1"


@decided_by_the_actor
def test_a_source_that_comes_with_a_deployment_is_built_only_once_it_changes(space, witness):
    runs = witness.counter()
    given = resources.literal(resources.puppet("given"))
    package = build(space, source(gate=runs), deployment=given)

    package.outlast_a_build()
    assert (package.status(), runs.visits) == ("none", [])
    assert package.expose().describe()["version"] == "given"

    package.replace_source(source("2"))
    package.succeeds("2").serves("2")


@decided_by_the_actor
def test_a_package_without_a_source_is_built_once_it_gets_one(space):
    space.environments.create(builds.environment())
    package = Package(space, space.deploy().name)

    with Traffic(package.function):
        package.replace_source(source("2"))
        package.succeeds("2").serves("2")


def test_a_source_that_changes_during_a_build_ends_that_build(space, witness):
    gate = witness.gate()
    package = build(space, source("1", gate=gate))
    outdated = gate.visit()

    package.replace_source(source("2"))

    settles(outdated.abandoned, True)
    assert package.succeeds("2").expose().describe()["version"] == "2"
    assert announcement("1") not in package.log()


@decided_by_the_actor
def test_a_change_of_labels_during_a_build_is_kept_and_leaves_it_running(space, witness):
    gate = witness.gate()
    package = build(space, source(gate=gate))
    gate.visit()

    add_label(package, None)
    package.outlast_a_build()
    gate.open()

    assert package.succeeds().get()["metadata"]["labels"] == {"a": "b"}
    assert len(gate.visits) == 1


@decided_by_the_actor
def test_going_back_to_the_source_that_serves_ends_the_build_of_another(space, witness):
    first, gate = source(), witness.gate()
    package = serving(space, first)
    package.replace_source(source("2", gate=gate))
    outdated = gate.visit()

    package.replace_source(first)

    settles(outdated.abandoned, True)
    assert package.succeeds(None).function.describe()["version"] == "1"


@pytest.mark.cluster
def test_deleting_a_package_ends_its_build_and_all_that_it_started(space, witness):
    gate = witness.gate()
    script = f"os.fork() or os.setsid(); visit({gate.url!r})"
    build(space, source(script=script))
    gate.visit(2)

    space.packages.delete("hello")

    settles(lambda: [visit.abandoned() for visit in gate.visits], [True, True])
    assert build(space, source("2")).succeeds("2").expose().describe()["version"] == "2"


@pytest.mark.local
def test_builds_beyond_the_limit_wait_their_turn(own_space, witness):
    space = own_space("--max-builds", 2)
    gates = {name: witness.gate() for name in ("first", "second", "withdrawn", "last")}
    packages = {name: build(space, source(gate=gate), name) for name, gate in gates.items()}
    gates["first"].visit()
    gates["second"].visit()

    statuses = ["running", "running", "pending", "pending"]
    settles(lambda: [package.status() for package in packages.values()], statuses)
    settles(lambda: space.packages.condition("last", "Ready").get("reason"), "BuildPending")
    assert gates["withdrawn"].visits == gates["last"].visits == []

    space.packages.delete("withdrawn")
    for name in ("second", "last"):
        gates[name].open()
        packages[name].succeeds()
    assert (packages["first"].status(), gates["withdrawn"].visits) == ("running", [])


def read_until(lines, words):
    """Takes nothing beyond the line that holds the words."""
    assert any(words in line for line in lines), f"the log ended without {words!r}"


@pytest.mark.cluster
def test_the_log_can_be_followed_while_the_build_runs(installation, space, witness):
    gate = witness.gate()
    build(space, source(script="print('released'); deliver()", gate=gate))
    gate.visit()
    logs = ["pkg", "logs", "--name", "hello"]

    with (
        space.api.stream(f"/admin/builds/{space.namespace}/hello?follow=true") as stream,
        installation.running_cli(*logs, "--follow", "--namespace", space.namespace) as follower,
    ):
        read_until((line.get("text", "") for line in stream), announcement("1"))
        read_until(follower.stdout, announcement("1"))
        assert announcement("1") in space.cli(*logs).stdout
        gate.open()

        assert "released" in json.dumps(list(stream))
        assert follower.stdout.read().splitlines()[0] == "released"
        assert follower.wait() == 0

    for flags in ([], ["--follow"]):
        assert space.cli(*logs, *flags).stdout.splitlines()[:2] == [announcement("1"), "released"]


def test_a_build_log_needs_the_token_and_a_package(installation, space):
    target = f"/admin/builds/{space.namespace}/absent"

    assert request(installation.admin_url, "GET", target).status == 401
    assert installation.api.request("GET", target).status == 404


@pytest.mark.local
@pytest.mark.usefixtures("needs_sandbox")
def test_a_build_reaches_neither_the_data_folder_nor_another_build(installation, space, witness):
    gate, marker = witness.gate(), f"only-in-{space.namespace}"
    build(space, source(script=f"open({marker!r}, 'w'); visit({gate.url!r})"), "neighbour")
    gate.visit()
    private = [installation.data_dir / name for name in ("admin-token", "store.db", "archives")]
    private += installation.data_dir.rglob(marker)
    assert len(private) == 4
    roots = ["", "/proc/1/root", f"/proc/{installation.pid}/root"]
    script = f"""
        paths = {[f"{root}{path}" for root in roots for path in private]}
        paths += map(str, Path("/packages").rglob({marker!r}))
        print("found", [path for path in paths if os.path.exists(path)])
        folders = ["/builder", "/packages", "/tmp", "/usr"]
        print("writable", [folder for folder in folders if os.access(folder, os.W_OK)])
        deliver()
    """

    log = build(space, source(script=script)).succeeds().log().splitlines()

    assert "found []" in log
    assert "writable ['/packages', '/tmp']" in log


@pytest.mark.local
@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_build_gets_none_of_the_nodes_variables_and_leaves_no_files(own_space, sandbox):
    space = own_space("--sandbox", sandbox, OPERATORS_OWN="private")
    script = """
        print(os.environ)
        deliver()
        (SOURCE / "locked").mkdir()
        (SOURCE / "locked/file").write_text("litter" * 3)
        (SOURCE / "locked").chmod(0o500)
    """

    package = serving(space, source(script=script))

    assert "DEPLOY_PKG" in package.log()
    assert "OPERATORS_OWN" not in package.log()
    assert package.function.describe()["version"] == "1"
    settles(lambda: host.files_holding(space.installation.data_dir, "litter" * 3), [])


def test_a_build_cache_serves_the_next_edit_but_no_rebuild_and_no_other_package(space):
    script = """
        notes = Path(os.environ["BUILD_CACHE"], "notes")
        with notes.open("a") as file:
            file.write("+")
        print(f"[{notes.read_text()}]")
        deliver()
    """
    package = build(space, source("1", script)).succeeds()

    package.replace_source(source("2", script))
    assert "[++]" in package.succeeds("2").log()

    other = build(space, source("3", script), "other")
    space.cli("pkg", "rebuild", "--name", "hello", "--wait")
    assert "[+]" in other.succeeds("3").log()
    assert "[+]" in package.log()
