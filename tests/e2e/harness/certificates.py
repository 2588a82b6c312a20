"""A certificate authority of a test's own."""

import ipaddress
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    """Two files in PEM."""

    certificate: Path
    key: Path


class Authority:
    """It is the same one for the same folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._own = self._make(f"authority-{folder.name}")
        self.certificate = self._own.certificate

    def issue(self, name: str, *hosts: str) -> Identity:
        """For a server on `hosts`, or without them for a client."""
        options = ["-CA", str(self.certificate), "-CAkey", str(self._own.key)]
        options += ["-addext", "basicConstraints=CA:false"]
        if hosts:
            options += ["-addext", f"subjectAltName={','.join(map(_alternative_name, hosts))}"]
        return self._make(name, *options)

    def _make(self, name: str, *options: str) -> Identity:
        made = Identity(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        if made.certificate.exists():
            return made
        # An RSA key would take a hundred times as long.
        command = "openssl req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = ["-out", str(made.certificate), "-keyout", str(made.key)]
        subprocess.run(
            [*command.split(), "-subj", f"/CN={name}", *files, *options],
            check=True,
            capture_output=True,
        )
        return made


def _alternative_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"
