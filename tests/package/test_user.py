"""An ordinary user with the installed files, and no checkout."""

import os
import subprocess

import pytest

import bare_root
import examples
from harness import package_index
from harness.binary import BINARY


@pytest.fixture(scope="module")
def root(dependencies, install):
    with bare_root.started(dependencies) as root:
        install(root)
        yield root


@pytest.fixture(scope="module")
def url(root):
    return examples.start_node(root)


def test_each_runtime_serves(root, url):
    root.run(examples.deployment())

    assert examples.answers(root, url) == examples.ANSWERS


def test_a_python_package_is_built_with_pip(root, url):
    # The root has no network, so the source brings the wheel that it requires.
    wheel = "inflection-0.5.1-py2.py3-none-any.whl"
    root.run("cp -r /usr/share/doc/troupe/examples/python/plural .")
    source = root.path(f"/home/{bare_root.USER}/plural")
    (source / wheel).write_bytes((package_index.FOLDER / wheel).read_bytes())
    (source / "requirements.txt").write_text(f"./{wheel}\n")

    root.run("""
        troupe env create --name built --poolsize 0 \\
          --image ghcr.io/fission/python-env --builder ghcr.io/fission/python-builder
        troupe fn create --name plural --env built --src 'plural/*' --entrypoint plural.main \\
          --url /plural --wait
    """)

    assert root.fetch(f"{url}/plural?word=mouse") == "mice\n"


def test_cmake_installs_under_another_prefix(dependencies):
    with bare_root.started(dependencies) as root:
        command = ["cmake", "--install", BINARY.parent, "--prefix", "/opt/troupe"]
        variables = os.environ | {"DESTDIR": str(root.path(""))}
        subprocess.run(command, env=variables, check=True, umask=0o022)

        url = examples.start_node(root, "/opt/troupe/bin/troupe")
        # Node.js is wherever the build found it, which the root may lack.
        root.run(examples.deployment("/opt/troupe", ["python"]))

        assert examples.answers(root, url, ["python"]) == {"python": "Hello, python!\n"}
        root.run(
            "systemd-analyze verify --man=no /opt/troupe/lib/systemd/system/troupe.service", "root"
        )
