"""Fission's Node.js programming model."""

import pytest

from runtime_process import wait_until


def answers(text):
    return f"() => ({{ status: 200, body: {text!r} }})"


def commonjs(text):
    return f"module.exports = {answers(text)};"


def module(text):
    return f"export default {answers(text)};"


BUILT = {"package.json": '{"main": "./dist/app.js"}', "dist/app.js": module("ok")}


@pytest.mark.parametrize(
    ("code", "entry_point"),
    [
        (module("ok"), ""),
        (module("ok"), "ignored"),
        (f"\ufeff#!/usr/bin/env node\r\n{module('ok')}\r\n", ""),
        (f"console.log(await import('node:os'), import.meta.url);\n{module('ok')}", ""),
        (f"export const run = {answers('ok')};", "ignored.run"),
        (f"export default {{ run: {answers('ok')} }};", "ignored.run"),
        (f"// export default\nimport('node:os');\n{commonjs('ok')}", ""),
        (f"exports.run = {answers('ok')};", "ignored.run"),
        (f"exports.__esModule = true; exports.default = {answers('ok')};", ""),
        ({"a.js": module("no"), "b.js": module("ok")}, "b"),
        ({"b.cjs": commonjs("no"), "b.mjs": module("ok")}, "b"),
        ({"lib/b.cjs": f"exports.run = {answers('ok')};"}, "lib/b.run"),
        ({"bare": module("ok")}, "bare"),
        ({"a.js": "export { default } from './b.js';", "b.js": module("ok")}, "a"),
        ({"a.js": "module.exports = require('./b');", "b.js": commonjs("ok")}, "a"),
        ({"only.cjs": commonjs("ok")}, ""),
        ({"a.js": module("no"), "index.mjs": module("ok"), "main.js": module("no")}, ""),
        ({"a.js": module("ok"), "b.js": module("no")}, ""),
        (f"exports.a = {answers('no')}; exports.run = {answers('ok')};", "run"),
        (f"{module('ok')} export const run = {answers('no')};", "run"),
        ({"._a.js": b"\0\5\26\7", ".eslintrc.js": commonjs("no"), "a.js": module("ok")}, ""),
        ({"a.b.js": module("ok")}, "a.b"),
        ({"a.b.js": f"exports.run = {answers('ok')};"}, "a.b.run"),
        (BUILT, ""),
        (BUILT | {"package.json": '{"main": "dist/app"}'}, ""),
        (BUILT | {"webpack.config.js": commonjs("no")}, ""),
        (BUILT | {"build.js": "throw 1;"}, ""),
        (BUILT | {"constants.js": "exports.a = 1;"}, ""),
        (BUILT | {"dist/app.js": module("no"), "handler.js": module("ok")}, ""),
        ({f"app/{name}": text for name, text in BUILT.items()}, ""),
        (
            {
                "index.js": module("no"),
                "z.js": module("ok"),
                "package.json": '\ufeff{"type": "module", "main": "z.js"}',
            },
            "",
        ),
    ],
)
def test_entry_points(nodejs, code, entry_point):
    assert nodejs.try_load(code, entry_point).status == 202
    assert nodejs.call().text == "ok"


def test_load_esm_false_prefers_commonjs(start):
    nodejs = start("nodejs", LOAD_ESM="false")
    assert nodejs.load({"b.cjs": commonjs("ok"), "b.mjs": module("no")}, "b").call().text == "ok"


@pytest.mark.parametrize(("fetch", "export"), [("require", commonjs), ("await import", module)])
def test_the_runtimes_packages_can_be_used(nodejs, fetch, export):
    code = f"for (const name of ['express', 'ws', 'pino', 'minimist']) {fetch}(name);"
    assert nodejs.load(code + export("ok")).call().text == "ok"


@pytest.mark.parametrize(
    "entry", ["module.exports = require('ws');", "export { default } from 'ws';"]
)
def test_a_functions_own_package_wins(nodejs, entry):
    nodejs.load({"index.js": entry, "node_modules/ws/index.js": commonjs("own")})
    assert nodejs.call().text == "own"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import 'node:os';\n\nexport default ( => 1;", ":3: SyntaxError"),
        ({"index.mjs": "import './b.mjs';", "b.mjs": "\nlet let;"}, "/b.mjs:2: SyntaxError"),
        ({"index.js": "require('./b');", "b.js": "\nconst;"}, "/b.js:2: SyntaxError"),
        ("\nimport { absent } from 'node:os';", ":2: SyntaxError"),
        ("export default 1;\nnull.x;", ":2: TypeError"),
        ("\nJSON.parse('');", ":2: SyntaxError"),
        ("\nrequire('absent');", ":2: Error: Cannot find module 'absent'"),
        ("import 'absent';", ":1: Error: Cannot find package 'absent'"),
        ("throw 'text';", ": text"),
    ],
)
def test_load_errors(nodejs, code, message):
    answer = nodejs.try_load(code)
    assert answer.status == 500
    assert answer.text.startswith(f"{nodejs.code_path}{message}")


@pytest.mark.parametrize(
    ("function", "status", "content_type", "body"),
    [
        ("async () => ({ status: 201, body: 'text' })", 201, "text/html", "text"),
        ("() => ({ status: 200, body: { a: 1 } })", 200, "application/json", '{"a":1}'),
        ("() => ({ status: 200, body: Buffer.from('b') })", 200, "application/octet-stream", "b"),
        ("(c, done) => done(404, 'no', { 'Content-Type': 'text/csv' })", 404, "text/csv", "no"),
        ("(c, done) => { setImmediate(done, 200, 'late'); return 1; }", 200, "text/html", "late"),
        (
            "(c) => { setImmediate(() => c.response.send('own')); return {}; }",
            200,
            "text/html",
            "own",
        ),
        ("({ response }) => { response.status(202).send('own'); }", 202, "text/html", "own"),
    ],
)
def test_answer_forms(nodejs, function, status, content_type, body):
    answer = nodejs.load(f"module.exports = {function};").call()
    assert (answer.status, answer.headers.get_content_type(), answer.text) == (
        status,
        content_type,
        body,
    )


@pytest.mark.parametrize(
    "function",
    [
        "async () => { throw new Error(); }",
        "() => undefined",
        "() => ({ status: 'bad' })",
        "(c, done) => { throw new Error(); }",
        "async (c, done) => { throw new Error(); }",
        "() => ({ status: 200, body: require('fs').createReadStream('absent') })",
    ],
)
def test_failures_answer_500(nodejs, function):
    connection = nodejs.load(f"module.exports = {function};").connect()
    for _ in range(2):
        answer = connection.call()
        assert (answer.status, answer.text) == (500, "Internal server error")


@pytest.mark.parametrize(
    ("function", "mistake"),
    [
        ("async (c) => 'hello'", "a string"),
        ("(c) => Buffer.from('hello')", "a Buffer"),
        ("async (c) => ({ body: 'hello' })", "a body without a status"),
        ("(c) => ({ statusCode: 200, body: '' })", "a body without a status"),
        ("() => ({ hello: 'world' })", "no status"),
        ("(c) => {}", "no answer"),
    ],
)
def test_an_answer_without_a_status_is_explained(nodejs, function, mistake):
    assert nodejs.load(f"module.exports = {function};").call().status == 500
    assert f"returned {mistake}. Return an object such as {{ status: 200, body:" in nodejs.log


@pytest.mark.parametrize(
    "body",
    [
        "c.response.send('own'); return 'done';",
        "require('stream').Readable.from(['own']).pipe(c.response); return 'done';",
        "return c.response.send('own');",
        "later(); return c.response;",
        "later(); return c.request;",
        "later(); return { started: true };",
        "return later();",
    ],
)
def test_a_function_may_finish_the_response_itself(nodejs, body):
    later = "const later = () => setTimeout(() => c.response.send('own'));"
    nodejs.load(f"module.exports = async (c) => {{ {later} {body} }};")
    assert post(nodejs, "text/plain", "a body").text == "own"
    assert nodejs.log == ""


def test_a_response_that_never_came_is_explained_when_the_caller_leaves(nodejs):
    nodejs.load("module.exports = (c) => { console.log('called'); return { a: 1 }; };")
    connection = nodejs.connect()
    connection.request("GET", "/")
    wait_until(lambda: "called" in nodejs.log)
    connection.close()
    wait_until(lambda: "sent no response. Return an object" in nodejs.log)


def test_a_stray_error_does_not_end_the_runtime(nodejs):
    nodejs.load("""module.exports = (context, done) => {
      Promise.reject(new Error("rejected"));
      setImmediate(() => { setImmediate(done, 200, "alive"); throw new Error("thrown"); });
    };""")
    assert nodejs.call().text == "alive"
    assert "rejected" in nodejs.log
    assert "thrown" in nodejs.log


SHOWS_BODY = "module.exports = ({ request }) => ({ status: 200, body: [request.body] });"


def post(runtime, content_type, body):
    return runtime.call("POST", "/", body, {"Content-Type": content_type})


def test_bodies_are_parsed_by_type(nodejs):
    nodejs.load(SHOWS_BODY)
    assert post(nodejs, "application/json", '{"a": [1]}').json == [{"a": [1]}]
    assert post(nodejs, "application/x-www-form-urlencoded", "a[b]=1").json == [{"a[b]": "1"}]
    assert post(nodejs, "text/csv", "a,b").json == ["a,b"]
    assert post(nodejs, "application/octet-stream", "A").json == [{"type": "Buffer", "data": [65]}]
    assert post(nodejs, "image/png", "A").json == [None]
    assert post(nodejs, "application/json", "{").status == 400


@pytest.mark.parametrize(
    ("variables", "limit"), [({}, 2**20), ({"BODY_PARSER_LIMIT": "2mb"}, 2**21)]
)
def test_the_body_limit(start, variables, limit):
    connection = start("nodejs", **variables).load(SHOWS_BODY).connect()
    headers = {"Content-Type": "text/plain"}
    assert connection.call("POST", "/", "x" * (limit + 1), headers).status == 413
    assert connection.call("POST", "/", "x" * limit, headers).status == 200


def test_healthz_belongs_to_a_loaded_function(nodejs):
    assert nodejs.load(module("mine")).call(path="/healthz").text == "mine"


@pytest.mark.parametrize("file", [None, "index.cjs", "index.js"])
def test_commonjs_is_neither_the_main_module_nor_a_child(nodejs, file):
    code = """
const body = { isMain: require.main === module, hasParent: Boolean(module.parent) };
module.exports = () => ({ status: 200, body });"""
    answer = nodejs.load({file: code} if file else code).call()
    assert answer.json == {"isMain": False, "hasParent": False}


def test_request_and_response_are_those_of_node_and_of_express(nodejs):
    code = """
const http = require("http"), express = require("express");
module.exports = ({ request, response }) => ({ status: 200, body: [
  request instanceof http.IncomingMessage, express.request.isPrototypeOf(request),
  response instanceof http.ServerResponse, express.response.isPrototypeOf(response),
  request.app === response.app,
] });"""
    assert nodejs.load(code).call().json == [True] * 5
