"""What a test's build script may call. It travels in the source zip, and runs in the builder."""

import os
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

SOURCE = Path(os.environ["SRC_PKG"])
RESULT = Path(os.environ["DEPLOY_PKG"])


def visit(gate: str) -> str:
    """Blocks until the witness releases the build, and returns its verdict."""
    address = urlsplit(gate)
    with socket.socket() as witness, witness.makefile("rb") as answer:
        witness.connect((address.hostname, address.port))
        witness.sendall(f"GET {address.path} HTTP/1.0\r\n\r\n".encode())
        return answer.read().partition(b"\r\n\r\n")[2].decode()


def deliver() -> None:
    """Copies the source, as Fission's builders do, which fails if the result exists already."""
    shutil.copytree(SOURCE, RESULT)
