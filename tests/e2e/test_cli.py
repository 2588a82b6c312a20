"""The command line as a whole: the quick start, help, targets, listings and refusals."""

import json

import pytest
import yaml

from harness import binary, resources

COMMANDS = {
    "env": ["create", "update", "get", "list", "delete"],
    "pkg": ["create", "update", "getdeploy", "info", "list", "delete", "wait"],
    "fn": ["create", "update", "get", "getmeta", "list", "delete", "wait", "logs", "test"],
    "route": ["create", "update", "get", "list", "delete", "wait"],
    "timer": ["create", "update", "list", "delete", "wait", "showschedule"],
    "watch": ["create", "list", "delete", "wait"],
}
RESOURCES = "MINCPU MAXCPU MINMEMORY MAXMEMORY"
COLUMNS = {
    "env": f"NAME IMAGE BUILDER_IMAGE POOLSIZE {RESOURCES} EXTNET GRACETIME NAMESPACE",
    "pkg": "NAME BUILD_STATUS ENV LASTUPDATEDAT READY NAMESPACE",
    "fn": f"NAME ENV EXECUTORTYPE MINSCALE MAXSCALE {RESOURCES} SECRETS CONFIGMAPS READY NAMESPACE"
    " STATE",
    "route": "NAME METHOD URL FUNCTION(s) INGRESS HOST PATH TLS ANNOTATIONS READY NAMESPACE ACCESS",
}
PLURALS = {"env": "environments", "pkg": "packages", "fn": "functions", "route": "httptriggers"}
QUICK_START = """
troupe env create --name python --image ghcr.io/fission/python-env
troupe fn create --name hello --env python --code hello.py
troupe route create --url /hello/{name} --function hello
"""
HELLO_PY = """
from flask import request

def main():
    return f"Hello, {request.headers['X-Fission-Params-Name']}!\\n"
"""


def table(result):
    return [line.split() for line in result.stdout.splitlines()]


@pytest.mark.local
def test_the_quick_start(new_node, tmp_path, monkeypatch):
    node = new_node().start()
    (tmp_path / "hello.py").write_text(HELLO_PY)
    monkeypatch.chdir(tmp_path)

    for line in QUICK_START.strip().splitlines():
        assert "created" in node.cli(*line.split()[1:]).stdout

    assert node.get("/hello/world").ok().text == "Hello, world!\n"
    assert node.api.collection("functions", "default").names() == ["hello"]


def test_the_top_level_help_names_every_command():
    text = binary.run(["--help"], {}).stdout

    others = ["serve", "wait", "top", "console", "actors", "nodes", "support", "completion"]
    assert [name for name in [*COMMANDS, *others, "version"] if name not in text] == []


@pytest.mark.parametrize("group", COMMANDS)
def test_every_command_has_help_that_needs_no_node(group):
    overview = binary.run([group, "--help"], {}).stdout

    for command in COMMANDS[group]:
        assert command in overview
        text = binary.run([group, command, "--help"], {}).stdout
        assert ("--output" if command == "list" else "--name") in text, command


def test_version_reports_the_servers_too(installation):
    version = installation.get("/_version").json()["Build"]["Version"]

    assert version in installation.cli("version").stdout


@pytest.mark.parametrize("group", COLUMNS)
def test_a_list_has_fissions_columns(space, hello, group):
    heading, row = table(space.cli(group, "list"))
    wide_heading, _ = table(space.cli(group, "list", "-o", "wide"))

    assert heading == COLUMNS[group].split()
    assert row[0] == ("puppet" if group == "env" else "hello")
    assert row[heading.index("NAMESPACE") - len(heading)] == space.namespace
    assert set(heading) < set(wide_heading)


@pytest.mark.parametrize("group", COLUMNS)
def test_a_list_as_json_or_yaml_holds_the_stored_objects(space, hello, group):
    collection = space.api.collection(PLURALS[group], space.namespace)
    # Strings that YAML would read as something else unless they are quoted.
    texts = ["true", "no", "010", "1e3", "null", "~", "", "a: b", "# c", "2026-01-01", "two\nlines"]
    annotations = {f"note{number}": text for number, text in enumerate(texts)}
    collection.patch(collection.names()[0], {"metadata": {"annotations": annotations}})

    as_json = json.loads(space.cli(group, "list", "-o", "json").stdout)
    as_yaml = yaml.safe_load(space.cli(group, "list", "--output", "yaml").stdout)

    assert as_json == collection.page()["items"]
    assert as_yaml == as_json


@pytest.mark.parametrize(
    ("group", "command"), [("fn", "getmeta"), ("pkg", "info"), ("route", "get")]
)
def test_one_object_as_json_or_yaml(space, hello, group, command):
    stored = space.api.collection(PLURALS[group], space.namespace).get("hello")

    assert json.loads(space.cli(group, command, "--name", "hello", "-o", "json").stdout) == stored
    assert (
        yaml.safe_load(space.cli(group, command, "--name", "hello", "-o", "yaml").stdout) == stored
    )


def test_commands_have_fissions_aliases(space, hello):
    aliases = {"env": ["environment"], "pkg": ["package"], "fn": ["function"]}
    aliases["route"] = ["httptrigger", "ht"]

    for group, others in aliases.items():
        for alias in others:
            assert table(space.cli(alias, "list"))[0] == COLUMNS[group].split()


def test_the_namespace_comes_from_a_flag_then_an_old_flag_then_a_variable(installation, new_space):
    spaces = [new_space() for _ in range(3)]
    for space in spaces:
        space.functions.create(resources.function("hello"))
    by_flag, by_old_flag, by_variable = (space.namespace for space in spaces)

    def listed(*flags):
        result = installation.cli(
            "fn", "list", *flags, env={"FISSION_DEFAULT_NAMESPACE": by_variable}
        )
        return {row[-2] for row in table(result)[1:]}

    assert listed("-n", by_flag, "--fns", by_old_flag) == {by_flag}
    assert listed("--fnNamespace", by_old_flag) == {by_old_flag}
    assert listed() == {by_variable}
    assert listed("-A") >= {by_flag, by_old_flag, by_variable}


@pytest.mark.parametrize("flag", ["--canaryNamespace", "--canaryns"])
def test_a_canary_has_an_old_namespace_flag_too(installation, space, flag):
    space.canaries.create(resources.canary("split", "absent"))

    installation.cli("canary", "delete", "--name", "split", flag, space.namespace)

    assert space.canaries.names() == []


def test_a_packages_old_namespace_flag_wins_over_its_environments(installation, space, tmp_path):
    (tmp_path / "code").write_bytes(resources.puppet())
    line = ["pkg", "create", "--name", "shop", "--env", "puppet", "--code", tmp_path / "code"]

    installation.cli(*line, "--pkgns", space.namespace, "--envns", "elsewhere")

    assert space.packages.names() == ["shop"]


@pytest.mark.local
def test_the_target_is_a_data_folder_or_a_server_and_never_falls_back(installation, tmp_path):
    remote = ["env", "list", "--server", installation.admin_url]
    empty_folder = {"TROUPE_DATA_DIR": str(tmp_path)}

    reached = installation.cli(*remote, env={**empty_folder, "TROUPE_TOKEN": installation.token})
    wrong_token = installation.cli(*remote, env={"TROUPE_TOKEN": "wrong"}, status=1)
    no_node = installation.cli("env", "list", env=empty_folder, status=1)

    assert table(reached)[0] == COLUMNS["env"].split()
    assert "token" in wrong_token.stderr.lower()
    assert str(tmp_path) in no_node.stderr
    assert "troupe serve" in no_node.stderr


@pytest.mark.local
def test_the_data_folder_flag_beats_the_server_variable_and_excludes_its_flag(hello, new_node):
    other = new_node().start()
    line = ["fn", "list", "-n", hello.space.namespace]
    folder = ["--data-dir", hello.space.installation.data_dir]
    variables = {"TROUPE_SERVER": other.admin_url, "TROUPE_TOKEN": other.token}

    assert "hello" not in binary.run(line, variables).stdout
    assert "hello" in binary.run([*line, *folder], variables).stdout
    both = binary.run([*line, *folder, "--server", other.admin_url], variables, status=1)
    assert "not both" in both.stderr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("fn frobnicate", "frobnicate"),
        ("fn list --frobnicate", "--frobnicate"),
        ("fn list -o xml", "xml"),
        ("fn create --env puppet", "--name"),
        ("fn create --name f --env puppet --code /no/such/file", "/no/such/file"),
        ("fn get --name ghost", "ghost"),
        ("fn test --name ghost", "ghost"),
        ("fn logs --name ghost", "ghost"),
        ("env create --name Not_A_Label --image python-env", "Not_A_Label"),
        ("env create --name e --image python-env --poolsize many", "--poolsize"),
        ("route create --function hello --url /a/{name", "relativeurl"),
        ("route create --function hello --url /a --method FETCH", "FETCH"),
    ],
)
def test_a_mistake_is_named_on_stderr(space, line, named):
    result = space.cli(*line.split(), status=1)

    assert named in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("fn create --name f --env puppet --oci registry.test/code:1", 1),
        pytest.param(
            "env create --name e --image binary-env --poolsize 0 --maxcpu 500",
            0,
            marks=pytest.mark.local("a pod has limits"),
        ),
        pytest.param(
            "route create --function hello --url PATH --createingress",
            0,
            marks=pytest.mark.local("a cluster has Ingresses"),
        ),
    ],
)
def test_an_unsupported_flag_says_so(space, hello, tmp_path, line, status):
    values = {"CODE": tmp_path / "code", "PATH": space.path("/a")}
    values["CODE"].write_bytes(resources.puppet())

    result = space.cli(*(values.get(word, word) for word in line.split()), status=status)

    assert "not supported" in result.stderr


@pytest.mark.local("the client alone decides this")
def test_verbosity_0_hides_the_warnings_from_before_a_node_is_asked(space, tmp_path):
    folder = ["--specdir", tmp_path / "specs"]
    space.cli("spec", "init", "--name", "shop", *folder)
    (tmp_path / "specs" / "other.yaml").write_text("kind: Gadget\n")

    assert space.cli("spec", "validate", *folder).stderr.startswith("Warning: ")
    assert space.cli("spec", "validate", *folder, "-v", 0).stderr == ""


def test_wait_returns_when_the_condition_holds(installation, space):
    space.route("early", relativeurl=space.path("/early"))
    wait = ["route", "wait", "--name", "early", "--for"]

    space.cli(*wait, "condition=Ready=False")
    timed_out = space.cli(*wait, "condition=Ready", "--timeout", "200ms", status=1)
    assert "Ready" in timed_out.stderr

    with installation.running_cli(*wait, "condition=Ready", "-n", space.namespace) as waiter:
        space.deploy().call().ok()
        assert waiter.wait() == 0
    for group in ("fn", "pkg"):
        space.cli(group, "wait", "--name", "hello", "--for", "condition=Ready")
