"""The Node.js builder with the real npm."""

import json

import pytest

from builder_process import example
from harness.package_index import PackageIndex
from nodejs_apps import load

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
        ({"package.json": "{\n,}"}, "package.json:2: "),
        ({"package.json": manifest(packageManager="cargo@1")}, "Name npm, pnpm, yarn or bun"),
        ({"package.json": manifest(packageManager="pnpm@9.0.0+sha1.0")}, "fetching pnpm@9.0.0,"),
        ({"yarn.lock": "", "bun.lock": ""}, "yarn.lock and bun.lock belong to different"),
        ({"package.json": '{"scripts": {"build": "false"}}'}, "an empty TROUPE_BUILD_SCRIPT"),
        ({"package.json": "{}", "src/a.ts": "\nlet a: = 1;"}, "\nsrc/a.ts:2: Unexpected"),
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


def test_a_dependency_file_without_a_manifest_is_an_error(builder):
    build = builder("nodejs").build({"deno.json": "{}"})
    assert build.status == 1
    assert "deno.json: dependencies are installed only from a package.json" in build.log


def serve(build, nodejs, entry_point):
    assert build.status == 0, build.log
    build.result.rename(nodejs.code_path)
    return load(nodejs, {}, "fetch", entry_point, frameworks=False)


@pytest.mark.parametrize(
    ("fields", "line", "output"),
    [
        ({}, "__dirname;", "src/index.js"),
        pytest.param(
            {"type": "module"}, "import.meta.url;", "src/index.js", marks=pytest.mark.extended
        ),
        pytest.param({}, "await 0;", "src/index.mjs", marks=pytest.mark.extended),
    ],
)
def test_typescript_is_compiled(builder, nodejs, fields, line, output):
    source = {
        "package.json": manifest(**fields),
        "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}} // A comment.',
        "src/a.ts": "export enum A { a = 'a' }",
        "src/b/index.ts": "export default 'b';",
        "src/c.ts": "type T = 1;\n\nexport const fail = (): T => (null as any).x;",
        "src/d.json": '"d"',
        "src/index.ts": f"""
          import pad from "left-pad";
          import {{ A }} from "./a.js";
          import b from "./b";
          import {{ fail }} from "@/c";
          import d from "./d.json";
          {line}
          export default {{ fetch: (r: Request) =>
            r.method === "GET" ? new Response(pad(A.a + b + d, 4, "0")) : fail() }};""",
    }
    build = builder("nodejs").build(source)
    assert output in build.files
    call = serve(build, nodejs, "src/index.ts").call
    assert (call().text, call("POST").status) == ("0abd", 500)
    assert f"{nodejs.code_path}/src/c.ts:3:" in nodejs.log


def test_a_typescript_entry_point_means_the_build_scripts_output(builder, nodejs):
    source = {
        "package.json": json.dumps({"scripts": {"build": "mkdir dist; cp made dist/index.js"}}),
        "made": "exports.fetch = () => new Response('built');",
        "src/index.ts": "not TypeScript at all",
    }
    assert serve(builder("nodejs").build(source), nodejs, "src/index.ts").call().text == "built"


def test_a_javascript_project_builds_despite_broken_typescript(builder):
    assert builder("nodejs").build({"index.js": "", "template.ts": "<%"}).status == 0


def test_an_edit_installs_nothing_and_gives_what_a_fresh_build_does(builder, index, tmp_path):
    source = {
        "package.json": manifest(
            workspaces=["packages/*"], scripts={"postinstall": "cat schema >>node_modules/made"}
        ),
        "packages/own/package.json": json.dumps({"name": "own", "version": "1.0.0"}),
        "packages/own/index.js": "old",
        "schema": "old",
    }
    cache = {"BUILD_CACHE": str(tmp_path / "cache")}
    assert builder("nodejs").build(source, **cache).status == 0
    source |= {"packages/own/index.js": "new", "schema": "new"}
    files = builder("nodejs").build(source, **cache).files
    assert index.downloads == ["left-pad-1.3.0.tgz"]
    assert (files["node_modules/made"], files["node_modules/own"]) == (b"new", "../packages/own")
    assert files == builder("nodejs").build(source).files


@pytest.mark.extended
def test_a_copied_local_dependency_is_installed_again_when_it_changes(builder, tmp_path):
    source = {
        "package.json": json.dumps({"dependencies": {"own": "file:own"}}),
        ".npmrc": "install-links=true",
        "own/package.json": json.dumps({"name": "own", "version": "1.0.0"}),
    }
    for text in (b"old", b"new"):
        build = builder("nodejs").build(
            source | {"own/index.js": text}, BUILD_CACHE=str(tmp_path / "cache")
        )
        assert build.files["node_modules/own/index.js"] == text
