"""The Python builder on a requirements.txt, and how the runtime treats what it installs."""

import codecs
import os

import pytest

from builder_process import example
from python_index import package, wheel

PLURAL = example("python/plural")
WINDOWS_LINES = "inflection==0.5.1\r\n# café\r\n"


def test_the_example_answers_with_its_dependency(builder, index, python):
    build = builder("python").build(PLURAL)
    assert build.load_into(python, "plural.main").call(path="/?word=ox").text == "oxen\n"
    assert set(index.downloads) == {"inflection-0.5.1-py2.py3-none-any.whl"}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(WINDOWS_LINES.encode("utf-8-sig"), id="Notepad"),
        pytest.param(codecs.BOM_UTF16_LE + WINDOWS_LINES.encode("utf-16-le"), id="PowerShell"),
        pytest.param(WINDOWS_LINES.encode("utf-16-be"), id="UTF-16 without a mark"),
        pytest.param(WINDOWS_LINES.encode("cp1252"), id="ANSI"),
    ],
)
def test_requirements_as_windows_saves_them(builder, content):
    files = builder("python").build({"requirements.txt": content}).files
    assert "inflection.py" in files
    assert [text for name, text in files.items() if "requirements" in name] == [content]


def test_an_editable_folder_is_installed_as_a_copy(builder):
    [(name, content)] = wheel("local", {"local.py": ""}).items()
    source = {
        "requirements.txt": "-e ./lib\n",
        f"lib/{name}": content,
        "lib/pyproject.toml": "[build-system]\nrequires = []\n"
        "build-backend = 'backend'\nbackend-path = ['.']\n",
        "lib/backend.py": "import shutil\ndef build_wheel(folder, *_):\n"
        f"    shutil.copy('{name}', folder)\n    return '{name}'\n",
    }
    assert "local.py" in builder("python").build(source).files


def test_a_zipped_folder_is_built_inside(builder, start):
    source = {f"app/{name}": content for name, content in PLURAL.items()}
    for entry_point in ("plural.main", "app.plural.main"):
        runtime = builder("python").build(source).load_into(start("python"), entry_point)
        assert runtime.call().text == "actors\n"


def test_a_package_that_does_not_exist_fails_the_build(builder):
    build = builder("python").build({"requirements.txt": "absent==1"})
    assert build.status == 1
    assert "No matching distribution found for absent==1" in build.log
    assert build.log.endswith("build: pip exited with status 1\n")


def test_a_users_own_script_finds_pip(builder):
    script = 'pip3 install -r requirements.txt -t "$SRC_PKG" && cp -r "$SRC_PKG" "$DEPLOY_PKG"'
    build = builder("python").build(PLURAL | {"build.sh": script}, "run-script ./build.sh")
    assert "inflection.py" in build.files


def test_equal_sources_give_equal_bytes(builder):
    source = PLURAL | wheel("local", {"local.py": "def f(x): return x in {'a', 'b', 'c'}"})
    source["requirements.txt"] += b"./local-0.1-py3-none-any.whl\n"
    first = builder("python").build(source | {"__pycache__/gone.cpython-39.pyc": "stale"}).files
    assert any(name.startswith("__pycache__/local.") for name in first)
    assert builder("python").build(source).files == first


@pytest.mark.parametrize(("is_edited", "expected"), [(False, "bytecode"), (True, "reworded")])
def test_bytecode_outlasts_a_files_time_but_not_an_edit(builder, python, is_edited, expected):
    code = "def main(): return 'original'"
    build = builder("python").build({"main.py": code, "template.py": "{% if"})
    [compiled] = build.result.glob("__pycache__/*")
    compiled.write_bytes(compiled.read_bytes().replace(b"original", b"bytecode"))
    if is_edited:
        (build.result / "main.py").write_text(code.replace("original", "reworded"))
    os.utime(build.result / "main.py", (0, 0))
    assert build.load_into(python).call().text == expected


def test_an_installed_package_wins_over_the_runtimes_copy(builder, python):
    files = {"requests/__init__.py": "from .part import OWN", "requests/part.py": "OWN = True"}
    source = wheel("requests", files)
    source["requirements.txt"] = f"./{next(iter(source))}"
    source["main.py"] = """
import importlib.metadata, requests
def main(): return [requests.OWN, importlib.metadata.version("requests")]
"""
    assert builder("python").build(source).load_into(python).call().json == [True, "0.1"]


def test_copies_that_are_not_safe_to_use_lose(python):
    broken = "raise SystemExit"
    python.load(
        package("Flask", {"flask/__init__.py": broken, "flask/testing.py": broken})
        | package("hiredis", {"hiredis/__init__.py": broken, "hiredis/h.cpython-39-darwin.so": ""})
        | package("uuid", {"uuid.py": broken})
        | {"six.py": broken}
        | {"main.py": "import flask.testing, hiredis, six, uuid\ndef main(): return 'ok'"}
    )
    assert python.call().text == "ok"
