"""The unit and the package's scripts, under a real systemd."""

import subprocess

import pytest

import bare_root
import examples
from harness.waiting import settles

URL = "http://127.0.0.1:8888"
# As docs/install.md has it. The token is read by root, in place of sudo.
OPERATOR = "export TROUPE_SERVER=http://127.0.0.1:8889 TROUPE_TOKEN={token}\n"
HELD = """
import socket

def main():
    with socket.create_server(("127.0.0.1", 7000)) as gate:
        print("waiting", flush=True)
        gate.accept()
    return "finished"
"""


@pytest.fixture(scope="module")
def machine(dependencies, install):
    with bare_root.started(dependencies, bare_root.SYSTEMD) as root:
        install(root)
        assert (state(root), state(root, "UnitFileState")) == ("inactive", "disabled")
        root.run("systemctl enable --now troupe || ! journalctl --unit troupe", "root")
        operate(root, examples.deployment())
        yield root


@pytest.fixture
def root(machine):
    # The tests together start it more often than systemd allows in ten seconds.
    machine.run("systemctl reset-failed troupe; systemctl start troupe", "root")
    yield machine
    print(machine.run("journalctl --unit troupe", "root"))


def state(root, name="ActiveState"):
    return root.run(f"systemctl show troupe --value --property {name}", "root").strip()


def operate(root, script):
    token = root.run("cat /var/lib/troupe/admin-token", "root").strip()
    return root.run(OPERATOR.format(token=token) + script)


def test_systemd_accepts_the_unit(root):
    assert root.run("systemd-analyze verify --man=no troupe.service 2>&1", "root") == ""


def test_each_runtime_serves_as_soon_as_the_start_returns(root):
    root.run("systemctl restart troupe", "root")

    assert examples.answers(root, URL) == examples.ANSWERS


def test_a_function_runs_as_troupe_in_the_sandbox(root):
    operate(
        root,
        """
        printf '#!/bin/sh\\nid -un; test -e /var/lib/troupe/admin-token || echo hidden' >look.sh
        troupe fn create --name look --env binary --code look.sh --url /look
        """,
    )

    assert root.fetch(f"{URL}/look") == "troupe\nhidden\n"
    assert root.run("stat --format '%U %a' /var/lib/troupe") == "troupe 700\n"


def test_settings_come_from_etc_default(root):
    root.path("/etc/default/troupe").write_text("TROUPE_LISTEN=127.0.0.1:8080\n")
    try:
        root.run("systemctl restart troupe", "root")
        assert examples.answers(root, "http://127.0.0.1:8080") == examples.ANSWERS
    finally:
        root.run("rm /etc/default/troupe; systemctl stop troupe", "root")


def test_a_stop_lets_a_call_finish(root):
    root.path("/tmp/held.py").write_text(HELD)
    operate(root, "troupe fn create --name held --env python --code /tmp/held.py --url /held")
    with subprocess.Popen(root.curl(f"{URL}/held"), stdout=subprocess.PIPE, text=True) as call:
        settles(lambda: "waiting" in operate(root, "troupe fn logs --name held"), True)

        root.run("systemctl stop --no-block troupe", "root")
        settles(lambda: state(root), "deactivating")
        root.run(": >/dev/tcp/127.0.0.1/7000")

        assert call.stdout.read() == "finished"
    settles(lambda: (state(root), state(root, "Result")), ("inactive", "success"))


def test_a_killed_node_is_started_again(root):
    root.run(f"kill -KILL {state(root, 'MainPID')}", "root")

    settles(lambda: (state(root, "NRestarts"), state(root)), ("1", "active"))
    assert examples.answers(root, URL) == examples.ANSWERS


def test_an_upgrade_restarts_the_node(root, install):
    before = state(root, "InvocationID")

    install(root)

    assert state(root, "InvocationID") != before
    assert examples.answers(root, URL) == examples.ANSWERS


def test_a_purge_stops_the_node_and_keeps_its_data(root, install):
    root.run("dpkg --purge troupe", "root")

    assert state(root) == "inactive"
    assert root.run("find /usr /etc -name '*troupe*'", "root") == ""
    install(root)
    root.run("systemctl start troupe", "root")
    assert examples.answers(root, URL) == examples.ANSWERS
