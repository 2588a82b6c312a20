"""The Go builder with the machine's Go, and the runtime for the handlers that it builds."""

import fcntl
import http.client
import io
import json
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from builder_process import Builder
from runtime_process import INSTALLED, PATIENCE_SECONDS, reserved_port, wait_until
from test_call_log import HEADER, LINES, ODD_ID, ODD_LINES

MODULE = {"go.mod": "module example.test/shop\n\ngo 1.12\n"}
HANDLERS = """package main

import ("context"; "flag"; "fmt"; "io"; logs "log"; "net/http"; "os")

// func main() { Commented() }
const text = `
func Quoted() {`

var greeting, log = os.Getenv("GREETING"), "a name that the generated code must leave alone"

var (
    Variable http.Handler = http.HandlerFunc(
        Handler,
    )
    Func, Unset http.HandlerFunc = Handler, nil
    Number = 1 +
        Constant
)
var Mux = http.NewServeMux()

const Constant = 1

type T struct{ Field int }

func (T) Method() {}

func init() {
    flag.Parse()
    Mux.HandleFunc("/", Handler)
    switch os.Getenv("START") {
    case "panic":
        panic("no database")
    case "exit":
        os.Exit(3)
    }
}

func WithContext(ctx context.Context, w http.ResponseWriter, r *http.Request) {
    Handler(w, r.WithContext(ctx))
}

func Handler(w http.ResponseWriter, r *http.Request) {
    switch r.URL.Path {
    case "/panic":
        w.Header().Set("Content-Length", "1")
        panic("out of stock")
    case "/panic-late":
        w.(http.Flusher).Flush()
        panic("too late")
    case "/log":
        logs.SetFlags(0)
        logs.Print("begun")
        text, _ := io.ReadAll(r.Body)
        logs.Print(string(text))
    case "/exit":
        os.Exit(7)
    default:
        fmt.Fprint(w, greeting, r.Method, " ", r.RequestURI)
        io.Copy(w, r.Body)
    }
}
"""
PLAIN = """package main
import "net/http"
func Handler(w http.ResponseWriter, r *http.Request) { w.Write([]byte("plain")) }
"""


# The first test waits for Go to compile its standard library.
pytestmark = pytest.mark.timeout(600)


def program(expression, imports=""):
    main = f"func main() {{ os.Stdout.WriteString({expression}) }}"
    return f'package main\nimport ("os"; {imports})\n{main}'


def output(build):
    assert build.status == 0
    return subprocess.check_output("./server", cwd=build.result, text=True)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compiling net/http takes long, so Go's own cache is kept between runs."""
    go_cache = Path.home() / ".cache/troupe/go-build"
    variables = {"GOCACHE": go_cache, "GOPROXY": "off", "GOSUMDB": "off"}
    builder = Builder("go", tmp_path_factory.mktemp("go"), variables)
    if builder.build({}, "go version").status == 127:
        pytest.skip("Go is not installed")
    go_cache.mkdir(parents=True, exist_ok=True)
    with (go_cache / "warming").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel tests would each compile it.
        process, _ = builder.start(PLAIN)
        process.communicate()
    return builder.build


@pytest.fixture(scope="module")
def handlers(build):
    result = build(MODULE | {"main.go": HANDLERS})
    assert result.status == 0
    return result.result


@pytest.fixture
def go(start):
    return start("go")


def load(runtime, code, entry_point="", connection=None, **variables):
    body = json.dumps({"filepath": str(code), "functionName": entry_point, "variables": variables})
    caller = connection or runtime
    return caller.call("POST", "/v2/specialize", body, {"X-Troupe-Variables": "1"})


@pytest.fixture
def proxy(tmp_path):
    """A module proxy with example.test/greet v1.0.0."""
    versions = tmp_path / "proxy/example.test/greet/@v"
    versions.mkdir(parents=True)
    files = {"go.mod": "module example.test/greet\n", "a.go": 'package greet\nconst Text = "hi"'}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"example.test/greet@v1.0.0/{name}", text)
    (versions / "v1.0.0.zip").write_bytes(content.getvalue())
    (versions / "v1.0.0.mod").write_text(files["go.mod"])
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "list").write_text("v1.0.0\n")
    return (tmp_path / "proxy").as_uri()


GREETER = {"main.go": program("greet.Text", '"example.test/greet"')}
REQUIRING = {
    "go.mod": MODULE["go.mod"].replace("1.12", "1.19") + "require example.test/greet v1.0.0\n"
}


def test_a_program_becomes_a_static_server_beside_its_files(build):
    source = MODULE | {
        "cmd/shop/main.go": program("server.Name", '"example.test/shop/server"'),
        "server/name.go": 'package server\nconst Name = "shop"',
        "tools/generate.go": "//go:build ignore\n\n" + program('""'),
        "page.html": "<p>",
    }
    result = build({f"zipped/{name}": text for name, text in source.items()})
    assert output(result) == "shop"
    assert result.files["page.html"] == b"<p>"
    assert b"/ld-" not in result.files["server"][:4096]
    assert build(source).files == result.files


def test_one_of_several_programs_is_chosen_by_the_command(build):
    source = MODULE | {f"cmd/{name}/main.go": program(f'"{name}"') for name in "ab"}
    assert build(source).last_line.endswith("--buildcmd: 'build ./cmd/a', 'build ./cmd/b'")
    assert output(build(source, "build ./cmd/b")) == "b"
    assert build(source, "build ./c").last_line == "build: ./c is not a folder of the source"


@pytest.mark.parametrize("module", [REQUIRING, {}], ids=["go.mod", "no go.mod"])
def test_modules_come_from_the_proxy_and_then_from_the_cache(build, proxy, tmp_path, module):
    cache = tmp_path / "cache"
    assert output(build(GREETER | module, GOPROXY=proxy, BUILD_CACHE=cache)) == "hi"
    assert not any(entry.is_symlink() for entry in cache.rglob("*"))
    assert all(folder.stat().st_mode & 0o200 for folder in cache.glob("**/"))
    edited = {"main.go": GREETER["main.go"].replace("Text", 'Text + "!"')}
    assert output(build(edited | module, BUILD_CACHE=cache.rename(tmp_path / "moved"))) == "hi!"


def test_go_sum_and_vendor_are_honoured(build, proxy):
    wrong = f"example.test/greet v1.0.0/go.mod h1:{'A' * 43}=\n"
    result = build(GREETER | REQUIRING | {"go.sum": wrong}, GOPROXY=proxy)
    assert (result.status, "checksum mismatch" in result.log) == (1, True)
    vendor = {
        "vendor/modules.txt": "# example.test/greet v1.0.0\n## explicit\nexample.test/greet\n",
        "vendor/example.test/greet/a.go": 'package greet\nconst Text = "vendored"',
    }
    assert output(build(GREETER | REQUIRING | vendor)) == "vendored"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"main.go": program("missing")}, "./main.go:3:37: undefined: missing"),
        ({"main.go": PLAIN + "func {"}, "./main.go:4:6: syntax error"),
        ({"main.go": "pakage main"}, "main.go:1:1: expected 'package'"),
        ({"a.go": "package shop"}, "there is no `package main`, only shop"),
        ({"a.go": "package main"}, "package main has neither `func main` nor an exported handler"),
        ({"a.py": ""}, "the source has no .go file"),
    ],
)
def test_a_failed_build_says_why(build, source, message):
    result = build(MODULE | source)
    assert result.status == 1
    assert message in result.log
    if message.startswith("./"):
        assert result.last_line.startswith(f"build: {message}")


def test_telemetry_is_off(build):
    assert build({}, "go env GOTELEMETRY").log.strip() in ("off", "")  # Before 1.23 there is none.


def test_without_go_a_build_says_what_to_install(tmp_path):
    shutil.copytree(INSTALLED / "go-builder", tmp_path / "go-builder", symlinks=True)
    (tmp_path / "go-builder/goroots").write_text(f"{tmp_path}/absent\n")
    result = Builder("go", tmp_path, {}, tmp_path).build(PLAIN)
    assert result.status == 127
    assert result.log.startswith("Go is not installed where builds run. Unpack a release")


@pytest.mark.parametrize(
    "source", [PLAIN, {"a.go": PLAIN + "func main() {}"}], ids=["file", "main"]
)
def test_a_handler_needs_no_module_and_may_have_an_empty_main(build, go, source):
    assert build(source).load_into(go).call().text == "plain"


@pytest.mark.parametrize("entry_point", ["", "WithContext", "Variable", "Func", "Mux"])
def test_each_form_of_handler(go, handlers, entry_point):
    assert load(go, handlers, entry_point).status == 200
    assert go.call("PATCH", "/a?b", "!").text == "PATCH /a?b!"


def test_go_takes_over_the_listener_and_every_connection(go, handlers):
    idle, loading = go.connect(), go.connect()
    assert idle.call(path="/healthz").status == 200
    answer = load(go, handlers, connection=loading, GREETING="hé ")
    assert (answer.status, answer.headers["X-Troupe-Variables"]) == (200, "1")
    for caller in (loading, idle, go):
        assert caller.call(path="/healthz").text == "hé GET /healthz"
    assert load(go, handlers).status == 400


def test_a_port_is_handed_over_too(start, handlers):
    with reserved_port() as port:
        go = start("go", RUNTIME_PORT=str(port))

        def is_listening():
            try:
                return go.connect()
            except ConnectionRefusedError:
                return False

        wait_until(is_listening)
        assert load(go, handlers).status == 200
        assert go.call(path="//a/../b").text == "GET //a/../b"


def test_a_panic_fails_only_its_call(go, handlers):
    load(go, handlers)
    connection = go.connect()
    answer = connection.call(path="/panic")
    assert (answer.status, answer.text) == (500, "Internal server error")
    assert "panic in GET /panic: out of stock" in go.log
    assert unquote(answer.headers["X-Troupe-Cause"]) == "main.go:46: panic: out of stock"
    with pytest.raises(http.client.IncompleteRead):
        go.call(path="/panic-late")
    assert connection.call().status == 200


def test_a_lone_calls_log_lines_and_any_panic_carry_the_request_id(go, handlers):
    load(go, handlers)
    text = "\n".join(LINES).encode()
    slow = go.connect()
    slow.request("POST", "/log", headers={HEADER: "a", "Content-Length": str(len(text))})
    wait_until(lambda: "begun" in go.log)
    go.call("POST", "/log", "overlapping", {HEADER: "b"})
    go.call(path="/panic", headers={HEADER: "c"})
    slow.send(text)
    slow.answer()
    go.call("POST", "/log", "\n".join(ODD_LINES), {HEADER: ODD_ID})
    assert "requestId=c panic in GET /panic" in go.log
    lines = [line for line in go.log.splitlines() if not line.startswith("requestId=c ")]
    odd = [f"requestId={ODD_ID} begun", *ODD_LINES.values()]
    assert lines == ["requestId=a begun", "begun", "overlapping", *LINES.values(), *odd]


@pytest.mark.parametrize(
    ("entry_point", "start_by", "message"),
    [
        ("handler", "", "--entrypoint one of: Func, Handler, Mux, Variable, WithContext"),
        ("Number", "", ": entry point 'Number': its type is int, but a handler is"),
        ("Unset", "", ": entry point 'Unset': the variable is nil"),
        ("", "panic", "/main.go:32: panic: no database"),
        ("", "exit", ": the function exited with status 3 while it started"),
    ],
)
def test_a_failed_load_says_why(go, handlers, entry_point, start_by, message):
    answer = load(go, handlers, entry_point, START=start_by)
    assert answer.status == 500
    assert message in answer.text


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (PLAIN, "this file is not compiled, and Go needs a build. Give the source with --src"),
        ({"a.go": PLAIN}, "a.go is not compiled"),
        (b"\x7fELF".ljust(16, b"\0") + b"\3\0", "this file is a Go plugin"),
        ({"a.go": PLAIN, "server": b"\x7fELF"}, "--handler server --run ./server"),
    ],
    ids=["source file", "source folder", "plugin", "server"],
)
def test_what_the_builder_did_not_make_is_refused_with_the_way_out(go, code, message):
    answer = go.try_load(code)
    assert answer.status == 500
    assert message in answer.text


def test_an_executable_that_lost_its_execute_bit_runs(go, handlers):
    go.load({"troupe-handlers": (handlers / "troupe-handlers").read_bytes()})
    assert go.call().text == "GET /"


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_function_ends_with_the_runtime(go, handlers, ending, status):
    load(go, handlers)
    connection = go.connect()
    assert connection.call().status == 200
    go.process.send_signal(ending)
    assert go.process.wait(PATIENCE_SECONDS) == status
    assert connection.sock.recv(1) == b""


def test_the_runtime_ends_with_the_function(go, handlers):
    load(go, handlers)
    with pytest.raises(ConnectionError):
        go.call(path="/exit")
    assert go.process.wait(PATIENCE_SECONDS) == 7


@pytest.mark.extended
def test_c_code_is_linked_statically(build):
    code = 'package main\n// int two() { return 2; }\nimport "C"\nimport "fmt"\n'
    result = build(MODULE | {"main.go": code + "func main() { fmt.Print(C.two()) }"})
    assert output(result) == "2"
    assert b"/ld-" not in result.files["server"][:4096]
