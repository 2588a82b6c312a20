"""`troupe secret` and `troupe configmap`, and what a change to either does to its functions."""

import base64
import codecs
import json
import subprocess

import pytest

from harness import binary, resources
from harness.traffic import Traffic
from harness.waiting import PATIENCE, settles

both_kinds = pytest.mark.parametrize("kind", ["secret", "configmap"])
read_by_the_cli = pytest.mark.local("the CLI reads files before it reaches its target")

ENV_LINES = "USER=ali\nGREETING=grüß dich\n"
ENV_VALUES = {"USER": b"ali", "GREETING": "grüß dich".encode()}
ENV_FILES = {
    "plain": ENV_LINES.encode(),
    "no last line end": ENV_LINES.strip().encode(),
    "CRLF": ENV_LINES.replace("\n", "\r\n").encode(),
    "byte order mark": codecs.BOM_UTF8 + ENV_LINES.encode(),
    "UTF-16": ENV_LINES.replace("\n", "\r\n").encode("utf-16"),
    "comments": f"# Who=we are\n\n  # indented\n \t\n{ENV_LINES}".encode(),
    "quotes": "USER='ali'\r\nGREETING=\"grüß dich\"\r\n".encode(),
    "export": 'export USER=ali\n  export GREETING="grüß dich"\n'.encode(),
}

# Fails the call unless the files and the variables are all of one edition.
CONSISTENT_READER = """
import os, pathlib

def main():
    folder = pathlib.Path(os.path.expandvars("FOLDER"))
    files = {file.name: file.read_text() for file in folder.iterdir()}
    variables = {k.removeprefix("SET_"): v for k, v in os.environ.items() if k.startswith("SET_")}
    edition = files["first"]
    whole = dict.fromkeys(["first", "last", f"only_in_{edition}"], edition)
    return (edition, 200) if files == variables == whole else (f"{files} {variables}", 500)
"""


def collection(space, kind):
    return space.secrets if kind == "secret" else space.config_maps


def stored(space, kind, name="login"):
    """The object's values as bytes."""
    document = collection(space, kind).get(name)
    encoded = document.get("data" if kind == "secret" else "binaryData") or {}
    texts = {} if kind == "secret" else document.get("data") or {}
    values = {key: base64.b64decode(value) for key, value in encoded.items()}
    return values | {key: text.encode() for key, text in texts.items()}


def literals(**values):
    return [word for pair in values.items() for word in ("--from-literal", "=".join(pair))]


def create(space, kind, *flags, name="login", status=0):
    return space.cli(kind, "create", "--name", name, *flags, status=status)


def update(space, kind, *flags, status=0):
    return space.cli(kind, "update", "--name", "login", *flags, status=status)


def piped(space, *arguments, stdin=b""):
    """Runs the CLI with bytes on both ends."""
    return subprocess.run(
        [binary.BINARY, *arguments, "--namespace", space.namespace],
        env=binary.environment(space.installation.cli_settings),
        input=stdin,
        stdout=subprocess.PIPE,
        timeout=PATIENCE,
        check=True,
    ).stdout


@both_kinds
def test_create_list_and_delete(space, kind):
    values = {"user": "ali", "url": "db://host/?a=1,b=2", "empty": "", "padded": " 'x' "}
    delete = [kind, "delete", "--name", "login"]

    assert "created" in create(space, kind, *literals(**values)).stdout

    assert stored(space, kind) == {key: value.encode() for key, value in values.items()}
    assert "exists" in create(space, kind, *literals(user="other"), status=1).stderr
    assert "login" in [row.split()[0] for row in space.cli(kind, "list").stdout.splitlines()]
    assert "deleted" in space.cli(*delete).stdout
    assert collection(space, kind).names() == []
    assert "not found" in space.cli(*delete, status=1).stderr
    space.cli(*delete, "--ignorenotfound")


@both_kinds
def test_an_update_merges_and_removes(space, kind):
    create(space, kind, *literals(kept="1", changed="1", removed="1"))
    collection(space, kind).patch("login", {"metadata": {"labels": {"tier": "web"}}})

    result = update(space, kind, *literals(changed="2", added="2"), "--remove", "removed")

    assert "updated" in result.stdout
    assert stored(space, kind) == {"kept": b"1", "changed": b"2", "added": b"2"}
    assert collection(space, kind).get("login")["metadata"]["labels"]["tier"] == "web"


@both_kinds
def test_an_update_creates_nothing(space, kind):
    assert "not found" in update(space, kind, *literals(a="b"), status=1).stderr
    assert collection(space, kind).names() == []


@both_kinds
def test_files_are_stored_byte_for_byte(space, tmp_path, kind):
    files = {
        "key.der": bytes(range(256)),
        "notepad.ini": codecs.BOM_UTF8 + b"a=1\r\n",
        "latin.txt": "grüß".encode("latin-1"),
        "empty": b"",
    }
    (tmp_path / "folder" / "inner").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / "folder" / name).write_bytes(content)
    (tmp_path / "single.txt").write_text("one line\n")
    sources = [tmp_path / "folder", tmp_path / "single.txt", f"renamed={tmp_path}/single.txt"]

    create(space, kind, *(word for source in sources for word in ("--from-file", source)))

    assert stored(space, kind) == {**files, "single.txt": b"one line\n", "renamed": b"one line\n"}


@both_kinds
def test_a_value_goes_in_by_standard_input_and_out_by_standard_output(space, kind):
    write = [kind, "update", "--name", "login", "--from-file", "key=-"]
    create(space, kind, *literals(key="text"))

    # A config map keeps text and other bytes in different fields.
    for content in (bytes(range(256)), b"text again\n"):
        piped(space, *write, stdin=content)

        assert stored(space, kind) == {"key": content}
        assert piped(space, kind, "get", "--name", "login", "--key", "key") == content


@read_by_the_cli
@pytest.mark.parametrize("form", ENV_FILES)
def test_an_env_file_gives_the_same_values_however_it_was_saved(space, tmp_path, form):
    (tmp_path / ".env").write_bytes(ENV_FILES[form])

    create(space, "secret", "--from-env-file", tmp_path / ".env")

    assert stored(space, "secret") == ENV_VALUES


@read_by_the_cli
def test_an_env_files_values_keep_their_own_punctuation(space, tmp_path):
    values = {"URL": "db://a?b=c#d", "PADDED": "YQ==", "EMPTY": "", "NAME": "o'brien", "RAW": "$A"}
    lines = [f"{key}={value}" for key, value in values.items()]
    (tmp_path / ".env").write_text("\n".join([*lines, 'QUOTED=" a # b "', "exported=yes"]))

    create(space, "configmap", "--from-env-file", tmp_path / ".env")

    expected = {**values, "QUOTED": " a # b ", "exported": "yes"}
    assert space.config_maps.get("login")["data"] == expected


@read_by_the_cli
def test_a_backslash_in_an_env_file_escapes_only_a_quote(space, tmp_path):
    lines = [r'PATH="C:\new"', r"SHARE='\\host\n'", r"BARE=a\tb", r'SAID="a \"b\""']
    (tmp_path / ".env").write_text("\n".join(lines))

    result = create(space, "configmap", "--from-env-file", tmp_path / ".env")

    expected = {"PATH": r"C:\new", "SHARE": r"\\host\n", "BARE": r"a\tb", "SAID": 'a "b"'}
    assert space.config_maps.get("login")["data"] == expected
    [warning] = result.stderr.splitlines()
    assert ".env:1: the backslashes in PATH stay" in warning


@read_by_the_cli
def test_a_secret_that_an_environment_or_a_trigger_uses_is_not_deleted(space):
    create(space, "secret", *literals(password="open sesame"))
    space.environments.create(resources.environment("private", imagepullsecret="login"))
    queue = ["--topic", "orders", "--mqtype", "nats-jetstream", "--secret", "login"]
    server = ["--metadata", "natsServer=nats://127.0.0.1:1"]
    space.cli("mqt", "create", "--name", "orders", "--function", "absent", *queue, *server)

    refusal = space.cli("secret", "delete", "--name", "login", status=1).stderr

    assert "used by environment private, MessageQueueTrigger orders;" in refusal
    assert space.secrets.names() == ["login"]


@read_by_the_cli
@pytest.mark.parametrize(
    ("content", "named"),
    [
        pytest.param(b"A=1\n\nopen sesame\n", "app.env:3", id="no equals sign"),
        pytest.param(b'A=1\nB="open sesame\n', "app.env:2", id="open quote"),
    ],
)
def test_a_broken_env_file_is_refused_without_quoting_it(space, tmp_path, content, named):
    (tmp_path / "app.env").write_bytes(content)

    result = create(space, "secret", "--from-env-file", tmp_path / "app.env", status=1)

    assert named in result.stderr
    assert "sesame" not in result.stderr
    assert space.secrets.names() == []


@read_by_the_cli
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--from-literal sesame", "--from-literal"),
        ("--from-literal ../up=sesame", "../up"),
        ("--from-literal twice=sesame --from-literal twice=other", "twice"),
        ("--from-file /no/such/file", "/no/such/file"),
        ("--from-env-file /no/such/file", "/no/such/file"),
    ],
)
def test_a_mistaken_source_is_named_and_nothing_is_stored(space, flags, named):
    result = create(space, "secret", *flags.split(), status=1)

    assert named in result.stderr
    assert "sesame" not in result.stderr
    assert space.secrets.names() == []


def test_get_shows_a_config_maps_values_but_only_a_secrets_keys_and_sizes(space):
    for kind in ("secret", "configmap"):
        create(space, kind, *literals(password="open sesame"))
    get = ["get", "--name", "login"]

    secret, config_map = (space.cli(kind, *get).stdout for kind in ("secret", "configmap"))

    assert ["password", "11"] in [line.split()[:2] for line in secret.splitlines()]
    assert "sesame" not in secret
    assert "open sesame" in config_map
    assert "ghost" in space.cli("secret", *get, "--key", "ghost", status=1).stderr
    listed = json.loads(space.cli("secret", "list", "-o", "json").stdout)
    assert [item["metadata"]["name"] for item in listed] == ["login"]


@both_kinds
@pytest.mark.parametrize("use", ["files", "env", "envFrom"])
def test_one_that_a_function_uses_is_deleted_only_by_force(space, kind, use):
    stem = "secret" if kind == "secret" else "configMap"
    source = {f"{stem}KeyRef": {"name": "login", "key": "a"}}
    uses = {
        "files": {f"{kind}s": space.references("login")},
        "env": {"env": [{"name": "A", "valueFrom": source}]},
        "envFrom": {"envFrom": [{f"{stem}Ref": {"name": "login"}}]},
    }
    create(space, kind, *literals(a="b"))
    space.functions.create(resources.function("reader"))
    space.functions.patch("reader", {"spec": uses[use]})
    delete = [kind, "delete", "--name", "login"]

    refused = space.cli(*delete, status=1).stderr

    assert "reader" in refused
    assert "--force" in refused
    assert collection(space, kind).names() == ["login"]
    space.cli(*delete, "--force")
    assert collection(space, kind).names() == []


@pytest.mark.parametrize(
    ("kind", "folder", "reference"),
    [
        ("secret", "$TROUPE_SECRETS_DIR", "secretRef"),
        pytest.param(
            "configmap",
            "$TROUPE_CONFIGS_DIR",
            "configMapRef",
            marks=pytest.mark.local("a secret shows the same of a cluster"),
        ),
    ],
    ids=["secret", "configmap"],
)
def test_a_change_under_load_fails_no_call_and_never_mixes_old_and_new_keys(
    space, kind, folder, reference
):
    def edition(number):
        return literals(first=number, **{f"only_in_{number}": number}, last=number)

    create(space, kind, *edition("1"))
    function = space.deploy(
        code=CONSISTENT_READER.replace("FOLDER", f"{folder}/{space.namespace}/login"),
        env="python",
        requestsPerPod=4,
        envFrom=[{"prefix": "SET_", reference: {"name": "login"}}],
        **{f"{kind}s": space.references("login")},
    )

    with Traffic(function) as traffic:
        for old, new in ("12", "23"):
            update(space, kind, *edition(new), "--remove", f"only_in_{old}")
            assert {response.text for response in traffic.sample()} == {new}

    settles(lambda: len(function.workers()), 1)


@pytest.mark.local("revisions are worked out in the same way on a cluster")
def test_a_change_restarts_only_the_functions_whose_values_it_changes(space):
    create(space, "secret", *literals(password="old"))
    reader, bystander = space.deploy(secrets=space.references("login")), space.deploy("bystander")
    workers = reader.worker(), bystander.worker()

    update(space, "secret", *literals(password="old"))
    assert (reader.worker(), bystander.worker()) == workers

    update(space, "secret", *literals(password="new"))
    assert reader.worker() != workers[0]
    assert bystander.worker() == workers[1]
