"""The user's own project as an installed package: its metadata and commands, without its code.

The code already lies on the runtime's path, at the top or in src/. Where pyproject.toml says all
that is needed, no build backend runs, since that would take seconds and the network.
"""

import functools
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from troupe_builder.cache import cached
from troupe_builder.commands import BuildError
from troupe_builder.tree import entries

from .files import digest, read_text, reading
from .installer import install, installer_inputs
from .merge import merge
from .pyproject import NAME, Pyproject
from .requirement import applicable, name_in
from .static_metadata import write_metadata

IMPORT_FOLDERS = ("", "src")
COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build")
VERSION_LINE = re.compile(rb"^(?:__version__|VERSION|version)\b.*", re.MULTILINE)
# The source comes without its repository, from which these plug-ins would read the version.
VERSION_WITHOUT_GIT = dict.fromkeys(
    [
        "SETUPTOOLS_SCM_PRETEND_VERSION",
        "PDM_BUILD_SCM_VERSION",
        "POETRY_DYNAMIC_VERSIONING_BYPASS",
        "UV_DYNAMIC_VERSIONING_BYPASS",
    ],
    "0.0.0",
)


class OwnProject:
    def __init__(self, folder: Path, clean_copy: Path) -> None:
        """`clean_copy` has the same files, and none that a build backend leaves behind."""
        self._folder = folder
        self._clean_copy = clean_copy
        self.is_required = False  # Whether a dependency file names the project, as `-e .` does.

    @functools.cached_property
    def pyproject(self) -> Pyproject:
        return Pyproject(self._folder)

    def dependencies(
        self, extras: Iterable[str] = (), locked: dict[str, str] | None = None
    ) -> list[str]:
        """Those that apply on this machine."""
        name, lines = self.pyproject.name, self.pyproject.dependencies(locked)
        is_static = self.pyproject.has_static_dependencies and not (extras and self._is_dynamic)
        if not is_static and self._needs_backend:
            [file] = self._built.glob("*.dist-info/METADATA")
            head = read_text(file).partition("\n\n")[0]
            name = file.parent.name.partition("-")[0]
            lines = re.findall(r"^Requires-Dist: (.*)", head, re.MULTILINE)
        selected = set(extras)
        with reading(NAME):
            while True:
                found = applicable(lines, selected)
                # An extra may include others, by requiring the project itself.
                own = [one for one in found if name_in(one.name) == canonicalize_name(name)]
                if not (more := {extra for one in own for extra in one.extras} - selected):
                    return [str(one) for one in found if one not in own]
                selected |= more

    def install(self, target: Path, may_build: bool) -> None:
        if may_build and self._needs_backend:
            merge(self._built, target, into_packages=True)
            return
        with tempfile.TemporaryDirectory() as folder:
            try:
                write_metadata(self.pyproject, Path(folder))
            except BuildError as error:
                if may_build:
                    raise
                print(f"warning: {error}")  # The dependencies come from another file.
            else:
                merge(Path(folder), target)

    @property
    def _is_dynamic(self) -> bool:
        # Poetry's dynamic values are in its own table.
        return bool(self.pyproject.project.get("dynamic")) and not self.pyproject.poetry

    @property
    def _needs_backend(self) -> bool:
        if self.is_required or self._has_setuptools_file():
            return True
        if self.pyproject.uv.get("package") is False or not self.pyproject.name:
            return False
        backend = str(self.pyproject.build_system.get("build-backend", ""))
        compiles = backend.startswith(COMPILING_BACKENDS) or "build" in self.pyproject.poetry
        return self._is_dynamic or compiles or (bool(backend) and self._is_off_the_path())

    def _has_setuptools_file(self) -> bool:
        # Either name is also used for other things, such as a linter's settings.
        signs = {"setup.py": r"\b(setuptools|distutils)\b", "setup.cfg": r"(?m)^\[options[.\]]"}
        files = {self._folder / name: sign for name, sign in signs.items()}
        return any(re.search(files[file], read_text(file)) for file in files if file.is_file())

    def _is_off_the_path(self) -> bool:
        package = canonicalize_name(self.pyproject.name).replace("-", "_")
        if any((self._folder / home / package).is_dir() for home in IMPORT_FOLDERS):
            return False
        return any(self._folder.glob(f"*/{package}/__init__.py"))

    @functools.cached_property
    def _built(self) -> Path:
        """What the backend makes, less the files that the source has."""
        made: list[Path] = []

        def make(folder: Path) -> None:
            print("Building the project with its own build backend")
            if not any((self._folder / name).exists() for name in (NAME, "setup.py")):
                (self._folder / NAME).touch()  # Installers do not recognise setup.cfg alone.
            plan = self.pyproject.plan("the project", ["."])
            plan.settings["no-deps"] = ["1"]
            install(plan, self._folder, folder, VERSION_WITHOUT_GIT, tidy=self._remove_copies)
            made.append(folder)

        settings = installer_inputs(self._folder)
        built = cached("project", [*settings, *self._metadata_inputs()], make, "project's metadata")
        if all(entry.name == "bin" or entry.suffix == ".dist-info" for entry in built.iterdir()):
            return built

        def remake(folder: Path) -> None:
            if made:
                shutil.copytree(built, folder, dirs_exist_ok=True)
            else:
                make(folder)

        # Compiled, generated or moved files may come from any part of the source.
        return cached("project-files", [*settings, digest(self._clean_copy)], remake, "project")

    def _metadata_inputs(self) -> Iterator[bytes]:
        """What backends read metadata from: files at the top, lists of requirements, versions."""
        for file in filter(Path.is_file, entries(self._clean_copy)):
            path = file.relative_to(self._clean_copy)
            is_described = len(path.parts) == 1 and (file.suffix != ".py" or file.stem == "setup")
            if is_described or re.search(r"requirements|VERSION|version\.txt", str(path)):
                yield digest(file) if file.suffix != ".pyc" else b""
            elif file.suffix == ".py":
                yield from VERSION_LINE.findall(file.read_bytes())

    def _remove_copies(self, installed: Path) -> None:
        """Also moves what the backend added to a package in src/ there."""
        for top in list(installed.iterdir()):
            homes = [home for home in IMPORT_FOLDERS if (self._folder / home / top.name).exists()]
            if top.name == "bin" or not homes:
                continue
            for file in list(filter(Path.is_file, [top, *entries(top)])):
                path = Path(homes[0], file.relative_to(installed))
                if (self._clean_copy / path).exists():
                    file.unlink()
                else:
                    (installed / path).parent.mkdir(parents=True, exist_ok=True)
                    file.rename(installed / path)
        for folder in reversed(list(filter(Path.is_dir, entries(installed)))):
            if not any(folder.iterdir()):
                folder.rmdir()
