"""Installing Restate, DBOS and workerd, which only a few measures need."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

from harness.broker import TOOLS

SOURCES = Path(__file__).with_name("peers")
FOLDER = TOOLS / "bench-peers"
MODULES = FOLDER / "node_modules"
# Restate's SDK gives no answers on Node.js 20.
NODE_PACKAGE = "nodejs=22.22.3"
NODE = FOLDER / "nodejs" / "bin" / "node"
# Not the package that wraps these, which reports each install.
ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "x64"
RESTATE = MODULES / f"@restatedev/restate-server-linux-{ARCHITECTURE}/bin/restate-server"
WORKERD = MODULES / f"@cloudflare/workerd-linux-{ARCHITECTURE.removeprefix('x')}/bin/workerd"


def install() -> None:
    pins = NODE_PACKAGE + (SOURCES / "package-lock.json").read_text()
    installed = FOLDER / "installed-pins.txt"
    if installed.exists() and installed.read_text() == pins:
        return
    if not shutil.which("micromamba"):
        raise RuntimeError("the peers' Node.js comes from conda-forge: put micromamba on PATH")
    print(f"==> Installing Restate, DBOS, workerd and a Node.js in {FOLDER}", file=sys.stderr)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    for name in ("package.json", "package-lock.json"):
        shutil.copy(SOURCES / name, FOLDER)
    _run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    source = ["--override-channels", "--channel", "conda-forge", NODE_PACKAGE]
    _run("micromamba", "create", "--yes", "--quiet", "--prefix", NODE.parents[1], *source)
    installed.write_text(pins)


def _run(*command: str | Path) -> None:
    subprocess.run(command, cwd=FOLDER, stdout=sys.stderr, check=True)
