"""Lists what an install's result depends on, as the key of its cache."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from troupe_builder.commands import BIN, BuildError
from troupe_builder.tree import entries

from .managers import LOCK_FILES, Manager
from .project import MANIFEST, Project, own_entries

_SETTINGS = {".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "pnpm-workspace.yaml"}
_NAMES = {MANIFEST, "bunfig.toml", *LOCK_FILES, *_SETTINGS}
# Prisma's client generates itself from the project's schema as it is installed.
_SUFFIXES = {".patch", ".prisma"}
_VARIABLES = re.compile(
    r"NODE_ENV|(NPM_CONFIG|PNPM|YARN|BUN|PRISMA)_(?!USERCONFIG).*", re.IGNORECASE
)
_DEPENDENCY_SECTIONS = ["dependencies", "devDependencies", "optionalDependencies", "resolutions"]
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall", "prepublish", "prepare"}


def install_inputs(project: Project, manager: Manager) -> list[bytes]:
    # Native code is built for one Node.js, on one kind of machine.
    node = (BIN / "node").stat()
    words = [str(manager), os.uname().machine, f"{node.st_size} {node.st_mtime}"]
    words += sorted(f"{k}={v}" for k, v in os.environ.items() if _VARIABLES.fullmatch(k))
    inputs = [os.fsencode(word) for word in words]

    paths = {path for path in _paths(project, manager) if path.is_relative_to(project.folder)}
    paths |= {entry for path in paths if path.is_dir() for entry in entries(path)}
    for file in sorted(filter(Path.is_file, paths)):
        inputs += [os.fsencode(file.relative_to(project.folder)), file.read_bytes()]
    return inputs


def _paths(project: Project, manager: Manager) -> Iterator[Path]:
    """Files, and folders of which any file may count."""
    root = project.folder
    yield from _local_dependencies(project)
    yield from (root / ".yarn" / name for name in ("plugins", "releases"))
    if project.scripts.keys() & {"install", "prepublish"} or (root / "binding.gyp").is_file():
        yield root
    # The root's other install scripts run in every build.
    for word in re.findall(r"[\w./-]+", project.scripts.get("preinstall", "")):
        if os.path.isfile(root / word):
            yield Path(os.path.normpath(root / word))

    for entry in own_entries(root):
        if entry.name in _NAMES or entry.suffix in _SUFFIXES:
            yield entry
        # Without a lock file, the packages that the source brings are kept.
        if entry.name == "node_modules" and not manager.lock:
            yield entry
        if entry.name == MANIFEST and entry.parent != root and entry.is_file():
            # A broken one is either no workspace, or reported by the manager.
            with suppress(BuildError):
                yield from _workspace_paths(Project.read(entry.parent))


def _workspace_paths(workspace: Project) -> Iterator[Path]:
    yield from _local_dependencies(workspace)
    if workspace.scripts.keys() & _INSTALL_SCRIPTS or (workspace.folder / "binding.gyp").is_file():
        yield workspace.folder


def _local_dependencies(project: Project) -> Iterator[Path]:
    """Most managers copy these, and do not link to them."""
    for section in _DEPENDENCY_SECTIONS:
        for wanted in project.section(section).values():
            if found := re.fullmatch(r"file:(.+)|(\.\.?/.*)", wanted):
                yield Path(os.path.normpath(project.folder / (found[1] or found[2])))
