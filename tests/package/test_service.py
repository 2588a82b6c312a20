"""The unit and the package's scripts, under a real systemd."""

import subprocess
from contextlib import contextmanager

import pytest

import bare_root
import examples
from harness.certificates import Authority
from harness.restarts import Clients
from harness.waiting import settles

URL = "http://127.0.0.1:8888"
# As docs/install.md has it. The token is read by root, in place of sudo.
OPERATOR = "export TROUPE_SERVER=http://127.0.0.1:8889 TROUPE_TOKEN={token}\n"
# The last step of an upgrade.
CONFIGURE = "/var/lib/dpkg/info/troupe.postinst configure 0.1.0 2>&1"
HELD = """
import socket

def main():
    with socket.create_server(("127.0.0.1", 7000)) as gate:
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
        root.path("/tmp/held.py").write_text(HELD)
        operate(root, "troupe fn create --name held --env python --code /tmp/held.py --url /held")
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


@contextmanager
def held_call(root):
    """A call that is open within the context, and must then finish."""
    with subprocess.Popen(root.curl(f"{URL}/held"), stdout=subprocess.PIPE, text=True) as call:
        # Port 7000, listening.
        settles(lambda: ":1B58 00000000:0000 0A" in root.run("cat /proc/net/tcp"), True)
        try:
            yield
        finally:
            root.run(": >/dev/tcp/127.0.0.1/7000")
        assert call.stdout.read() == "finished"


@contextmanager
def steady_calls(root):
    def call():
        assert examples.answers(root, URL, ["python"]) == {"python": examples.ANSWERS["python"]}

    with Clients(call) as clients:
        clients.await_round()
        yield
        clients.await_round()


@contextmanager
def settings(root, text):
    root.path("/etc/default/troupe").write_text(text)
    try:
        yield
    finally:
        root.run("rm /etc/default/troupe; systemctl stop troupe.socket troupe", "root")


def test_systemd_accepts_the_units(root):
    verify = "systemd-analyze verify --man=no troupe.service troupe.socket 2>&1"

    assert root.run(verify, "root") == ""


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
    with settings(root, "TROUPE_LISTEN=127.0.0.1:8080\n"):
        root.run("systemctl restart troupe", "root")

        assert examples.answers(root, "http://127.0.0.1:8080") == examples.ANSWERS
        root.run("! (: >/dev/tcp/127.0.0.1/8888)")


def test_a_stop_lets_a_call_finish_and_frees_the_port(root):
    with held_call(root):
        root.run("systemctl stop --no-block troupe", "root")
        settles(lambda: state(root), "deactivating")

    settles(lambda: (state(root), state(root, "Result")), ("inactive", "success"))
    root.run("! (: >/dev/tcp/127.0.0.1/8888)")


def test_a_reload_takes_up_new_settings_and_fails_no_call(root):
    with settings(root, "TROUPE_MAX_BODY_BYTES=5\n"):
        with held_call(root), steady_calls(root):
            root.run("systemctl reload troupe", "root")

        status = ("--output", "/dev/null", "--write-out", "%{http_code}")
        assert root.fetch("--data", "too long", *status, f"{URL}/python/a") == "413"


def test_a_reload_that_fails_leaves_the_node_serving(root):
    with settings(root, "TROUPE_LISTEN=127.0.0.1:8080\n"), steady_calls(root):
        root.run("! systemctl reload troupe", "root")

        assert state(root) == "active"
        settles(lambda: "cannot move --listen" in root.run("journalctl -u troupe", "root"), True)
        assert "does not serve yet" in root.run(CONFIGURE, "root")


def test_a_caller_waits_through_systemctl_restart(root):
    before = state(root, "InvocationID")
    command = root.curl("--verbose", "--data", "", f"{URL}/python/patient")

    with held_call(root):
        root.run("systemctl restart --no-block troupe", "root")
        settles(lambda: state(root), "deactivating")
        call = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert any(line.startswith("> POST") for line in call.stderr)

    assert call.communicate()[0] == "Hello, patient!\n"
    assert state(root, "InvocationID") != before


def test_the_socket_unit_opens_ports_80_and_443(root, tmp_path):
    authority = Authority(tmp_path)
    pair = authority.issue("node", "127.0.0.1")
    root.path("/etc/node.pem").write_text(pair.certificate.read_text() + pair.key.read_text())
    root.path("/etc/node.pem").chmod(0o644)
    listeners = "TROUPE_LISTEN=:443\nTROUPE_HTTP_LISTEN=:80\n"
    call = ("--cacert", str(authority.certificate), "--location", "--data", "")

    with settings(root, f"{listeners}TROUPE_TLS_CERT=/etc/node.pem\nTROUPE_TLS_KEY=/etc/node.pem"):
        # The first call starts the service.
        activate = "stop troupe; systemctl enable --now troupe.socket"
        for command in (activate, "reload troupe", "restart troupe"):
            root.run(f"systemctl {command}", "root")
            assert root.fetch(*call, "http://127.0.0.1/python/web") == "Hello, web!\n"


def test_a_killed_node_is_started_again(root):
    root.run(f"kill -KILL {state(root, 'MainPID')}", "root")

    settles(lambda: (state(root, "NRestarts"), state(root)), ("1", "active"))
    assert examples.answers(root, URL) == examples.ANSWERS


def test_an_upgrade_moves_to_the_new_binary_and_fails_no_call(root, install):
    def binaries():
        return set(root.run("readlink /proc/[0-9]*/exe || true", "root").splitlines())

    with held_call(root), steady_calls(root):
        install(root)

    assert {"/usr/lib/troupe/troupe", "/usr/lib/troupe/troupe (deleted)"} <= binaries()
    assert examples.answers(root, URL) == examples.ANSWERS


def test_configuring_the_package_leaves_a_stopped_node_stopped(root):
    root.run("systemctl stop troupe", "root")

    assert root.run(CONFIGURE, "root") == ""
    assert state(root) == "inactive"


def test_a_node_that_cannot_hand_over_is_restarted_by_an_upgrade(root):
    # Like the first release, it then has no listener with systemd.
    override = "/run/systemd/system/troupe.service.d"
    root.run(
        f"""
        mkdir {override}; printf '[Service]\\nFileDescriptorStoreMax=0' >{override}/old.conf
        systemctl stop troupe; systemctl daemon-reload; systemctl start troupe; rm -r {override}
        """,
        "root",
    )
    before = state(root, "InvocationID")

    root.run(CONFIGURE, "root")

    assert state(root, "InvocationID") != before
    assert state(root, "NFileDescriptorStore") == "3"  # Routes, the admin API and functions.


def test_a_purge_stops_the_node_and_keeps_its_data(root, install):
    root.run("dpkg --purge troupe", "root")

    assert state(root) == "inactive"
    assert root.run("find /usr /etc -name '*troupe*'", "root") == ""
    install(root)
    root.run("systemctl start troupe", "root")
    assert examples.answers(root, URL) == examples.ANSWERS
