"""docs/guarantees.md must not rest on a test that is gone, or that CI leaves out."""

import re
import subprocess
import sys

import pytest

from harness.binary import REPOSITORY

pytestmark = pytest.mark.local("it needs no installation")

DOCS = REPOSITORY / "docs"
PAGE = (DOCS / "guarantees.md").read_text()


@pytest.mark.parametrize("suite", ["e2e", "package", "cluster"])
def test_ci_runs_each_test_that_it_names(suite):
    named = {f"tests/{name}" for name in re.findall(rf"`({suite}/\w+\.py::\w+)`", PAGE)}
    files = {name.partition("::")[0] for name in named}
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider"]
    command += ["-m", "not extended", *files]

    listed = subprocess.check_output(command, cwd=REPOSITORY, text=True)

    assert named
    assert named - {line.partition("[")[0] for line in listed.splitlines()} == set()


def test_it_names_no_test_of_another_suite():
    assert len(re.findall(r"`(?:e2e|package|cluster)/\w+\.py::\w+`", PAGE)) == PAGE.count("::")


def test_each_file_that_it_links_to_exists():
    linked = re.findall(r"\]\(([^)#]+)", PAGE)

    assert linked
    assert [path for path in linked if not (DOCS / path).exists()] == []
