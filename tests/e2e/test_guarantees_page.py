"""docs/guarantees.md must not rest on a test that is gone."""

import re

import pytest

from harness.binary import REPOSITORY

pytestmark = pytest.mark.local("it needs no installation")

DOCS = REPOSITORY / "docs"
PAGE = (DOCS / "guarantees.md").read_text()


def test_each_test_that_it_names_exists():
    named = re.findall(r"`([\w/]+\.py)::(\w+)`", PAGE)

    missing = [
        f"{file}::{test}"
        for file, test in named
        if f"\ndef {test}(" not in (REPOSITORY / "tests" / file).read_text()
    ]

    assert missing == []
    assert len(named) == PAGE.count("::") > 0


def test_each_file_that_it_links_to_exists():
    linked = re.findall(r"\]\(([^)#]+)", PAGE)

    assert linked
    assert [path for path in linked if not (DOCS / path).exists()] == []
