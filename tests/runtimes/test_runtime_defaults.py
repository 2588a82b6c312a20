"""By default a runtime logs no secrets, and says so when it leaves something out."""

import pytest

HELLO = {
    "python": "def main(): return 'mine'",
    "nodejs": "module.exports = () => ({ status: 200, body: 'mine' });",
    "binary": "printf mine",
}
SHOWS_API_KEY = {
    "python": "import flask\ndef main(): return flask.request.headers.get('Api-Key', '')",
    "binary": 'printf %s "$HTTP_API_KEY"',
}
LOGS = """
import logging
from flask import current_app
def main():
    logging.info("from root")
    logging.getLogger("urllib3.connectionpool").debug("GET /?key=secret")
    current_app.logger.debug("from app")
    return ""
"""


def installed(name, version, *files):
    record = "".join(f"{file},,\n" for file in files)
    return dict.fromkeys(files, "") | {f"{name}-{version}.dist-info/RECORD": record}


def test_libraries_log_no_debug_lines(python):
    python.load(LOGS).call()
    assert "from root" in python.log
    assert "from app" in python.log
    assert "secret" not in python.log


def test_a_function_may_ask_for_debug_lines(python):
    python.load(LOGS + "logging.basicConfig(level=logging.DEBUG)").call()
    assert "secret" in python.log


def test_healthz_reaches_a_loaded_function(runtime):
    assert runtime.load(HELLO[runtime.name]).call(path="/healthz").text == "mine"


@pytest.mark.parametrize("name", SHOWS_API_KEY)
def test_a_dropped_header_is_logged_once_without_its_value(start, name):
    runtime = start(name).load(SHOWS_API_KEY[name])
    for spelling in ("Api_Key", "Api_Key", "API_KEY"):
        assert runtime.call(headers={spelling: "secret", "X-Fission-Params-A_b": "1"}).text == ""
    assert runtime.call(headers={"Api-Key": "secret"}).text == "secret"
    assert runtime.log == (
        "the request header 'api_key' is dropped, as an underscore could pass for a dash."
        " Send it as 'api-key'\n"
    )


def test_dropped_headers_cannot_fill_the_log(python):
    python.load(HELLO["python"]).call(headers={f"{n}_{'a' * 1000}": "" for n in range(200)})
    lines = python.log.splitlines()
    assert len(lines) == 32
    assert max(map(len, lines)) < 400
    assert lines[-1].endswith("Further names are not logged")


def test_an_ignored_version_is_logged_once_at_the_load(python):
    python.load(
        installed("Flask", "2.0.1", "flask/__init__.py")
        | installed("Werkzeug", "2.0.3", "werkzeug/__init__.py")
        | installed("hiredis", "1.0", "hiredis/__init__.py", "hiredis/h.cpython-39-darwin.so")
        | installed("six", "1.0", "six.py")
        | {"main.py": HELLO["python"]}
    )
    log = python.log
    flask, hiredis, werkzeug = sorted(log.splitlines())
    assert "flask 2.0.1 is ignored and the runtime's 3." in flask
    assert "compiled for another Python" in hiredis
    assert "werkzeug 2.0.3 is ignored" in werkzeug
    assert (python.call().text, python.log) == ("mine", log)


def test_a_copy_of_the_runtimes_own_version_is_not_logged(start):
    asks = "from importlib.metadata import version\ndef main(): return version('flask')"
    version = start("python").load(asks).call().text
    code = installed("flask", version, "flask/__init__.py") | {"main.py": HELLO["python"]}
    assert start("python").load(code).log == ""
