"""The Python builder: the source, with its dependencies installed beside it, and compiled."""

from pathlib import Path

from troupe_builder.syntax import refuse_syntax_errors
from troupe_builder.tree import copy_source

from .bytecode import compile_source
from .declarations import check_passed_over, choose_plan, find_project
from .installer import install_dependencies
from .merge import merge
from .own_modules import is_own
from .own_project import OwnProject


def build(source: Path, result: Path) -> None:
    # Copy first, since build backends leave working files in the folders that they build.
    copy_source(source, result)
    problems = compile_source(result)
    refuse_syntax_errors([each for each in problems if is_own(each.file, source)], source)

    folder = find_project(source)
    project, target = source / folder, result / folder
    own = OwnProject(project, clean_copy=target)
    plan = choose_plan(project, own)
    if plan is None:
        print("No file declares dependencies, so there is nothing to install")
    else:
        print(f"Installing {folder / plan.file}")
    own.install(target, may_build=plan is None or plan.builds_project)
    if plan and plan.requirements:
        merge(install_dependencies(plan, project), target)
    if plan:
        check_passed_over(plan, project, target)
