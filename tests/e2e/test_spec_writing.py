"""`--spec` and `--dry` on the create commands."""

import re

import pytest
import yaml

from harness import binary, inventory, resources
from harness.repository import BUILD_SCRIPT, Repository, stamped_module

pytestmark = pytest.mark.local("the client alone decides this")

ENV = "env create --name python --image ghcr.io/fission/python-env --poolsize 0"
PACKAGE = "pkg create --name shop --env python --deploy shop/*"
FUNCTION = "fn create --name shop --pkg shop --env python --entrypoint app.main"

# Each needs those before it. Beside it is the file that it writes.
STEPS = [
    (f"{ENV} --runtime-env MODE=true --runtime-env PIN=007 --labels on=no", "env-python"),
    (PACKAGE, "package-shop"),
    (f"{FUNCTION} --fntimeout 5 --rpp 2 --annotation note=a:#b --env-var N=1e3", "function-shop"),
    ("route create --name front --function shop --url /front/{id} --method PUT", "route-front"),
    (
        "fn run-container --name box --image box:1 --port 8080 --minscale 0 --maxscale 1",
        "function-box",
    ),
]


@pytest.fixture
def repo(space, tmp_path, monkeypatch):
    repository = Repository(space, tmp_path)
    repository.write("shop/app.py", "def main():\n    return 'shop'\n")
    repository.write("shop/notes.txt", "A second file makes it a zip.")
    monkeypatch.chdir(tmp_path)
    return repository


def offline(line, *flags, status=0):
    return binary.run([*line.split(), *flags], {"TROUPE_DATA_DIR": "no-node"}, status)


def files(repo):
    return {path.name: path.read_text() for path in (repo.root / "specs").iterdir()}


def comparable(text):
    """Its documents, without the random end of an archive's name."""
    return [each for each in yaml.safe_load_all(re.sub(r"-\w{4}$", "", text, flags=re.M)) if each]


def specs(space):
    contents = inventory.contents(space)
    # A container function's references name nothing, so their namespaces mean nothing.
    contents["functions/box"]["spec"] |= {"environment": None, "package": None}
    return {
        name: (content["labels"], content["annotations"].get("note"), content["spec"])
        for name, content in contents.items()
    }


def test_applying_the_written_files_makes_what_the_commands_would_have(repo, space):
    for line, _ in STEPS:
        space.cli(*line.split())
    direct = specs(space)
    space.clear()

    for line, name in STEPS:
        assert f"specs/{name}.yaml" in offline(line, "--spec").stdout
        assert f"{name}.yaml" in files(repo)
    repo.apply()

    assert specs(space) == direct
    assert space.installation.request("PUT", "/front/1").ok().text == "shop"


def test_dry_prints_what_spec_writes(repo):
    for line, name in STEPS:
        before = files(repo)
        printed = offline(line, "--dry").stdout
        assert files(repo) == before

        offline(line, "--spec")
        assert comparable(printed) == comparable(files(repo)[f"{name}.yaml"])


def test_values_that_look_like_other_types_are_quoted_for_other_readers_too(repo):
    offline(STEPS[0][0], "--spec")

    [environment] = repo.documents("env-python")
    assert environment["metadata"]["labels"] == {"on": "no"}
    variables = environment["spec"]["runtime"]["container"]["env"]
    assert [variable["value"] for variable in variables] == ["true", "007"]


def test_a_function_with_code_and_a_route_follows_its_file(repo, space):
    offline(ENV, "--spec")
    line = f"fn create --name shop --env python --code shop/app.py --url {space.path('/shop')}"
    offline(line, "--spec")
    assert inventory.names(space) == set()

    repo.apply()
    assert space.get("/shop").ok().text == "shop"
    repo.write("shop/app.py", "def main():\n    return 'edited'\n")
    repo.apply()
    assert space.get("/shop").ok().text == "edited"


def test_a_function_with_a_source_is_built_when_applied(repo, space):
    repo.write("shop/app.py", stamped_module("built"))
    repo.write("shop/build.sh", BUILD_SCRIPT, 0o755)
    offline(ENV, "--builder", "ghcr.io/fission/python-builder", "--spec")
    line = "fn create --name shop --env python --src shop/* --buildcmd ./build.sh --entry app.main"
    offline(line, "--spec")

    repo.apply("--wait")

    assert space.cli("fn", "test", "--name", "shop").stdout.startswith("built ")


def test_two_packages_of_the_same_files_can_be_applied_together(repo, space):
    offline(ENV, "--spec")
    for name in ("one", "two"):
        offline(f"fn create --name {name} --env python --code shop/app.py", "--spec")

    repo.apply()

    assert space.functions.names() == ["one", "two"]


def test_a_function_takes_its_environment_from_a_package_in_the_files(repo):
    for line in (ENV, PACKAGE, "fn create --name shop --pkg shop"):
        offline(line, "--spec")

    [function] = repo.documents("function-shop")
    assert function["spec"]["environment"]["name"] == "python"


def test_a_namespace_is_written_only_if_one_was_given(repo):
    for line, _ in STEPS:
        offline(line, "--spec")
    assert "default" not in "".join(files(repo).values())

    offline("env create --name node --image node-env --namespace shop", "--spec")
    assert repo.documents("env-node")[0]["metadata"]["namespace"] == "shop"


def test_an_object_that_is_already_declared_is_refused(repo):
    repo.declare("by-hand", resources.environment("python"))
    before = files(repo)

    assert "already exists" in offline(ENV, "--spec", status=1).stderr
    assert files(repo) == before


def test_an_invalid_object_is_not_written(repo):
    before = files(repo)

    refused = offline("fn create --name Bad_Name --env python --code shop/app.py --spec", status=1)

    assert "Bad_Name" in refused.stderr
    assert files(repo) == before


def test_spec_needs_a_spec_folder_and_dry_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "spec init" in offline(ENV, "--spec", status=1).stderr
    assert "kind: Environment" in offline(ENV, "--dry").stdout
    assert list(tmp_path.iterdir()) == []
