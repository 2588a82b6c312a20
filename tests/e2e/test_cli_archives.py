"""How the CLI zips, uploads and builds code: `troupe archive`, and `--src` and its kin."""

import base64
import io
import json
import os
import pty
import subprocess
import zipfile
from contextlib import suppress

import pytest

from harness import binary, builds, resources
from harness.builds import Package, announcement, decided_by_the_actor, source
from harness.resources import digest
from harness.space import Function
from harness.traffic import Traffic
from harness.waiting import settles


@pytest.fixture(autouse=True)
def _environment(space):
    space.environments.create(builds.environment())


@pytest.fixture
def file(tmp_path):
    """Writes a new file, and returns its path."""

    def write(content):
        path = tmp_path / f"{digest(content)[:8]}.zip"
        path.write_bytes(content)
        return path

    return write


def create_package(space, *flags, name="hello", status=0):
    return space.cli("pkg", "create", "--name", name, "--env", "puppet", *flags, status=status)


def create_function(space, env, *flags):
    function = Function(space, "hello")
    space.cli("fn", "create", "--name", "hello", "--env", env, "--prefix", function.path, *flags)
    return function


def write_tree(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def zip_of(space, name, *globs, env=None):
    """What the CLI makes of the globs."""
    flags = ["--name", name, "--env", "puppet", "--namespace", space.namespace]
    flags += [word for glob in globs for word in ("--deploy", glob)]
    space.installation.cli("pkg", "create", *flags, env=env)
    return base64.b64decode(space.packages.get(name)["spec"]["deployment"]["literal"])


def test_the_same_files_always_give_the_same_zip(space, tmp_path):
    names = ["a.py", "Z.py", "é.py", "lib/b.txt", "lib/deep/c.txt"]
    first, second = write_tree(tmp_path / "1", names), write_tree(tmp_path / "2", names[::-1])
    for path in second.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
        os.utime(path, (10**9, 10**9))

    archive = zip_of(space, "first", first / "*", env={"TZ": "UTC", "LC_ALL": "C.UTF-8"})

    globs = [second / "lib", second / "*.py", second / "a.*"]
    assert zip_of(space, "second", *globs, env={"TZ": "XXX-9", "LC_ALL": "C"}) == archive
    members = zipfile.ZipFile(io.BytesIO(archive))
    files = [entry.filename for entry in members.infolist() if not entry.is_dir()]
    assert {name: members.read(name).decode() for name in files} == {name: name for name in names}
    (first / "a.py").chmod(0o755)
    assert zip_of(space, "executable", first / "*") != archive


def test_a_glob_matches_names_that_begin_with_a_dot(space, tmp_path):
    names = [".npmrc", "main.js"]

    archive = zip_of(space, "hello", write_tree(tmp_path / "code", names) / "*")

    assert zipfile.ZipFile(io.BytesIO(archive)).namelist() == names


def test_a_glob_does_not_pass_over_a_folder_that_it_cannot_read(space, tmp_path):
    code = write_tree(tmp_path / "code", ["open/a.py", "closed/b.py"])
    (code / "closed").chmod(0o300)
    no_privilege = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    create = ["pkg", "create", "--name", "hello", "--env", "puppet", "-n", space.namespace]

    result = subprocess.run(
        [*no_privilege * (os.getuid() == 0), binary.BINARY, *create, "--src", code / "*" / "*.py"],
        env=binary.environment(space.installation.cli_settings),
        capture_output=True,
        text=True,
        check=False,
    )

    (code / "closed").chmod(0o700)
    assert result.returncode == 1
    assert f"cannot read the folder {code}/closed/" in result.stderr
    assert space.packages.names() == []


@pytest.mark.parametrize("flag", ["--src", "--deploy"])
def test_a_glob_that_matches_nothing_is_named(space, tmp_path, flag):
    assert "*.absent" in create_package(space, flag, tmp_path / "*.absent", status=1).stderr
    assert space.packages.names() == []


@pytest.mark.parametrize("part", ["src", "deploy"])
def test_a_file_that_does_not_match_the_given_checksum_is_refused(space, file, part):
    code = source()
    flags = [f"--{part}", file(code), f"--{part}checksum", digest(b"other")]

    assert digest(code) in create_package(space, *flags, status=1).stderr
    assert space.packages.names() == []


def on_a_terminal(installation, *arguments):
    """Returns the standard output, and what reached the terminal that is standard error."""
    screen, terminal = pty.openpty()
    with (
        open(screen, "rb", buffering=0) as reader,
        subprocess.Popen(
            [binary.BINARY, *arguments],
            env=binary.environment(installation.cli_settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=terminal,
            text=True,
        ) as command,
    ):
        os.close(terminal)
        shown = b""
        # A terminal that nobody holds any more gives an error instead of an end of file.
        with suppress(OSError):
            while more := reader.read(4096):
                shown += more
        assert command.wait() == 0, shown
        return command.stdout.read(), shown.decode()


def test_an_upload_shows_its_progress_only_on_a_terminal(installation, file):
    content = os.urandom(3_000_000)
    upload = ["archive", "upload", "--name", file(content)]

    output, shown = on_a_terminal(installation, *upload)
    piped = installation.cli(*upload)

    assert "100%" in shown
    assert (piped.stdout, piped.stderr) == (output, "")
    installation.cli("archive", "delete", "--id", digest(content))


def test_archives_can_be_uploaded_listed_fetched_and_deleted(installation, file, tmp_path):
    content = os.urandom(300_000)
    archive_id, cli = digest(content), installation.cli

    assert archive_id in cli("archive", "upload", "--name", file(content)).stdout

    assert archive_id in cli("archive", "list").stdout.split()
    url = resources.stored(archive_id)["url"]
    assert url in cli("ar", "get-url", "--id", archive_id).stdout.split()
    cli("archive", "download", "--id", archive_id, "-o", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content
    cli("archive", "delete", "--id", archive_id)
    assert archive_id not in cli("archive", "list").stdout


def test_an_archive_or_file_that_does_not_exist_is_named(installation, tmp_path):
    absent, kept = digest(os.urandom(16)), tmp_path / "kept"
    kept.write_text("as it was")

    for command in (["get-url"], ["download", "-o", kept], ["delete"]):
        assert absent in installation.cli("archive", *command, "--id", absent, status=1).stderr

    assert kept.read_text() == "as it was"
    upload = ["archive", "upload", "--name", tmp_path / absent]
    assert absent in installation.cli(*upload, status=1).stderr


def test_an_archive_in_use_in_any_namespace_is_deleted_only_by_force(installation, space):
    archive_id = space.api.upload(os.urandom(16))
    space.packages.create(resources.package("user", deployment=resources.stored(archive_id)))
    delete = ["archive", "delete", "--id", archive_id]

    refused = installation.cli(*delete, status=1).stderr

    assert "user" in refused
    assert "--force" in refused
    installation.cli(*delete, "--force")
    assert archive_id not in installation.cli("archive", "list").stdout


def test_a_built_package_shows_its_log_its_source_and_its_result(space, file, tmp_path):
    code = source(files={"ballast": os.urandom(300_000)})
    named = ["--name", "hello"]

    created = create_package(space, "--src", file(code), "--wait")

    assert announcement("1") in created.stdout
    assert Package(space).get()["spec"]["source"] == resources.stored(digest(code))
    info = space.cli("pkg", "info", *named).stdout
    assert all(words in info for words in ("hello", "puppet", "succeeded", announcement("1")))
    as_json = json.loads(space.cli("pkg", "info", *named, "-o", "json").stdout)
    assert as_json["status"]["buildstatus"] == "succeeded"
    assert "hello" in space.cli("pkg", "list", "--status", "succeeded").stdout
    space.cli("pkg", "getsrc", *named, "-o", tmp_path / "source")
    assert (tmp_path / "source").read_bytes() == code
    space.cli("pkg", "getdeploy", *named, "-o", tmp_path / "result")
    assert zipfile.ZipFile(tmp_path / "result").read("code.json") == resources.puppet()


@decided_by_the_actor
def test_a_failed_build_fails_those_who_wait_and_can_be_run_again(space, file, witness):
    gate = witness.counter("fail")
    code = source(script=f"assert visit({gate.url!r}) == 'ok', 'a clue'; deliver()")
    named = ["--name", "hello"]

    created = create_package(space, "--src", file(code), "--wait", status=1)

    assert "a clue" in created.stdout
    assert "exited with status 1" in created.stderr
    assert "a clue" in space.cli("pkg", "info", *named).stdout
    assert "a clue" in space.cli("pkg", "logs", *named, "--follow", status=1).stdout
    assert "no deployment" in space.cli("pkg", "getdeploy", *named, status=1).stderr

    gate.open("ok")
    space.cli("pkg", "rebuild", *named)
    assert "a clue" not in space.cli("pkg", "logs", *named, "--follow").stdout
    assert (Package(space).status(), len(gate.visits)) == ("succeeded", 2)


@decided_by_the_actor
def test_the_last_good_build_counts_as_the_deployment_once_a_file_has_dropped_it(space, tmp_path):
    package = builds.build(space).succeeds()
    good = package.result_id()

    package.overwrite(source("2", "sys.exit(1)"))
    package.fails("exited with status 1")

    assert "--force" in space.cli("archive", "delete", "--id", good, status=1).stderr
    space.cli("pkg", "getdeploy", "--name", "hello", "-o", tmp_path / "result")
    assert digest((tmp_path / "result").read_bytes()) == good


@decided_by_the_actor
def test_rebuild_starts_a_running_build_over(space, witness):
    gate = witness.gate()
    package = builds.build(space, source(gate=gate))
    stuck = gate.visit()
    settles(package.status, "running")

    space.cli("pkg", "rebuild", "--name", "hello")

    settles(stuck.abandoned, True)
    gate.visit(2).release()
    package.succeeds()


@decided_by_the_actor
def test_without_wait_create_returns_while_the_build_runs(space, file, witness):
    gate = witness.gate()

    create_package(space, "--src", file(source(gate=gate)))

    gate.visit().release()
    space.cli("pkg", "wait", "--name", "hello", "--for", "condition=Ready")
    assert Package(space).status() == "succeeded"


@decided_by_the_actor
def test_following_a_build_ends_when_its_package_is_deleted(installation, space, witness):
    gate = witness.gate()
    builds.build(space, source(gate=gate))
    gate.visit()
    follow = ["pkg", "logs", "--name", "hello", "--follow", "--namespace", space.namespace]

    with installation.running_cli(*follow) as follower:
        assert follower.stdout.readline().strip() == announcement("1")
        space.packages.delete("hello")

        assert follower.wait() == 1


def test_a_package_without_a_source_has_none_to_fetch_or_build(space):
    space.packages.create(resources.package("hello"))

    for command in ("getsrc", "rebuild"):
        assert "source" in space.cli("pkg", command, "--name", "hello", status=1).stderr

    assert Package(space).status() == "none"


@decided_by_the_actor
def test_an_update_waits_for_its_own_build_and_for_none_if_nothing_changed(space, file, witness):
    runs = witness.counter()
    package = builds.serving(space)
    update = ["pkg", "update", "--name", "hello", "--wait"]
    second = file(source("2", gate=runs))

    updated = space.cli(*update, "--src", second)
    assert announcement("1") not in updated.stdout + updated.stderr
    assert package.function.describe()["version"] == "2"

    space.cli(*update, "--src", second)
    assert len(runs.visits) == 1

    space.cli(*update, "--buildcmd", f"{builds.COMMAND} again")
    assert len(runs.visits) == 2

    space.cli(*update, "--src", file(source("3", "sys.exit(1)")), status=1)
    assert package.function.describe()["version"] == "2"


@decided_by_the_actor
def test_a_deployment_can_replace_a_build(space, file):
    package = builds.serving(space)

    space.cli("pkg", "update", "--name", "hello", "--code", file(resources.puppet("given")))

    package.outlast_a_build()
    assert package.function.describe()["version"] == "given"


@decided_by_the_actor
def test_the_same_source_takes_over_again_from_a_hotfix(space, file):
    code = file(source())
    function = create_function(space, "puppet", "--src", code, "--wait")
    space.cli("fn", "update", "--name", "hello", "--code", file(resources.puppet("hotfix")))
    assert function.describe()["version"] == "hotfix"

    again = ("fn", "update", "--name", "hello", "--src", code, "--wait")
    space.cli(*again)

    assert function.describe()["version"] == "1"
    assert announcement("1") not in space.cli(*again).stdout


@decided_by_the_actor
def test_a_function_moves_to_a_new_source_without_a_failed_call(space, file):
    function = create_function(space, "puppet", "--src", file(source()), "--wait")

    with Traffic(function):
        space.cli("fn", "update", "--name", "hello", "--src", file(source("2")), "--wait")
        assert function.describe()["version"] == "2"


@decided_by_the_actor
def test_a_new_entry_point_takes_effect_only_together_with_its_source(space, file):
    def defining(entry, script="deliver()"):
        """A call fails if its function and its code disagree on the entry point."""
        code = {"main.py": f"def {entry}(): return {entry!r}"}
        return ["--entry", entry, "--src", file(source(script=script, files=code))]

    space.environments.create(builds.environment("python"))
    function = create_function(space, "python", *defining("old"), "--wait")
    update = ["fn", "update", "--name", "hello"]
    before = space.functions.get("hello")["spec"]

    with Traffic(function):
        space.cli(*update, *defining("new", "sys.exit(1)"), status=1)
        assert space.functions.get("hello")["spec"] == before
        assert function.call().text == "old"

        space.cli(*update, *defining("new"))
        assert function.call().text == "new"
