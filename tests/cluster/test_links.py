"""Who may link to a node, and what a node needs in order to link."""

import socket
import ssl
from contextlib import ExitStack, suppress

import pytest

from callers import Callers
from harness.lab import run
from harness.node_network import LINK_PORT, NodeNetwork
from harness.waiting import PATIENCE
from outside_node import OutsideNode

ALERT_BYTES = 7


def connect(node):
    return socket.create_connection((node.address, LINK_PORT), PATIENCE)


def tls_client(authority, *certificate_and_key):
    tls = ssl.create_default_context(cadata=authority)
    tls.check_hostname = False
    if certificate_and_key:
        tls.load_cert_chain(*certificate_and_key)
    return tls


def received_until_closed(peer):
    with peer, peer.makefile("rb") as incoming, suppress(ConnectionResetError):
        return incoming.read()
    return b""


def refusal(node, tls):
    """The node's TLS alert, which in version 1.3 follows the client's handshake."""
    with pytest.raises(ssl.SSLError) as alert, tls.wrap_socket(connect(node)) as peer:
        peer.recv(1)
    return alert.value.reason


# Other tests' load on the lab's cores could make a link time out.
@pytest.mark.exclusive
def test_strangers_are_refused_and_disturb_nothing(cluster, lab, space):
    authority = cluster.release.secret("link")["ca.crt"]
    foreign = lab.control("client-cert", "troupe-node").split()
    warm, cold = space.deploy(requestsPerPod=30), space.deploy("cold")
    networks = [NodeNetwork(node) for node in cluster.nodes]
    links, holder = [set(network.links()) for network in networks], cluster.holder("pool")
    assert min(map(len, links)) >= len(cluster.nodes) - 1

    with (
        Callers(cluster.router_urls, warm.path) as callers,
        ExitStack() as opened,
    ):
        callers.await_answers()
        silent = [opened.enter_context(connect(node)) for node in cluster.nodes]
        for node in cluster.nodes:
            assert "CERTIFICATE_REQUIRED" in refusal(node, tls_client(authority))
            assert "UNKNOWN_CA" in refusal(node, tls_client(authority, *foreign))
            plain = connect(node)
            plain.sendall(b"this is not TLS\r\n" * 10)
            # A close with input unread is a reset, which may overtake the alert.
            assert len(received_until_closed(plain)) <= ALERT_BYTES
        cold.call().ok()
        assert {received_until_closed(peer) for peer in silent} == {b""}
        callers.await_answers()

    assert [set(network.links()) for network in networks] == links
    assert cluster.holder("pool").name == holder.name


def test_a_node_without_keys_opens_no_link_port_and_takes_no_lease(
    lab, space, kubeconfigs, outside_node
):
    node = outside_node(kubeconfigs.make())

    sockets = run("ss", "-Htlnp").stdout.splitlines()
    listening = {f"http://{line.split()[3]}" for line in sockets if f"pid={node.pid}," in line}

    assert listening == {node.url, node.admin_url}
    assert lab.collection("leases", space.namespace).names() == []


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--roles router,api", "--link-keys"),
        ("--roles router,ruter --link-keys {keys}", "ruter"),
        ("--link-keys {keys} --link-listen 127.0.0.1:0 --node-name outside", "tls.key"),
    ],
    ids=["some roles but no keys", "an unknown role", "a missing file"],
)
def test_a_node_that_could_not_link_does_not_start(
    cluster, space, kubeconfigs, tmp_path, flags, named
):
    keys = cluster.release.secret("link")
    for name in ("ca.crt", "tls.crt"):
        (tmp_path / name).write_text(keys[name])
    words = [word.format(keys=tmp_path) for word in flags.split()]

    assert named in OutsideNode(space, kubeconfigs.make(), tmp_path / "node", *words).refusal()
