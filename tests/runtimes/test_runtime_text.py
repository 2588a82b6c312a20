"""A request's values reach a function unchanged, or the call fails and says why."""

import json

import pytest

TEXT = "José voilà 日本 😀"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"


def showing(runtime, **expressions):
    """Loads a function that answers with a list of one expression, named by the runtime."""
    value = expressions[runtime.name]
    if runtime.name == "python":
        return runtime.load(f"from flask import request\ndef main(): return [{value}]")
    return runtime.load(f"module.exports = ({{ request }}) => ({{status: 200, body: [{value}]}});")


def post(runtime, content_type, body):
    return runtime.call("POST", "/", body, {"Content-Type": content_type})


def get_raw(runtime, target):
    connection = runtime.connect()
    connection.putrequest("GET", "/")
    connection._buffer[0] = b"GET %s HTTP/1.1" % target  # http.client sends only ASCII.
    connection.endheaders()
    return connection.answer()


def part(value, headers=b""):
    return b'--b\r\nContent-Disposition: form-data; name="a"\r\n%s\r\n%s\r\n' % (headers, value)


@pytest.fixture(params=["python", "nodejs"])
def runtime(request, start):
    return start(request.param)


@pytest.mark.parametrize("name", ["X-Fission-Params-Name", "X-Other"])
def test_a_header_is_text(runtime, name):
    showing(
        runtime,
        python=f"request.headers[{name!r}], dict(request.headers)[{name!r}]",
        nodejs=f"request.get({name!r}), request.headers[{name.lower()!r}]",
    )
    assert runtime.call(headers={name: TEXT.encode()}).json == [TEXT, TEXT]


def test_a_header_that_is_not_utf8_keeps_its_bytes(runtime):
    showing(
        runtime,
        python="request.headers['X-A'].encode(errors='surrogateescape').hex()",
        nodejs="Buffer.from(request.rawHeaders.at(-1), 'latin1').toString('hex')",
    )
    assert runtime.call(headers={"X-A": b"Jos\xe9"}).json == [b"Jos\xe9".hex()]
    assert runtime.name == "python" or "request.rawHeaders" in runtime.log


def test_echoed_headers_are_the_same_bytes(runtime):
    code = {
        "python": "from flask import request\n"
        "def main(): return '', [pair for pair in request.headers if pair[0][:2] == 'X-']",
        "nodejs": "module.exports = ({ request }) => ({ status: 200, body: '',"
        " headers: Object.entries(request.headers).filter(([name]) => name[0] === 'x') });",
    }
    values = [TEXT.encode(), b"Jos\xe9", b"Jos\xe8", bytes(range(128, 256)), "\ufffd".encode()]
    sent = {f"X-{number}": value for number, value in enumerate(values)}
    answer = runtime.load(code[runtime.name]).call(headers=sent)
    assert {name: answer.headers[name].encode("latin-1") for name in sent} == sent


def test_a_cookie_is_text(runtime):
    showing(runtime, python="request.cookies['né']", nodejs="request.get('Cookie').slice(3)")
    assert runtime.call(headers={"Cookie": "né=日本".encode()}).json == ["日本"]


@pytest.mark.parametrize("word", [b"voil%C3%A0", "voilà".encode()])
def test_paths_and_queries_are_text(runtime, word):
    showing(
        runtime,
        python="request.path, request.args['a']",
        nodejs="decodeURI(request.path), request.query.a",
    )
    answer = get_raw(runtime, b"/%s?a=%s" % (word, word))
    # Whether Node's parser takes bytes that are not escaped depends on its version.
    is_refused = runtime.name == "nodejs" and not word.isascii() and answer.status == 400
    assert is_refused or answer.json == ["/voilà", "voilà"]


def test_python_keeps_escapes_that_are_not_utf8(python):
    showing(python, python="request.path, request.args['a']")
    assert python.call(path="/Jos%E9?a=Jos%E9").json == ["/Jos%E9", "Jos%E9"]


def test_nodejs_fails_to_read_a_query_that_is_not_utf8(nodejs):
    showing(nodejs, nodejs="request.query.a")
    assert nodejs.call(path="/?a=100%").json == ["100%"]
    assert nodejs.call(path="/?a=Jos%E9").status == 500
    assert "not UTF-8. Read it from request.url" in nodejs.log


def test_a_long_query_is_whole(runtime):
    showing(runtime, python="len(request.args)", nodejs="Object.keys(request.query).length")
    assert runtime.call(path="/?" + "&".join(f"k{n}=" for n in range(1500))).json == [1500]


def test_forms_are_read_in_their_charset(runtime):
    showing(runtime, python="request.form['a']", nodejs="request.body.a")
    for charset, body in [
        ("", b"a=Jos%C3%A9"),
        ("", "a=José".encode()),
        ("; charset=ISO-8859-1", b"a=Jos%E9"),
        ("; charset=ISO-8859-1", b"a=Jos\xe9"),
    ]:
        assert post(runtime, FORM + charset, body).json == ["José"], body
    assert post(runtime, FORM, b"a=Jos\xe9").status == 400
    assert "not 'utf-8' text" in runtime.log
    escaped = post(runtime, FORM, b"a=Jos%E9")
    assert escaped.json == ["Jos%E9"] if runtime.name == "python" else escaped.status == 400


def test_python_reads_each_part_in_its_charset(python):
    showing(python, python="*request.form.getlist('a')")
    body = part(TEXT.encode()) + part(b"\x80", b"Content-Type: text/plain; charset=cp1252\r\n")
    assert post(python, MULTIPART, body + b"--b--").json == [TEXT, "€"]
    assert post(python, MULTIPART, part(b"Jos\xe9") + b"--b--").status == 400
    assert post(python, MULTIPART, part(b"", b"X: \xe9\r\n") + b"--b--").status == 400


def test_text_is_read_in_its_charset(runtime):
    showing(runtime, python="request.get_data(as_text=True)", nodejs="request.body")
    assert post(runtime, "text/plain", TEXT.encode()).json == [TEXT]
    for charset in ("iso-8859-1", "windows-1252", "utf-16"):
        answer = post(runtime, f"text/plain; charset={charset}", "José".encode(charset))
        assert answer.json == ["José"]
    for content_type in ("text/plain", "text/plain; charset=us-ascii"):
        assert post(runtime, content_type, b"Jos\xe9").status == 400
    assert "Name its charset in Content-Type" in runtime.log


def test_json_keeps_text_and_big_integers(runtime):
    showing(runtime, python="request.get_json()", nodejs="request.body")
    value = {"a": TEXT, "id": 2**53 + 1, "b": [-(2**70), 0.1, "12345678901234567890", "\ud800"]}
    value["__proto__"] = {"c": 2**64}
    assert post(runtime, "application/json", json.dumps(value)).json == [value]
    wide = json.dumps([TEXT, 2**53 + 1], ensure_ascii=False).encode("utf-16-le")
    assert post(runtime, "application/json; charset=utf-16le", wide).json == [[TEXT, 2**53 + 1]]
    assert post(runtime, "application/json", b'["Jos\xe9"]').status == 400
    declared = post(runtime, "application/json; charset=iso-8859-1", b'["Jos\xe9"]')
    assert declared.json == [["José"]] if runtime.name == "python" else declared.status == 415


def test_only_an_unsafe_integer_is_a_bigint(nodejs):
    showing(nodejs, nodejs="...request.body.map((item) => typeof item)")
    answer = post(nodejs, "application/json", json.dumps([2**53 - 1, 2**53, 1e30]))
    assert answer.json == ["number", "bigint", "number"]


def test_a_binary_body_is_unchanged(runtime):
    showing(runtime, python="request.get_data().hex()", nodejs="request.body.toString('hex')")
    body = bytes(range(256))
    assert post(runtime, "application/octet-stream", body).json == [body.hex()]


def test_websocket_messages_are_unchanged(runtime):
    code = {
        "python": "def main(ws, clients):\n    while m := ws.receive(): ws.send(m)",
        "nodejs": "module.exports = (ws) =>"
        " ws.on('message', (m, binary) => ws.send(binary ? m : String(m)));",
    }
    with runtime.load(code[runtime.name]).websocket() as ws:
        for message in (TEXT, bytes(range(256))):
            ws.send(message)
            assert ws.recv() == message


@pytest.mark.parametrize("value", [TEXT.encode(), b"Jos\xe9"])
def test_a_program_gets_the_bytes_that_were_sent(binary, value):
    binary.load('printf %s "$HTTP_X_FISSION_PARAMS_NAME|$REQUEST_URI|"; cat')
    answer = binary.call("POST", "/%E9", value, {"X-Fission-Params-Name": value})
    assert answer.body == value + b"|/%E9|" + value
    target = b"/" + value.replace(b" ", b"+")
    assert get_raw(binary, target).body == b"|" + target + b"|"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("python", "import os\ndef main(): return os.environ['A']"),
        ("nodejs", "module.exports = () => ({ status: 200, body: process.env.A });"),
        ("binary", 'printf %s "$A"'),
    ],
)
def test_a_variable_is_text_or_is_refused(start, name, code):
    runtime = start(name)
    runtime.code_path.write_text(code)

    def load(value):
        body = json.dumps({"filepath": str(runtime.code_path), "variables": {"A": value}})
        return runtime.call("POST", "/v2/specialize", body, {"X-Troupe-Variables": "1"})

    assert load("\ud800").status == 400
    assert load(TEXT).status < 300
    assert runtime.call().text == TEXT


def test_json_in_an_unknown_charset_is_the_callers_fault(python):
    showing(python, python="request.get_json()")
    assert post(python, "application/json; charset=unknown", b"{}").status == 400


@pytest.mark.parametrize("key", ["__proto__", "isLosslessNumber", "toJSON"])
def test_no_key_is_special_beside_a_big_integer(nodejs, key):
    showing(nodejs, nodejs="request.body, request.body.a ?? null")
    sent = {key: {"a": 1}, "n": 2**64 + 1, "text": '"12345678901234567890', "f": 1e300}
    assert post(nodejs, "application/json", json.dumps(sent)).json == [sent, None]
