"""Which files of a repository `troupe spec` reads, and which it packs."""

import io
import zipfile

import pytest

from harness import resources
from harness.repository import upload, uploaded

pytestmark = pytest.mark.local("the client alone decides this")


def packed(repo, archive):
    """Applies a package of that ArchiveUploadSpec, and returns the files in its zip."""
    repo.declare("env", resources.environment("puppet"))
    repo.declare("app", archive, resources.package("app", deployment=uploaded(archive["name"])))
    repo.apply()
    repo.space.cli("pkg", "getdeploy", "--name", "app", "-o", repo.root.parent / "app.zip")
    with zipfile.ZipFile(io.BytesIO((repo.root.parent / "app.zip").read_bytes())) as files:
        return sorted(name for name in files.namelist() if not name.endswith("/"))


def test_specignore_works_like_gitignore(repo, space):
    for name in ("kept", "a.draft", "deep/b.draft", "wanted.draft", "old/c", "top", "deep/top"):
        repo.declare(name, resources.environment(name.replace("/", "-").replace(".", "-")))
    repo.write("specs/.specignore", "# Not yet\n\n*.draft.yaml\n!wanted.*\nold/\n/top.yaml\n")

    repo.apply()

    assert space.environments.names() == ["deep-top", "kept", "wanted-draft"]


def test_specdir_and_specignore_can_be_named(repo, space, monkeypatch):
    hello = repo.add_puppet()
    repo.write("specs/values.yaml", "{{ not yaml\n")
    repo.write("specs/skipped", "\ufeffvalues.yaml\r\n")
    (repo.root / "specs").rename(repo.root / "deploy")
    monkeypatch.chdir(repo.root.parent)

    assert (
        "nothing"
        in repo.apply("--specdir", "repo/deploy", "--specignore", "nothing", status=1).stderr
    )
    repo.apply("--specdir", "repo/deploy/", "--specignore", "skipped")

    assert hello.describe()["version"] == "1"


def test_each_match_lands_at_the_root_of_the_zip_unless_it_is_excluded(repo):
    for name in (".hidden", "main.py", "notes.md", "lib/a.py", "lib/key.pem", "tests/test_a.py"):
        repo.write(f"app/{name}", name)
    repo.write("common/shared.py", "shared")
    exclude = ["app/*.md", "app/lib/key.pem", "app/tests"]

    files = packed(repo, upload("app", "app/*", "common", exclude=exclude))

    assert files == [".hidden", "common/shared.py", "lib/a.py", "main.py"]


def test_a_single_folder_is_zipped(repo):
    repo.write("app/main.py", "main")

    assert packed(repo, upload("app", "app")) == ["app/main.py"]


def test_globs_start_from_rootdir(repo):
    for name in ("wrong.py", "src/a.py", "src/b.py"):
        repo.write(name, name)

    assert packed(repo, upload("app", "*.py", rootdir="src")) == ["a.py", "b.py"]


def test_a_single_zip_is_used_as_it_is(repo):
    ready = repo.write("dist/app.zip", resources.zipped({"inner/main.py": "main"}))

    assert packed(repo, upload("app", "dist/*.zip")) == ["inner/main.py"]
    assert (repo.root.parent / "app.zip").read_bytes() == ready.read_bytes()
