"""Gives an app the versions that it declares, though the runtime has imported its own by now."""

import os
import sys
from collections.abc import Iterable
from types import ModuleType

from troupe_python.own_packages import (
    BUNDLED,
    distributions,
    is_imported_from_runtime,
    top_level_modules,
    version_of,
)
from troupe_python.search_path import (
    APP_PACKAGES_FOLDER,
    BUNDLED_FOLDER,
    add_package,
    append_to_path,
    recorded_files,
    remove_from_path,
)

# They hold on to their dependencies, so they are imported again when one of those is.
FRAMEWORKS = {"flask", "fastapi", "starlette"}
# What a library takes up if it finds it. The runtime's copy may not fit the app's version.
OPTIONAL_DEPENDENCIES = {"requests": "chardet", "redis": "hiredis"}


def put_first(folders: list[str], entry_module: str = "") -> None:
    """Orders the path: the package, the standard library, and last the runtime's packages."""
    bundled = [BUNDLED_FOLDER, APP_PACKAGES_FOLDER]
    remove_from_path(bundled)
    add_package(folders, first=True, entry_module=entry_module)
    append_to_path(bundled)


def hide_undeclared_options(folders: list[str]) -> None:
    declared = {name for folder in folders for name in distributions(folder)}
    for library, option in OPTIONAL_DEPENDENCIES.items():
        if library in declared and option not in declared:
            sys.modules.setdefault(option, None)  # type: ignore[arg-type]


def outdated_modules(folders: list[str]) -> set[str]:
    """The top-level modules to import again. Copies of the runtime's own versions need none."""
    differs = any(
        is_imported_from_runtime(module)
        for folder in folders
        for name, entry in distributions(folder).items()
        if name in BUNDLED and version_of(entry) != version_of(BUNDLED[name])
        for module in top_level_modules(recorded_files(folder, entry))
    )
    if not differs:
        return set()
    provided = {name.partition(".")[0] for folder in folders for name in os.listdir(folder)}
    return set(filter(is_imported_from_runtime, provided | FRAMEWORKS))


def forget(top_level: Iterable[str]) -> dict[str, ModuleType]:
    """Whatever has imported these modules, such as the runtime's server, keeps its copy."""
    packages = set(top_level)
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
