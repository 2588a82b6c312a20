"""What a node tells systemd through $NOTIFY_SOCKET."""

import secrets
import socket

import pytest

from harness.space import Space
from harness.waiting import PATIENCE

pytestmark = pytest.mark.local


@pytest.fixture(params=["path", "abstract"])
def manager(request, tmp_path_factory):
    """A socket, and its name as systemd would write it."""
    if request.param == "path":
        name = address = str(tmp_path_factory.mktemp("notify") / "socket")
    else:
        name = f"@troupe-test-{secrets.token_hex(8)}"
        address = name.replace("@", "\0")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        listener.settimeout(PATIENCE)
        yield listener, name


def test_it_says_when_it_is_ready_and_when_it_begins_to_drain(manager, new_node, witness):
    listener, name = manager
    node = new_node(env={"NOTIFY_SOCKET": name}).start()
    assert listener.recv(4096).splitlines() == [b"READY=1"]
    gate = witness.gate()
    call = Space(node).deploy().begin(visit=gate)
    gate.visit()

    node.terminate()

    assert listener.recv(4096).splitlines() == [b"STOPPING=1"]
    gate.open()
    assert call.read_response().status == 200
    node.wait()


@pytest.mark.parametrize("name", ["", "/nonexistent/socket", "/" + "long" * 100])
def test_a_useless_socket_does_not_stop_it(new_node, name):
    assert new_node(env={"NOTIFY_SOCKET": name}).start().get("/readyz").status == 200
