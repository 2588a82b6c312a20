"""Fission's builder protocol, as the images' /builder speaks it."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack, closing

import pytest

from builder_process import example
from runtime_process import (
    INSTALLED,
    PATIENCE_SECONDS,
    Connection,
    reserved_port,
    wait_until,
    write_code,
)


class Server:
    def __init__(self, folder, variables, cleanup):
        self.packages = folder / "packages"
        self.packages.mkdir()
        self._cleanup = cleanup
        self._output = folder / "output"
        self._address = "127.0.0.1", cleanup.enter_context(reserved_port())
        (folder / "builder").symlink_to(INSTALLED / "python-builder/bin/serve-builds")
        listen = f"127.0.0.1:{self._address[1]}"
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [folder / "builder", self.packages],
                env={"PATH": "/usr/bin:/bin", "HOME": folder, "BUILDER_LISTEN": listen} | variables,
                stdout=output,
                stderr=output,
            )
        cleanup.callback(self.process.wait)
        cleanup.callback(self.process.terminate)
        wait_until(self._is_listening)

    def _is_listening(self):
        with socket.socket() as client:
            return client.connect_ex(self._address) == 0

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    def connect(self):
        return self._cleanup.enter_context(closing(Connection(socket.AF_INET, self._address)))

    def call(self, *arguments):
        return self.connect().call(*arguments)

    def begin(self, code, command):
        write_code(self.packages / "source", code)
        connection = self.connect()
        connection.request(
            "POST", "/", json.dumps({"srcPkgFilename": "source", "command": command})
        )
        return connection

    def build(self, code, command):
        return self.begin(code, command).answer()


@pytest.fixture
def server(tmp_path, index):
    with ExitStack() as cleanup:
        yield Server(tmp_path, index.variables, cleanup)


def test_a_build_names_its_result_and_prints_just_its_log(server):
    answer = server.build(example("python/plural"), "")
    assert answer.status == 200
    assert re.fullmatch(r"source-[a-z0-9]{6}", answer.json["artifactFilename"])
    assert (server.packages / answer.json["artifactFilename"] / "inflection.py").is_file()
    assert server.output.startswith("Installing requirements.txt\n")
    assert server.output == answer.json["buildLogs"]


def test_a_single_file_is_built_from_its_parent_folder(server):
    assert server.build("code", "pwd").json["buildLogs"] == f"{server.packages}\n"
    for command in ("build", "/build"):
        result = server.build("code", command).json["artifactFilename"]
        assert (server.packages / result).read_text() == "code"


def test_a_failure_gives_500_and_the_end_of_a_long_log(server):
    script = "seq 100000; printf 'bad \\xff' >&2; exit 7\r\n"
    answer = server.build({"go": script}, "./go")
    log = answer.json["buildLogs"]
    assert answer.status == 500
    assert "\n100000\nbad \ufffd" in log
    assert log.endswith("\nthe build command exited with status 7\n")
    assert len(log) < 65 * 1024
    assert server.output.startswith("1\n2\n")


def test_what_a_build_leaves_running_does_not_hold_the_answer(server):
    assert server.build({"go": "tail -f go >&2 &"}, "./go").status == 200


def test_output_is_live_and_sigterm_ends_the_server_and_the_build(server, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    server.begin({"go": f"printf begun; exec 3>{gate}; tail -f /dev/null"}, "./go")
    wait_until(lambda: server.output == "begun")
    assert server.call("GET", "/healthz").status == 200
    with gate.open() as held_by_the_build:
        server.process.terminate()
        assert server.process.wait(PATIENCE_SECONDS) == 0
        assert held_by_the_build.read() == ""


def test_clean_removes_only_the_source(server):
    result = server.build({"a/b": ""}, "build").json["artifactFilename"]
    assert [server.call("DELETE", "/clean?name=source").status for _ in range(2)] == [200, 200]
    for name in ("", ".", "..", "../output", "%00"):
        assert server.call("DELETE", f"/clean?name={name}").status == 400
    assert os.listdir(server.packages) == [result]


def test_refusals_have_the_usual_shape_and_print_nothing(server):
    def request(name="source", command=""):
        return json.dumps({"srcPkgFilename": name, "command": command})

    write_code(server.packages / "source", {"a": ""})
    malformed = ["", "{", "[]", "{}", request(1), request(command=1), request("../packages")]
    malformed += [request(command=f"echo a{character}b") for character in ";|&`$()<>\n"]
    for method, body, status in [
        *(("POST", body, 400) for body in malformed),
        ("GET", None, 405),
        ("PUT", request(), 405),
        ("POST", request("absent"), 500),
        ("POST", request(command="absent"), 500),
    ]:
        answer = server.call(method, "/", body)
        assert (answer.status, answer.json["artifactFilename"]) == (status, ""), body
        assert answer.json["buildLogs"]
    assert "Version" in server.call("GET", "/version").json
    assert server.output == ""
