"""Runs the programs that a build is made of. Their output is the build's log."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from troupe_runtime.file_format import explain_format
from troupe_runtime.script import interpreter_of, lacks_execute_bit, needs_repair, repaired, text_of

# The installed builder's folder of programs, which are the runtime's own interpreters.
BIN = Path(__file__).parents[2] / "bin"


class BuildError(Exception):
    def __init__(self, reason: str, status: int = 1) -> None:
        super().__init__(reason)
        self.status = status


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def run(
    name: str,
    command: Sequence[str | Path],
    folder: Path,
    defaults: Mapping[str, str] | None = None,
    secret: str = "",
    overrides: Mapping[str, str] | None = None,
    error_line: re.Pattern[bytes] | None = None,
) -> None:
    """The build's own variables win over `defaults`, and lose to `overrides`.

    `secret` is kept out of the log. If the program fails, the first line of its output that
    matches `error_line` is the reason.
    """
    reason = b""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=_variables(defaults, overrides),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if secret or error_line else None,
        stderr=subprocess.STDOUT,
    ) as process:
        for line in process.stdout or ():
            shown = line.replace(os.fsencode(secret), b"***") if secret else line
            sys.stdout.buffer.write(shown)
            if error_line and not reason and error_line.match(shown):
                reason = shown
    if process.returncode > 0 and reason:
        raise BuildError(reason.decode(errors="replace").strip())
    _check_status(name, process.returncode)


def output_of(
    name: str,
    command: Sequence[str | Path],
    folder: Path,
    defaults: Mapping[str, str] | None = None,
    overrides: Mapping[str, str] | None = None,
    stdin: str = "",
) -> str:
    """Like `run`, but only the program's standard error goes to the log."""
    process = subprocess.run(
        command,
        cwd=folder,
        env=_variables(defaults, overrides),
        input=stdin.encode(),
        stdout=subprocess.PIPE,
        check=False,
    )
    _check_status(name, process.returncode)
    return os.fsdecode(process.stdout)


def _variables(
    defaults: Mapping[str, str] | None, overrides: Mapping[str, str] | None
) -> dict[str, str]:
    given = {variable.upper() for variable in os.environ}
    variables = {key: value for key, value in (defaults or {}).items() if key.upper() not in given}
    path = f"{BIN}:{os.environ.get('PATH', os.defpath)}"
    return {**variables, **os.environ, **(overrides or {}), "PATH": path}


def _check_status(name: str, status: int) -> None:
    if status:
        raise BuildError(f"{name} {describe_exit(status)}", status if status > 0 else 128 - status)


def run_script(script: Path, arguments: Sequence[str], folder: Path) -> None:
    """Runs a file of the source as the binary runtime would. `script` is relative to `folder`."""
    file = folder / script
    if not file.is_file():
        raise BuildError(f"{script} does not exist in the source", 127)
    if explanation := explain_format(file):
        raise BuildError(f"{script}: {explanation}")
    if needs_repair(file):
        if not os.access(file, os.W_OK):
            file.chmod(0o755)
        file.write_bytes(repaired(text_of(file)))
    if lacks_execute_bit(file):
        file.chmod(0o755)
    try:
        interpreter = interpreter_of(file)
    except OSError as error:
        raise BuildError(f"{script}: {error}", 127) from None
    command = [*interpreter, os.path.join(os.curdir, script), *arguments]
    run(str(script), command, folder, {"PYTHONUNBUFFERED": "1"})
