"""The data folder and the dump of every version in fixtures/ open whole, and serve."""

import json
import shutil

import pytest

from harness import fixtures, showcase
from harness.api import PLURALS
from harness.space import Space

pytestmark = [pytest.mark.local, pytest.mark.sanitize]

VERSIONS = sorted(folder.name for folder in fixtures.FOLDER.glob("v*"))


@pytest.fixture(params=VERSIONS)
def folder(request):
    return fixtures.FOLDER / request.param


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_the_newest_has_every_kind():
    newest = max(VERSIONS, key=lambda name: [int(part) for part in name[1:].split(".")])
    expected = json.loads((fixtures.FOLDER / newest / "expected.json").read_text())

    assert {name.partition("/")[0] for name in expected["both"]["objects"]} == set(PLURALS)


def test_a_data_folder_opens(folder, expected, new_node, tmp_path_factory):
    data = shutil.copytree(folder / "data", tmp_path_factory.mktemp("node"), dirs_exist_ok=True)

    space = Space(new_node(data_dir=data, env={"TZ": "UTC"}).start(), fixtures.NAMESPACE)

    # The built function's answer has its build's stamp, so a second build would show.
    assert fixtures.carried_by_both(space) == expected["both"]
    assert fixtures.carried_by_the_folder(space) == expected["folder"]


def test_a_dump_is_restored(folder, expected, new_node):
    node = new_node().start()

    node.cli("restore", "--file", folder / "dump.zip")

    space = Space(node, fixtures.NAMESPACE)
    showcase.await_code(space, "built")
    assert fixtures.carried_by_both(space) == expected["both"]
