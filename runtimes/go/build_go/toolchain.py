"""Runs `go` with the builder's defaults and caches."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from troupe_builder.cache import cache_folder
from troupe_builder.commands import BIN, BuildError, output_of, run

OLDEST_MINOR_VERSION = 19
# Go trims its build cache by the files' times, which do not survive a zip.
MAX_BUILD_CACHE_BYTES = 512 * 1024 * 1024
# -modcacherw lets the cache be deleted. DWARF would only swell it: traces have lines without it.
FLAGS = "-trimpath -buildvcs=false -modcacherw -gcflags=all=-dwarf=false"
PURE_FLAGS = "-ldflags=-s"
CGO_FLAGS = "'-ldflags=-s -linkmode=external -extldflags=-static' -tags=netgo,osusergo"
COMPILER_ERROR = re.compile(rb"\S+\.go:\d+:")


class Package(NamedTuple):
    name: str
    folder: Path
    import_path: str
    files: list[Path]


class Go:
    def __init__(self, module: Path) -> None:
        self._module = module
        self._defaults = {
            "GOCACHE": str(_build_cache()),
            "GOMODCACHE": str(cache_folder("go-modules")),
            "GOPATH": str(cache_folder("go-path")),
            "GIT_TERMINAL_PROMPT": "0",
        }
        version = self._version = self._ask("env", "GOVERSION").strip()
        print(f"Building with {version}")
        if (found := re.match(r"go1\.(\d+)", version)) and int(found[1]) < OLDEST_MINOR_VERSION:
            raise BuildError(f"{version} is too old. Install Go 1.{OLDEST_MINOR_VERSION} or newer")

    def ensure_module(self) -> None:
        if (self._module / "go.work").is_file():
            return
        if not (self._module / "go.mod").is_file():
            if nested := sorted(self._module.glob("*/go.mod")):
                raise BuildError(
                    f"go.mod is in {nested[0].parent.name}/, and not at the top."
                    " Give that folder's content as the source"
                )
            print("There is no go.mod, so imports get their newest versions")
            self._make_module()
        elif not any((self._module / name).exists() for name in ("go.sum", "vendor")):
            # Without a go.sum there is nothing to verify, and Go would refuse any dependency.
            self._run("mod", "download", "all")

    def packages(self, patterns: list[str]) -> list[Package]:
        """Those that match, or else all of the module or workspace."""
        if not patterns and (self._module / "go.work").is_file():
            patterns = [
                f"{line}/..." for line in self._ask("list", "-m", "-f={{.Dir}}").splitlines()
            ]
        fields = "-json=Name,Dir,ImportPath,GoFiles,CgoFiles,Error"
        packages = []
        for one in _objects(self._ask("list", "-e", "-find", fields, *(patterns or ["./..."]))):
            if "Name" not in one and "Error" in one:
                error = one["Error"]
                print(f"{error['Pos']}: " * bool(error.get("Pos")) + error["Err"])
            folder = Path(one.get("Dir", ""))
            files = [folder / name for name in one.get("GoFiles", []) + one.get("CgoFiles", [])]
            if "node_modules" not in folder.parts:
                packages.append(Package(one.get("Name", ""), folder, one["ImportPath"], files))
        return packages

    def build(self, package: Package, executable: Path) -> None:
        target = f"./{package.folder.relative_to(self._module)}"
        uses_cgo = self._uses_cgo(target)
        self._defaults["CGO_ENABLED"] = str(int(uses_cgo))
        self._run(
            "build", "-o", str(executable), target, flags=CGO_FLAGS if uses_cgo else PURE_FLAGS
        )

    def _uses_cgo(self, target: str) -> bool:
        """Only for packages outside the standard library, such as a SQLite driver."""
        if os.environ.get("CGO_ENABLED") == "0":
            return False
        self._defaults["CGO_ENABLED"] = "1"
        template = "-f={{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}"
        users = self._ask("list", "-e", "-deps", template, target).split()
        if users and not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
            print(f"warning: {users[0]} has C code, which is left out, as gcc is not installed")
            return False
        return bool(users)

    def _make_module(self) -> None:
        """Keeps the versions that the last build chose, so that an edit needs no network."""
        kept = cache_folder("go-versions")
        # `go mod tidy` would take a missing version for a very old one.
        language = re.findall(r"1\.\d+", self._version)[0]
        (self._module / "go.mod").write_text(f"module function\n\ngo {language}\n")
        for name in os.listdir(kept):
            shutil.copyfile(kept / name, self._module / name)
        self._run("mod", "tidy")
        for file in self._module.glob("go.*"):
            if file.name in ("go.mod", "go.sum"):
                shutil.copyfile(file, kept / file.name)

    def _run(self, *arguments: str, flags: str = "") -> None:
        run(
            "go",
            [BIN / "go", *arguments],
            self._module,
            self._defaults,
            overrides=_flags(flags),
            error_line=COMPILER_ERROR,
        )

    def _ask(self, *arguments: str) -> str:
        return output_of("go", [BIN / "go", *arguments], self._module, self._defaults, _flags(""))


def _flags(more: str) -> dict[str, str]:
    """The user's come last, and so win."""
    return {"GOFLAGS": f"{FLAGS} {more} {os.environ.get('GOFLAGS', '')}"}


def _build_cache() -> Path:
    folder = cache_folder("go-build")
    if sum(file.stat().st_size for file in folder.glob("*/*-d")) > MAX_BUILD_CACHE_BYTES:
        shutil.rmtree(folder)
    return folder


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """`go list` prints one object after another, each ending at a line's start."""
    return map(json.loads, re.findall(r"^\{.*?^\}", text, re.MULTILINE | re.DOTALL))
