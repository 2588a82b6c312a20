"""A load that fails names the file, the line and the cause, in every handler format."""

import pytest

from nodejs_apps import load_error
from runtime_process import extended_but

PYTHON_HANDLERS = ["", "wsgi", "asgi", "lambda", "flask-request"]


@pytest.mark.parametrize("handler", extended_but(PYTHON_HANDLERS, ""))
def test_python_blames_the_line_of_an_import_that_fails(python, handler):
    code = {"shop.py": "import orders", "orders.py": "\nimport dairy"}
    fields = {"handler": handler} if handler else {}
    answer = python.try_load(code, "shop:main" if handler else "shop.main", **fields)
    assert answer.text.startswith(
        f"{python.code_path}/orders.py:2: ModuleNotFoundError: No module named 'dairy'"
    )


@pytest.mark.parametrize("handler", extended_but(PYTHON_HANDLERS, "wsgi"))
def test_python_blames_the_line_of_a_single_file(python, handler):
    fields = {"handler": handler} if handler else {}
    answer = python.try_load("\n1 +* 2", fileName="orders.py", **fields)
    assert answer.text == "orders.py:2: SyntaxError: invalid syntax"


@pytest.mark.parametrize("handler", extended_but(["", "node-http", "fetch", "lambda"], ""))
def test_nodejs_blames_the_line_of_a_single_file(nodejs, handler):
    error = load_error(nodejs, "export {};\nlet let;", handler, fileName="orders.js")
    assert error.startswith("orders.js:2: SyntaxError: ")


@pytest.mark.parametrize(
    ("handler", "code", "beginning"),
    [
        ("", {"index.js": "\nrequire('dairy');"}, "/index.js:2: Error: Cannot find module 'dairy'"),
        (
            "fetch",
            {"index.mjs": "import './a.mjs';", "a.mjs": "// 'dairy'\nimport 'dairy';"},
            "/a.mjs:2: Error: Cannot find package 'dairy'",
        ),
        pytest.param(
            "lambda",
            {"index.mjs": "\nimport './absent.mjs';"},
            "/index.mjs:2: Error: Cannot find module",
            marks=pytest.mark.extended,
        ),
        (
            "node-http",
            {"index.ts": "type A = 1;\n\nimport 'dairy';"},
            "/index.ts:3: Error: Cannot find module 'dairy'",
        ),
    ],
)
def test_nodejs_blames_the_line_of_an_import_that_fails(nodejs, handler, code, beginning):
    assert load_error(nodejs, code, handler).startswith(beginning)


def test_a_shell_script_has_its_users_name(binary):
    answer = binary.try_load("#!/bin/bash\n)", fileName="orders.sh")
    assert answer.text == "orders.sh:2: syntax error near unexpected token `)'"
