"""Python code finds its module, its folder and its process as it would outside Troupe."""

import subprocess

import pytest

from runtime_process import INSTALLED, wait_until, write_code


def test_coroutines_share_a_loop_that_runs_between_calls(python):
    python.load("""
import asyncio, flask, sqlite3
loop, database, barrier = asyncio.get_event_loop(), sqlite3.connect(":memory:"), asyncio.Barrier(2)
async def later():
    await asyncio.sleep(0.01)
    print("between calls")
async def main():
    assert asyncio.get_running_loop() is loop
    if flask.request.path == "/exit":
        exit(1)
    await barrier.wait()
    main.task = asyncio.create_task(later())
    return database.execute("select ?", [flask.request.path]).fetchone()[0]
""")
    connections = {path: python.connect() for path in ("/a", "/b")}
    for _ in range(2):
        for path, connection in connections.items():
            connection.request("GET", path)
        assert [connection.answer().text for connection in connections.values()] == ["/a", "/b"]
        assert python.call(path="/exit").status == 500
    wait_until(lambda: python.log.count("between calls") == 4)


def test_a_traceback_names_the_users_file_and_shows_its_line(python):
    python.load("def main():\n    return 1 / 0\n", fileName="../code/hello.py").call()
    assert 'File "hello.py", line 2, in main\n    return 1 / 0\n' in python.log


@pytest.mark.parametrize("name", ["a\nb.py", "..", "\ud800.py", "a" * 300])
def test_an_unfit_file_name_is_ignored(python, name):
    assert python.try_load("1 / 0", fileName=name).text.startswith(f"{python.code_path}:1: ")


POOLS = """
import concurrent.futures, logging, multiprocessing
def square(number): return number * number
def run(method):
    logging.warning("logging makes Python note this thread")
    context = multiprocessing.get_context(method)
    child = context.Process(target=square, args=[1])
    child.start()
    child.join()
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool, context.Pool(1) as other:
        return [child.exitcode, pool.submit(square, 2).result(), other.apply(square, [3])]
def results(): return [run(method) for method in ("fork", "spawn", "forkserver")]
"""


@pytest.mark.parametrize(
    "code",
    [
        POOLS + "def main(): return results()",
        pytest.param(
            {"app.py": POOLS + "import flask\napp = flask.Flask(__name__)\napp.get('/')(results)"},
            marks=pytest.mark.extended,
        ),
    ],
    ids=["single file", "app"],
)
def test_multiprocessing_works_in_every_start_method(python, code):
    assert python.load(code).call().json == [[0, 4, 9]] * 3


PACKAGE = {
    "src/shop/__init__.py": "WORD = 'source'",
    "src/shop/data.txt": "data",
    "shop/__init__.py": "WORD = 'installed'",
    "shop-1.2.dist-info/RECORD": "shop/__init__.py,,\n",
    "shop-1.2.dist-info/METADATA": "Name: shop\nVersion: 1.2\n",
    "src/settings.py": "WORD = 'src'",
    "settings.py": "WORD = 'top'",
    "more.pth": "more\n",
    "more/extra.py": "WORD = 'pth'",
    "model.pth": b"PK\3\4\xff\0",
    "report.py": """
import extra, settings, shop
from importlib import metadata, resources
data = resources.files(shop).joinpath("data.txt").read_text()
TEXT = " ".join([shop.WORD, settings.WORD, extra.WORD, metadata.version("shop"), data])
""",
    "bin/report": "#!/usr/bin/env python3\nimport report\nprint(report.TEXT)",
}
REPORT = "source top pth 1.2 data"
ASKS_CHILDREN = """
import report, subprocess, sys
def main(*_):
    commands = [sys.executable, "-c", "import flask, report; print(report.TEXT)"], ["report"]
    return [report.TEXT, *(subprocess.check_output(one, text=True).strip() for one in commands)]
"""
USERS_FILES = ("src/", "settings.py", "report.py")


@pytest.mark.parametrize("fields", [{}, {"handler": "lambda"}])
@pytest.mark.parametrize("apart", [False, True])
def test_a_function_and_its_children_see_the_whole_package(start, tmp_path, fields, apart):
    python = start("python", **{"TROUPE_DEPENDENCIES": str(tmp_path)} if apart else {})
    installed = tmp_path if apart else python.code_path
    for name, content in PACKAGE.items():
        write_code(
            (python.code_path if name.startswith(USERS_FILES) else installed) / name, content
        )
    (installed / "bin/report").chmod(0o700)
    assert python.load({"main.py": ASKS_CHILDREN}, **fields).call().json == [REPORT] * 3


def test_a_server_commands_python_sees_the_package_and_not_the_machines(tmp_path):
    write_code(tmp_path, PACKAGE)
    script = "import report, sys; print(report.TEXT, [p for p in sys.path if 'dist-pack' in p])"
    variables = {"PYTHONPATH": str(tmp_path), "PATH": str(INSTALLED / "python/bin")}
    output = subprocess.check_output(["python", "-c", script], cwd=tmp_path, env=variables)
    assert output.decode() == f"{REPORT} []\n"


def test_templates_beside_a_function_are_found(python):
    code = "import flask\ndef main(): return flask.render_template('a.html', n=1)"
    assert python.load({"main.py": code, "templates/a.html": "{{ n }}"}).call().text == "1"
