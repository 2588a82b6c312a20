"""Any archiver's zip is unpacked, inside its folder and within the limits, or not at all."""

import os
import stat
import subprocess
import zipfile

import pytest

from harness import builds, foreign_zips, host, resources
from harness.space import Function
from harness.waiting import settles

pytestmark = pytest.mark.sanitize

MARKER = "a file from the zip under test"
SURVEYOR = b"""
import os, pathlib

def main():
    root = pathlib.Path(__file__).parent
    paths = {str(path.relative_to(root)): path for path in root.rglob("*")}
    files = {name: path for name, path in paths.items() if path.is_file() and name[:2] != "__"}
    return {
        "files": {name: path.read_text() for name, path in files.items()},
        "executable": sorted(name for name, path in files.items() if os.access(path, os.X_OK)),
        "links": {name: os.readlink(path) for name, path in paths.items() if path.is_symlink()},
    }
"""
FILES = {"main.py": SURVEYOR, "bin/tool": b"#!/bin/sh\n", "données/für/señor.txt": b"accents"}
ZIP64_END = b"PK\6\6"
BEYOND_LATIN = {"日本語/😀.txt": b"beyond Latin"}


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def with_code(entries):
    """Good entries come first, so that an unpacker that stops halfway leaves them behind."""
    return resources.zipped({"code.json": resources.puppet(), "marker": MARKER, **entries})


def assert_refused(space, archive):
    """Returns the reason, once sure that nothing of the archive was left or run."""
    function = space.deploy("refused", archive)
    assert function.call().failure == (500, "executor", "specialization_failed")
    settles(lambda: space.functions.verdict("refused", "Ready"), ("False", "LoadFailed"))
    assert host.files_holding(space.installation.data_dir, MARKER) == []
    return space.functions.condition("refused", "Ready")["message"]


def assert_unpacks_to(space, archive, files, executable=(), links=None):
    """Asks the function what is in its own folder. A link counts as a file too."""
    found = space.deploy(code=archive, env="python").describe()
    assert found["files"] == {name: content.decode() for name, content in files.items()}
    assert (found["executable"], found["links"]) == (list(executable), links or {})


def test_a_zip_from_windows_explorer_is_unpacked(space):
    assert_unpacks_to(space, foreign_zips.as_explorer(FILES), FILES)


def test_a_zip_from_windows_explorer_keeps_its_accented_names(space):
    archive = resources.zipped({"code.json": resources.puppet(), "cafX.txt": "found"})
    function = space.deploy(code=archive.replace(b"cafX", "café".encode("cp437")))

    assert function.call(do="read", path="$USERFUNCVOL/deployarchive/café.txt").text == "found"


def test_a_zip_from_powershell_is_unpacked(space):
    files = FILES | BEYOND_LATIN

    assert_unpacks_to(space, foreign_zips.as_powershell(files), files)


def test_a_zip_from_macos_is_unpacked(space):
    # The Finder keeps an accent apart from its letter, and code opens a file by those bytes.
    files = FILES | BEYOND_LATIN | {"cafe\u0301.txt": b"decomposed"}
    modes = {"bin/tool": stat.S_IFREG | 0o755, "bin/alias": stat.S_IFLNK | 0o755}
    archive = foreign_zips.as_finder(files | {"bin/alias": b"tool"}, modes)

    files["bin/alias"] = files["bin/tool"]
    assert_unpacks_to(space, archive, files, ["bin/alias", "bin/tool"], {"bin/alias": "tool"})


@pytest.mark.parametrize("flag", ["--paths", "--no-dir-entries", "--force-zip64"])
@pytest.mark.local("the zips of Windows and macOS show that a pod unpacks alike")
def test_a_zip_from_info_zip_is_unpacked(space, tmp_path, flag):
    files, folder = FILES | BEYOND_LATIN, tmp_path / "code"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "bin/tool").chmod(0o700)
    (folder / "bin/alias").symlink_to("tool")

    command = ["zip", "--quiet", "--recurse-paths", "--symlinks", flag, "../out.zip", "."]
    subprocess.check_call(command, cwd=folder, env={**os.environ, "LC_ALL": "C.UTF-8"})

    archive = (tmp_path / "out.zip").read_bytes()
    assert (ZIP64_END in archive) == (flag == "--force-zip64")
    files["bin/alias"] = files["bin/tool"]
    assert_unpacks_to(space, archive, files, ["bin/alias", "bin/tool"], {"bin/alias": "tool"})


def test_a_jar_that_is_kept_arrives_byte_for_byte(space, tmp_path):
    space.environments.create(resources.environment("puppet", keeparchive=True))
    manifest = {"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\r\n"}
    jar = tmp_path / "app.jar"
    jar.write_bytes(resources.zipped({**manifest, "Main.class": os.urandom(300_000)}))
    function = Function(space, "app")

    flags = ["--name", "app", "--env", "puppet", "--deploy", jar, "--prefix", function.path]
    space.cli("fn", "create", *flags)

    path = function.describe()["load"]["filepath"]
    assert function.call(do="read", path=path).ok().body == jar.read_bytes()


@pytest.mark.parametrize(
    "missing",
    [
        pytest.param(200, id="the directory"),
        pytest.param(5, id="a few bytes", marks=pytest.mark.local("a pod unpacks alike")),
    ],
)
def test_a_zip_that_lacks_its_end_is_refused_with_that_cause(space, missing):
    function = space.deploy(code=with_code({"last": "x"})[:-missing])

    assert function.call().failure == (500, "executor", "specialization_failed")

    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    assert "cut short" in space.functions.condition("hello", "Ready")["message"]


@pytest.mark.parametrize("flag", ["--deploy", "--src"])
def test_the_cli_refuses_a_zip_that_lacks_its_end(space, tmp_path, flag):
    space.environments.create(builds.environment())
    (tmp_path / "cut.zip").write_bytes(with_code({})[:-50])

    result = space.cli("pkg", "create", "--env", "puppet", flag, tmp_path / "cut.zip", status=1)

    assert "cut short" in result.stderr
    assert space.packages.names() == []


@pytest.mark.local
@pytest.mark.parametrize(
    "escape",
    [
        pytest.param(lambda out: {"../escaped": MARKER}, id="parent"),
        pytest.param(lambda out: {f"a/{'../' * 20}{out}/escaped": MARKER}, id="climb"),
        pytest.param(lambda out: {f"{out}/escaped": MARKER}, id="absolute"),
        pytest.param(lambda out: {link("escaped"): str(out)}, id="absolute link"),
        pytest.param(lambda out: {link("escaped"): "../.."}, id="relative link"),
        pytest.param(
            lambda out: {link("escaped"): str(out), "escaped/file": MARKER}, id="through a link"
        ),
        pytest.param(
            lambda out: {link("here"): ".", link("escaped"): "here/.."}, id="chain of links"
        ),
    ],
)
def test_a_zip_that_escapes_its_folder_is_refused_with_nothing_written(own_space, tmp_path, escape):
    reason = assert_refused(own_space(), with_code(escape(tmp_path)))

    assert "escaped" in reason
    assert list(tmp_path.iterdir()) == []


@pytest.mark.local
def test_a_zip_that_expands_past_the_limit_is_refused_with_nothing_written(own_space):
    space = own_space("--max-unpacked-bytes", 100_000)

    reason = assert_refused(space, with_code({"a": bytes(60_000), "b": bytes(60_000)}))

    assert "--max-unpacked-bytes" in reason
    assert space.deploy(code=with_code({"a": bytes(60_000)})).call().status == 200


@pytest.mark.local
def test_a_zip_that_understates_its_size_is_refused_too(own_space):
    archive = with_code({"large": bytes(1_000_003)})
    true_size, false_size = (size.to_bytes(4, "little") for size in (1_000_003, 10))
    assert archive.count(true_size) == 2

    space = own_space("--max-unpacked-bytes", 100_000)

    assert "--max-unpacked-bytes" in assert_refused(space, archive.replace(true_size, false_size))


@pytest.mark.local
def test_a_zip_with_too_many_files_is_refused_with_nothing_written(own_space):
    space = own_space("--max-unpacked-files", 10)

    reason = assert_refused(space, with_code({f"file{number}": "" for number in range(9)}))

    assert "--max-unpacked-files" in reason
    fitting = with_code({f"file{number}": "" for number in range(8)})
    assert space.deploy(code=fitting).call().status == 200


@pytest.mark.local
def test_folders_that_names_imply_count_as_files(own_space):
    space = own_space("--max-unpacked-files", 10)

    assert "--max-unpacked-files" in assert_refused(space, with_code({"d/" * 8 + "file": ""}))

    fitting = with_code({"d/" * 6 + name: "" for name in ("first", "second")})
    assert space.deploy(code=fitting).call().status == 200


@pytest.mark.local
def test_a_damaged_zip_is_refused_with_nothing_written(own_space):
    archive = with_code({zipfile.ZipInfo("stored"): "intact content"})

    reason = assert_refused(own_space(), archive.replace(b"intact content", b"broken content"))

    assert "'stored' is damaged" in reason


def test_folders_and_links_that_stay_inside_work(space):
    entries = {"lib/data.txt": "found", link("bin/data"): "../lib/data.txt", link("alias"): "lib"}
    function = space.deploy(code=with_code(entries))

    for path in ("lib/data.txt", "bin/data", "alias/data.txt"):
        assert function.call(do="read", path=f"$USERFUNCVOL/deployarchive/{path}").text == "found"


def test_the_cli_refuses_a_zip_that_escapes(space, tmp_path):
    space.environments.create(resources.environment("puppet"))
    archive = tmp_path / "bad.zip"
    archive.write_bytes(with_code({"../escaped": MARKER}))

    result = space.cli(
        "fn", "create", "--name", "bad", "--env", "puppet", "--deploy", archive, status=1
    )

    assert "../escaped" in result.stderr
    assert space.packages.names() == space.functions.names() == []
