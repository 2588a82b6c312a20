"""What every runtime owes the node: loading, listening, logging and leaving."""

import ctypes
import os
import shutil
import signal
import socket

import pytest

from runtime_process import INSTALLED, reserved_port, wait_until, write_code

HELLO = {
    "python": "def main():\n    return 'hello'\n",
    "nodejs": "module.exports = () => ({ status: 200, body: 'hello' });\n",
    "binary": "if true; then\n  printf hello\nfi\n",
}
BROKEN_ON_LINE_2 = {
    "python": "x = 1\ndef main(:\n    pass\n",
    "nodejs": "const x = 1;\nmodule.exports = ( => 1;\n",
    "binary": "x=1\nif then\n",
}
LOGS_AND_HANGS = {
    "python": "import time\ndef main():\n    print('begun')\n    time.sleep(600)\n",
    "nodejs": "module.exports = (context, callback) => console.log('begun');",
    "binary": "echo begun >&2\nwhile kill -0 $PPID; do sleep 0.05; done",
}
LISTS_A_CHILDS_FILES = {
    "python": "import os\ndef main():\n    os.system('ls -l /proc/self/fd/ >files')\n"
    "    return open('files').read()",
    "nodejs": "module.exports = () =>"
    " ({ status: 200, body: require('child_process').execSync('ls -l /proc/self/fd/ | grep -v"
    ' " [012] ->"\') });',
    "binary": "ls -l /proc/self/fd/",
}


def test_a_generic_runtime_is_healthy_and_refuses_calls(runtime):
    assert runtime.call(path="/healthz").status == 200
    assert runtime.call().status == 500
    assert runtime.log == ""


def test_version_1_loads_the_file_named_user(runtime):
    write_code(runtime.volume / "user", HELLO[runtime.name])
    assert runtime.call("POST", "/specialize").status == runtime.loaded_status
    assert runtime.call().text == "hello"


def test_a_second_load_is_refused(runtime):
    runtime.load(HELLO[runtime.name])
    assert runtime.try_load(HELLO[runtime.name]).status == 400
    assert runtime.call("POST", "/specialize").status == 400
    assert runtime.call().text == "hello"


def test_a_malformed_load_request_leaves_the_runtime_generic(runtime):
    headers = {"Content-Type": "application/json"}
    for body in ("{", "[]", "{}", '{"filepath": 1}', '{"filepath": "/x", "functionName": 1}'):
        assert runtime.call("POST", "/v2/specialize", body, headers).status == 400, body
    assert runtime.load(HELLO[runtime.name]).call().text == "hello"


def test_missing_code_is_named(runtime):
    answer = runtime.call("POST", "/specialize")
    assert answer.status == 500
    assert answer.text.startswith(f"{runtime.volume}/user: ")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_syntax_error_gives_file_and_line(runtime, newline):
    answer = runtime.try_load(BROKEN_ON_LINE_2[runtime.name].replace("\n", newline))
    assert answer.status == 500
    assert answer.headers.get_content_type() == "text/plain"
    assert answer.text.startswith(f"{runtime.code_path}:2: ")
    assert "syntax" in answer.text.lower()
    assert answer.text in runtime.log


@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n"])
def test_a_byte_order_mark_and_crlf_do_no_harm(runtime, first_line):
    code = "\ufeff" + (first_line + HELLO[runtime.name]).replace("\n", "\r\n")
    assert runtime.load(code).call().text == "hello"


def test_output_is_logged_during_a_call_and_sigterm_does_not_wait_for_it(runtime):
    runtime.load(LOGS_AND_HANGS[runtime.name]).connect().request("GET", "/")
    wait_until(lambda: "begun\n" in runtime.log)
    runtime.process.terminate()
    assert runtime.process.wait(timeout=30) == 0


@pytest.mark.parametrize("name", ["python", "binary"])
def test_a_sigterm_that_does_not_wake_the_main_thread_still_ends_the_runtime(start, name):
    runtime = start(name).load(HELLO[name])
    pid = runtime.process.pid
    idle = runtime.connect()
    idle.request("GET", "/")
    idle.getresponse().read()

    for thread in {int(one) for one in os.listdir(f"/proc/{pid}/task")} - {pid}:
        ctypes.CDLL(None).tgkill(pid, thread, signal.SIGTERM)

    assert runtime.process.wait(timeout=30) == 0


def test_children_inherit_no_socket(runtime):
    listing = runtime.load(LISTS_A_CHILDS_FILES[runtime.name]).call().text
    assert " -> /proc/" in listing
    assert "socket:" not in listing


@pytest.mark.parametrize("name", HELLO)
def test_without_a_socket_it_listens_on_runtime_port(start, name):
    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with reserved_port() as port:
        runtime = start(name, RUNTIME_PORT=str(port))
        wait_until(is_listening)

    assert runtime.load(HELLO[name]).call().text == "hello"


@pytest.mark.parametrize("name", HELLO)
def test_an_installed_runtime_can_be_moved(start, name, tmp_path):
    shutil.copytree(INSTALLED / name, tmp_path / name, symlinks=True)
    assert start(name, tmp_path).load(HELLO[name]).call().text == "hello"
