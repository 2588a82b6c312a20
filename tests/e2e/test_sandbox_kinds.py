"""Which sandbox a node chooses, and what rights and system calls a worker has in it."""

import os

import pytest

from harness import builds, host, resources
from harness.space import Space

pytestmark = pytest.mark.local

# The node is an ordinary user in the last user namespace that the kernel will make.
WITHOUT_NAMESPACES = [
    *("unshare", "--user", "--map-root-user", "sh", "-ec"),
    "echo 1 >/proc/sys/user/max_user_namespaces; "
    'exec unshare --user --map-user=1000 --map-group=1000 "$@"',
    "-",
]

PROBE = """
import ctypes, os, socket, subprocess, threading

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True

def main():
    libc = ctypes.CDLL(None)
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
    return {
        "user": os.getuid(),
        "child": subprocess.check_output(["echo", "-n", "ran"], text=True),
        "makes a user namespace": libc.unshare(0x10000000) == 0,
        "opens a kernel cipher": attempt(socket.socket, socket.AF_ALG, socket.SOCK_SEQPACKET),
        "filtered": "Seccomp:\\t2" in open("/proc/self/status").read(),
    }
"""


@pytest.fixture
def node_without_namespaces(needs_sandbox, new_node):
    def make(*flags, **more):
        node = new_node(*flags, **more)
        node.under = WITHOUT_NAMESPACES
        return node

    return make


@pytest.fixture
def landlocked(node_without_namespaces):
    space = Space(node_without_namespaces().start())
    launcher = space.installation.state("launcher")
    assert (launcher["sandbox"], launcher["namespaces"]) == (True, False)
    return space


def test_landlock_hides_the_token_the_store_and_other_functions_secrets(landlocked):
    space, node = landlocked, landlocked.installation
    space.secrets.create(resources.secret("login", password="open sesame"))
    owner = space.deploy("owner", secrets=space.references("login"))
    neighbour = space.deploy("neighbour")
    owner.call().ok()
    [secret] = host.files_holding(node.data_dir / "run", "open sesame")
    [process] = host.worker_processes(owner)
    private = [secret, node.data_dir / "admin-token", node.data_dir / "store.db"]
    private += [f"/proc/{node.pid}/root{file}" for file in private]
    private += [f"/proc/{pid}/environ" for pid in (node.pid, process.pid)]

    assert owner.call(do="read", path=secret).text == "open sesame"
    assert [path for path in private if neighbour.call(do="read", path=path).status != 404] == []
    assert neighbour.call(b"x", do="write", path=node.data_dir / "new").status == 403
    assert neighbour.call(b"x", do="write", path="in-its-own-folder").status == 200


@pytest.mark.parametrize(
    ("env", "code"),
    [
        ("python", "def main():\n    return 'hello'"),
        ("nodejs", "module.exports = async () => ({ status: 200, body: 'hello' });"),
        ("binary", "#!/bin/sh\nprintf hello"),
    ],
    ids=lambda value: value[:6],
)
def test_each_runtime_serves_under_landlock(landlocked, env, code):
    assert landlocked.deploy(code=code, env=env).call().ok().text == "hello"


def test_a_build_runs_under_landlock(landlocked):
    landlocked.environments.create(builds.environment())

    assert builds.serving(landlocked).function.describe()["version"] == "1"


def test_a_node_that_can_hide_nothing_refuses_to_start(node_without_namespaces, tmp_path_factory):
    mounted = tmp_path_factory.mktemp("mounted")
    cannot_hide = node_without_namespaces("--sandbox-mount", mounted, data_dir=mounted / "node")

    for node in (cannot_hide, node_without_namespaces("--sandbox", "on")):
        message = node.refusal()
        assert all(words in message for words in ("user namespaces", "--sandbox off")), message


@pytest.mark.parametrize("kind", ["space", "landlocked"])
@pytest.mark.usefixtures("needs_sandbox")
def test_a_worker_is_never_root_and_its_system_calls_are_filtered(request, kind):
    account = request.getfixturevalue(kind).deploy(code=PROBE, env="python").describe()

    assert account.pop("user") != 0
    assert account == {
        "child": "ran",
        "makes a user namespace": False,
        "opens a kernel cipher": False,
        "filtered": True,
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a node that runs as root")
@pytest.mark.usefixtures("needs_sandbox")
def test_under_root_a_function_cannot_read_what_only_root_may(own_space, tmp_path):
    tmp_path.chmod(0o755)
    for name, mode in (("public", 0o644), ("private", 0o600), ("groups", 0o640)):
        (tmp_path / name).touch(mode)
    function = own_space("--sandbox-mount", tmp_path).deploy()

    statuses = {
        file.name: function.call(do="read", path=file).status for file in tmp_path.iterdir()
    }

    assert statuses == {"public": 200, "private": 404, "groups": 404}


@pytest.mark.parametrize("kind", ["space", "landlocked"])
def test_a_worker_reads_what_names_and_certificates_need(request, kind):
    function = request.getfixturevalue(kind).deploy()

    for path in ("/etc/hosts", "/etc/passwd", "/etc/ssl/certs/ca-certificates.crt"):
        assert function.call(do="read", path=path).status == 200, path
