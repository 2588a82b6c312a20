"""Runs an installed builder's commands the way a node does."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from runtime_process import INSTALLED, PATIENCE_SECONDS, REPOSITORY, write_code


def example(name):
    return {file.name: file.read_bytes() for file in (REPOSITORY / "examples" / name).glob("*.*")}


class Build(NamedTuple):
    status: int
    log: str
    result: Path

    @property
    def files(self):
        """Each file's content, and each link's text."""
        return {
            str(path.relative_to(self.result)): (
                os.readlink(path) if path.is_symlink() else path.read_bytes()
            )
            for path in self.result.rglob("*")
            if path.is_symlink() or path.is_file()
        }

    @property
    def last_line(self):
        return self.log.splitlines()[-1]

    def load_into(self, runtime, entry_point=""):
        assert self.status == 0, self.log
        self.result.rename(runtime.code_path)
        return runtime.load({}, entry_point)


class Builder:
    def __init__(self, name, folder, variables, installed=INSTALLED):
        self._bin = installed / f"{name}-builder/bin"
        self._folder = folder
        self._variables = variables

    def start(self, code, command="build", **variables):
        """`code` is a single file's content, or a dict of a folder's files."""
        home = Path(tempfile.mkdtemp(dir=self._folder))
        source, result = home / f"source-{home.name}", home / f"result-{home.name}"
        write_code(source, code)
        process = subprocess.Popen(
            command.split(),
            cwd=source if source.is_dir() else home,
            env={
                "PATH": f"{self._bin}:/usr/local/bin:/usr/bin:/bin",
                "HOME": str(home),
                "TMPDIR": str(home),
                "SRC_PKG": str(source),
                "DEPLOY_PKG": str(result),
                **self._variables,
                **variables,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return process, result

    def build(self, code, command="build", **variables):
        process, result = self.start(code, command, **variables)
        log, _ = process.communicate(timeout=4 * PATIENCE_SECONDS)
        print(log)
        return Build(process.returncode, log, result)
