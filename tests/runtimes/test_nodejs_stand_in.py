"""Runs the JavaScript tests that use `troupe/testing`, with the module installed as users do."""

import shutil
import subprocess

import pytest

from runtime_process import INSTALLED, REPOSITORY

TOOLS = INSTALLED / "nodejs-builder/bin"
SUITES = {
    "actor": "tests/runtimes/nodejs_module",
    "workflow": "tests/runtimes/nodejs_module",
    "replay": "tests/runtimes/nodejs_module",
    "cart": "examples/nodejs/cart",
    "order": "examples/nodejs/order",
}
TYPED = """
import { StepError, actor, signal, workflow } from "troupe";
import { withTurns } from "troupe/server";
import { Node } from "troupe/testing";
export default withTurns(async () => {
  const n: number = await workflow.step("a", () => actor.state.get("n", 0), { backoff: "1m" });
  const late: string | null = await workflow.waitFor<string, null>("a", { default: null });
  await signal("order", (await new Node().start("order", n)).id, "paid", late);
  // @ts-expect-error
  await workflow.step("a", 1).catch((error) => error instanceof StepError && error.attempts);
});
"""


def run(folder, tool, *arguments, **variables):
    environment = {"PATH": f"{TOOLS}:/usr/bin:/bin", "HOME": str(folder), **variables}
    result = subprocess.run(
        [TOOLS / tool, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text("{}")
    # Packed and copied, so that a file which the package leaves out would be missed.
    options = ["--install-links", "--offline", "--no-audit", "--no-update-notifier"]
    run(folder, "npm", "install", *options, INSTALLED / "nodejs/node_modules/troupe")
    return folder


def run_suite(project, name, **variables):
    folder = shutil.copytree(REPOSITORY / SUITES[name], project / name, dirs_exist_ok=True)
    report = run(folder, "node", "--test-reporter=tap", f"{name}.test.mjs", **variables)
    assert "\nok 1 " in report


@pytest.mark.parametrize("name", SUITES)
def test_suite(project, name):
    run_suite(project, name)


@pytest.mark.extended
def test_replay_with_many_seeds(project):
    run_suite(project, "replay", SEEDS="5000")


@pytest.mark.extended
def test_the_package_has_types(project):
    (project / "typed.mts").write_text(TYPED)
    options = ["--strict", "--noEmit", "--module", "node16", "--lib", "es2022", "typed.mts"]
    assert run(project, "node", REPOSITORY / "node_modules/typescript/bin/tsc", *options) == ""
