"""After restarts, the node's first process still stands for the whole node."""

import os
import signal
from pathlib import Path

import pytest

from harness.host import Process, descendants, wait_for_end
from harness.restarts import restart, run_folders
from harness.servers import reserved_port
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("on a cluster, Kubernetes replaces the pods")


class Generations:
    """A node that was restarted twice, with an open call in each of its three processes."""

    def __init__(self, space, gate):
        self.node, self.gate = space.installation, gate
        self.hello = space.deploy(requestsPerPod=2)
        self.calls = [self._hold()]
        for _ in range(2):
            self.serving = restart(self.node)
            self.calls.append(self._hold())
        self.processes = descendants(self.node.pid)

    def _hold(self):
        number = len(self.gate.visits) + 1
        call = self.hello.begin(visit=self.gate)
        self.gate.visit(number)
        return call

    def assert_calls_finish(self):
        eventually(self.node.has_stopped_accepting, "the node to turn newcomers away")
        self.gate.open()
        assert [call.read_response().status for call in self.calls] == [200] * 3
        self.hello.space.hang_up()

    def assert_all_gone(self):
        wait_for_end(self.processes)
        assert run_folders(self.node) == []
        assert not (self.node.data_dir / "node.json").exists()


@pytest.fixture
def three(own_space, witness):
    return Generations(own_space(), witness.gate())


@pytest.mark.sanitize
def test_sigterm_lets_the_calls_of_every_process_finish_and_leaves_nothing(three):
    three.node.terminate()

    three.assert_calls_finish()
    three.node.wait()
    three.assert_all_gone()


@pytest.mark.extended
def test_one_signal_to_each_process_does_not_count_as_two(three):
    os.kill(three.serving.pid, signal.SIGTERM)
    three.node.terminate()

    three.assert_calls_finish()
    three.node.wait()


@pytest.mark.extended
def test_nodes_drain_ends_every_process(three):
    three.node.cli("nodes", "drain")

    three.assert_calls_finish()
    three.node.wait()
    three.assert_all_gone()


def test_a_second_signal_cuts_the_calls_of_every_process(three):
    three.node.terminate()
    eventually(three.node.has_stopped_accepting, "the node to turn newcomers away")

    three.node.terminate()

    three.node.wait()
    three.assert_all_gone()


def test_sigkill_takes_every_process_along_and_the_next_start_tidies_up(three):
    three.node.kill()

    wait_for_end(three.processes)
    assert run_folders(three.node.start()) == ["run"]
    assert three.hello.call().status == 200


@pytest.mark.sanitize
def test_a_crash_of_the_serving_process_ends_the_first_with_status_1(three):
    three.serving.kill()

    with pytest.raises(AssertionError, match="the node exited with 1"):
        three.node.wait()
    assert f"process {three.serving.pid} was killed by signal 9" in three.node.log()
    wait_for_end(three.processes)
    three.node.start()
    assert three.hello.call().status == 200


def test_the_node_serves_on_if_its_first_process_hears_late_of_a_restart(own_space):
    space = own_space()
    node, second = space.installation, restart(space.installation)
    settles(lambda: "run" in run_folders(node), False)

    with Process.find(node.pid).paused():
        restart(node)
        wait_for_end([second])
    settles(Path(f"/proc/{second.pid}").exists, False)

    assert space.deploy().call().status == 200
    assert "a node is already running" in node.refusal()


def test_with_environment_replaces_the_variables_for_good(own_space):
    space = own_space(TROUPE_MAX_BODY_BYTES="1")
    node, hello = space.installation, space.deploy()

    restart(node, env={"TROUPE_MAX_BODY_BYTES": "2"})
    assert hello.call(b"12").status == 413

    with reserved_port() as port:
        settings = {"TROUPE_MAX_BODY_BYTES": "2", "TROUPE_MCP_LISTEN": f"127.0.0.1:{port}"}
        restart(node, "--with-environment", env=settings)
        restart(node)
        space.connect(f"http://127.0.0.1:{port}").close()
    assert [hello.call(body).status for body in (b"12", b"123")] == [200, 413]
    assert not (node.data_dir / "next-environment").exists()
