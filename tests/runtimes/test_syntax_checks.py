"""Which syntax errors fail a source build."""

import pytest

PYTHON_2 = "import os\nprint 'old'\n"
BROKEN_JS = "const a = 1;\nconst b = (;\n"


@pytest.mark.parametrize("file", ["orders.py", "shop/orders.py", "my-app/lib/orders.py"])
def test_an_own_python_module_fails_the_build_before_any_download(builder, index, file):
    project = "my-app/" if file.startswith("my-app/") else ""
    source = {file: "\n1 +* 2", f"{project}requirements.txt": "inflection==0.5.1"}
    build = builder("python").build(source)
    assert (build.status, build.last_line) == (1, f"build: {file}:2: SyntaxError: invalid syntax")
    assert not index.downloads


def test_python_files_that_are_not_the_functions_own_fail_nothing(builder):
    others = [
        *("tests/legacy.py", "shop/tests/data/old.py", "test_old.py", "docs/conf.py"),
        *("vendor/old.py", "shop/_vendor/old.py", "node_modules/gyp/old.py", ".tox/old.py"),
        *("templates/view.py", "{{cookiecutter.name}}/view.py", "one-off.py", "env/lib/old.py"),
        *("wheeled/old.py", "libs/egged/old.py"),
        *("data/old.py", "shop/resources/old.py", "external/old.py", "legacy/old.py"),
    ]
    source = dict.fromkeys(others, PYTHON_2) | {
        "main.py": "",
        "settings.py": "PORT = {{ port }} {% if debug %}",
        "env/pyvenv.cfg": "",
        "wheeled-1.dist-info/RECORD": "wheeled/old.py,,",
        "libs/egged-1.egg-info/top_level.txt": "egged\n",
    }
    build = builder("python").build(source)
    assert build.status == 0
    assert "tests/legacy.py:2: SyntaxError" in build.log


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ({"index.js": BROKEN_JS}, "index.js:2"),
        ({"index.js": "", "lib/a.mjs": f"import 'node:os';\n{BROKEN_JS}"}, "lib/a.mjs:3"),
        pytest.param(
            {"package.json": "{}", "a.cjs": BROKEN_JS}, "a.cjs:2", marks=pytest.mark.extended
        ),
    ],
)
def test_an_own_script_fails_the_build(builder, source, place):
    build = builder("nodejs").build(source)
    assert (build.status, build.last_line) == (1, f'build: {place}: SyntaxError: Unexpected ";"')


def test_typescript_fails_the_build_with_its_line(builder):
    build = builder("nodejs").build({"index.ts": BROKEN_JS})
    assert (build.status, build.last_line) == (1, 'build: index.ts:2: Unexpected ";"')


def test_scripts_that_node_is_not_meant_to_load_fail_nothing(builder):
    others = [
        *("node_modules/old/index.js", "vendor/a.js", "test/fixtures/a.js", "a.test.js"),
        *("public/a.js", "client/a.js", "templates/a.js", "a.min.js", "babelled/a.js"),
        *("data/a.js", "deps/a.js", "{{name}}/a.js", "caf\udce9.js"),
    ]
    source = dict.fromkeys(others, BROKEN_JS) | {
        "index.js": "#!/usr/bin/env node\nif (!module.parent) return;",
        "module.js": "\ufeffexport default await 1;",
        "view.js": "export const View = () => <p>{1}</p>;",
        "decorated.js": "@sealed class A {}",
        "flow.js": "// @flow\nfunction f(a: ?string) {}",
        "settings.js": "const port = <%= port %>;",
        "babelled/.babelrc": "{}",
    }
    assert builder("nodejs").build(source).status == 0


@pytest.mark.parametrize(("name", "file"), [("python", "a.py"), ("nodejs", "a.js")])
def test_a_variable_turns_the_check_off(builder, name, file):
    assert "TROUPE_SYNTAX_CHECK=false" in builder(name).build({file: "(;"}).log
    assert builder(name).build({file: "(;"}, TROUPE_SYNTAX_CHECK="false").status == 0
