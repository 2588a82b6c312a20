"""Makes the data folder and the dump that a version leaves for later ones to open."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from harness import binary, inventory, resources, showcase
from harness.api import Object
from harness.node import Node
from harness.space import Space
from harness.waiting import eventually

FOLDER = Path(__file__).resolve().parents[1] / "fixtures"
NAMESPACE = "shop"
# It counts from its first start, so only its stored place can tell its next slot.
TIMER = "century"

_READER = f"""#!/bin/sh
cat "$TROUPE_SECRETS_DIR/{NAMESPACE}/login/password" \
"$TROUPE_CONFIGS_DIR/{NAMESPACE}/settings/colour"
"""
_STORED = "module.exports = async () => ({ status: 200, body: 'stored' });"


def furnish(space: Space) -> None:
    secret = resources.secret("login", password=showcase.PASSWORD)
    inventory.create(space, secret, resources.config_map("settings", colour="grün"))
    references = {"secrets": space.references("login"), "configmaps": space.references("settings")}
    space.deploy("inline", _READER, "binary", "", **references)
    metadata = {"labels": {"team": "shop"}, "annotations": {"note": "two\nlines"}}
    space.functions.patch("inline", {"metadata": metadata})
    space.deploy("stored", resources.stored(space.api.upload(_STORED.encode())), "nodejs")
    showcase.add_built_function(space)
    inventory.create(space, *inventory.quiet_objects("inline", "inline", NAMESPACE))
    space.functions.patch("old", {"spec": {"environment": {"name": "binary"}}})
    space.timers.create(resources.timer(TIMER, "@every 876000h", "inline"))


def carried_by_both(space: Space) -> Object:
    """What a dump and a data folder must both bring back."""
    paths = [space.path(f"/fn/{name}") for name in ("inline", "stored", "built")]
    return {
        "objects": inventory.contents(space),
        "archives": sorted(space.api.archive_ids()),
        "answers": {path: space.installation.get(path).ok().text for path in paths},
    }


def carried_by_the_folder(space: Space) -> Object:
    objects = inventory.objects(space)
    return {
        "uids": {name: item["metadata"]["uid"] for name, item in objects.items()},
        "nextSlot": eventually(lambda: space.state("timer", TIMER).get("next"), "the timer to run"),
        "token": space.installation.token,
    }


def make() -> None:
    version = re.search(r"Version: (\S+)", binary.run(["version"], {}).stdout)
    assert version
    target = FOLDER / version[1]
    if target.exists():
        raise SystemExit(f"{target} exists")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        with Node(data, env={"TZ": "UTC"}) as node:
            space = Space(node, NAMESPACE)
            furnish(space)
            inventory.versions(space)  # Waits until every status is written.
            expected = {"both": carried_by_both(space), "folder": carried_by_the_folder(space)}
            node.cli("dump", "--file", Path(scratch, "dump.zip"))
        Path(scratch, "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        shutil.copytree(scratch, target, copy_function=shutil.copyfile)


if __name__ == "__main__":
    make()
