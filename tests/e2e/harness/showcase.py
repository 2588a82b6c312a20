"""A namespace with every kind of object and every way to hold code, for moving elsewhere."""

import os

from harness import inventory, resources
from harness.builds import Package
from harness.client import Response
from harness.repository import BUILD_SCRIPT, building_environment, stamped_module
from harness.space import Function, Space

PASSWORD = "correct horse battery staple"
ANSWERS = ["inline", "stored", PASSWORD, "grün"]


def large_puppet(version: str) -> bytes:
    """Too large to be inlined, and unlike any other test's."""
    return resources.zipped({"code.json": resources.puppet(version), "noise": os.urandom(300_000)})


def furnish(space: Space) -> None:
    """The puppets `inline`, which reads a secret and a config map, and `stored`, and more."""
    secret = resources.secret("login", password=PASSWORD)
    inventory.create(space, secret, resources.config_map("settings", colour="grün"))
    references = {"secrets": space.references("login"), "configmaps": space.references("settings")}
    space.deploy("inline", resources.puppet("inline"), "puppet", "", **references)
    space.deploy("stored", resources.stored(space.api.upload(large_puppet("stored"))))
    metadata = {"labels": {"team": "shop"}, "annotations": {"note": "two\nlines"}}
    space.functions.patch("inline", {"metadata": metadata})
    inventory.create(space, *inventory.quiet_objects("inline", "inline", space.namespace))


def add_built_function(space: Space) -> Function:
    """Its answer holds the stamp of its build."""
    files = resources.zipped({"build.sh": BUILD_SCRIPT, "app.py": stamped_module("built")})
    source = resources.stored(space.api.upload(files))
    space.environments.create(building_environment())
    package = Package(space, "built").create(source, "python", buildcmd="sh build.sh")
    return package.succeeds(None).expose("python", "app.main")


def await_code(space: Space, package: str) -> None:
    space.cli("pkg", "wait", "--name", package, "--for", "condition=Ready")


def answers(space: Space, routed_under: str = "") -> list[str]:
    """What the puppets say. Routes keep their paths when they move to another namespace."""
    prefix = f"/{routed_under or space.namespace}/fn"

    def call(tail: str) -> Response:
        return space.installation.get(f"{prefix}/{tail}").ok()

    files = [f"$TROUPE_SECRETS_DIR/{space.namespace}/login/password"]
    files += [f"$TROUPE_CONFIGS_DIR/{space.namespace}/settings/colour"]
    versions = [call(name).json()["version"] for name in ("inline", "stored")]
    return versions + [call(f"inline?do=read&path={file}").text for file in files]
