"""A team's repository: code, and a folder `specs` that declares what runs it."""

import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from harness import binary, resources
from harness.api import Object
from harness.builds import BUILDER_IMAGES
from harness.space import Function, Space

CONFIG = "specs/fission-deployment-config.yaml"
# Its stamp differs from build to build, so an answer that includes it tells them apart.
BUILD_SCRIPT = """#!/bin/sh
set -e
cp -r "$SRC_PKG" "$DEPLOY_PKG"
od -An -N8 -tx8 /dev/urandom | tr -d ' \\n' > "$DEPLOY_PKG/stamp"
"""


def stamped_module(greeting: str) -> str:
    """Python that runs only once BUILD_SCRIPT has built it."""
    return (
        "from pathlib import Path\n\n"
        "STAMP = Path(__file__).with_name('stamp').read_text()\n\n"
        f"def main():\n    return '{greeting} ' + STAMP\n"
    )


def building_environment() -> Object:
    builder = {"image": BUILDER_IMAGES["python"], "command": "build"}
    return resources.environment("python", builder=builder)


def upload(name: str, *include: str, **more: object) -> Object:
    return {"kind": "ArchiveUploadSpec", "name": name, "include": list(include), **more}


def uploaded(name: str) -> Object:
    return {"type": "url", "url": f"archive://{name}"}


class Repository:
    """Commands run in the current folder, which the test must have made `root`."""

    def __init__(self, space: Space, root: Path) -> None:
        self.space = space
        self.root = root
        self.uid = str(uuid.uuid4())
        self.declare_owner(self.uid)

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> Path:
        """In one step, so that a command that watches never sees half a file."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / ".draft"
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.chmod(mode)
        return draft.replace(path)

    def declare(self, name: str, *documents: Object) -> None:

        self.write(f"specs/{name}.yaml", yaml.safe_dump_all(documents, sort_keys=False))

    def documents(self, name: str) -> list[Object]:
        return list(yaml.safe_load_all((self.root / f"specs/{name}.yaml").read_text()))

    def remove(self, name: str) -> None:
        (self.root / f"specs/{name}.yaml").unlink()

    def declare_owner(self, uid: str) -> None:
        config = {"apiVersion": "fission.io/v1", "kind": "DeploymentConfig", "name": "shop"}
        self.write(CONFIG, yaml.safe_dump({**config, "uid": uid}))

    def add_puppet(self, name: str = "hello", **spec: object) -> Function:
        """Declares it in NAME.yaml, with the code in NAME.json and the environment in env.yaml."""
        self.declare("env", resources.environment("puppet"))
        self.write(f"{name}.json", resources.puppet())
        package = resources.package(name, deployment=uploaded(name))
        function = resources.function(name, "puppet", "", **spec)
        return self._add(upload(name, f"{name}.json"), package, function)

    def add_python(self, part: str, entry: str = "app.main") -> Function:
        """Declares `shop`, with the folder `shop` as its package's `source` or `deployment`."""
        self.declare("python", building_environment())
        self.write("shop/build.sh", BUILD_SCRIPT, 0o755)
        package = resources.package("shop", "python")
        package["spec"] = {"environment": {"name": "python"}, part: uploaded("shop")}
        if part == "source":
            package["spec"]["buildcmd"] = "./build.sh"
        function = resources.function("shop", "python", entry)
        return self._add(upload("shop", "shop/*"), package, function)

    def spec(self, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.space.cli("spec", *arguments, status=status)

    def apply(self, *flags: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.spec("apply", *flags, status=status)

    def place(self, name: str, text: str) -> str:
        """`NAME:LINE` for the one line of that file that holds `text`."""
        lines = (self.root / name).read_text().splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if text in line]
        return f"{name}:{number}"

    @contextmanager
    def watching(self, log: Path) -> Iterator[subprocess.Popen[bytes]]:
        """Runs `spec apply --watch` meanwhile, with all its output in `log`."""
        # A test run in the background would pass on that Ctrl-C is ignored.
        line = ["env", "--default-signal=INT", str(binary.BINARY), "spec", "apply", "--watch"]
        line += ["-n", self.space.namespace]
        settings = binary.environment(self.space.installation.cli_settings)
        with (
            log.open("ab") as output,
            subprocess.Popen(
                line, env=settings, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ) as command,
        ):
            try:
                yield command
            finally:
                command.kill()
        binary.assert_no_sanitizer_report(log.read_text())

    def _add(self, archive: Object, package: Object, function: Object) -> Function:
        name = archive["name"]
        deployed = Function(self.space, name)
        route = resources.trigger(name, name, prefix=deployed.path)
        self.declare(name, archive, package, function, route)
        return deployed
