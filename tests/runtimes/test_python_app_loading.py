"""How the Python runtime finds an app, tells its format, and gives it its libraries."""

import pytest

from runtime_process import built, write_code

BODY = "app.add_url_rule('/', 'index', lambda: 'ok')\n"
FLASK = f"from flask import Flask\napp = Flask(__name__)\n{BODY}"
FACTORY = """
import flask
def create_app(text="ok"):
    app = flask.Flask(__name__)
    app.add_url_rule("/", "index", lambda: text)
    return app
"""
WSGI = "def main(environ, start_response):\n    start_response('200 OK', [])\n    return [b'ok']\n"
ASGI = """
async def main(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"ok"})
"""
LAMBDA = "def main(event, context): return 'ok'\n"
REQUEST = "def main(request): return 'ok'\n"
FISSION = "def main(): return 'ok'\n"
HIDDEN = "import importlib\nmain = importlib.import_module('part').app"


@pytest.mark.parametrize(
    ("code", "entry_point", "fields"),
    [
        (FLASK, "", {}),
        (ASGI, "", {}),
        (FLASK + "main = app\nimport uvicorn\nif __name__ == '__main__': app.run()", "main", {}),
        ({"app.py": FLASK}, "app.app", {}),
        ({"project-1.0/app.py": FLASK}, "", {}),
        ({"main.py": "from web import app", "web/__init__.py": FLASK}, "", {}),
        ({"web.py": FACTORY}, "web:create_app('o' 'k')", {}),
        ({"src/shop/app.py": FACTORY, "README": ""}, "", {"handler": "wsgi"}),
        ({"web/__init__.py": FLASK, "web/wsgi.py": "from . import app"}, "", {}),
        ({"project/main.py": "from part import app", "project/part.py": FLASK}, "", {}),
        ({"web.py": FLASK}, "web", {"handler": "wsgi"}),
        ({"main.py": HIDDEN, "part.py": FLASK}, "", {}),
        ({"main.py": FISSION + FLASK.replace("'ok'", "'app'")}, "", {}),
        ({"app.py": HIDDEN.replace("main =", "app ="), "part.py": FLASK}, "", {}),
        ({"main.py": "web = lambda: 'ok'", "web.py": FLASK.replace("'ok'", "'app'")}, "web", {}),
        ({"lambda_function.py": LAMBDA.replace("main", "run")}, "", {"handler": "lambda"}),
        (REQUEST.replace("main", "hello"), "", {"handler": "flask-request"}),
    ],
)
def test_the_entry_point_is_found(python, code, entry_point, fields):
    assert python.load(code, entry_point, **fields).call().text == "ok"


@pytest.mark.parametrize(
    ("code", "handler", "message"),
    [
        (LAMBDA, "", ": main is a Lambda handler. Use --handler lambda"),
        (LAMBDA.replace("main", "lambda_handler"), "", "Use --handler lambda"),
        (REQUEST, "", "Use --handler flask-request"),
        ("import functions_framework", "", "use --handler flask-request"),
        (FLASK, "asgi", ": app is a WSGI app. Use --handler wsgi"),
        (FLASK, "lambda", "'app' is a WSGI or ASGI app: leave --handler out"),
        (ASGI, "wsgi", "Use --handler asgi"),
        (LAMBDA, "flask-request", "Use --handler lambda"),
        (FISSION, "lambda", "For Fission's form, use --handler fission"),
        (FLASK + "app.run()", "", ":4: this starts a server at import"),
        ("\nif", "wsgi", ":2: SyntaxError"),
        (FLASK, "fetch", "It has fission, wsgi, asgi, flask-request, lambda"),
    ],
)
def test_code_in_the_wrong_format_names_the_right_one(python, code, handler, message):
    answer = python.try_load(code, fileName="hello.py", **{"handler": handler} if handler else {})
    assert (answer.status, answer.headers["X-Troupe-Handler"]) == (500, None)
    assert message in answer.text
    assert answer.text.startswith(str(python.code_path) if handler == "fetch" else "hello.py:")


@pytest.mark.parametrize(
    ("entry_point", "problem"),
    [
        ("absent:app", "no module named 'absent'"),
        ("app:absent", "nothing callable is named 'absent'"),
        ("app:make(print(1))", "a factory's arguments must be literals"),
    ],
)
def test_a_wrong_entry_point_is_quoted_with_one_that_works(python, entry_point, problem):
    text = python.try_load({"app.py": FLASK}, entry_point, handler="wsgi").text
    assert f"entry point '{entry_point}': {problem}. " in text
    assert text.endswith("such as 'app:app'")


def test_the_binary_runtime_has_no_formats(binary):
    assert binary.try_load("echo", handler="wsgi").text.endswith("'wsgi'. It has fission")


def other_version(name, module):
    return {
        f"{module}/__init__.py": "mark = 'own'",
        f"{name}-0.1.dist-info/RECORD": f"{module}/__init__.py,,\n",
    }


OWN = ["flask", "werkzeug", "jinja2", "click", "h11", "websockets", "uvicorn", "gevent", "greenlet"]
OWN_LIBRARIES = {file: text for name in OWN for file, text in other_version(name, name).items()}


@pytest.mark.parametrize("code", [WSGI, ASGI], ids=["wsgi", "asgi"])
@pytest.mark.parametrize("apart", [False, True])
def test_an_app_gets_the_versions_that_it_declares(start, tmp_path, code, apart):
    code += f"assert {{__import__(name).mark for name in {OWN}}} == {{'own'}}"
    if apart:
        write_code(tmp_path, OWN_LIBRARIES)
        python = start("python", TROUPE_DEPENDENCIES=str(tmp_path)).load({"main.py": code})
    else:
        python = start("python").load(OWN_LIBRARIES | {"main.py": code})
    assert python.call().text == "ok"


def test_an_app_that_shows_too_late_for_its_libraries_asks_for_the_flag(python):
    code = other_version("click", "click") | {"main.py": HIDDEN, "part.py": FLASK}
    assert "Use --handler wsgi, so that it gets its own libraries" in python.try_load(code).text


def test_fissions_form_keeps_the_runtimes_flask_beside_dependencies(start, tmp_path):
    write_code(tmp_path, other_version("flask", "flask") | other_version("idna", "idna"))
    python = start("python", TROUPE_DEPENDENCIES=str(tmp_path))
    python.load("import flask, idna\ndef main(): return flask.request.path + idna.mark")
    assert python.call().text == "/own"


def test_a_generic_runtime_has_imported_the_dependencies_frameworks(start, tmp_path):
    write_code(tmp_path, built("django", "asgiref", "sqlparse"))
    python = start("python", TROUPE_DEPENDENCIES=str(tmp_path))
    python.load("import sys\ndef main(): return sys.modules['django.db.models'].__file__")
    assert python.call().text.startswith(str(tmp_path))


def test_fissions_form_imports_nothing_for_apps(python):
    python.load("import sys\ndef main(): return list(sys.modules)")
    assert not [name for name in python.call().json if "apps" in name or "asyncio" in name]
