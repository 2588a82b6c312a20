"""A Python function that is changed through the CLI, and its versions."""

import json
from pathlib import Path

from harness import resources
from harness.api import Object
from harness.space import Function, Space

SYNTAX_ERROR = "\ndef main(:\n"


def answering(text: str, prelude: str = "") -> str:
    return f"{prelude}\ndef main():\n    return {text!r}\n"


class Released(Function):
    """Begins with a first version that answers `1`."""

    def __init__(self, space: Space, folder: Path, *flags: object, name: str = "orders") -> None:
        super().__init__(space, name)
        self.file = folder / f"{name}.py"
        self.file.write_text(answering("1"))
        if "python" not in space.environments.names():
            space.environments.create(resources.environment("python"))
        self.cli("create", "--env", "python", "--code", self.file, "--wait", *flags)
        space.route(name, name, prefix=self.path)

    def cli(self, command: str, *flags: object, status: int = 0) -> str:
        """Runs a command of `troupe fn`, and returns all that it printed."""
        done = self.space.cli("fn", command, "--name", self.name, *flags, status=status)
        return done.stdout + done.stderr

    def push(self, code: str, *flags: object, status: int = 0) -> str:
        self.file.write_text(code)
        return self.cli("update", "--code", self.file, *flags, status=status)

    def release(self, *answers: str) -> None:
        for text in answers:
            self.push(answering(text))

    def test(self, *flags: object) -> str:
        return self.space.cli("fn", "test", "--name", self.name, *flags).stdout.strip()

    def answer(self) -> str:
        return self.call().ok().text

    def versions(self) -> list[Object]:
        """Oldest first."""
        return list(reversed(json.loads(self.cli("versions", "-o", "json"))))

    def states(self) -> dict[int, str]:
        return {version["sequence"]: version["state"] for version in self.versions()}

    def alias(self, command: str, *flags: object, name: str = "prod", status: int = 0) -> str:
        line = ["alias", command, "--name", name, "--function", self.name, *flags]
        done = self.space.cli(*line, status=status)
        return done.stdout + done.stderr
