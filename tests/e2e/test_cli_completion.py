"""Completion, with the Tab key in a real bash."""

import os
import subprocess

import pytest

from harness import binary, resources
from harness.terminal import Terminal

pytestmark = pytest.mark.local("it lists objects as any command does")

SETUP = r"""
source <(troupe completion bash)
bind -x '"\C-t": printf "line=%s=end\n" "$READLINE_LINE"; READLINE_LINE='
PS1='ready> '
"""


@pytest.fixture
def complete(node, tmp_path, monkeypatch):
    """Types a line and a Tab, and returns the line as it then is."""
    (tmp_path / "troupe").symlink_to(binary.BINARY)
    (tmp_path / "setup").write_text(SETUP)
    monkeypatch.chdir(tmp_path)
    settings = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    settings |= {"INPUTRC": os.devnull, **node.cli_settings}
    with Terminal(["bash", "--rcfile", "setup", "-i"], settings) as shell:
        shell.read_until("ready> ")

        def press_tab(line):
            shell.type(f"{line}\t\x14")
            assert "Error" not in shell.read_until("line=")
            return shell.read_until("=end").removesuffix("=end")

        yield press_tab


def test_commands_flags_and_files_are_completed(complete, tmp_path):
    (tmp_path / "greeting.py").touch()
    endings = {
        "troupe supp": "ort ",
        "troupe fn desc": "ribe ",
        "troupe function rec": "ycle ",
        "troupe nodes log": "-level ",
        "troupe fn create --name a --entry": "point ",
        "troupe fn list --names": "pace ",
        "troupe fn create --code gree": "ting.py ",
        "troupe canary create --thresh": "old ",
        "troupe completion z": "sh ",
        "troupe __comp": "",
        "troupe nonsense --na": "",
    }

    assert {line: complete(line).removeprefix(line) for line in endings} == endings


def test_the_names_of_objects_are_completed_from_the_namespace_on_the_line(complete, space):
    space.deploy("greeter", env="pantomime")
    space.packages.create(resources.package("goods"))
    space.route("gateway", "greeter", relativeurl=space.path("/gateway"))
    mine = f"-n {space.namespace}"
    endings = {
        f"troupe fn describe {mine} --name g": "reeter ",
        f"troupe fn logs --namespace={space.namespace} --name=g": "reeter ",
        f"troupe route get {mine} --name ga": "teway ",
        f"troupe timer create {mine} --function g": "reeter ",
        f"troupe fn create {mine} --env pa": "ntomime ",
        f"troupe fn create {mine} --pkg go": "ods ",
        f"troupe fn run-container {mine} --name gr": "",
        "troupe fn describe --name gr": "",
    }

    assert {line: complete(line).removeprefix(line) for line in endings} == endings


def test_a_data_folder_may_be_given_with_a_tilde(complete, node, space, tmp_path):
    space.deploy("greeter")
    (tmp_path / "data").symlink_to(node.data_dir)
    line = f"troupe fn describe --data-dir ~/data -n {space.namespace} --name g"

    assert complete(line) == f"{line}reeter "


def test_without_a_node_it_offers_no_name_and_no_error(complete):
    line = "troupe fn describe --data-dir nowhere --name g"

    assert complete(line) == line


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shells_script_needs_no_node(shell):
    assert "__complete" in binary.run(["completion", shell], {}).stdout


def test_another_shell_is_refused_with_the_choices():
    assert "zsh" in binary.run(["completion", "csh"], {}, status=1).stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        command = [binary.BINARY, "completion", "bash"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)

    assert (result.returncode, b"could not be written" in result.stderr) == (1, True)
