"""Installs a project's packages, or copies them from the cache."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from troupe_builder.cache import cached
from troupe_builder.commands import run
from troupe_builder.tree import keep_links_inside

from .install_inputs import install_inputs
from .managers import Manager
from .project import MANIFEST, Project, own_entries

# These may read any file of the project, so they run in every build, after the cached part.
_DEFERRED_SCRIPTS = ["postinstall", "prepare"]
# The managers' and node-gyp's files that name this build's folder, time, registry or Python.
_BUILD_RECORDS = [
    ".yarn/install-state.gz",
    "node_modules/.modules.yaml",
    "node_modules/.package-lock.json",
    "node_modules/.pnpm-workspace-state*.json",
    "node_modules/.yarn-integrity",
]


def install_dependencies(project: Project, manager: Manager, source: Path, result: Path) -> None:
    folder = project.folder
    inputs = install_inputs(project, manager)
    is_installed = False

    def install_and_keep(cache: Path) -> None:
        nonlocal is_installed
        if manager.lock:
            _remove(folder / "node_modules")
        before = {folder, *own_entries(folder)}
        with _without_deferred_scripts(project):
            manager.install()
        for links in list(folder.rglob("node_gyp_bins")):
            shutil.rmtree(links, ignore_errors=True)
        keep_links_inside(result, source)
        # Workspaces have a node_modules of their own, and install scripts may write anywhere.
        added = [
            str(entry.relative_to(folder))
            for entry in own_entries(folder)
            if entry.parent in before
            and (entry not in before or entry.name in ("node_modules", manager.lock))
        ]
        if added:
            _copy(["--parents", "--", *added, str(cache)], folder)
        is_installed = True

    cache = cached("dependencies", inputs, install_and_keep)
    if not is_installed:
        for packages in [entry for entry in own_entries(cache) if entry.name == "node_modules"]:
            _remove(folder / packages.relative_to(cache))
        _copy([f"{cache}/.", "."], folder)
    for script in _DEFERRED_SCRIPTS:
        if script in project.scripts:
            manager.run_script(script)


def remove_build_records(project: Project) -> None:
    for pattern in _BUILD_RECORDS:
        for file in list(project.folder.glob(pattern)):
            file.unlink()


@contextmanager
def _without_deferred_scripts(project: Project) -> Iterator[None]:
    """No manager has an option that skips the project's scripts but runs those of its packages."""
    file = project.folder / MANIFEST
    given = file.read_bytes()
    deferred = set(_DEFERRED_SCRIPTS) & project.scripts.keys()
    if deferred:
        skipped = {when + script for script in deferred for when in ("pre", "", "post")}
        scripts = {name: text for name, text in project.scripts.items() if name not in skipped}
        file.write_text(json.dumps(project.manifest | {"scripts": scripts}))
    yield
    file.write_bytes(given)


def _copy(arguments: list[str], folder: Path) -> None:
    """cp is several times faster than shutil. Hard links would let scripts change the cache."""
    run("cp", ["cp", "-RP", "--reflink=auto", *arguments], folder)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
