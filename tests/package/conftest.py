"""The package that CPack makes of the build, and bare Debian roots to install it in."""

import shutil
import subprocess

import pytest

import bare_root
from harness.binary import BINARY


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    config = BINARY.with_name("CPackConfig.cmake")
    # A strict umask must not show in the package.
    subprocess.run(["cpack", "--config", config, "-B", folder], check=True, umask=0o077)
    [file] = folder.glob("*.deb")
    return file


@pytest.fixture(scope="session")
def dependencies(package):
    """Layers with the package's Depends, and nothing that could make up for a missing one."""
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    return bare_root.satisfying(bare_root.base(), depends.strip())


@pytest.fixture(scope="session")
def install(package):
    def install_in(root):
        shutil.copy(package, root.path("/root/troupe.deb"))
        root.run("dpkg --install troupe.deb", "root")

    return install_in
