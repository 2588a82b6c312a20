"""Fixtures of the cluster suite.

The chart is installed with three routers, and as by default without Troupe's own API for objects.
So a test's `space` writes to the API server, and a change takes effect a little later.
"""

from contextlib import ExitStack

import pytest

from harness.cluster import Cluster
from harness.cluster_session import ClusterSession
from harness.cluster_space import ClusterSpace
from harness.nats_server import NatsServer
from harness.release import replicas
from harness.witness import Witness
from kubeconfigs import Kubeconfigs
from outside_node import OutsideNode
from running_triggers import TOPIC, RunningTriggers


def pytest_configure(config):
    # Listing the tests needs no lab.
    if not config.getoption("collectonly"):
        config.pluginmanager.register(ClusterSession(Cluster(**replicas(router=3))))


@pytest.fixture
def lab(cluster):
    return cluster.lab


@pytest.fixture
def new_space(cluster):
    with ExitStack() as cleanup:

        def make(namespace=None):
            space = ClusterSpace(cluster, namespace)
            cleanup.callback(space.clear)
            cleanup.callback(space.hang_up)
            return space

        yield make


@pytest.fixture
def space(new_space):
    return new_space()


@pytest.fixture
def hello(space):
    """A puppet function with default settings."""
    return space.deploy()


@pytest.fixture
def witness(cluster):
    witness = Witness(cluster.witness_host)
    yield witness
    witness.close()


@pytest.fixture
def broker(lab, tmp_path):
    with NatsServer(tmp_path / "nats", lab.host) as server:
        server.create_topic(TOPIC)
        yield server


@pytest.fixture
def triggers(space, witness, broker):
    return RunningTriggers(space, witness.counter(), broker)


@pytest.fixture
def kubeconfigs(lab, tmp_path):
    return Kubeconfigs(lab, tmp_path)


@pytest.fixture
def outside_node(space, tmp_path_factory):
    """Starts a node on this machine that serves the test's namespace through a kubeconfig."""
    with ExitStack() as cleanup:

        def start(kubeconfig):
            node = OutsideNode(space, kubeconfig, tmp_path_factory.mktemp("node"))
            return cleanup.enter_context(node)

        yield start
