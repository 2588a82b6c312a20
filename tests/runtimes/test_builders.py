"""What every builder does, how scripts are run, and the binary builder."""

import json
import os
import shutil

import pytest

from builder_process import Builder
from runtime_process import INSTALLED

NAMES = ["python", "nodejs", "binary"]


@pytest.mark.parametrize("name", NAMES)
def test_a_single_file_is_copied(builder, name):
    assert builder(name).build(b"any\r\nthing").result.read_bytes() == b"any\r\nthing"


@pytest.mark.parametrize("name", NAMES)
def test_a_moved_builder_copies_a_folder_with_nothing_to_install(name, tmp_path):
    moved = tmp_path / "new home"
    shutil.copytree(INSTALLED / f"{name}-builder", moved / f"{name}-builder", symlinks=True)
    source = {".hidden": b"1", "folder/données": b"2"}
    build = Builder(name, tmp_path, {}, moved).build(source)
    assert (build.status, build.files) == (0, source)
    assert "nothing to" in build.log


@pytest.mark.parametrize(("name", "program"), [("python", "python3"), ("nodejs", "node")])
def test_a_builder_has_its_runtimes_interpreter(name, program):
    runtime = json.loads((INSTALLED / name / "runtime.json").read_text())
    description = json.loads((INSTALLED / f"{name}-builder/builder.json").read_text())
    assert os.readlink(INSTALLED / f"{name}-builder/bin/{program}") == runtime["interpreter"]
    assert set(runtime["mounts"]) <= set(description["mounts"])


def test_what_build_sh_makes_is_the_function(builder, binary):
    script = '\ufeff#!/bin/sh\r\nset -o pipefail\r\n[[ -d $SRC_PKG ]] && echo "echo made" >run\r\n'
    build = builder("binary").build({"build.sh": script})
    assert build.load_into(binary, "run").call().text == "made\n"


@pytest.mark.parametrize(
    ("script", "names"),
    [('mkdir "$DEPLOY_PKG"; touch "$DEPLOY_PKG/a"', {"a"}), ("touch a; build", {"a", "build.sh"})],
)
def test_build_sh_may_write_the_result_or_call_build(builder, script, names):
    build = builder("binary").build({"build.sh": script})
    assert (build.status, build.files.keys()) == (0, names)


@pytest.mark.parametrize(
    ("script", "status", "last_line"),
    [
        ("exit 3", 3, "build: build.sh exited with status 3"),
        ("kill -9 $$", 137, "build: build.sh was killed by signal 9"),
        ("#!/bin/absent\n", 127, "build: build.sh: its interpreter /bin/absent is not installed"),
        ("true".encode("utf-16"), 1, "build: build.sh: this file is UTF-16 text"),
        ("ln -s /etc/hosts a", 1, "build: a is a link to /etc/hosts, which is outside"),
        ("ln -s . here; ln -s here/.. up", 1, "build: up is a link to here/.., which is outside"),
    ],
)
def test_a_failure_ends_the_log_with_its_cause(builder, script, status, last_line):
    build = builder("binary").build({"build.sh": script})
    assert build.status == status
    assert build.log.splitlines()[-1].startswith(last_line)


def test_links_become_relative_and_programs_stay_executable(builder):
    script = """
        chmod 700 lib/tool
        ln -s lib/tool relative
        ln -s "$SRC_PKG/lib" lib/to-source
        ln -s "$DEPLOY_PKG/lib/tool" to-result
        ln -s "../${SRC_PKG##*/}/lib/tool" out-and-in
    """
    build = builder("binary").build({"build.sh": script, "lib/tool": ""})
    assert {name: text for name, text in build.files.items() if isinstance(text, str)} == {
        "relative": "lib/tool",
        "lib/to-source": ".",
        "to-result": "lib/tool",
        "out-and-in": "lib/tool",
    }
    assert (build.result / "lib/tool").stat().st_mode & 0o777 == 0o755


def test_run_script_passes_arguments_and_names_a_missing_file(builder):
    source = {"tools/make.sh": 'echo "$0 $2" >"$DEPLOY_PKG"\r\n'}
    build = builder("python").build(source, "run-script ./tools/make.sh a b")
    assert build.result.read_text() == "./tools/make.sh b\n"
    build = builder("python").build(source, "run-script ./make.sh")
    assert (build.status, build.log) == (127, "build: make.sh does not exist in the source\n")


def test_output_arrives_while_the_build_runs(builder, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    script = f"#!/usr/bin/env python3\nprint('begun')\nopen('{gate}').read()"
    process, _ = builder("binary").start({"build.sh": script})
    with process:
        lines = [process.stdout.readline() for _ in range(2)]
        gate.write_text("go on")
    assert lines == ["Running build.sh\n", "begun\n"]
