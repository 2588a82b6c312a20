"""A package index that also has the web frameworks, in the versions that the repository pins.

Wheels are those that `scripts/setup --dev` downloads. npm packages are those of the repository's
package-lock.json, packed from its node_modules when a build asks for them.
"""

import io
import json
import re
import tarfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from harness.binary import REPOSITORY
from harness.package_index import PackageIndex

WHEELS = REPOSITORY / "build/tools/framework-wheels"


class FrameworkIndex(PackageIndex):
    def __init__(self, host: str = "127.0.0.1") -> None:
        assert WHEELS.is_dir(), "run scripts/setup --dev"
        super().__init__(host)
        self._wheels = {f"/files/{wheel.name}": wheel for wheel in WHEELS.glob("*.whl")}
        self._tarballs: dict[str, Path] = {}
        for path, wheel in self._wheels.items():
            project = re.sub(r"[_.]", "-", wheel.name.partition("-")[0]).lower()
            link = f'<!DOCTYPE html><a href="{path}">{wheel.name}</a>'
            self._python_pages[f"/simple/{project}/"] = "text/html", link.encode()
        for name, folders in _installed_npm_packages().items():
            self._npm_pages[f"/{name}"] = "application/json", self._listing(name, folders)

    @property
    def builder_flags(self) -> list[str]:
        """For the `troupe deploy` that makes an environment."""
        return [f"--builder-env={name}={value}" for name, value in self.variables.items()]

    def answer(self, path: str, authorization: str | None) -> tuple[int, str, bytes]:
        if path in self._wheels:
            return 200, "application/octet-stream", self._wheels[path].read_bytes()
        if path in self._tarballs:
            return 200, "application/octet-stream", _packed(self._tarballs[path])
        return super().answer(unquote(path), authorization)

    def _listing(self, name: str, folders: list[Path]) -> bytes:
        versions = {}
        for folder in folders:
            manifest = json.loads((folder / "package.json").read_text())
            path = f"/{name}/-/{name.rpartition('/')[2]}-{manifest['version']}.tgz"
            self._tarballs[path] = folder
            versions[manifest["version"]] = manifest | {"dist": {"tarball": self.url + path}}
        return json.dumps({"name": name, "dist-tags": {}, "versions": versions}).encode()


def _installed_npm_packages() -> dict[str, list[Path]]:
    """The folders of each name. The lock also lists packages for other platforms."""
    packages: dict[str, list[Path]] = {}
    lock = json.loads((REPOSITORY / "package-lock.json").read_text())
    for place, entry in lock["packages"].items():
        if place and (REPOSITORY / place).is_dir():
            name = entry.get("name", place.rpartition("node_modules/")[2])
            packages.setdefault(name, []).append(REPOSITORY / place)
    return packages


@cache
def _packed(folder: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for entry in folder.iterdir():
            if entry.name != "node_modules":
                archive.add(entry, f"package/{entry.name}")
    return packed.getvalue()
