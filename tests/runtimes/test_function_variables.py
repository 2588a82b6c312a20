"""A function's own variables: those that come with the load, and those Python reads at start."""

import json

import pytest

from runtime_process import write_code

HEADER = "X-Troupe-Variables"
SECRET = "pä$$ 'word'\n=🔑"

# Each reads the variable while it is imported, if it has such a moment.
SHOWS_TOKEN = {
    "python": "import os\nTOKEN = os.environ.get('TOKEN', 'unset')\ndef main(): return TOKEN",
    "nodejs": "const body = process.env.TOKEN ?? 'unset';\n"
    "export default () => ({ status: 200, body });",
    "binary": 'printf %s "${TOKEN-unset}"',
}
A_CHILD_SHOWS_TOKEN = {
    "python": "import subprocess\n"
    "def main(): return subprocess.check_output(['printenv', 'TOKEN'])",
    "nodejs": "module.exports = () =>"
    " ({ status: 200, body: require('child_process').execSync('printenv TOKEN') });",
    "binary": "printenv TOKEN",
}


def load(runtime, code, variables, headers=None):
    write_code(runtime.code_path, code)
    body = json.dumps({"filepath": str(runtime.code_path), "variables": variables})
    return runtime.call("POST", "/v2/specialize", body, headers or {HEADER: "1"})


@pytest.mark.parametrize("name", SHOWS_TOKEN)
def test_variables_are_set_before_the_import_and_replace_the_environments(start, name):
    runtime = start(name, TOKEN="the environment's")
    answer = load(runtime, SHOWS_TOKEN[runtime.name], {"TOKEN": SECRET, "a.b-c": ""})
    assert (answer.status, answer.headers[HEADER]) == (runtime.loaded_status, "1")
    assert [runtime.call().text for _ in range(2)] == [SECRET] * 2
    assert runtime.log == ""


def test_version_1_takes_them_as_its_whole_body_and_children_inherit_them(runtime):
    write_code(runtime.volume / "user", A_CHILD_SHOWS_TOKEN[runtime.name])
    body = json.dumps({"variables": {"TOKEN": SECRET}}, ensure_ascii=False).encode()
    answer = runtime.call("POST", "/specialize", body, {HEADER: "1", "Content-Type": "text/plain"})
    assert answer.headers[HEADER] == "1"
    assert runtime.call().text == SECRET + "\n"


def test_without_the_header_they_are_neither_set_nor_confirmed(runtime):
    headers = {"Content-Type": "application/json"}
    answer = load(runtime, SHOWS_TOKEN[runtime.name], {"TOKEN": SECRET}, headers)
    assert HEADER not in answer.headers
    assert runtime.call().text == "unset"


def test_a_refused_load_sets_nothing_and_shows_no_value(runtime):
    code = SHOWS_TOKEN[runtime.name]
    flaws = [{"A": 1}, {"A": "hunter2\0"}, {"": "hunter2"}, {"A=hunter2": ""}]
    answers = [load(runtime, code, {"TOKEN": "hunter2", **flaw}) for flaw in flaws]
    answers += [load(runtime, code, variables) for variables in (None, ["hunter2"])]
    for path in ("/specialize", "/v2/specialize"):
        answers.append(runtime.call("POST", path, '{"variables": {"A": hunter2}}', {HEADER: "1"}))
    assert load(runtime, code, {}).headers[HEADER] == "1"
    answers.append(load(runtime, code, {"TOKEN": "hunter2"}))

    assert {answer.status for answer in answers} == {400}
    assert "variable A " in answers[1].text
    assert "hunter2" not in runtime.log + "".join(answer.text for answer in answers)
    assert runtime.call().text == "unset"


def test_a_value_as_large_as_a_secret_arrives_or_is_refused_by_name(runtime):
    answer = load(runtime, SHOWS_TOKEN[runtime.name], {"TOKEN": "x" * 2**20})
    if runtime.name == "binary":
        assert answer.status == 500
        assert "variable TOKEN is longer than" in answer.text
    else:
        assert len(runtime.call().body) == 2**20


def test_a_callers_header_does_not_replace_a_variable(binary):
    load(binary, 'printf %s "$HTTP_TIMEOUT"', {"HTTP_TIMEOUT": "5"})
    assert binary.call(headers={"Timeout": "0"}).text == "5"


@pytest.mark.parametrize(
    ("variables", "expression", "expected"),
    [
        ({"PYTHONHASHSEED": "0"}, "sys.flags.hash_randomization", 0),
        ({"PYTHONUNBUFFERED": "1"}, "sys.stdout.write_through", True),
        ({"PYTHONOPTIMIZE": "1"}, "__debug__", False),
        ({"PYTHONWARNINGS": "error"}, "sys.warnoptions", ["error"]),
    ],
)
def test_python_reads_its_own_variables(start, variables, expression, expected):
    python = start("python", **variables).load(f"import sys\ndef main(): return [{expression}]")
    assert python.call().json == [expected]


def test_pythonpath_may_name_a_folder_that_arrives_with_the_code(start, tmp_path):
    python = start("python", PYTHONPATH=str(tmp_path / "vendor"))
    assert python.call(path="/healthz").status == 200
    write_code(tmp_path / "vendor", {"helper.py": "def main(): return 'found'"})
    assert python.load("from helper import main").call().text == "found"


def test_python_imports_nothing_from_the_home_or_working_folder(start, tmp_path):
    python = start("python", HOME=str(tmp_path), PYTHONUSERBASE=str(tmp_path))
    write_code(python.tmp / "stray.py", "")
    write_code(tmp_path / "lib/python3.11/site-packages/stray.py", "")
    assert "No module named 'stray'" in python.try_load("import stray").text


def test_pythons_variables_reach_a_program_and_leave_the_binary_runtime_alone(start):
    assert start("binary", PYTHONHOME="/absent").load("echo $PYTHONHOME").call().text == "/absent\n"
