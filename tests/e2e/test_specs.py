"""`troupe spec`: making an installation match a repository."""

import hashlib
import os
import signal
import subprocess
import uuid

import pytest
import yaml

from harness import inventory, resources
from harness.api import FISSION
from harness.repository import BUILD_SCRIPT, CONFIG, stamped_module, upload
from harness.traffic import Traffic
from harness.waiting import PATIENCE, eventually, settles

client_only = pytest.mark.local("the client alone decides this")

HELLO = {"environments/puppet", "packages/hello", "functions/hello", "httptriggers/hello"}
UP_TO_DATE = "Everything up to date."


def gated_build(gate):
    """Exits with the gate's verdict."""
    ask = f'import urllib.request as r; exit(int(r.urlopen("{gate.url}").read()))'
    return f"{BUILD_SCRIPT}python3 -c '{ask}'\n"


def in_namespace(resource, namespace):
    return {**resource, "metadata": {**resource["metadata"], "namespace": namespace}}


@client_only
def test_init_writes_a_config_with_a_new_uid_and_never_replaces_one(space, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    space.cli("spec", "init")
    written = (tmp_path / CONFIG).read_text()
    again = space.cli("spec", "init", status=1)

    config = yaml.safe_load(written)
    assert (config["apiVersion"], config["kind"]) == ("fission.io/v1", "DeploymentConfig")
    assert config["name"]
    assert uuid.UUID(config["uid"]).version == 4
    assert (tmp_path / "specs/README").read_text()
    assert "already" in again.stderr
    assert (tmp_path / CONFIG).read_text() == written
    assert UP_TO_DATE in space.cli("spec", "apply").stdout


@client_only
def test_init_takes_a_name_an_id_and_a_folder(space, tmp_path):
    folder = tmp_path / "deploy" / "fission"

    space.cli("spec", "init", "--name", "shop", "--deployid", "1234", "--specdir", folder)

    config = yaml.safe_load((folder / "fission-deployment-config.yaml").read_text())
    assert (config["name"], config["uid"]) == ("shop", "1234")


def test_a_repository_with_a_source_package_serves_and_a_second_apply_changes_nothing(repo, space):
    shop = repo.add_python("source")
    repo.write("shop/app.py", stamped_module("welcome"))

    output = repo.apply("--wait").stdout

    assert "1 environment created: python" in output
    assert "1 function created: shop" in output
    assert space.packages.get("shop")["status"]["buildstatus"] == "succeeded"
    answer = shop.call().ok().text
    assert answer.startswith("welcome ")
    before = inventory.versions(space), shop.workers()
    # As after a fresh checkout.
    os.utime(repo.root / "shop/app.py", (0, 0))

    assert repo.apply("--wait").stdout.strip() == UP_TO_DATE

    assert shop.call().ok().text == answer
    assert (inventory.versions(space), shop.workers()) == before


@pytest.mark.cluster
def test_every_kind_is_marked_as_owned_and_applied_only_once(repo, space):
    repo.add_puppet()
    repo.declare("triggers", *inventory.quiet_objects("hello", "hello", space.namespace))
    # The CRD has defaults for what this one leaves out.
    repo.declare("bare", resources.timer("bare", "@yearly"))

    repo.apply()

    applied = inventory.contents(space)
    assert {name.partition("/")[0] for name in applied} == set(FISSION)
    for name, content in applied.items():
        owner = {"fission-name": "shop", "fission-uid": repo.uid}
        assert content["annotations"].items() >= owner.items(), name
    before = inventory.versions(space)
    assert repo.apply().stdout.strip() == UP_TO_DATE
    assert inventory.versions(space) == before


@client_only
def test_only_what_changed_is_updated_and_the_next_call_sees_it(repo, space):
    a, b, c = (repo.add_puppet(name) for name in "abc")
    assert "3 functions created: a, b, c" in repo.apply().stdout
    untouched = c.worker()
    a.call().ok()

    repo.write("a.json", resources.puppet("2"))
    repo.add_puppet("b", functionTimeout=7)
    output = repo.apply().stdout

    assert "1 package updated: a" in output
    assert "1 function updated: b" in output
    assert a.describe()["version"] == "2"
    assert space.functions.get(b.name)["spec"]["functionTimeout"] == 7
    assert c.worker() == untouched


def test_a_field_that_leaves_the_file_or_was_changed_by_hand_is_put_right(repo, space):
    repo.add_puppet(functionTimeout=7, concurrency=3)
    repo.apply()
    space.functions.patch("hello", {"spec": {"concurrency": 9}})

    repo.add_puppet(concurrency=3)
    repo.apply()

    spec = space.functions.get("hello")["spec"]
    assert (spec.get("functionTimeout"), spec["concurrency"]) == (None, 3)


@client_only
def test_a_failed_build_fails_the_apply_and_leaves_the_function_as_it_was(repo, space):
    shop = repo.add_python("source")
    repo.write("shop/app.py", stamped_module("old"))
    repo.apply("--wait")
    answer = shop.call().ok().text

    repo.add_python("source", entry="next.main")
    repo.write("shop/next.py", stamped_module("new"))
    repo.write("shop/build.sh", "#!/bin/sh\necho out of cheese\nexit 3\n", 0o755)
    failed = repo.apply(status=1)

    assert "exited with status 3" in failed.stderr
    assert "out of cheese" in failed.stdout
    assert space.functions.get("shop")["spec"]["package"]["functionName"] == "app.main"
    assert shop.call().ok().text == answer

    repo.write("shop/build.sh", BUILD_SCRIPT, 0o755)
    repo.apply("--wait")
    assert shop.call().ok().text.startswith("new ")


@client_only
def test_apply_retries_a_failed_build_of_unchanged_source(repo, witness):
    shop = repo.add_python("source")
    gate = witness.counter("1")
    repo.write("shop/app.py", stamped_module("welcome"))
    repo.write("shop/build.sh", gated_build(gate), 0o755)
    assert "exited with status 1" in repo.apply("--wait", status=1).stderr

    gate.open("0")
    repo.apply("--wait")

    assert shop.call().ok().text.startswith("welcome ")
    assert len(gate.visits) == 2


@client_only
def test_apply_undoes_a_hotfix_of_a_built_package(repo, space, tmp_path):
    shop = repo.add_python("source")
    repo.write("shop/app.py", stamped_module("built"))
    repo.apply("--wait")
    hotfix = tmp_path / "app.py"
    hotfix.write_text("def main():\n    return 'hotfix'\n")
    space.cli("fn", "update", "--name", "shop", "--deploy", hotfix)
    assert shop.call().ok().text == "hotfix"

    repo.apply("--wait")

    assert shop.call().ok().text.startswith("built ")
    assert "Everything up to date." in repo.apply().stdout


@pytest.mark.parametrize("part", ["source", "deployment"])
def test_no_call_fails_when_the_entry_point_and_the_code_change_together(repo, space, part):
    shop = repo.add_python(part, entry="old.main")
    repo.write("shop/old.py", "def main():\n    return 'old'\n")
    repo.apply("--wait")

    with Traffic(shop, clients=2) as traffic:
        repo.add_python(part, entry="new.main")
        (repo.root / "shop/old.py").unlink()
        repo.write("shop/new.py", "def main():\n    return 'new'\n")
        repo.apply("--wait")
        assert {response.text for response in traffic.sample()} == {"new"}

    assert space.packages.names() == ["shop"]
    assert repo.apply().stdout.strip() == UP_TO_DATE


@client_only
def test_a_route_turns_to_a_new_function_only_once_that_is_built(repo, space):
    hello = repo.add_puppet()
    repo.apply()
    repo.add_python("source")
    repo.write("shop/app.py", stamped_module("shop"))
    repo.write("shop/build.sh", "#!/bin/sh\nexit 3\n", 0o755)
    repo.declare("hello", resources.trigger("hello", "shop", prefix=hello.path))

    with Traffic(hello, clients=2) as traffic:
        repo.apply("--delete", status=1)
        assert hello.describe()["version"] == "1"
        repo.write("shop/build.sh", BUILD_SCRIPT, 0o755)
        repo.apply("--delete")
        assert all(response.text.startswith("shop ") for response in traffic.sample())

    assert space.functions.names() == ["shop"]


@client_only
@pytest.mark.parametrize("command", ["apply --delete", "destroy"])
def test_what_another_function_uses_is_not_deleted(repo, space, command):
    repo.add_puppet()
    repo.apply()
    space.functions.create(resources.function("by-hand", package={"packageref": {"name": "hello"}}))
    if command != "destroy":
        repo.remove("hello")
        repo.remove("env")

    assert "by-hand" in repo.spec(*command.split()).stderr

    assert inventory.names(space) == {"environments/puppet", "packages/hello", "functions/by-hand"}


def test_delete_removes_only_what_is_owned_and_no_longer_declared(repo, space):
    repo.add_puppet()
    repo.add_puppet("old")
    repo.apply()
    by_hand, foreign = resources.function("by-hand"), resources.function("foreign")
    foreign["metadata"]["annotations"] = {"fission-name": "shop", "fission-uid": "another"}
    inventory.create(space, by_hand, foreign)
    repo.remove("old")

    repo.apply()
    assert "old" in space.functions.names()
    output = repo.apply("--delete").stdout

    assert "1 function deleted: old" in output
    assert inventory.names(space) == HELLO | {"functions/by-hand", "functions/foreign"}


@client_only
@pytest.mark.parametrize("slip", ["kind: [HTTPTrigger", "kind: HTTPTriger", "knid: HTTPTrigger"])
def test_delete_removes_nothing_when_a_document_cannot_be_read(repo, space, slip):
    repo.add_puppet()
    repo.apply()
    file = repo.root / "specs/hello.yaml"
    file.write_text(file.read_text().replace("kind: HTTPTrigger", slip))

    assert "specs/hello.yaml" in repo.apply("--delete", status=1).stderr
    assert inventory.names(space) == HELLO


def test_objects_of_another_owner_are_taken_over_only_with_allowconflicts(repo, space):
    repo.add_puppet()
    repo.apply()
    before = inventory.versions(space)
    repo.declare_owner(successor := str(uuid.uuid4()))
    repo.add_puppet("extra")

    for command in ("validate", "apply"):
        refused = repo.spec(command, status=1).stderr
        assert "specs/hello.yaml:" in refused
        assert "--allowconflicts" in refused
    assert inventory.versions(space) == before

    repo.spec("validate", "--allowconflicts")
    repo.apply("--allowconflicts")
    owners = {each["annotations"]["fission-uid"] for each in inventory.contents(space).values()}
    assert owners == {successor}


@client_only
@pytest.mark.parametrize("flags", [[], ["--validation", "false"]], ids=["validated", "unvalidated"])
def test_an_object_that_was_made_by_hand_is_not_overwritten(repo, space, flags):
    repo.add_puppet(concurrency=3)
    space.functions.create(resources.function("hello", concurrency=9))

    assert "hello" in repo.apply(*flags, status=1).stderr
    assert space.functions.get("hello")["spec"]["concurrency"] == 9


@client_only
def test_without_validation_a_route_may_name_a_function_from_elsewhere(repo, space, hello):
    repo.declare("route", resources.trigger("extra", relativeurl=space.path("/extra")))

    repo.apply(status=1)
    repo.apply("--validation", "false")

    assert space.get("/extra").ok().json()["version"] == "1"


def test_a_dry_run_says_what_would_happen_and_writes_nothing(repo, space):
    repo.add_puppet()
    repo.add_puppet("old")
    repo.apply()
    before = inventory.versions(space)
    repo.remove("old")
    repo.add_puppet(concurrency=3)
    repo.add_puppet("large")
    code = repo.write("large.json", os.urandom(300_000)).read_bytes()

    output = repo.apply("--dry-run", "--delete", "--wait").stdout

    assert "1 function would be created: large" in output
    assert "1 function would be updated: hello" in output
    assert "1 function would be deleted: old" in output
    assert inventory.versions(space) == before
    assert hashlib.sha256(code).hexdigest() not in space.api.archive_ids()


@client_only
@pytest.mark.sanitize
def test_watch_applies_each_change_and_outlives_an_error(repo, space, tmp_path):
    hello = repo.add_puppet()
    log = tmp_path / "watch.log"

    with repo.watching(log) as command:
        eventually(lambda: hello.call().status == 200, "the first apply")
        repo.write("hello.json", resources.puppet("2"))
        settles(lambda: hello.describe()["version"], "2")

        repo.write("specs/later/more.yaml", "kind: [Function\n")
        eventually(lambda: "specs/later/more.yaml:" in log.read_text(), "the error")
        repo.declare("later/more", resources.trigger("more", relativeurl=space.path("/more")))
        settles(lambda: space.get("/more").status, 200)

        command.send_signal(signal.SIGINT)
        assert command.wait(PATIENCE) == -signal.SIGINT


@client_only
def test_watch_sees_a_new_file_deep_in_an_included_folder(repo, space, tmp_path):
    shop = repo.add_python("deployment")
    listing = "import glob, os\ndef main():\n"
    listing += "    return str(glob.glob('*/*', root_dir=os.path.dirname(__file__) + '/data'))\n"
    repo.write("shop/app.py", listing)
    repo.write("shop/data/keep", "x")

    with repo.watching(tmp_path / "watch.log"):
        settles(lambda: shop.call().text, "[]")
        repo.write("shop/data/new/file", "x")
        settles(lambda: shop.call().text, "['new/file']")


@client_only
def test_watch_applies_a_change_while_a_build_hangs(repo, witness, tmp_path):
    shop = repo.add_python("source")
    repo.write("shop/app.py", stamped_module("welcome"))
    repo.write("shop/build.sh", gated_build(gate := witness.gate()), 0o755)

    with repo.watching(tmp_path / "watch.log"):
        gate.visit()
        repo.write("shop/build.sh", BUILD_SCRIPT, 0o755)
        eventually(lambda: shop.call().text.startswith("welcome "), "the second build to serve")


@client_only
def test_commitlabel_names_the_commit_and_restarts_nothing(repo, space):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
        isolated = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", *identity, *arguments], env=isolated, text=True)

    hello = repo.add_puppet()
    repo.apply()
    worker = hello.worker()
    git("init", "--quiet", "--initial-branch", "main")
    git("add", ".")
    git("commit", "--quiet", "--message", "Open the shop")

    repo.apply("--commitlabel")

    labels = {each["labels"]["commit"] for each in inventory.contents(space).values()}
    assert labels == {git("rev-parse", "HEAD").strip()}
    assert hello.worker() == worker


def test_a_files_namespace_wins_unless_force_namespace_is_given(repo, space, new_space):
    other = new_space()
    [puppet], [hello] = other.references("puppet"), other.references("hello")
    declared = [
        resources.environment("puppet"),
        resources.package("hello", environment=puppet),
        resources.function("hello", environment=puppet, package={"packageref": hello}),
        resources.trigger("hello", relativeurl=space.path("/hello")),
    ]
    repo.declare("all", *(in_namespace(each, other.namespace) for each in declared))

    repo.apply()
    assert (inventory.names(space), inventory.names(other)) == (set(), HELLO)
    repo.spec("destroy")
    repo.apply("--force-namespace")

    assert (inventory.names(space), inventory.names(other)) == (HELLO, set())
    spec = space.functions.get("hello")["spec"]
    assert spec["environment"]["namespace"] == space.namespace
    assert spec["package"]["packageref"]["namespace"] == space.namespace


@client_only
def test_references_without_a_namespace_get_the_current_one(repo, space):
    space.secrets.create(resources.secret("login", password="sesame"))
    hello = repo.add_puppet(secrets=[{"name": "login"}])

    repo.apply()

    path = f"$TROUPE_SECRETS_DIR/{space.namespace}/login/password"
    assert hello.call(do="read", path=path).text == "sesame"


@client_only
def test_delete_in_one_namespace_spares_the_same_repository_in_another(repo, space, new_space):
    staging = new_space()
    repo.declare("env", resources.environment("puppet"))
    staging.cli("spec", "apply")

    repo.apply("--delete")

    assert space.environments.names() == staging.environments.names() == ["puppet"]


@client_only
def test_list_shows_what_is_deployed_under_an_id(repo, space, new_space):
    repo.add_puppet("ours")
    repo.apply()
    space.functions.create(resources.function("by-hand"))
    repo.remove("ours")

    listed = repo.spec("list").stdout

    assert "ours" in listed
    assert "puppet" in listed
    assert "by-hand" not in listed
    assert "ours" not in repo.spec("list", "--deployid", "another").stdout
    assert "ours" not in new_space().cli("spec", "list").stdout
    assert "ours" in new_space().cli("spec", "list", "-A").stdout


def test_destroy_deletes_what_the_files_name_and_with_force_all_that_is_owned(
    repo, space, new_space
):
    other = new_space()
    repo.add_puppet()
    repo.declare("forgotten", in_namespace(resources.environment("forgotten"), other.namespace))
    repo.apply()
    space.environments.create(resources.environment("by-hand"))
    repo.remove("forgotten")
    # Taking something down does not need its code.
    (repo.root / "hello.json").unlink()

    assert "1 function deleted: hello" in repo.spec("destroy").stdout
    assert inventory.names(space) == {"environments/by-hand"}
    assert other.environments.names() == ["forgotten"]
    repo.spec("destroy")

    repo.spec("destroy", "--force")
    assert (inventory.names(space), inventory.names(other)) == ({"environments/by-hand"}, set())


@client_only
def test_destroy_spares_an_object_of_the_same_name_that_another_owns(repo, space):
    repo.add_puppet()
    repo.apply()
    repo.declare_owner("another")

    result = space.cli("spec", "destroy")

    assert result.stderr.count("does not belong to these specs") == len(HELLO)
    assert inventory.names(space) == HELLO


def test_a_large_archive_is_uploaded_once(repo, space):
    hello = repo.add_puppet()
    repo.write("hello/code.json", resources.puppet("large"))
    repo.write("hello/noise", os.urandom(2**20))
    repo.declare("hello", upload("hello", "hello/*"), *repo.documents("hello")[1:])

    repo.apply()
    again = repo.apply("--verbosity", 2)

    deployment = space.packages.get("hello")["spec"]["deployment"]
    assert not deployment.get("literal")
    assert deployment["checksum"]["sum"] in space.api.archive_ids()
    assert hello.describe()["version"] == "large"
    assert UP_TO_DATE in again.stdout
    assert "GET" in again.stderr
    assert "POST" not in again.stderr
