"""The Node.js builder: the source, with its packages installed and its code compiled."""

from pathlib import Path

from troupe_builder.commands import BuildError
from troupe_builder.tree import copy_source, project_folder

from .compilation import compile_code, compile_typescript
from .dependencies import install_dependencies, remove_build_records
from .managers import LOCK_FILES, choose_manager
from .own_scripts import check_syntax
from .project import MANIFEST, Project
from .registry import credentials

_OTHER_MANIFESTS = ["package.yaml", "package.json5", "deno.json", "deno.jsonc"]


def build(source: Path, result: Path) -> None:
    copy_source(source, result)
    folder = project_folder(result, MANIFEST)
    if folder is None:
        _refuse_unread_files(result)
        print(f"There is no {MANIFEST}, so there is nothing to install")
        compile_typescript(result)
        check_syntax(source, result)
        return
    project = Project.read(result / folder)
    manager = choose_manager(project)
    with credentials():
        install_dependencies(project, manager, source, result)
        compile_code(project, manager, result)
    check_syntax(source, result)
    remove_build_records(project)


def _refuse_unread_files(result: Path) -> None:
    for name in [*_OTHER_MANIFESTS, *LOCK_FILES]:
        folder = project_folder(result, name)
        if folder is not None and not (result / folder / "node_modules").is_dir():
            raise BuildError(
                f"{folder / name}: dependencies are installed only from a {MANIFEST}."
                f" Add one, or leave {name} out"
            )
