"""The Go builder: a static executable, beside the source's files.

A program with `func main` becomes `server`. Handlers in Fission's form get a generated main, and
become the executable that the Go runtime starts.
"""

import shutil
import tempfile
from pathlib import Path

from troupe_builder.commands import BuildError
from troupe_builder.tree import copy_source, entries
from troupe_runtime.archive import wrapping_folder
from troupe_runtime.file_format import explain_format

from .handlers import add_main, exported_names, is_program
from .toolchain import Go, Package

SERVER = "server"
HANDLERS = "troupe-handlers"  # The runtime looks for this name.


def build_any(source: Path, result: Path, arguments: list[str]) -> None:
    if len(arguments) > 1 or any(argument.startswith("-") for argument in arguments):
        raise BuildError("usage: build [./FOLDER]. Give Go's own flags in the variable GOFLAGS")
    with tempfile.TemporaryDirectory() as temporary:
        # The build adds files, which belong neither in the source nor in the result.
        work = Path(temporary).resolve() / "module"
        result.mkdir(exist_ok=True)
        if source.is_dir():
            project = _project_folder(source)
            copy_source(project, work)
            copy_source(project, result)
            # A build script runs in the source's top folder, and names packages from there.
            arguments = [_from_project(source, project, argument) for argument in arguments]
        else:
            if explanation := explain_format(source):
                raise BuildError(f"the source: {explanation}")
            work.mkdir()
            shutil.copyfile(source, work / "main.go")
        _compile(work, result, arguments)


def _compile(work: Path, result: Path, arguments: list[str]) -> None:
    if not any(entry.suffix == ".go" for entry in entries(work)):
        raise BuildError("the source has no .go file")
    go = Go(work)
    go.ensure_module()
    package = _main_package(go, work, arguments)
    name = SERVER
    if not is_program(package):
        name = HANDLERS
        add_main(package)
    print(f"Compiling {_shown(package, work)} into {name}")
    _make_room(result, name)
    go.build(package, result / name)
    # Only now, since a syntax error can hide a declaration, and the compiler names its line.
    if name == HANDLERS and not exported_names(package):
        raise BuildError(
            "package main has neither `func main` nor an exported handler, such as"
            " `func Handler(w http.ResponseWriter, r *http.Request)`"
        )


def _project_folder(source: Path) -> Path:
    """The top, or the one folder that was zipped."""
    inner = wrapping_folder(source)
    return inner if inner and any(_is_go_file(file) for file in inner.iterdir()) else source


def _is_go_file(file: Path) -> bool:
    return file.suffix == ".go" or file.name in ("go.mod", "go.work")


def _from_project(source: Path, project: Path, argument: str) -> str:
    named = (source / argument).resolve()
    if not (named.is_dir() and named.is_relative_to(project)):
        named = (project / argument).resolve()
    if not (named.is_dir() and named.is_relative_to(project)):
        raise BuildError(f"{argument} is not a folder of the source")
    return f"./{named.relative_to(project)}"


def _main_package(go: Go, work: Path, arguments: list[str]) -> Package:
    packages = go.packages(arguments)
    mains = [package for package in packages if package.name == "main"]
    if not mains:
        found = ", ".join(sorted({package.name for package in packages} - {""}))
        raise BuildError(
            f"there is no `package main`{f', only {found}' if found else ''}. A server needs one"
            " with `func main`, and a function one with an exported handler"
        )
    mains = [package for package in mains if package.folder == work] or mains
    mains = [one for one in mains if is_program(one) or exported_names(one)] or mains
    if len(mains) > 1:
        commands = ", ".join(f"'build {_shown(package, work)}'" for package in mains)
        raise BuildError(f"there are several main packages. Choose one with --buildcmd: {commands}")
    return mains[0]


def _shown(package: Package, work: Path) -> str:
    return "." if package.folder == work else f"./{package.folder.relative_to(work)}"


def _make_room(result: Path, name: str) -> None:
    """Removes what has the executable's name, and the vendored modules, which are compiled in."""
    if (result / "vendor/modules.txt").is_file() and not (result / "vendor").is_symlink():
        shutil.rmtree(result / "vendor")
    taken = result / name
    if taken.is_symlink() or not taken.is_dir():
        taken.unlink(missing_ok=True)
        return
    if any(entry.is_file() and entry.suffix != ".go" for entry in entries(taken)):
        print(
            f"warning: the executable takes the place of the folder {name}/. Move or embed any"
            " file in it that the program opens when it runs"
        )
    shutil.rmtree(taken)
