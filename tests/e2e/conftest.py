"""Fixtures of the end-to-end suite.

A test gets a `space`: a namespace of its own in the installation that the whole run shares. That
is a node on this machine, or with `--cluster` the chart in the lab. Only tests marked `local` may
rely on the former, or start nodes themselves.
"""

import resource
import shutil
from contextlib import ExitStack

import pytest

from harness import binary
from harness.cluster import Cluster
from harness.cluster_session import ClusterSession
from harness.node import Node
from harness.release import replicas
from harness.repository import Repository
from harness.space import Space
from harness.witness import Witness

# Enough for both ends of a thousand calls, in the node and in the worker, which inherit it.
DESCRIPTORS = 8192
NODE_LOGS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="test the chart, inside the lab")


def pytest_configure(config):
    if config.getoption("cluster"):
        cluster = Cluster(objectsApi=True, **replicas(router=1, pool=1, triggers=1))
        config.pluginmanager.register(ClusterSession(cluster))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(DESCRIPTORS, hard)), hard))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for node, start in item.stash.get(NODE_LOGS, []):
            report.sections.append((f"log of the node in {node.data_dir}", node.log()[start:]))
    return report


def show_log_on_failure(request, node, start=0):
    request.node.stash.setdefault(NODE_LOGS, []).append((node, start))


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory):
    # Several I/O threads on any machine, so that they compete for slots.
    with Node(tmp_path_factory.mktemp("node"), "--io-threads", 2) as node:
        yield node


@pytest.fixture
def installation(request):
    return request.getfixturevalue("cluster" if request.config.getoption("cluster") else "node")


@pytest.fixture
def node(request):
    backend = "backend" in request.fixturenames and request.getfixturevalue("backend")
    name = "shared_postgresql_node" if backend == "postgresql" else "shared_node"
    shared_node = request.getfixturevalue(name)
    start = len(shared_node.log())
    show_log_on_failure(request, shared_node, start)
    yield shared_node
    if not shared_node.running:
        # Blame this test, and give the remaining ones a node.
        try:
            shared_node.stop()
        finally:
            shared_node.start()
    binary.assert_no_sanitizer_report(shared_node.log()[start:])


@pytest.fixture
def new_space(installation):
    with ExitStack() as cleanup:

        def make():
            space = Space(installation)
            cleanup.callback(space.clear)
            cleanup.callback(space.hang_up)
            return space

        yield make


@pytest.fixture(scope="session")
def warm_functions():
    """Holds the `hello` that this process's `warm` tests share, once there is one."""
    functions = []
    yield functions
    for function in functions:
        function.space.clear()


@pytest.fixture
def warm_hello(request, installation, warm_functions):
    """Spares a `warm` test the start of a pod. A process starts too quickly to bother."""
    if not (request.config.getoption("cluster") and request.node.get_closest_marker("warm")):
        yield None
        return
    if not warm_functions:
        warm_functions.append(Space(installation).deploy())
    [function] = warm_functions
    yield function
    function.space.hang_up()
    for name in set(function.space.triggers.names()) - {function.name}:
        function.space.triggers.delete(name)


@pytest.fixture
def space(new_space, warm_hello):
    return warm_hello.space if warm_hello else new_space()


@pytest.fixture
def hello(space, warm_hello):
    """A puppet function with default settings."""
    return warm_hello or space.deploy()


@pytest.fixture
def new_node(request, tmp_path_factory):
    """Makes a node that is not started yet, and that must be stoppable when the test ends."""
    assert request.node.get_closest_marker("local"), "only a local test may have its own node"
    with ExitStack() as cleanup:

        def make(*flags, env=None, data_dir=None):
            # Not below `tmp_path`, whose long name would leave little room for socket paths.
            node = Node(data_dir or tmp_path_factory.mktemp("node"), *flags, env=env)
            show_log_on_failure(request, node)
            # pytest keeps the folders of its last runs, and hundreds of reserves would add up.
            cleanup.callback(shutil.rmtree, node.data_dir / "reserve", ignore_errors=True)
            cleanup.callback(node.stop)
            return node

        yield make


@pytest.fixture
def own_space(new_node):
    """Starts a node with the given flags and variables, and returns a space in it."""
    with ExitStack() as cleanup:

        def make(*flags, **variables):
            space = Space(new_node(*flags, env=variables).start())
            cleanup.callback(space.hang_up)
            return space

        yield make


@pytest.fixture
def witness(request):
    # Set up after the nodes, to be closed before them: a node that stops waits for held calls.
    if "new_node" in request.fixturenames:
        request.getfixturevalue("new_node")
        host = Node.witness_host
    else:
        host = request.getfixturevalue("installation").witness_host
    witness = Witness(host)
    yield witness
    witness.close()


@pytest.fixture
def needs_sandbox(installation):
    if not installation.isolates_workers:
        pytest.skip("this kernel does not allow the sandbox")


@pytest.fixture
def repo(space, tmp_path, monkeypatch):
    repository = Repository(space, tmp_path / "repo")
    monkeypatch.chdir(repository.root)
    return repository
