"""The developers' scripts, in a checkout where nothing is installed or compiled."""

import fcntl
import os
import shutil
import subprocess
import sys

import pytest

from harness import binary
from harness.waiting import PATIENCE, eventually

pytestmark = pytest.mark.local("the scripts run on the developer's machine")


@pytest.fixture
def checkout(tmp_path):
    for folder in ("scripts", "examples", "tests/lab"):
        shutil.copytree(binary.REPOSITORY / folder, tmp_path / folder)
    for script in ("scripts/setup", "scripts/build"):
        replace(tmp_path / script, "true")
    return tmp_path


def replace(script, commands):
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f"#!/bin/sh\n{commands}\n")
    script.chmod(0o755)


def test_run_deploys_its_example_to_its_own_node(checkout, new_node, tmp_path_factory):
    other = new_node().start()
    (checkout / "build").mkdir()
    (checkout / "build/troupe").symlink_to(binary.BINARY)
    log = checkout / "log"
    settings = {
        "TROUPE_SERVER": other.admin_url,
        "TROUPE_TOKEN": other.token,
        "TROUPE_LISTEN": "127.0.0.1:0",
        "TROUPE_ADMIN_LISTEN": "127.0.0.1:0",
    }
    own = ["--data-dir", tmp_path_factory.mktemp("node")]
    command = [checkout / "scripts/run", *own]

    with (
        log.open("w") as output,
        subprocess.Popen(command, env=binary.environment(settings), stdout=output) as run,
    ):
        try:
            eventually(lambda: "unset TROUPE_SERVER" in log.read_text(), "the welcome")
            assert "example" in binary.run(["fn", "list", *own], {}).stdout
        finally:
            run.terminate()
            run.wait(PATIENCE)

    assert other.api.collection("functions", "default").names() == []


def is_unlocked(file):
    with file.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_failed_test_run_stops_preparing_images(checkout):
    replace(checkout / "tests/cluster/prepare", "true")
    replace(checkout / "tests/lab/load-images", "flock lock sh -c 'touch begun; sleep 100'; true")
    replace(checkout / "scripts/build", "until [ -e begun ]; do sleep 0.01; done; exit 7")

    status = subprocess.call([checkout / "scripts/test", "release", "cluster"], timeout=PATIENCE)

    assert status == 7
    eventually(lambda: is_unlocked(checkout / "lock"), "the end of load-images and its children")


@pytest.mark.parametrize("variable", ["KUBE_LAB_TOOLS", "KUBE_LAB_DIR"])
@pytest.mark.parametrize("fault", ["owner", "mode"])
def test_the_lab_refuses_a_folder_that_another_user_controls(checkout, variable, fault):
    folders = {name: checkout / name for name in ("KUBE_LAB_TOOLS", "KUBE_LAB_DIR")}
    folder = folders[variable]
    folder.mkdir()

    def ask_for_help():
        command = [checkout / "tests/lab/kube-lab", "--help"]
        return subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)

    assert ask_for_help().returncode == 0
    if fault == "mode":
        folder.chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(folder, 54321, -1)
    else:
        pytest.skip("only root can give a folder away")

    refused = ask_for_help()

    assert refused.returncode == 1
    assert f"{folder} belongs to another user, or anyone may write to it" in refused.stderr


@pytest.mark.parametrize(
    "test",
    [
        "def test_it():\n    pytest.skip('no kernel')",
        "@pytest.mark.skipif(True, reason='no kernel')\ndef test_it(): pass",
        "pytest.skip('no kernel', allow_module_level=True)",
    ],
    ids=["in a test", "by a mark", "in a module"],
)
def test_no_skip_fails_a_run_in_which_pytest_skips(checkout, test):
    (checkout / "test_skipped.py").write_text(f"import pytest\n{test}\n")
    (checkout / "test_passed.py").write_text("def test_it(): pass\n")
    configuration = binary.REPOSITORY / "pyproject.toml"
    suite = f"{sys.executable} -m pytest -p no:cacheprovider -c {configuration} test_*.py"
    replace(checkout / "bin/ctest", suite)
    settings = {**os.environ, "PATH": f"{checkout}/bin:{os.environ['PATH']}", "PYTEST_ADDOPTS": ""}

    def run(*flags):
        command = [checkout / "scripts/test", *flags, "release"]
        return subprocess.run(command, env=settings, capture_output=True, text=True, check=False)

    lenient, strict = run(), run("--no-skip")

    assert (lenient.returncode, "1 skipped" in lenient.stdout) == (0, True), lenient.stdout
    assert strict.returncode != 0
    assert "--no-skip forbids this: Skipped: no kernel" in strict.stdout
