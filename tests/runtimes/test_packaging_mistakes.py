"""Code as newcomers pack and name it: it runs, or the error shows what would."""

import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

PYTHON = "def main():\n    return 'ok'\n"
NODEJS = "module.exports = () => ({ status: 200, body: 'ok' });\n"
NODEJS_NAMED = "exports.run = () => ({ status: 200, body: 'ok' });\n"
SHELL = "#!/bin/sh\nprintf ok\n"
SOURCES = {"python": PYTHON, "nodejs": NODEJS, "binary": SHELL}
FINDER_LITTER = {"__MACOSX/app/._main.py": b"\0\5\26\7", ".DS_Store": b"\0"}


@pytest.mark.parametrize(
    ("name", "files", "entry_point"),
    [
        ("python", {"app/main.py": "from part import main", "app/part.py": PYTHON}, ""),
        ("python", {"app/app.py": PYTHON}, "app.main"),
        ("python", {"app/main.py": PYTHON}, "app.main.main"),
        ("python", {"app/__init__.py": PYTHON, "app/app.py": "1 / 0"}, "app.main"),
        ("nodejs", {"app-1.0/index.js": NODEJS}, ""),
        ("nodejs", {"app/app.js": NODEJS_NAMED}, "app.run"),
        ("nodejs", {"app/a.js": NODEJS, "app/app/a.js": "throw 1;"}, "app/a"),
        ("binary", {"app/app": "source part.sh\r\n", "app/part.sh": SHELL}, "app"),
        ("binary", {"app/run": SHELL, "app/app/run": "exit 1"}, "app/run"),
    ],
)
def test_a_zip_of_one_folder_runs(start, name, files, entry_point):
    assert start(name).load(files | FINDER_LITTER, entry_point).call().text == "ok"


@pytest.mark.parametrize(
    ("name", "code", "wrong", "right"),
    [
        ("python", PYTHON, "hello.py", "main"),
        ("python", PYTHON, "hello:main", "main"),
        ("python", {"hello.py": PYTHON}, "hello.py", "hello.main"),
        ("python", {"hello.py": PYTHON, "main.py": PYTHON}, "hello:main", "hello.main"),
        ("python", {"hello.py": PYTHON}, "hello", "hello.main"),
        ("python", {"hello.py": PYTHON}, "./hello.main", "hello.main"),
        ("python", {"app/hello.py": PYTHON}, "app/hello.main", "app.hello.main"),
        ("python", {"app-1.0/hello.py": PYTHON}, "main.main", "hello.main"),
        ("nodejs", NODEJS_NAMED, "hello.js", "run"),
        ("nodejs", NODEJS_NAMED, "hello:run", "run"),
        ("nodejs", {"hello.js": NODEJS}, "hello.js", "hello"),
        ("nodejs", {"hello.js": NODEJS}, "./hello", "hello"),
        ("nodejs", {"hello.js": NODEJS_NAMED}, "hello", "hello.run"),
        ("nodejs", {"a.js": "", "hello.js": NODEJS}, "hello:main", "hello"),
        ("nodejs", {"app-1.0/hello.js": NODEJS}, "index", "app-1.0/hello"),
        ("binary", {"a.sh": "exit 1", "hello.sh": SHELL}, "hello", "hello.sh"),
    ],
)
def test_a_wrong_entry_point_is_quoted_with_one_that_works(start, name, code, wrong, right):
    answer = start(name).try_load(code, wrong)
    assert answer.status == 500
    assert f": entry point '{wrong}': " in answer.text
    assert answer.text.endswith(f"such as '{right}'")
    assert start(name).load(code, right).call().text == "ok"


def test_a_missing_entry_point_lists_the_top_level(runtime):
    file, example = {
        "python": ("main.py", "app.main.main"),
        "nodejs": ("index.js", "app/index"),
        "binary": ("run.sh", "app/run.sh"),
    }[runtime.name]
    files = {f"app/{file}": SOURCES[runtime.name], "README": ""}
    text = runtime.try_load(files | FINDER_LITTER).text
    assert "The zip's top level holds README, app/. " in text
    assert text.endswith(f"such as '{example}'")


def test_a_discovered_file_without_a_function_is_named(nodejs):
    text = nodejs.try_load({"a.js": "exports.a = 1;", "b.js": NODEJS}).text
    assert text.startswith(f"{nodejs.code_path}/a.js: no entry point is set: no function is")


def test_a_file_name_is_no_entry_point_for_a_default_export(nodejs):
    assert nodejs.try_load(NODEJS, "hello.js").text.endswith("leave the entry point out")


def tarred(text):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("code")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("code", text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda text: text.encode("utf-16"), "UTF-16 text. Save it as UTF-8"),
        (lambda text: text.encode("utf-16-be"), "UTF-16 text. Save it as UTF-8"),
        (tarred, "a tar archive. Unpack it"),
        (lambda text: gzip.compress(tarred(text)), "a gzip archive. Unpack it"),
        (lambda text: lzma.compress(tarred(text)), "an archive, but not a zip. Unpack it"),
        (zipped, "a zip that was not unpacked. Turn"),
    ],
)
def test_a_foreign_format_is_named(runtime, pack, message):
    answer = runtime.try_load(pack(SOURCES[runtime.name]))
    assert answer.status == 500
    assert answer.text.startswith(f"{runtime.code_path}: this file is {message}")


@pytest.mark.parametrize(
    ("name", "others", "file", "entry_point"),
    [
        ("python", {}, "main.py", ""),
        ("python", {"main.py": "import part"}, "part.py", ""),
        ("nodejs", {}, "index.mjs", ""),
        ("nodejs", {"index.js": "require('./part');"}, "part.js", ""),
        ("nodejs", {"index.mjs": "import './part.mjs';"}, "part.mjs", ""),
        ("nodejs", {"index.js": NODEJS}, "package.json", ""),
        ("binary", {}, "run", "run"),
    ],
)
def test_a_utf16_file_in_a_zip_is_named(start, name, others, file, entry_point):
    runtime = start(name)
    answer = runtime.try_load(others | {file: SOURCES[name].encode("utf-16")}, entry_point)
    assert answer.text.startswith(f"{runtime.code_path}/{file}: this file is UTF-16 text")
