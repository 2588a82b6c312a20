"""What the package holds."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.binary import BINARY, REPOSITORY


@pytest.fixture(scope="module")
def files(package):
    content = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        yield archive


def test_no_file_names_a_folder_of_the_build(files, package):
    folders = [f"{each}/".encode() for each in (REPOSITORY, BINARY.parent, package.parent)]

    def names_one(member):
        content = files.extractfile(member).read() if member.isfile() else member.linkname.encode()
        return any(folder in content for folder in folders)

    assert [member.name for member in files if names_one(member)] == []


def test_links_lead_out_of_the_package_only_to_debians_interpreters(files):
    targets = {
        link.linkname for link in files if link.issym() and Path(link.linkname).is_absolute()
    }

    assert targets == {f"/usr/bin/{name}" for name in ("python3.11", "node", "npm", "npx")}


def test_all_may_read_and_only_root_may_write(files):
    rights = {(each.uid, each.gid, oct(each.mode)) for each in files if not each.issym()}

    assert rights == {(0, 0, "0o644"), (0, 0, "0o755")}


def test_apparmors_profile_names_the_binary_and_lets_it_make_namespaces(files):
    profile = files.extractfile("./usr/lib/troupe/apparmor-profile").read().decode()

    [binary] = re.findall(r'^profile troupe "(.*)"', profile, re.MULTILINE)

    assert files.getmember(f".{binary}").isfile()
    assert "\n  userns,\n" in profile
