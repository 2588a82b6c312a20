"""Fission's binary programming model, and the programs it can run."""

from pathlib import Path

import pytest


def test_the_request_is_in_the_environment(start):
    binary = start("binary", OWN="variable").load("env")
    headers = {"X-Fission-Params-Name": "café".encode(), "Proxy": "forged"}
    lines = binary.call("PUT", "/a%20b?c=d", iter([b"12", b"3"]), headers).text.splitlines()
    variables = dict(line.split("=", 1) for line in lines)
    expected = {
        "REQUEST_METHOD": "PUT",
        "REQUEST_URI": "/a%20b?c=d",
        "CONTENT_LENGTH": "3",
        "HTTP_X-FISSION-PARAMS-NAME": "café",
        "HTTP_X_FISSION_PARAMS_NAME": "café",
        "OWN": "variable",
        "HTTP_PROXY": None,
        "TROUPE_LISTEN_FD": None,
    }
    assert {name: variables.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "code",
    [
        "#!/bin/sh\n[[ a == a ]] && echo -e 'ok\\c'",
        "#!/usr/bin/env -S bash -e\nprintf ok",
        "#!/bin/ash -e\nprintf ok",
        "#!/bin/bash\nshopt -s extglob\ncase a in @(a|b)) printf ok ;; esac",
        "#!/usr/bin/env python3\nprint('ok', end='')",
        "\ufeff#!/elsewhere/python3 -I\r\nprint('ok', end='')\r\n",
        "#!/bin/sh\r# it's old\rif true; then\r  printf 'ok'\rfi\r",
        "printf o\rprintf k\n",
        "printf 'o\rk' | tr -d '\\r'",
        "printf o; printf k >/dev/stdout",
        "printf ok; exit\n)\r\n\0 a payload",
        "printf ok\nexit 0\na payload (of text",
        "if false; then\nexit 1\nfi\nexec printf ok\n(another language",
    ],
)
def test_scripts(binary, code):
    assert binary.load(code).call().text == "ok"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("cat <<'END'\na,b\r\nEND\n", "a,b\r\n"),
        ("echo a\r\ncat <<-END\n\tb\r\n\tEND", "a\nb\r\n"),
        ("cat <<END\r\na,b\r\nEND\r\n", "a,b\n"),
        ("cat <<END\na\r\nEND\r\ncat <<END\nb\nEND\n", "a\nb\n"),
    ],
)
def test_a_here_document_keeps_line_ends_that_differ_from_the_scripts(binary, code, text):
    assert binary.load(code).call().text == text


def test_an_executable_runs_without_its_execute_bit_and_leaves_no_copy(binary):
    binary.load(Path("/bin/cat").read_bytes())
    assert binary.call("POST", body="ok").text == "ok"
    binary.process.terminate()
    binary.process.wait()
    assert list(binary.tmp.iterdir()) == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_script_finds_the_rest_of_its_folder(binary, newline):
    files = {
        "bin/run": 'source greet.sh\ngreet\ncat "$(dirname "$0")/../data"\n',
        "greet.sh": "greet() {\n  printf 'hello '\n}\n",
        "data": "data\n",
    }
    binary.load({name: text.replace("\n", newline) for name, text in files.items()}, "bin/run")
    assert binary.call().text == f"hello data{newline}"


@pytest.mark.parametrize(
    "helper", [b"#!/bin/sh\ncat\n", Path("/bin/cat").read_bytes()], ids=["script", "executable"]
)
def test_a_helper_runs_from_a_zip_without_execute_bits(binary, helper):
    binary.load({"run": "printf ok | helper\n", "helper": helper}, "run")
    assert binary.call().text == "ok"


def test_env_finds_an_interpreter_that_comes_with_the_code(binary):
    binary.load({"run": "#!/usr/bin/env own\n", "own": "#!/bin/sh\nprintf ok\n"}, "run")
    assert binary.call().text == "ok"


def test_a_repaired_copy_keeps_links_and_empty_folders(binary):
    (binary.code_path / "empty").mkdir(parents=True)
    (binary.code_path / "current").symlink_to("v2")
    (binary.code_path / "run").symlink_to("current/main")
    script = 'cd "$(dirname "$(readlink -f "$0")")"\r\ncat data ../current/data\r\nls -d ../e*\r\n'

    binary.load({"v2/main": script, "v2/data": "data "}, "run")

    assert binary.call().text == "data data ../empty\n"


@pytest.mark.parametrize(
    ("code", "entry_point", "message"),
    [
        ({"run": ""}, "", ": an archive needs an entry point"),
        ({"run": ""}, "absent", ": entry point 'absent': no such file"),
        ("#!/bin/absent", "", ": its interpreter /bin/absent is not installed"),
        ("#!/usr/bin/env absent", "", ": its interpreter absent is not installed"),
        ("#!/usr/bin/env bash -e", "", ": env takes 'bash -e' for one name. Write env -S bash -e"),
        ("exec 2>&1\nif true; then\nexit\nfi\n)\nexit", "", ":5: syntax error"),
    ],
)
def test_load_errors(binary, code, entry_point, message):
    answer = binary.try_load(code, entry_point)
    assert answer.status == 500
    assert answer.text.startswith(f"{binary.code_path}{message}")


@pytest.mark.parametrize(
    ("code", "text"), [("exit 3", "exit status 3"), ("kill -9 $$", "signal 9")]
)
def test_a_failure_withholds_the_output(binary, code, text):
    answer = binary.load(f"echo partial; {code}").call()
    assert (answer.status, answer.text) == (500, text)


def test_an_unreadable_helper_is_only_logged(binary):
    binary.load({"run": "printf ok", "unused.sh": "true".encode("utf-16")}, "run")
    assert binary.call().text == "ok"
    assert "unused.sh: this file is UTF-16 text" in binary.log


def test_the_content_type_follows_the_output(binary):
    binary.load("cat")
    for body, content_type in [
        (b"words\n", "text/plain"),
        (b"\n<HTML>", "text/html"),
        (b"\x89PNG\r\n\x1a\n", "image/png"),
        (b"a\nb\0", "application/octet-stream"),
    ]:
        assert binary.call("POST", body=body).headers.get_content_type() == content_type
