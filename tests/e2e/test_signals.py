"""No signal that can be caught ends a node without a drain."""

import os
import signal

import pytest

from harness.space import Space
from harness.waiting import eventually

pytestmark = [pytest.mark.local, pytest.mark.sanitize]


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR2"])
def test_a_signal_to_reload_is_logged_and_cuts_no_call(own_space, witness, name):
    space = own_space()
    node, function, gate = space.installation, space.deploy(), witness.gate()
    call = function.begin(visit=gate)
    gate.visit()

    os.kill(node.pid, signal.Signals[name])
    eventually(lambda: f"ignoring {name}" in node.log(), "the signal to be logged")
    gate.open()

    assert [call.read_response().status, function.call().status] == [200, 200]


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGQUIT"])
def test_on_a_terminal_a_signal_lets_calls_finish(new_node, witness, name):
    master, device = os.openpty()
    node = new_node()
    node.under = ["env", "--default-signal", "sh", "-c", f'exec "$@" 2>{os.ttyname(device)}', "-"]
    space, gate = Space(node.start()), witness.gate()
    call = space.deploy().begin(visit=gate)
    gate.visit()

    os.kill(node.pid, signal.Signals[name])
    eventually(node.has_stopped_accepting, "the node to turn newcomers away")
    # The terminal is gone, as after the hang-up that the signal tells of.
    os.close(master)
    os.close(device)
    gate.open()

    assert call.read_response().status == 200
    node.wait()
    space.hang_up()
