"""Runs package managers with the builder's registry and credentials."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from troupe_builder.commands import BIN, BuildError, run

NPM = str(BIN / "npm")
PUBLIC_REGISTRY = "https://registry.npmjs.org/"

_DEFAULTS = {
    "NPM_CONFIG_AUDIT": "false",
    "NPM_CONFIG_FUND": "false",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "DO_NOT_TRACK": "1",
}


def run_tool(
    name: str, command: Sequence[str], folder: Path, defaults: Mapping[str, str] | None = None
) -> None:
    variables = _DEFAULTS | _local_headers() | dict(defaults or {})
    run(name, command, folder, variables, os.environ.get("NPM_TOKEN", ""))


def configured_registry(folder: Path) -> str:
    """The one that npm would use in `folder`, with a slash at its end."""
    given = {name.upper(): value for name, value in os.environ.items()}
    registry = given.get("NPM_CONFIG_REGISTRY") or _ask_npm_for_registry(folder)
    return registry.strip().rstrip("/") + "/"


def _ask_npm_for_registry(folder: Path) -> str:
    command = [str(BIN / "node"), NPM, "config", "get", "registry"]
    found = subprocess.run(
        command, cwd=folder, env=_DEFAULTS | os.environ, capture_output=True, text=True, check=False
    )
    if found.returncode:
        raise BuildError(f"npm names no registry. Set NPM_CONFIG_REGISTRY\n{found.stderr.strip()}")
    return found.stdout


def address_of(registry: str) -> str:
    return re.sub(r"^(https?:)?//", "", registry.strip()).rstrip("/")


@contextmanager
def credentials() -> Iterator[None]:
    """Has NPM_TOKEN sent to NPM_REGISTRY. The package manager itself expands the variable."""
    if "NPM_TOKEN" in os.environ:
        # A secret that was made from a file usually ends in a line feed.
        os.environ["NPM_TOKEN"] = os.environ["NPM_TOKEN"].strip()
    address = address_of(os.environ.get("NPM_REGISTRY", ""))
    if not address or not os.environ.get("NPM_TOKEN"):
        yield
        return
    usual = Path(os.environ.get("NPM_CONFIG_USERCONFIG") or os.path.expanduser("~/.npmrc"))
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, ".npmrc")
        token = os.fsencode(f"\n//{address}/:_authToken=${{NPM_TOKEN}}\n")
        settings.write_bytes((usual.read_bytes() if usual.is_file() else b"") + token)
        os.environ["NPM_CONFIG_USERCONFIG"] = os.environ["npm_config_userconfig"] = str(settings)  # noqa: SIM112
        # Bun looks for .npmrc here.
        os.environ["XDG_CONFIG_HOME"] = folder
        yield


def _local_headers() -> dict[str, str]:
    """Spares node-gyp a download from nodejs.org, which a mirror of npm does not cover."""
    prefix = (BIN / "node").resolve().parents[1]
    has_headers = (prefix / "include/node/node.h").is_file()
    return {"npm_package_config_node_gyp_nodedir": str(prefix)} if has_headers else {}
