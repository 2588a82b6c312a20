"""A build that goes wrong ends with a plain reason, while the last good code keeps serving."""

from contextlib import contextmanager

import pytest

from harness import builds, host, resources
from harness.builds import Package, announcement, build, decided_by_the_actor, serving, source
from harness.client import with_query
from harness.traffic import Traffic
from harness.waiting import eventually, settles

LOG_LIMIT = 64 * 1024
alike_in_a_pod = pytest.mark.local("another case takes the same path through a pod")


@contextmanager
def still_serving(package):
    result = package.result_id()
    with Traffic(package.function, clients=1) as traffic:
        yield
        assert {response.json()["version"] for response in traffic.sample(5)} == {"1"}
    assert package.result_id() == result


@pytest.fixture
def package(space):
    """Has built version 1, which must answer every call until the test ends."""
    package = serving(space)
    with still_serving(package):
        yield package


def test_a_command_that_fails_delivers_nothing(package):
    package.replace_source(source("2", "deliver(); print('a clue', file=sys.stderr); sys.exit(3)"))

    package.fails("exited with status 3")

    assert package.log().splitlines()[:2] == [announcement("2"), "a clue"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        pytest.param("pass", "wrote nothing", id="no result"),
        pytest.param("RESULT.mkdir()", "wrote nothing", id="empty folder", marks=alike_in_a_pod),
        pytest.param("RESULT.touch()", "wrote nothing", id="empty file", marks=alike_in_a_pod),
        pytest.param("os.mkfifo(RESULT)", "DEPLOY_PKG", id="pipe", marks=alike_in_a_pod),
        pytest.param(
            "RESULT.write_bytes(b'PK\\3\\4 and no more')",
            "the zip is refused",
            id="cut zip",
            marks=alike_in_a_pod,
        ),
    ],
)
def test_a_build_without_a_usable_result_fails(package, script, reason):
    package.replace_source(source("2", script))

    package.fails(reason)


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("RESULT.symlink_to(outside)", id="folder"),
        pytest.param("RESULT.symlink_to(outside / 'private')", id="file", marks=alike_in_a_pod),
        pytest.param("deliver(); (RESULT / 'out').symlink_to(outside)", id="inner"),
    ],
)
def test_a_result_that_links_to_the_outside_is_refused(package, tmp_path, script):
    (tmp_path / "private").write_text("not the build's to take")

    package.replace_source(source("2", f"outside = Path({str(tmp_path)!r}); {script}"))

    package.fails("link")


@pytest.mark.sanitize
def test_a_build_that_hangs_is_ended_at_its_packages_limit(space, package, witness):
    gate = witness.gate()

    # On a slow machine a short limit runs out before the command begins, and shows too little.
    for limit in ("1s", "5s", "25s"):
        annotations = {"troupe/build-timeout": limit}
        space.packages.patch("hello", {"metadata": {"annotations": annotations}})
        package.replace_source(source(limit, gate=gate))
        package.fails(f"took longer than {limit}")
        if gate.visits:
            break

    settles(lambda: {visit.abandoned() for visit in gate.visits}, {True})


@pytest.mark.local
def test_the_nodes_limit_ends_a_build_and_frees_its_place(own_space, witness):
    space = own_space("--build-timeout", "500ms", "--max-builds", 1)
    idle = host.descendants(space.installation.pid)
    script = f"import signal; signal.signal(15, signal.SIG_IGN); visit({witness.gate().url!r})"
    packages = [build(space, source(script=script), name) for name in ("first", "second")]

    for package in packages:
        package.fails("took longer than")

    settles(lambda: host.descendants(space.installation.pid), idle)


@alike_in_a_pod
def test_a_command_that_does_not_exist_is_named(package):
    package.update(buildcmd="./absent.sh")

    package.fails("exited with status 127")

    assert "absent.sh" in package.log()


@decided_by_the_actor
@pytest.mark.parametrize("tail", ["; true", "| cat", "&", "$HOME", "`id`", "> out", "\ntrue"])
def test_a_command_that_needs_a_shell_is_not_run(space, witness, tail):
    runs = witness.counter()

    package = build(space, source(gate=runs), buildcmd=f"{builds.COMMAND} {tail}")

    package.fails("shell")
    assert runs.visits == []


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        pytest.param(source("2")[:-100], "cut short", id="cut"),
        pytest.param(resources.zipped({"../out": ""}), "../out", id="escape", marks=alike_in_a_pod),
    ],
)
def test_a_bad_source_zip_fails_the_build(package, damaged, cause):
    package.replace_source(damaged)

    assert cause in package.fails("the zip is refused")


@alike_in_a_pod
def test_a_source_that_storage_lacks_fails_the_build(package):
    absent = "0" * 64

    package.replace_source(resources.stored(absent))

    assert absent in package.fails("archive")


@pytest.mark.parametrize(
    "flood",
    [
        pytest.param("for n in range(50_000): print(n, 'é' * 30)", id="lines"),
        pytest.param("print('€' * 2_000_000)", id="one line", marks=alike_in_a_pod),
        pytest.param(
            "sys.stdout.buffer.write(bytes(range(256)) * 8000); print()",
            id="not text",
            marks=alike_in_a_pod,
        ),
    ],
)
def test_only_the_end_of_a_huge_log_is_kept(space, flood):
    package = build(space, source(script=f"{flood}\nprint('last words')\nsys.exit(1)"))

    package.fails("exited with status 1")

    *_, last_words, verdict = package.log().splitlines()
    assert last_words == "last words"
    assert len(package.log().encode()) <= LOG_LIMIT + len(verdict) + 1


@pytest.mark.local
def test_a_result_past_the_archive_limit_fails_the_build(own_space):
    package = serving(own_space("--max-archive-bytes", 50_000))
    script = "deliver(); (RESULT / 'large').write_bytes(os.urandom(100_000))"

    with still_serving(package):
        package.replace_source(source("2", script))
        package.fails("--max-archive-bytes")


@pytest.mark.local
def test_a_result_too_large_to_unpack_fails_the_build(own_space):
    package = serving(own_space("--max-unpacked-bytes", 50_000))
    script = "deliver(); (RESULT / 'large').write_bytes(bytes(100_000))"

    with still_serving(package):
        package.replace_source(source("2", script))
        package.fails("--max-unpacked-bytes")


def restart(installation, kind):
    [node] = [actor["node"] for actor in installation.actors() if actor["kind"] == kind]
    target = with_query("/admin/actors/restart", {"kind": kind, "node": node})
    installation.api_of(node).request("POST", target).ok()


@pytest.mark.exclusive
@pytest.mark.sanitize
def test_a_restart_of_the_builder_starts_its_build_again(installation, space, witness):
    package, gate = serving(space), witness.gate()
    package.replace_source(source("2", gate=gate))
    visit = gate.visit()
    settles(package.status, "running")

    restart(installation, "builder")

    settles(visit.abandoned, True)
    gate.visit(2)
    gate.open()
    package.succeeds("2")
    assert len(gate.visits) == 2


@pytest.mark.local
def test_a_build_that_is_cut_off_starts_again_but_not_for_ever(own_space, witness):
    space, gate = own_space("--max-builds", 1), witness.gate()
    serving(space).replace_source(source("2", gate=gate))
    gate.visit()
    build(space, name="waiting")

    restart(space.installation, "launcher")
    gate.visit(2)
    space = builds.restarted(space)
    visit = gate.visit(3)
    space = builds.restarted(space, kill=True)

    package = Package(space)
    with still_serving(package):
        package.fails("cut off by a restart 3 times")
        settles(visit.abandoned, True)
        Package(space, "waiting").succeeds()
        assert (package.status(), len(gate.visits)) == ("failed", 3)

    gate.open()
    space.cli("pkg", "rebuild", "--name", "hello")
    package.succeeds("2").serves("2")


@decided_by_the_actor
def test_a_missing_environment_fails_a_build_until_it_appears(space):
    package = Package(space).create(source())

    assert "puppet" in package.fails("does not exist")

    space.environments.create(builds.environment())
    assert package.succeeds().expose().describe()["version"] == "1"


@decided_by_the_actor
def test_a_missing_builder_fails_a_build_until_it_is_added(space):
    package = serving(space)

    with still_serving(package):
        space.environments.patch("puppet", {"spec": {"builder": None}})
        package.replace_source(source("2"))
        package.fails("has no builder")

    space.environments.patch("puppet", {"spec": {"builder": builds.builder()}})
    package.succeeds("2").serves("2")


@pytest.mark.local("a cluster runs any image")
def test_an_unknown_builder_image_fails_a_build_with_the_choices_until_it_is_replaced(space):
    space.environments.create(builds.environment(builder={"image": "fission/jvm-builder"}))
    package = build(space)

    assert "python-builder" in package.fails("jvm-builder")

    space.environments.patch("puppet", {"spec": {"builder": builds.builder()}})
    package.succeeds()


@decided_by_the_actor
def test_a_failure_is_final_until_the_content_changes(space, witness):
    runs = witness.counter()
    package = build(space, source(script="sys.exit(1)", gate=runs))
    package.fails("exited with status 1")

    space.packages.patch("hello", {"metadata": {"labels": {"a": "b"}}})
    space.environments.patch("puppet", {"spec": {"terminationGracePeriod": 5}})
    package.outlast_a_build()
    assert (package.status(), len(runs.visits)) == ("failed", 1)

    package.replace_source(source("2"))
    assert "troupe:" not in package.succeeds("2").log()


@decided_by_the_actor
def test_a_function_says_that_it_has_no_code_until_a_first_build_succeeds(space):
    package = build(space, source(script="sys.exit(1)"))
    package.fails("exited with status 1")
    function = package.expose()

    assert function.call().failure == (500, "executor", "specialization_failed")
    eventually(
        lambda: "build" in space.functions.condition("hello", "Ready").get("message", ""),
        "the function's condition to blame the build",
    )

    package.replace_source(source("2"))
    settles(lambda: function.call().status, 200)
    settles(lambda: space.functions.verdict("hello", "Ready")[0], "True")


@pytest.mark.local
def test_the_last_good_code_outlives_a_file_that_drops_it_and_a_restart(own_space):
    space = own_space()
    package = serving(space)

    with Traffic(package.function):
        package.overwrite(source("2", "sys.exit(1)"))
        package.fails("exited with status 1")

    assert Package(builds.restarted(space)).function.describe()["version"] == "1"
