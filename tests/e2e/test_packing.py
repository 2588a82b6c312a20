"""Which of a project's files the CLI puts in an archive."""

import os
import zipfile

import pytest

from harness import builds, resources
from harness.repository import upload, uploaded

pytestmark = pytest.mark.local("the client alone decides this")

GITIGNORE = ".env\n*.pem\nnode_modules/\ndist/\n.venv/\nlocal/\n"
SHIPPED = {
    ".gitignore",
    "app.py",
    "secrets.py",
    "dist/app.js",
    "dist/credentials.json",
    "node_modules/tls/ca.pem",
    "node_modules/tls/.env",
}
LEFT_OUT = {".git/config", ".env", "keys/server.pem", ".venv/pyvenv.cfg", "local/.env"}


@pytest.fixture
def project(space, tmp_path, monkeypatch):
    space.environments.create(builds.environment())
    root = tmp_path / "project"
    for name in SHIPPED | LEFT_OUT:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(GITIGNORE if name == ".gitignore" else name)
    os.symlink("/usr/bin/python3", root / ".venv/python")
    monkeypatch.chdir(root)
    return root


def members(space, part="getdeploy"):
    file = os.path.join("..", "fetched.zip")
    space.cli("pkg", part, "--name", "app", "--output", file)
    with zipfile.ZipFile(file) as archive:
        return {name for name in archive.namelist() if not name.endswith("/")}


def create(space, *flags, status=0):
    return space.cli("pkg", "create", "--name", "app", "--env", "puppet", *flags, status=status)


@pytest.mark.parametrize(
    ("flag", "pattern", "part"), [("--deploy", ".", "getdeploy"), ("--src", "*", "getsrc")]
)
@pytest.mark.sanitize
def test_tooling_and_ignored_secrets_stay_behind_and_build_output_ships(
    space, project, flag, pattern, part
):
    said = create(space, flag, pattern).stderr

    assert members(space, part) == SHIPPED
    assert "left out of the archive: .env, .git, .venv, keys/server.pem, local/.env;" in said


def test_flags_beat_the_ignore_file_which_beats_the_defaults(space, project):
    (project / ".troupeignore").write_text("dist/\nsecrets.py\n!keys/server.pem\n.troupeignore\n")

    create(space, "--deploy", ".", "--exclude", "node_modules", "--include", "secrets.py")

    assert members(space) == {".gitignore", "app.py", "secrets.py", "keys/server.pem"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_ignore_file_from_windows_reads_like_any_other(space, project, encoding):
    (project / ".troupeignore").write_bytes("dist/\r\n# notes\r\n.*\r\n".encode(encoding))

    create(space, "--deploy", ".")

    assert members(space) == {"app.py", "secrets.py", "node_modules/tls/ca.pem"}


def test_a_pattern_may_reach_into_a_virtual_environment(space, project):
    (project / ".venv/lib").mkdir()
    (project / ".venv/lib/requests.py").touch()

    create(space, "--deploy", "app.py", "--deploy", ".venv/lib/*")

    assert members(space) == {"app.py", "requests.py"}


def test_excluding_hidden_files_spares_the_folder_itself(space, project):
    create(space, "--deploy", ".", "--exclude", ".*", "--exclude", "*/")

    assert members(space) == {"app.py", "secrets.py"}


def test_a_secret_ships_if_it_is_named(space, project):
    create(space, "--deploy", "app.py", "--deploy", ".env")

    assert members(space) == {"app.py", ".env"}


def test_a_secret_that_git_does_not_ignore_ships_with_a_warning(space, project):
    (project / ".gitignore").write_text("node_modules\n")
    for name in ("id_rsa", "id_rsa.pub", ".env.example"):
        (project / name).touch()

    said = create(space, "--deploy", ".").stderr

    assert "the archive holds .env, id_rsa, local/.env, which" in said
    assert ".env" in members(space)


def test_exclusions_that_could_have_no_effect_are_refused(space, project):
    assert "--exclude" in create(space, "--code", "app.py", "--exclude", "x", status=1).stderr
    assert "every file" in create(space, "--deploy", ".", "--exclude", "*", status=1).stderr


def test_specs_leave_out_the_same(space, repo):
    for name in (".env", ".git/config", "app.py", "lib.py", "notes.md"):
        repo.write(name, name)
    repo.write(".gitignore", ".env")
    repo.write(".troupeignore", "*.md\nspecs\n.*ignore")
    package = resources.package("app", deployment=uploaded("app"))
    repo.declare("app", resources.environment("puppet"), upload("app", "*"), package)

    said = repo.apply().stderr

    assert members(space) == {"app.py", "lib.py"}
    assert "left out of the archive: .env, .git;" in said
