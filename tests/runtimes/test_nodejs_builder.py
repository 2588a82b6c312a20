"""The Node.js builder with the real npm."""

import json

import pytest

from builder_process import example
from harness.package_index import PackageIndex

PAD = example("nodejs/pad")
TOKEN = "s3cr3t-t0ken"


def manifest(**fields):
    return json.dumps({"dependencies": {"left-pad": "1.3.0"}, **fields})


@pytest.mark.parametrize("folder", ["", "zipped/"])
def test_the_example_answers_with_its_dependency(builder, index, nodejs, folder):
    build = builder("nodejs").build({folder + name: content for name, content in PAD.items()})
    assert "npm ci" in build.log
    assert build.load_into(nodejs).call(path="/?number=42").text == "042\n"
    assert index.downloads == ["left-pad-1.3.0.tgz"]


def test_without_a_lock_file_equal_sources_give_equal_bytes(builder):
    source = {
        "package.json": "\ufeff" + manifest(devDependencies={"tool": "file:tool"}) + "\r\n",
        "tool/package.json": json.dumps({"name": "tool", "bin": "tool.js"}),
        "tool/tool.js": "#!/usr/bin/env node\n",
    }
    first = builder("nodejs").build(source).files
    assert "node_modules/left-pad/index.js" in first
    assert first["node_modules/tool"] == "../tool"
    assert builder("nodejs").build(source).files == first


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"package-lock.json": '{"lockfileVersion": 3, "packages": {}}'}, "Missing: left-pad"),
        ({"package.json": manifest(dependencies={"absent": "1"})}, "404"),
        ({"package.json": manifest().encode("utf-16")}, "package.json: this file is UTF-16 text"),
    ],
)
def test_a_failure_gives_its_cause(builder, changes, cause):
    build = builder("nodejs").build({"package.json": manifest()} | changes)
    assert build.status == 1
    assert cause in build.log


@pytest.mark.parametrize("form", ["{}", "http://{}/"])
def test_a_token_reaches_its_registry_and_is_kept_nowhere(builder, tmp_path, form):
    script = 'echo "token $NPM_TOKEN"; cat "$npm_config_userconfig" /proc/$PPID/cmdline >seen'
    with PackageIndex(npm_token=TOKEN) as private:
        build = builder("nodejs").build(
            {"package.json": manifest(scripts={"postinstall": script})},
            **private.variables,
            NPM_REGISTRY=form.format(private.address),
            NPM_TOKEN=f"{TOKEN}\n",
        )
    assert (build.status, private.downloads) == (0, ["left-pad-1.3.0.tgz"])
    assert "token ***" in build.log
    assert TOKEN not in build.log
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and TOKEN.encode() in f.read_bytes()]


def test_a_token_goes_to_no_other_registry(builder, index):
    with PackageIndex(npm_token=TOKEN) as other:
        build = builder("nodejs").build(
            PAD, **other.variables, NPM_REGISTRY=index.address, NPM_TOKEN=TOKEN
        )
    assert (build.status, other.downloads) == (1, [])
    assert "401" in build.log
