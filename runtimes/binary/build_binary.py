"""The binary builder: runs the source's build.sh, if it has one, and then copies the source."""

import os
from pathlib import Path

from troupe_builder.commands import run_script
from troupe_builder.tree import copy_source, project_folder

SCRIPT = "build.sh"
# Set while the script runs, which may call `build` to have its folder copied.
INSIDE_SCRIPT = "TROUPE_INSIDE_BUILD_SCRIPT"


def build(source: Path, result: Path) -> None:
    project = project_folder(source, SCRIPT)
    if project is None:
        print(f"There is no {SCRIPT}, so there is nothing to run")
    elif INSIDE_SCRIPT not in os.environ:
        print(f"Running {project / SCRIPT}")
        os.environ[INSIDE_SCRIPT] = "1"
        run_script(Path(SCRIPT), [], source / project)
    if not result.exists():
        copy_source(source, result)
