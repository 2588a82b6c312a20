"""What a node tells systemd through $NOTIFY_SOCKET, and the sockets that the two exchange."""

import secrets
import socket
from contextlib import ExitStack

import pytest

from harness.restarts import restart
from harness.servers import reserved_port
from harness.space import Space
from harness.waiting import PATIENCE
from harness.wire import Wire, head

pytestmark = pytest.mark.local


class Manager:
    """Keeps the sockets that a node leaves with it, by name."""

    def __init__(self, address, cleanup):
        self.name = address.replace("\0", "@")
        self.stored = {}
        self._cleanup = cleanup
        self._socket = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._socket.bind(address)
        self._socket.settimeout(PATIENCE)

    def next_state(self):
        while True:
            message, files, _, _ = socket.recv_fds(self._socket, 4096, 1)
            fields = dict(line.split("=") for line in message.decode().splitlines())
            if "FDSTORE" in fields:
                assert fields["FDNAME"] not in self.stored
                listener = self._cleanup.enter_context(socket.socket(fileno=files[0]))
                self.stored[fields["FDNAME"]] = listener
            elif "FDSTOREREMOVE" in fields:
                del self.stored[fields["FDNAME"]]
            else:
                return message.decode()


@pytest.fixture
def manager(request, tmp_path_factory):
    if getattr(request, "param", "path") == "path":
        address = str(tmp_path_factory.mktemp("notify") / "socket")
    else:
        address = f"\0troupe-test-{secrets.token_hex(8)}"
    with ExitStack() as cleanup:
        yield Manager(address, cleanup)


def pass_sockets(node, sockets, receiver="$$"):
    """Its next start gets them as from systemd."""
    node.passed_files = [listener.fileno() for listener in sockets.values()]
    moves = " ".join(f"{new}<&{old}" for new, old in enumerate(node.passed_files, 3))
    closes = " ".join(f"{old}<&-" for old in node.passed_files)
    variables = (
        f"LISTEN_PID={receiver} LISTEN_FDS={len(sockets)} LISTEN_FDNAMES={':'.join(sockets)}"
    )
    assert min(node.passed_files) >= 3 + len(sockets)
    node.under = ["bash", "-c", f'{variables} exec "$@" {moves} {closes}', "-"]


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
def test_it_says_when_it_is_ready_and_when_it_begins_to_drain(manager, new_node, witness):
    node = new_node(env={"NOTIFY_SOCKET": manager.name}).start()
    assert manager.next_state() == "READY=1"
    gate = witness.gate()
    call = Space(node).deploy().begin(visit=gate)
    gate.visit()

    node.terminate()

    assert manager.next_state() == "STOPPING=1"
    gate.open()
    assert call.read_response().status == 200
    node.wait()


@pytest.mark.parametrize("name", ["", "/nonexistent/socket", "/" + "long" * 100])
def test_a_useless_socket_does_not_stop_it(new_node, name):
    assert new_node(env={"NOTIFY_SOCKET": name}).start().get("/readyz").status == 200


def test_a_caller_waits_in_the_stored_listener_until_the_next_start(manager, new_node):
    node = new_node(env={"NOTIFY_SOCKET": manager.name}).start()
    hello = Space(node).deploy()
    assert manager.next_state() == "READY=1"
    assert set(manager.stored) == {"listen", "admin-listen", "function-listen"}
    restart(node)
    node.stop()

    with hello.begin() as call:
        pass_sockets(node, manager.stored)
        node.start()

        assert call.read_response().status == 200


def test_a_stored_listener_is_given_up_once_its_flag_has_changed(manager, new_node):
    variables = {"NOTIFY_SOCKET": manager.name}
    with new_node(env=variables) as first:
        assert manager.next_state() == "READY=1"
    assert manager.next_state() == "STOPPING=1"

    with reserved_port() as port:
        second = new_node("--listen", f"127.0.0.1:{port}", env=variables, data_dir=first.data_dir)
        pass_sockets(second, manager.stored)
        second.start()

    assert manager.next_state() == "READY=1"
    assert manager.stored["listen"].getsockname()[1] == port
    assert second.admin_url == first.admin_url
    with pytest.raises(ConnectionRefusedError):
        Wire(first.url)


def test_a_socket_units_listener_is_used_by_its_address_and_hidden_from_workers(manager, new_node):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "{}:{}".format(*listener.getsockname())
        node = new_node("--listen", address, env={"NOTIFY_SOCKET": manager.name})
        pass_sockets(node, {"troupe.socket": listener})
        early = Wire(f"http://{address}").send(head("GET", "/router-healthz"))
        hello = Space(node.start()).deploy()

    with early:
        assert early.read_response().status == 200
    assert manager.next_state() == "READY=1"
    assert set(manager.stored) == {"admin-listen", "function-listen"}
    restart(node)
    assert not [name for name in hello.describe()["environment"] if name.startswith("LISTEN_")]


def test_sockets_that_are_meant_for_another_process_are_left_alone(new_node):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        node = new_node("--listen", "{}:{}".format(*listener.getsockname()))
        pass_sockets(node, {"troupe.socket": listener}, receiver="$PPID")

        with pytest.raises(AssertionError, match="Address already in use"):
            node.start()
