"""A function's answer is sent as it was meant, or the call fails and the log says why.

Each table is one function, which picks its row by the query, so that one process serves them all.
"""

import http.client
import json

import pytest
from websockets import ConnectionClosed

from runtime_process import wait_until

PYTHON = """
import array, datetime, io
from flask import Response, jsonify, make_response, request, send_file

LATIN = "text/csv; charset=iso-8859-1"

def changed(change, make=Response):
    response = make("é")
    change(response)
    return response

def application(environ, start_response):
    start_response("200 OK", [("X-A", "é".encode().decode("latin-1"))])
    return []

def main():
    return eval(ROWS[int(request.args["row"])])
"""
NODEJS = """
const { Readable } = require("node:stream");
const ok = (body, headers) => ({ status: 200, body, headers });
const inCharset = (body, charset) => ok(body, { "Content-Type": `text/csv; charset=${charset}` });
const bytes = () => new Uint8Array([0, 1, 255, 2]);
async function upstream() {
  const server = require("node:http").createServer((_, response) => {
    const name = Buffer.from("é").toString("latin1");
    response.writeHead(200, { "Content-Encoding": "gzip", "X-A": name, Connection: "close" });
    response.end(require("node:zlib").gzipSync("é"));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return fetch(`http://127.0.0.1:${server.address().port}`);
}
module.exports = ({ request, response }) => eval(ROWS[request.query.row]);
"""
E_ACUTE = "é".encode()

BODIES = {
    "python": {
        r"b'\0\xff'": b"\0\xff",
        r"bytearray(b'\0\xff')": b"\0\xff",
        r"memoryview(b'\0\xff'), 200": b"\0\xff",
        r"Response(memoryview(b'\0\xff'))": b"\0\xff",
        "array.array('H', [257])": b"\1\1",
        r"iter(['é', memoryview(array.array('H', [257])), b'\xff'])": E_ACUTE + b"\1\1\xff",
        r"send_file(io.BytesIO(b'\xff'), 'a/b')": b"\xff",
        "'é', {'Content-Type': 'text/csv; charset=iso-8859-1'}": b"\xe9",
        "iter('é'), {'Content-Type': 'text/csv; charset=iso-8859-1'}": b"\xe9",
        "iter('ab'), {'Content-Type': 'text/csv; charset=utf-16'}": "ab".encode("utf-16"),
        "Response('é', content_type=LATIN)": b"\xe9",
        "Response('é', mimetype=LATIN)": b"\xe9",
        "Response('é'), {'Content-Type': LATIN}": b"\xe9",
        "Response('é'.encode(), content_type=LATIN)": E_ACUTE,
        "Response('a', content_type='text/csv; charset=utf-16')": "a".encode("utf-16"),
        "changed(lambda r: r.headers.set('Content-Type', LATIN), make_response)": b"\xe9",
        "changed(lambda r: setattr(r, 'data', 'à')), {'Content-Type': LATIN}": b"\xe0",
        "changed(lambda r: r.set_data(r.data)), {'Content-Type': LATIN}": E_ACUTE,
        "changed(lambda r: r.headers.set('Content-Length', 1))": E_ACUTE,
        r"[2**64 + 1, '\ud800']": b'[18446744073709551617,"\\ud800"]\n',
        "'é', '200'": E_ACUTE,
    },
    "nodejs": {
        "ok(bytes().buffer)": b"\0\1\xff\2",
        "ok(new SharedArrayBuffer(2))": b"\0\0",
        "ok(bytes().subarray(1, 3))": b"\1\xff",
        "ok(new Uint16Array(bytes().buffer))": b"\0\1\xff\2",
        "ok(new DataView(bytes().buffer, 2))": b"\xff\2",
        "response.send(bytes().buffer)": b"\0\1\xff\2",
        "ok(new Blob(['é', bytes()]))": E_ACUTE + b"\0\1\xff\2",
        "ok(new Blob(['é']).stream())": E_ACUTE,
        "ok(Readable.from(['é', bytes().buffer]))": E_ACUTE + b"\0\1\xff\2",
        "ok((async function* () { yield 'é'; })())": E_ACUTE,
        "ok((function* () { yield 'é'; })())": E_ACUTE,
        "inCharset(Readable.from(['é', bytes(), 'é']), 'ISO-8859-1')": b"\xe9\0\1\xff\2\xe9",
        "inCharset(Readable.from(['a', 'b']), 'utf-16')": b"\xff\xfea\0b\0",
        "inCharset(Readable.from(['é'], { objectMode: false, encoding: 'utf8' }), 'latin1')": (
            b"\xe9"
        ),
        "inCharset(Readable.from([bytes()]), 'unknown')": b"\0\1\xff\2",
        "ok(Promise.resolve('é'))": E_ACUTE,
        "new Response('é')": E_ACUTE,
        "ok(new Response('é'))": E_ACUTE,
        "upstream()": E_ACUTE,
        "ok(2n ** 64n)": b"18446744073709551616",
        "ok({ a: [2n ** 64n], b: undefined })": b'{"a":[18446744073709551616]}',
        "ok(new Date(0))": b'"1970-01-01T00:00:00.000Z"',
        "ok(new (class { a = 1; })())": b'{"a":1}',
        "ok(new (class { toJSON() { return [1]; } })())": b"[1]",
        "ok([Object.create(null), {}, null])": b"[{},{},null]",
    },
}
HEADERS = {
    "python": {
        "'', {'X-A': 'é日'}": ["é日".encode()],
        "jsonify(), [('X-A', 'é'), ('X-A', 1.5)]": [E_ACUTE, b"1.5"],
        r"'', {'X-A': [1, b'\xe9']}": [b"1", b"\xe9"],
        "changed(lambda r: r.headers.add('X-A', b'abc'))": [b"abc"],
        "changed(lambda r: r.set_cookie('é', '1', path=None))": [E_ACUTE + b"=1"],
        "application": [E_ACUTE],
    },
    "nodejs": {
        "ok('', { 'X-A': 'é日' })": ["é日".encode()],
        "ok(Readable.from(['a']), { 'X-A': 'é', 'Content-Length': 1 })": [E_ACUTE],
        "ok('', { 'X-A': [1, 'é', Buffer.from([233])] })": [b"1", E_ACUTE, b"\xe9"],
        "ok('', { 'X-A': new Date(0) })": [b"Thu, 01 Jan 1970 00:00:00 GMT"],
        "ok('', new Map([['X-A', 'é']]))": [E_ACUTE],
        "ok('', new Headers([['Set-Cookie', 'a=1'], ['Set-Cookie', 'b=2']]))": [b"a=1", b"b=2"],
        "new Response('', { headers: { 'X-A': 'é' } })": [E_ACUTE],
        "upstream()": [E_ACUTE],
        "response.append('X-A', 'é').append('X-A', '日').send('a')": [E_ACUTE, "日".encode()],
        "response.setHeader('X-A', 'é').appendHeader('X-A', 'é').end('a')": [E_ACUTE] * 2,
        "ok('a', { 'Content-Disposition': 'é日' })": ["é日".encode()],
        "response.setHeader('Content-Disposition', 'é').end('a')": [E_ACUTE],
        "response.writeHead(200, { 'Content-Length': 1, 'Content-Disposition': 'é' }).end('a')": [
            E_ACUTE
        ],
    },
}
STATUS = "Give an integer from 200 to 999"
FAILURES = {
    "python": {
        "{1}": "Return a list",
        "[{1}]": "a set to a list",
        "[b'a']": "bytes to Base64",
        "[float('nan')]": "NaN to None",
        "jsonify(float('inf'))": "NaN to None",
        "Response({'a': 1})": "Use flask.jsonify",
        "iter([{'a': 1}])": "of type dict. Give str or bytes",
        r"'\ud800'": "Encode it, and return bytes",
        "'日', {'Content-Type': 'text/csv; charset=latin-1'}": "cannot be sent as latin-1",
        "Response('日', content_type=LATIN)": "cannot be sent as iso-8859-1",
        r"'', {'X-A': 'a\nb'}": "newline",
        "'', {'X-A': None}": "of type NoneType",
        "'', {'X-A': {'a': 1}}": "of type dict",
        "'', {'X-A': float('nan')}": "finite number",
        r"'', {'X-A': '\ud800'}": "surrogates not allowed",
        **{f"'', {status}": STATUS for status in ("True", "'ok'", "200.5", "b'200'", 100, 1000)},
    },
    "nodejs": {
        "ok(new Map([[1, 2]]))": "Object.fromEntries",
        "ok({ a: new Set([1]) })": 'Set at "a" has no JSON form. Use [...set]',
        "response.json([new Set([1])])": "[...set]",
        "ok({ error: Object.assign(new Error('a'), { code: 1 }) })": "Use its message",
        "ok([NaN])": "Use null or a string",
        "ok(Infinity)": "Infinity has no JSON form",
        "ok([new Date(NaN)])": "a valid date",
        "ok([Promise.resolve(1)])": "Await it",
        "ok(Promise.reject(new Error('on purpose')))": "on purpose",
        "ok([bytes()])": "Uint8Array",
        "ok([bytes().buffer])": "ArrayBuffer",
        "ok(new (class Box { #a = 1; })())": "Box has no JSON form",
        "ok(() => 1)": "the body is a function",
        "ok('😀'.slice(1))": "lone surrogate",
        "ok(Readable.from([{ a: 1 }]))": "of type object. Give text or bytes",
        "inCharset(Readable.from(['日']), 'latin1')": "cannot be sent as latin1",
        "inCharset(Readable.from(['a']), 'unknown')": "cannot be sent as unknown",
        "ok('', { 'X-A': undefined })": "X-A is undefined",
        "ok('', { 'X-A': { a: 1 } })": "X-A is [object Object]",
        "ok('', { 'X-A': '😀'.slice(1) })": "X-A holds a lone surrogate",
        r"ok('', { 'X-A': 'Jos\ufffd' })": "request.rawHeaders",
        "ok('', { 'Content-Type': 'plain' })": "Give a type such as",
        "ok('', 'text/plain')": "not pairs",
        **{f"({{ status: {status} }})": STATUS for status in ("true", "'200'", 200.5, 100, 1000)},
    },
}


@pytest.fixture(params=["python", "nodejs"])
def runtime(request, start):
    return start(request.param)


def calls(runtime, tables):
    """Gives each row's expression, what is expected of it, its answer, and what it logged."""
    table = tables[runtime.name]
    rows = json.dumps(list(table), ensure_ascii=False)
    code = f"ROWS = {rows}{PYTHON}" if runtime.name == "python" else f"const ROWS = {rows};{NODEJS}"
    connection = runtime.load(code).connect()
    for row, (expression, expected) in enumerate(table.items()):
        logged = len(runtime.log)
        try:
            answer = connection.call(path=f"/?row={row}")
        except (OSError, http.client.HTTPException) as error:
            pytest.fail(f"{expression}: {error!r}")
        yield expression, expected, answer, runtime.log[logged:]


def test_bodies_are_sent_right(runtime):
    for expression, body, answer, log in calls(runtime, BODIES):
        assert (answer.status, answer.body, log) == (200, body, ""), expression
        assert "Content-Encoding" not in answer.headers


def test_header_values_are_sent_right(runtime):
    for expression, values, answer, _ in calls(runtime, HEADERS):
        sent = [
            value.encode("latin-1")
            for name, value in answer.headers.items()
            if name.lower() in ("x-a", "set-cookie", "content-disposition")
        ]
        assert (answer.status, sent) == (200, values), expression


def test_what_cannot_be_sent_fails_and_names_the_way_out(runtime):
    for expression, advice, answer, log in calls(runtime, FAILURES):
        assert (answer.status, answer.text) == (500, "Internal server error"), expression
        assert advice in log, expression


def test_a_body_gives_its_type(nodejs):
    types = {
        "ok(bytes().buffer)": "application/octet-stream",
        "ok(new Blob([]))": "application/octet-stream",
        "ok(new Blob([], { type: 'image/png' }))": "image/png",
        "ok(new Blob([], { type: 'image/png' }), { 'Content-Type': 'a/b' })": "a/b",
        "Response.json({})": "application/json",
    }
    for expression, content_type, answer, _ in calls(nodejs, {"nodejs": types}):
        assert answer.headers.get_content_type() == content_type, expression


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("python", r"def main(ws, clients): ws.send('\ud800')", "surrogates not allowed"),
        ("nodejs", r"module.exports = (ws) => ws.send('\ud800');", "lone surrogate"),
        ("nodejs", "module.exports = (ws) => ws.send(['a']);", "Use JSON.stringify"),
    ],
)
def test_a_message_that_cannot_be_sent_closes_its_socket(start, name, code, cause):
    runtime = start(name).load(code)
    with runtime.websocket() as ws, pytest.raises(ConnectionClosed) as closed:
        ws.recv()
    assert closed.value.rcvd.code == 1011
    wait_until(lambda: cause in runtime.log)
