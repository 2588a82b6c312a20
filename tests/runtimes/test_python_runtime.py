"""Fission's Python programming model."""

import http.client
import http.server
import json
import threading

import pytest

from runtime_process import wait_until, write_code


def returning(expression):
    return f"import flask\nfrom flask import request\ndef main():\n    return {expression}\n"


@pytest.mark.parametrize(
    ("expression", "status", "content_type", "body"),
    [
        ("'héllo'", 200, "text/html", "héllo"),
        ("b'bytes'", 200, "text/html", "bytes"),
        ("{'a': 1}", 200, "application/json", '{"a":1}\n'),
        ("[1]", 200, "application/json", "[1]\n"),
        ("'made', 201", 201, "text/html", "made"),
        ("'a,b', {'Content-Type': 'text/csv'}", 200, "text/csv", "a,b"),
        ("'no', 404, [('Content-Type', 'text/plain')]", 404, "text/plain", "no"),
        ("flask.Response('tea', 418, mimetype='text/x-tea')", 418, "text/x-tea", "tea"),
        ("(piece for piece in 'abc')", 200, "text/html", "abc"),
        ("'dropped', 204", 204, "text/html", ""),
        ("'copied', {'Transfer-Encoding': 'chunked'}", 200, "text/html", "copied"),
    ],
)
def test_return_forms(python, expression, status, content_type, body):
    answer = python.load(returning(expression)).call()
    assert (answer.status, answer.headers.get_content_type(), answer.text) == (
        status,
        content_type,
        body,
    )


@pytest.mark.parametrize(
    ("expression", "status"),
    [("None", 500), ("exit(1)", 500), ("(1 / 0 for _ in 'a')", 500), ("flask.abort(403)", 403)],
)
def test_failures_leave_the_connection_usable(python, expression, status):
    connection = python.load(returning(expression)).connect()
    assert [connection.call().status for _ in range(2)] == [status, status]


def test_an_exception_answers_plain_text_and_logs_its_traceback(python):
    answer = python.load(returning("1 / 0")).call()
    assert (answer.status, answer.text) == (500, "Internal server error")
    assert answer.headers.get_content_type() == "text/plain"
    assert "line 4, in main" in python.log
    assert "ZeroDivisionError" in python.log


@pytest.mark.parametrize(
    "code",
    [
        returning("flask.abort(500, 'my words')"),
        returning("1 / 0")
        + "from werkzeug.exceptions import HTTPException\n"
        + "flask.current_app.register_error_handler(HTTPException, lambda _: ('my words', 500))",
    ],
)
def test_a_functions_own_error_page_is_kept(python, code):
    assert "my words" in python.load(code).call().text


def test_a_coroutine_is_awaited(python):
    python.load("""
import asyncio, flask
async def main():
    await asyncio.sleep(0)
    return flask.request.path
""")
    assert [python.call(path=path).text for path in ("/a", "/b")] == ["/a", "/b"]


@pytest.mark.parametrize(
    "code",
    [
        "def main(text='ok', *rest, **options): return text",
        "import functools\ndef f(text): return text\nmain = functools.wraps(f)(lambda: f('ok'))",
    ],
)
def test_parameters_that_need_no_argument_are_allowed(python, code):
    assert python.load(code).call().text == "ok"


def test_the_request_is_flasks(python):
    python.load(returning("[request.method, request.path, request.args, request.form]"))
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = python.call("PATCH", "/caf%C3%A9?q=1", "field=2", headers)
    assert answer.json == ["PATCH", "/café", {"q": "1"}, {"field": "2"}]


def test_a_path_variable_may_hold_an_underscore_and_cannot_be_forged_with_one(python):
    python.load(returning("request.headers['X-Fission-Params-User_id']"))
    headers = {"X-Fission-Params-User_id": "7", "X_Fission_Params_User_id": "forged"}
    assert python.call(headers=headers).text == "7"


FOLDER = {
    "main.py": "def main(): return 'main.main'\ndef other(): return 'main.other'",
    "package/__init__.py": "",
    "package/module.py": "from . import names\ndef run(): return names.NAME",
    "package/names.py": "NAME = 'package.module.run'",
    "server.py": "def run(): return 'server.run'",
}


@pytest.mark.parametrize(
    ("entry_point", "expected"),
    [
        ("", "main.main"),
        ("other", "main.other"),
        ("package.module.run", "package.module.run"),
        ("server.run", "server.run"),
    ],
)
def test_entry_points_in_a_folder(python, entry_point, expected):
    assert python.load(FOLDER, entry_point).call().text == expected
    assert not list(python.volume.rglob("__pycache__"))


@pytest.mark.parametrize("entry_point", ["other", "ignored.other"])
def test_only_the_function_counts_for_a_single_file(python, entry_point):
    assert python.load("def other(): return __name__", entry_point).call().text == "mod"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("main = 1", ": default entry point 'main.main': no function named 'main'"),
        ("def main(context): pass", ": main(context) is called without arguments. Remove"),
        (
            "\nimport absent",
            ":2: ModuleNotFoundError: No module named 'absent'. If it is a library",
        ),
        ("import json\njson.loads('')", ":2: JSONDecodeError"),
        ("raise SystemExit(3)", ":1: SystemExit: 3"),
        ({"main.py": "import part", "part.py": "\n\nif"}, "/part.py:3: SyntaxError"),
        ({"main.py": "import mai"}, "/main.py:1: ModuleNotFoundError: No module named 'mai'"),
    ],
)
def test_load_errors(python, code, message):
    answer = python.try_load(code)
    assert answer.status == 500
    assert answer.text.startswith(f"{python.code_path}{message}")


def test_calls_that_do_not_overlap_run_on_the_thread_that_loaded(python):
    python.load("""
import asyncio, signal, sqlite3
database = sqlite3.connect(":memory:")
def main():
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    row = database.execute("select 'ok'").fetchone()
    return asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, row[0]))
""")
    assert [python.call().text for _ in range(3)] == ["ok"] * 3


def test_threads_ask_for_the_gil_less_often_while_there_are_many_connections(python):
    python.load("""
import sys
sys.setswitchinterval(0.002)
def main(): return f"{sys.getswitchinterval():.3f}"
""")
    first, *others = [python.connect() for _ in range(300)]
    for connection in others:
        connection.call()
    assert first.call().text == "0.050"

    for connection in others:
        connection.close()
    wait_until(lambda: first.call().text == "0.002")


def test_a_function_may_apply_gevents_patches(python):
    python.load("from gevent import monkey\nmonkey.patch_all()\ndef main(): return 'ok'")
    assert [python.call().text for _ in range(3)] == ["ok"] * 3


def test_fissions_packages_are_importable_and_not_imported(python):
    python.load("""
import importlib, sys
NAMES = "requests urllib3 httplib2 redis.asyncio hiredis dateutil.parser six sentry_sdk chardet"
def main():
    early = [name for name in NAMES.split() if name in sys.modules]
    for name in NAMES.split():
        importlib.import_module(name)
    return early
""")
    assert python.call().json == []


def test_loggers_and_unfinished_lines_reach_the_log_once(python):
    python.load("""
import logging
from flask import current_app
current_app.logger.info("at import")
def main():
    logging.info("from root")
    current_app.logger.debug("from app")
    print("no newline", end="")
    return ""
""").call()
    for text in ("at import", "from root", "from app", "no newline"):
        assert python.log.count(text) == 1, text


def test_failures_go_to_sentry_when_it_is_configured(start):
    reports = []

    class Sentry(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            reports.append(self.path)
            self.send_error(429)

    with http.server.HTTPServer(("127.0.0.1", 0), Sentry) as sentry:
        threading.Thread(target=sentry.handle_request, daemon=True).start()
        python = start("python", SENTRY_DSN=f"http://key@127.0.0.1:{sentry.server_port}/1")
        assert python.load(returning("1 / 0")).call().status == 500
        wait_until(lambda: reports == ["/api/1/envelope/"])


def test_repeated_headers_are_joined_and_values_arrive_whole(python):
    fields = "{name: value for name, value in request.environ.items() if name[:5] == 'HTTP_'}"
    connection = python.load(returning(fields)).connect()
    connection.putrequest("GET", "/", skip_accept_encoding=True)
    for field in ("X-A:1", "x-a:2", "Cookie:a=1", "Cookie:b=2", "Content-Type:a/b", "X-Word:voilà"):
        connection.putheader(*field.encode().split(b":"))
    connection.endheaders()
    assert connection.answer().json == {
        "HTTP_HOST": "localhost",
        "HTTP_X_A": "1,2",
        "HTTP_COOKIE": "a=1; b=2",
        # Its last byte is a space in Latin-1.
        "HTTP_X_WORD": "voilà".encode().decode("latin-1"),
    }


def test_a_folded_header_is_refused(python):
    assert python.load(returning("'ok'")).call(headers={"X-A": "1\r\n X-B: 2"}).status == 400


FORKS_AND_BREAKS_OFF = """
import flask, os
reader, writer = os.pipe()
if os.fork() == 0:
    os.close(writer)
    os.read(reader, 1)  # Until the runtime has ended.
    os._exit(0)
def main():
    return flask.Response(str(1 / number) for number in (1, 0))
"""


def test_a_stream_breaks_off_though_a_child_has_a_copy_of_its_connection(python):
    write_code(python.code_path, FORKS_AND_BREAKS_OFF)
    connection = python.connect()
    load = json.dumps({"filepath": str(python.code_path)})
    assert connection.call("POST", "/v2/specialize", load).status == 200
    with pytest.raises(http.client.IncompleteRead):
        connection.call()
