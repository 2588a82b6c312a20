"""What Node.js code finds around itself: its file's name, TypeScript, and its dependencies."""

import json

import pytest

from nodejs_apps import load, load_error
from runtime_process import REPOSITORY, write_code


def test_fissions_form_gets_the_bodys_bytes(nodejs):
    call = load(nodejs, "module.exports = (c) => ({ status: 200, body: c.request.rawBody });").call
    for kind in ("application/json", "text/plain", "application/octet-stream"):
        assert call("POST", "/", '{"a":  1}', {"Content-Type": kind}).text == '{"a":  1}'


@pytest.mark.parametrize(
    ("code", "name", "shown"),
    [
        ("module.exports = () =>\nnull.x;", "hello.js", "/hello.js:2:"),
        ("export default () =>\nnull.x;", "../my\nfile.mjs", "/my_file.mjs:2:"),
        ("type A = 1;\n\nexport default (): A =>\n(null as any).x;", "a.ts", "/a.ts:4:"),
    ],
)
def test_a_stack_trace_names_the_users_file(nodejs, code, name, shown):
    assert load(nodejs, code, fileName=name).call().status == 500
    assert shown in nodejs.log


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("\nnull.x;", "hello.js", "hello.js:2: TypeError"),
        ("export {};\nlet let;", "hello.js", "hello.js:2: SyntaxError"),
        ("export default (req: any, res: any) => res.end();", "a.ts", "a.ts: the function takes"),
        ("type A = 1;\nlet a: = 1;", "hello.ts", "hello.ts:2: Unexpected"),
        (
            {"index.ts": "import './b';", "b.ts": "type A = 1;\n\nnull!.x;"},
            "",
            "/b.ts:3: TypeError",
        ),
    ],
)
def test_a_load_error_names_the_users_file(nodejs, code, name, message):
    assert load_error(nodejs, code, fileName=name).startswith(message)


def test_dependencies_lie_beside_the_code_for_children_too(start, tmp_path):
    write_code(tmp_path, {"node_modules/@a/b/index.js": "module.exports = 'b';", "src/word.js": ""})
    (tmp_path / "node_modules/hono").symlink_to(REPOSITORY / "node_modules/hono")
    (tmp_path / "node_modules/own").symlink_to("../packages/own")
    code = {
        "package.json": json.dumps({"type": "module"}),
        "packages/own/index.js": "export default 'own';",
        "packages/own/package.json": json.dumps({"type": "module", "main": "index.js"}),
        "child.js": "import b from '@a/b'; import own from 'own'; console.log(b, own);",
        "src/word.ts": "export const word: string = 'new';",
        "src/index.ts": """
          import { execSync } from "node:child_process";
          import { Hono } from "hono";
          import { word } from "./word";
          const text = `${word} ${execSync("node child.js")}`;
          export default new Hono().get("/", (c) => c.text(text));""",
    }
    nodejs = start("nodejs", TROUPE_DEPENDENCIES=str(tmp_path))
    connection = load(nodejs, code, "fetch", "src/index.ts", frameworks=False)
    assert connection.call().text == "new b own\n"
    assert (tmp_path / "src/word.js").read_text() == ""


def test_fissions_form_finds_the_dependencies_but_no_stale_script(start, tmp_path):
    built = {"index.js": "throw 1;", ".troupe-compiled.json": '{"index.ts": "index.js"}'}
    write_code(tmp_path, built | {"node_modules/b/index.js": "module.exports = 'b';"})
    nodejs = start("nodejs", TROUPE_DEPENDENCIES=str(tmp_path))
    code = {"index.ts": "import body from 'b'; export default () => ({ status: 200, body });"}
    assert load(nodejs, code, frameworks=False).call().text == "b"


def test_fissions_form_can_start_children_threads_and_its_commands(nodejs):
    code = """
    const { execSync, fork } = require("node:child_process"), { once } = require("node:events");
    const { Worker } = require("node:worker_threads"), child = `${__dirname}/child.js`;
    module.exports = async () => ({ status: 200, body: [String(execSync("tool")),
      (await once(fork(child), "message"))[0], ...await once(new Worker(child), "message")] });"""
    child = """const { parentPort } = require("node:worker_threads"), text = typeof require("ws");
    parentPort ? parentPort.postMessage(text) : process.send(text);"""
    tool = nodejs.code_path / "node_modules/.bin/tool"
    write_code(tool, "#!/usr/bin/env node\nconsole.log('tool');")
    tool.chmod(0o755)
    answer = load(nodejs, {"index.js": code, "child.js": child}, frameworks=False).call()
    assert answer.json == ["tool\n", "function", "function"]
