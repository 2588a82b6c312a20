"""Under `troupe dev`, imports a build's frameworks before the code arrives, for a quick load."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable

from troupe_python.apps.libraries import forget, outdated_modules
from troupe_python.search_path import APP_PACKAGES_FOLDER, dependency_folders

ASGI_SERVER = "troupe_python.apps.asgi"
# What to import for each package that the build has. None of it reads the app's settings.
PRELOADS = {
    "pydantic": ("pydantic.main", "pydantic.fields", "pydantic.type_adapter", "pydantic.networks"),
    "anyio": ("anyio._backends._asyncio",),
    "starlette": ("starlette.applications", "starlette.staticfiles", ASGI_SERVER),
    "fastapi": ("fastapi", "fastapi.security", "pydantic.v1"),
    "flask": ("flask",),
    "django": (
        *("django.core.wsgi", "django.core.asgi", "django.db.models", "django.forms"),
        *("django.shortcuts", "django.views.generic", "django.template.defaulttags", ASGI_SERVER),
    ),
    "sqlalchemy": ("sqlalchemy", "sqlalchemy.orm"),
}


def preload_frameworks() -> Callable[[], None]:
    """Returns what gives the runtime's own libraries back, for a function in Fission's form."""
    importlib.import_module("troupe_python.apps.load")
    folders = dependency_folders()
    present = {name for folder in folders for name in os.listdir(folder)}
    outdated = outdated_modules(folders)
    originals = forget(outdated)

    path = sys.path.copy()
    sys.path[:] = [*folders, *path, APP_PACKAGES_FOLDER]
    for package, modules in PRELOADS.items():
        for module in modules if package in present else ():
            # Another version may lack the module. If the app needs it, its own import reports it.
            with contextlib.suppress(Exception):
                importlib.import_module(module)
    sys.path[:] = path

    def undo() -> None:
        forget(outdated)
        sys.modules.update(originals)

    return undo
