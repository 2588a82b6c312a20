"""Works out how to run a function's code, and repairs a copy of it if it cannot run as it is."""

import os
import re
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from troupe_runtime.archive import (
    describe_top_level,
    likeliest_first,
    visible_files,
    wrapping_folder,
)
from troupe_runtime.file_format import explain_format
from troupe_runtime.protocol import LoadError, code_volume
from troupe_runtime.script import (
    has_shebang,
    interpreter_of,
    is_elf,
    is_script,
    needs_repair,
    repaired,
    text_of,
)

# A line that ends a script: `exit`, or `exec` with a command and not just redirections.
LAST_COMMAND = re.compile(rb"^(exit( |;|$)|exec +[^\s\d<>&{]).*", re.MULTILINE)
MAX_ENDS_TRIED = 10


class Program(NamedTuple):
    command: list[str]
    search_path: str  # Has the code's folder, so that the program finds its helpers.


def load_program(path: str, entry_point: str, temp_folder: str) -> Program:
    if not os.path.isdir(path):
        root, entry, content = Path(path).parent, Path(path), [Path(path)]
    else:
        root, entry = _find_entry(Path(path), entry_point)
        content = list(root.rglob("*"))
    others = [file for file in content if file != entry and file.is_file()]

    try:
        runnable = entry
        scripts = [entry, *filter(is_script, others)]
        _check_formats(entry, scripts)
        to_repair = {script.resolve() for script in scripts if needs_repair(script)}
        if to_repair or _lost_execute_bits(entry, others):
            _copy_repaired(root, content, to_repair, Path(temp_folder))
            root, runnable = Path(temp_folder), temp_folder / entry.relative_to(root)
        search_path = os.pathsep.join(
            [os.environ.get("PATH", os.defpath), str(root), code_volume()]
        )
        interpreter = interpreter_of(runnable)
        _check_env_command(interpreter, search_path)
        _check_shell_syntax(interpreter, runnable, shown_as=str(entry))
    except OSError as error:
        raise LoadError(str(entry), error.strerror or str(error)) from None
    return Program([*interpreter, str(runnable)], search_path)


def _find_entry(root: Path, entry_point: str) -> tuple[Path, Path]:
    """The code's folder, and the file to run."""
    for folder in filter(None, [root, wrapping_folder(root)]):
        if os.path.isfile(entry := folder / entry_point.lstrip("/")):
            return folder, entry

    problem = "an archive needs an entry point"
    if entry_point:
        problem = f"entry point '{entry_point}': no such file"
    advice = "Write the path of the file to run"
    files = [file for file in visible_files(root) if (root / file).is_file()]
    programs = [f for f in files if is_script(root / f) or is_elf(root / f)]
    if examples := likeliest_first(programs or files, entry_point):
        advice += f", such as '{examples[0]}'"
    raise LoadError(str(root), f"{problem}. {describe_top_level(root)}. {advice}")


def _check_formats(entry: Path, scripts: list[Path]) -> None:
    for script in scripts:
        if explanation := explain_format(script):
            if script == entry:
                raise LoadError(str(entry), explanation)
            # The function may never use this one.
            print(f"{script}: {explanation}", file=sys.stderr)


def _lost_execute_bits(entry: Path, others: list[Path]) -> bool:
    # An archiver that kept the entry's bit kept the others too.
    if os.access(entry, os.X_OK):
        return False
    helpers = (file for file in others if ".so" not in file.suffixes)
    return is_elf(entry) or any(
        (has_shebang(file) or is_elf(file)) and not os.access(file, os.X_OK) for file in helpers
    )


def _copy_repaired(
    root: Path, content: list[Path], to_repair: set[Path], temp_folder: Path
) -> None:
    """`to_repair` holds resolved paths."""
    temp_folder.mkdir(mode=0o700)
    real_root = root.resolve()
    copies = {
        real_root / file.relative_to(root): temp_folder / file.relative_to(root) for file in content
    }
    link_targets = {real_root: temp_folder, **copies}
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        real = Path(os.path.realpath(file))
        if file.is_symlink() and (real in link_targets or not real.is_file()):
            copy.symlink_to(link_targets.get(real, real))
        elif file.is_dir():
            copy.mkdir(exist_ok=True)
        else:
            if real in to_repair:
                copy.write_bytes(repaired(text_of(file)))
            else:
                shutil.copyfile(file, copy)
            copy.chmod(0o700)


def _check_env_command(interpreter: list[str], search_path: str) -> None:
    if len(interpreter) != 2 or os.path.basename(interpreter[0]) != "env":
        return
    command = interpreter[1]
    # Options and variables may change where env looks.
    if command.startswith("-") or "=" in command or shutil.which(command, path=search_path):
        return
    if len(command.split()) > 1:
        raise OSError(f"env takes '{command}' for one name. Write env -S {command}")
    raise OSError(f"its interpreter {command} is not installed")


def _check_shell_syntax(interpreter: list[str], file: Path, shown_as: str) -> None:
    shell = os.path.basename(interpreter[0]) if interpreter else None
    if shell not in ("bash", "dash", "sh") or not text_of(file):
        return
    # A script may turn extglob on before it uses it, but a check runs no command.
    options = ["-O", "extglob"] if shell == "bash" else []

    def check(text: bytes) -> subprocess.CompletedProcess[bytes]:
        command = [interpreter[0], *options, "-n"]
        return subprocess.run(command, input=text, capture_output=True, check=False)

    text = text_of(file)
    whole = check(text)
    syntax_error = re.search(r"(\d+): (?!warning)(.*)", whole.stderr.decode(errors="replace"))
    if not (whole.returncode and syntax_error):
        return
    # A shell stops reading at `exit` or `exec`, so a payload or another language may follow.
    ends = islice(LAST_COMMAND.finditer(text), MAX_ENDS_TRIED)
    if all(check(text[: end.end()]).returncode for end in ends):
        raise LoadError(shown_as, syntax_error[2], int(syntax_error[1]))
