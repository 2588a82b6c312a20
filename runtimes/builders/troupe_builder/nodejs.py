"""The Node.js builder: the source, with its packages installed by npm."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from troupe_runtime.file_format import explain_format

from troupe_builder.commands import BIN, BuildError, run
from troupe_builder.tree import copy_source, entries, project_folder

MANIFEST = "package.json"
LOCK_FILES = ["package-lock.json", "npm-shrinkwrap.json"]

NPM_DEFAULTS = {
    "NPM_CONFIG_AUDIT": "false",
    "NPM_CONFIG_FUND": "false",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    # Without these two, npm is silent until it has finished.
    "NPM_CONFIG_FOREGROUND_SCRIPTS": "true",
    "NPM_CONFIG_LOGLEVEL": "http",
}


def build(source: Path, result: Path) -> None:
    copy_source(source, result)
    project = project_folder(result, MANIFEST)
    if project is None:
        print(f"There is no {MANIFEST}, so there is nothing to install")
    else:
        _install(result / project)
        _remove_traces(result / project / "node_modules")


def _install(project: Path) -> None:
    for name in [MANIFEST, *LOCK_FILES]:
        if explanation := explain_format(project / name):
            raise BuildError(f"{name}: {explanation}")
    is_locked = any((project / name).is_file() for name in LOCK_FILES)
    # A new lock file would name the folder, which is another in each build.
    words = ["ci"] if is_locked else ["install", "--no-save"]
    print(f"Running npm {words[0]}")
    with _credentials() as options:
        command = [str(BIN / "npm"), *words, *options]
        secret = os.environ.get("NPM_TOKEN", "").strip()
        run("npm", command, project, NPM_DEFAULTS | _local_headers(), secret)


@contextmanager
def _credentials() -> Iterator[list[str]]:
    """npm's options for sending NPM_TOKEN to NPM_REGISTRY. npm itself expands the variable."""
    registry = os.environ.get("NPM_REGISTRY", "").strip()
    if not registry or not os.environ.get("NPM_TOKEN"):
        yield []
        return
    # A secret that was made from a file usually ends in a line feed.
    os.environ["NPM_TOKEN"] = os.environ["NPM_TOKEN"].strip()
    address = re.sub(r"^(https?:)?//", "", registry).rstrip("/")
    usual = Path(os.environ.get("NPM_CONFIG_USERCONFIG") or os.path.expanduser("~/.npmrc"))
    with tempfile.NamedTemporaryFile(suffix=".npmrc") as settings:
        settings.write(usual.read_bytes() if usual.is_file() else b"")
        settings.write(os.fsencode(f"\n//{address}/:_authToken=${{NPM_TOKEN}}\n"))
        settings.flush()
        yield ["--userconfig", settings.name]


def _local_headers() -> dict[str, str]:
    """Spares node-gyp a download from nodejs.org, which a mirror of npm does not cover."""
    prefix = (BIN / "node").resolve().parents[1]
    has_headers = (prefix / "include/node/node.h").is_file()
    return {"npm_package_config_node_gyp_nodedir": str(prefix)} if has_headers else {}


def _remove_traces(modules: Path) -> None:
    """npm's cache of the tree names its folder and registry, and node-gyp links to its Python."""
    (modules / ".package-lock.json").unlink(missing_ok=True)
    for links in [entry for entry in entries(modules.parent) if entry.name == "node_gyp_bins"]:
        shutil.rmtree(links, ignore_errors=True)
