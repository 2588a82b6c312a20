"""`support dump` holds what it takes to find a fault, and nothing that is secret."""

import base64
import json
import socket
import stat
import zipfile
from pathlib import Path

import pytest

from harness import admin, inventory, resources
from harness.executors import deploy_container, podspec
from harness.file_server import by_url
from harness.queues import queue_trigger
from harness.waiting import settles

pytestmark = pytest.mark.local("it holds all that a node has, so it needs its own")

# Each is made of its name, so that a failure says where it leaked from.
PLACES = [
    "secret",
    "config",
    "variable",
    "runtime",
    "container",
    "code",
    "url",
    "broker",
    "applied",
]
HIDDEN = {place: f"hidden-in-{place}-4711" for place in PLACES}
AWKWARD = 'pa"ss\\wörd/4711'
KEY = "first-line-of-a-key\nsecond-line-of-a-key\n"


def dump(node, folder, *flags):
    """The path that it prints, and the text of each file in it."""
    path = Path(node.cli("support", "dump", "--output", folder, *flags).stdout.strip())
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
        return path, {str(file.relative_to(path)): file.read_text() for file in files}
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        return path, {name: archive.read(name).decode() for name in names}


def holding(files, text):
    spellings = [text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]]
    spellings.append(base64.b64encode(text.encode()).decode().rstrip("="))
    return [name for name, content in files.items() if any(each in content for each in spellings)]


@pytest.fixture
def deaf_address():
    """Of a socket that does not listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def hide_in_objects(space, address):
    login = resources.secret("login", password=HIDDEN["secret"], awkward=AWKWARD, key=KEY)
    applied = json.dumps({"stringData": {"old": HIDDEN["applied"]}})
    login["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": applied}
    runtime = resources.puppet_runtime(API_KEY=HIDDEN["runtime"])
    server = {"natsServer": f"nats://ali:{HIDDEN['broker']}@{address}"}
    remote = by_url(f"http://ali:{HIDDEN['url']}@{address}/code.zip?signature={HIDDEN['url']}")
    inventory.create(
        space,
        login,
        resources.config_map("settings", colour=HIDDEN["config"]),
        resources.environment("puppet", runtime=runtime),
        resources.package("remote", deployment=remote),
        resources.function("remote"),
        queue_trigger(
            "orders", "hello", messageQueueType="nats-jetstream", topic="a", metadata=server
        ),
    )
    variables = [{"name": "A", "value": HIDDEN["container"]}]
    deploy_container(space, "boxed", podspec=podspec(name="boxed", env=variables))
    space.deploy("varied").update(env=[{"name": "A", "value": HIDDEN["variable"]}])
    return space.deploy(code=resources.puppet(HIDDEN["code"]), secrets=space.references("login"))


def test_it_holds_objects_views_logs_and_metrics_for_its_owner_alone(own_space, tmp_path):
    space = own_space()
    node, hello = space.installation, space.deploy()
    hello.call(do="say", text="a line of the log").ok()
    request_id = hello.call(status=500).headers["X-Fission-Request-ID"]
    admin.await_logged(hello, "a line of the log")
    admin.details_after(hello, 2)

    archive, zipped = dump(node, tmp_path / "new")
    folder, plain = dump(node, tmp_path / "new", "--nozip")

    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert sorted(Path(name).name for name in zipped) == sorted(Path(name).name for name in plain)
    clues = ["a line of the log", request_id, "pool-manager", "fission_function_calls_total"]
    clues += [space.triggers.get("hello")["metadata"]["uid"], "uptimeSeconds"]
    assert [clue for clue in clues if not holding(zipped, clue)] == []


def test_it_holds_no_secret_wherever_that_was_put_or_printed(own_space, deaf_address, tmp_path):
    space = own_space()
    node, hello = space.installation, hide_in_objects(space, deaf_address)
    printed = [HIDDEN["secret"], HIDDEN["variable"], HIDDEN["runtime"], AWKWARD, KEY, node.token]
    hello.call(do="say", text=f"printed: {' and '.join(printed)} and no more").ok()
    admin.await_logged(hello, "and no more")
    space.deploy("careless", f"raise ValueError({HIDDEN['secret']!r})", "python").call()
    settles(lambda: space.functions.verdict("careless", "Ready"), ("False", "LoadFailed"))
    space.cli("fn", "test", "--name", "remote", status=1)
    queues = inventory.collection(space, "messagequeuetriggers")
    settles(lambda: queues.verdict("orders", "Ready"), ("False", "BrokerUnavailable"))

    _, files = dump(node, tmp_path)

    code = space.packages.get("hello")["spec"]["deployment"]["literal"]
    secrets = [*HIDDEN.values(), AWKWARD, *KEY.split(), code, node.token]
    assert {text: holding(files, text) for text in secrets if holding(files, text)} == {}
    for kept in ("printed: ", "and no more", "ValueError", "API_KEY", "login"):
        assert holding(files, kept), kept
    for name, content in files.items():
        if name.endswith(".json"):
            json.loads(content)


def test_a_place_that_cannot_be_written_is_named(node, tmp_path):
    (tmp_path / "file").touch()

    result = node.cli("support", "dump", "--output", tmp_path / "file/below", status=1)

    assert "file/below" in result.stderr
