"""Functions as tools on the MCP server, used through the official SDK's client."""

import json
import time
from datetime import datetime

import pytest

from harness import resources
from harness.api import refusal
from harness.certificates import Authority
from harness.client import request
from harness.collector import HttpCollector
from harness.mcp_client import KEY, LIST, MCP_FLAGS, McpClient, add_tool, assert_unknown, rpc, token
from harness.node import Node
from harness.projects import flask_app, write_files
from harness.releases import Released
from harness.space import Space
from harness.waiting import eventually, settles
from harness.wire import head

pytestmark = pytest.mark.local

MIB = 2**20
EXPOSED = ("True", "ToolExposed")
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "Such as Köln"}},
    "required": ["city"],
    "additionalProperties": False,
}
# Answers with `text`, `times` over, and with `status`. Without a text it describes the request.
OBEDIENT = """
from flask import request

def main():
    orders = request.get_json()
    if "raise" in orders:
        raise ValueError("a private detail")
    if "text" in orders:
        text = orders["text"].encode(orders.get("encoding", "utf-8"))
        return text * orders.get("times", 1), orders.get("status", 200)
    return {"method": request.method, "headers": dict(request.headers), "arguments": orders}
"""


@pytest.fixture(scope="module")
def collector():
    with HttpCollector() as collector:
        yield collector


@pytest.fixture(scope="module")
def shared_node(collector, tmp_path_factory):
    """Takes the place of the suite's."""
    variables = {"JWT_SIGNING_KEY": KEY, **collector.variables}
    with Node(tmp_path_factory.mktemp("node"), *MCP_FLAGS, env=variables) as node:
        yield node


@pytest.fixture
def client(node, space):
    """For the test's own namespace."""
    return McpClient(node, token(allowed_namespaces=space.namespace))


@pytest.fixture(scope="module")
def obedient(shared_node):
    """A client for the tool `obey`, whose worker the tests share."""
    space = Space(shared_node)
    space.deploy("obey", OBEDIENT, "python", tool={"description": "Obeys", "toolName": "obey"})
    return McpClient(shared_node, token(allowed_namespaces=space.namespace))


def test_only_functions_with_a_tool_are_listed_with_their_names_and_schemas(space, client):
    space.deploy("private")
    usual = add_tool(space)
    add_tool(space, "weather", toolName="Get_weather-2", description="Forecast", inputSchema=SCHEMA)

    listed = {name: (each.description, each.input_schema) for name, each in client.tools().items()}

    assert listed == {
        usual: ("Says hello", {"type": "object"}),
        "Get_weather-2": ("Forecast", SCHEMA),
    }
    assert space.functions.verdict("private", "ToolExposed") == (None, None)
    assert_unknown(client, f"{space.namespace}-private")


def test_the_client_agrees_on_a_version_and_finds_only_tools(client):
    async def introduction(session):
        capabilities = session.server_capabilities.model_dump(exclude_none=True)
        return session.protocol_version, session.server_info.name, capabilities

    assert client.run(introduction) == ("2025-11-25", "troupe", {"tools": {}})
    for wanted, agreed in [("2025-03-26", "2025-03-26"), ("1999-01-01", "2025-11-25")]:
        answer = client.post(rpc("initialize", protocolVersion=wanted)).ok()
        assert answer.json()["result"]["protocolVersion"] == agreed


def test_arguments_are_posted_as_json_without_the_token(obedient):
    arguments = {"city": "Köln 🌧", "days": [1, 2.5, 2**53 + 1], "unit": None, "more": {"a": True}}

    for sent, expected in [(arguments, arguments), (None, {})]:
        is_error, text = obedient.call("obey", sent)

        got = json.loads(text)
        assert (is_error, got["method"], got["arguments"]) == (False, "POST", expected)
        assert got["headers"]["Content-Type"] == "application/json"
        assert "Authorization" not in got["headers"]


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        ({"text": "made", "status": 201}, (False, "made")),
        ({"text": "", "status": 204}, (False, "")),
        ({"text": "Köln", "encoding": "latin-1"}, (False, "K\ufffdln")),
        (
            {"text": "no such city", "status": 404},
            (True, "the function answered 404: no such city"),
        ),
        (
            {"text": "x", "times": 600, "status": 400},
            (True, f"the function answered 400: {'x' * 512}"),
        ),
        ({"text": "moved", "status": 302}, (True, "the function failed with status 302")),
        ({"text": "private", "status": 503}, (True, "the function failed with status 503")),
        ({"raise": True}, (True, "the function failed with status 500")),
    ],
)
def test_the_status_decides_what_the_model_is_told(obedient, orders, expected):
    assert obedient.call("obey", orders) == expected


@pytest.mark.sanitize
def test_a_worker_that_dies_is_a_tool_error(space, client, witness):
    name = add_tool(space, code=resources.puppet(call_gate=witness.counter("die")))

    assert client.call(name) == (True, "the function failed with status 500")


@pytest.mark.extended
def test_a_call_ends_at_its_functions_timeout(space, client, witness):
    code = resources.puppet(call_gate=witness.gate())
    space.deploy(code=code, functionTimeout=1, tool={"description": "Never answers"})
    name = f"{space.namespace}-hello"

    assert client.call(name) == (True, "the function failed with status 504")


def test_an_answer_may_have_one_mebibyte(obedient):
    assert obedient.call("obey", {"text": "x", "times": MIB}) == (False, "x" * MIB)
    for size in (MIB + 1, 17 * MIB):
        outcome = obedient.call("obey", {"text": "x", "times": size})
        assert outcome == (True, "the function's answer exceeds 1 MiB")


def test_a_request_may_have_one_mebibyte(obedient):
    message = json.dumps(rpc("tools/call", name="obey", arguments={"text": "fits"})).encode()
    assert "fits" in obedient.post(message.ljust(MIB)).ok().text
    assert obedient.post(b"", {"Content-Length": str(MIB + 1)}).status == 413


def begin(space, client, message):
    body = json.dumps(message).encode()
    fields = {**client.headers, "Content-Length": len(body)}
    return space.connect(client.origin).send(head("POST", "/mcp", fields) + body)


@pytest.mark.sanitize
def test_a_waiting_call_whose_client_leaves_never_runs(space, client, witness):
    gate = witness.gate()
    busy = space.deploy(
        code=resources.puppet(call_gate=gate), concurrency=1, tool={"description": "Waits"}
    )
    call = rpc("tools/call", name=f"{space.namespace}-hello")
    first = begin(space, client, call)
    gate.visit()
    second = begin(space, client, call)
    busy.wait_for_queue(1)

    second.close()

    busy.wait_for_queue(0)
    gate.open()
    assert first.read_response().json()["result"]["isError"] is False
    assert len(gate.visits) == 1


@pytest.mark.extended
def test_open_requests_are_bounded_and_leave_room_for_the_api(space, client, witness):
    gate = witness.gate()
    code, tool = resources.puppet(call_gate=gate), {"description": "Waits"}
    busy = space.deploy(code=code, concurrency=1, tool=tool)
    call = rpc("tools/call", name=f"{space.namespace}-hello")
    wires = [begin(space, client, call) for _ in range(256)]
    gate.visit()
    busy.wait_for_queue(255)

    refused = client.post(LIST)

    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    gate.open()
    assert {wire.read_response().json()["result"]["isError"] for wire in wires} == {False}
    settles(lambda: client.post(LIST).status, 200)


@pytest.mark.sanitize
def test_what_is_not_a_request_for_tools_gets_the_protocols_answer(obedient):
    def outcome(message, headers=None):
        answer = obedient.post(message, headers)
        return answer.status, answer.json().get("error", {}).get("code") if answer.body else None

    assert outcome(rpc("ping")) == (200, None)
    assert outcome({"jsonrpc": "2.0", "method": "notifications/initialized"}) == (202, None)
    assert outcome(b'{"jsonrpc": ') == outcome(b"\xff") == outcome(b"[" * 9999) == (400, -32700)
    assert outcome([LIST]) == outcome({"id": 1, "method": "ping"}) == (400, -32600)
    assert outcome(LIST, {"MCP-Protocol-Version": "1999-01-01"}) == (400, -32600)
    assert outcome(rpc("resources/list")) == (200, -32601)
    assert outcome(rpc("tools/call", name="obey", arguments=[1])) == (200, -32602)
    assert outcome({**rpc("tools/call"), "params": 7}) == (200, -32602)
    assert obedient.post({**LIST, "id": "seven"}).json()["id"] == "seven"
    for method in ("GET", "DELETE"):
        answer = request(obedient.origin, method, "/mcp", headers=obedient.headers)
        assert (answer.status, answer.headers["Allow"]) == (405, "POST")


def test_the_listener_serves_neither_routes_nor_the_api(node, hello, client):
    for headers in (client.headers, node.api.authorization):
        for path in (hello.path, hello.space.functions.path, "/metrics"):
            assert request(client.origin, "GET", path, headers=headers).status == 404
    assert request(node.admin_url, "GET", "/admin/actors", headers=client.headers).status == 401
    assert node.request("POST", "/mcp", b"{}", client.headers).status == 404


def test_the_older_function_keeps_a_name_until_it_gives_it_up(node, new_space):
    older, newer = sorted((new_space(), new_space()), key=lambda each: each.namespace, reverse=True)
    name = f"shared-{older.namespace}"
    add_tool(older, code=resources.puppet("older"), toolName=name)
    # Ages are kept in whole seconds.
    created = datetime.fromisoformat(older.functions.get("hello")["metadata"]["creationTimestamp"])
    eventually(lambda: time.time() > created.timestamp() + 1, "the next second")
    add_tool(newer, code=resources.puppet("newer"), toolName=name)
    everyone = McpClient(node, token(allowed_namespaces="*"))

    def version():
        return json.loads(everyone.call(name)[1])["version"]

    assert version() == "older"
    settles(lambda: newer.functions.verdict("hello", "ToolExposed"), ("False", "ToolNameConflict"))
    settles(lambda: older.functions.verdict("hello", "ToolExposed"), EXPOSED)
    assert "ToolNameConflict" in newer.cli("fn", "tools").stdout
    assert McpClient(node, token(allowed_namespaces=newer.namespace)).tools() == {}

    older.functions.delete("hello")

    settles(lambda: newer.functions.verdict("hello", "ToolExposed"), EXPOSED)
    assert version() == "newer"


def test_no_other_function_can_take_a_default_name(node, new_space):
    intruder, owner = sorted((new_space(), new_space()), key=lambda each: each.namespace)
    add_tool(intruder, toolName=f"{owner.namespace}-hello")
    name = add_tool(owner)

    settles(lambda: intruder.functions.verdict("hello", "ToolExposed")[1], "ToolNameConflict")
    assert McpClient(node, token(allowed_namespaces=owner.namespace)).tools().keys() == {name}


@pytest.mark.parametrize(
    ("tool", "field"),
    [
        ({"description": " "}, "description"),
        ({"toolName": "get weather"}, "toolName"),
        ({"toolName": "x" * 65}, "toolName"),
        ({"alias": "No_Alias"}, "alias"),
        ({"inputSchema": {"type": "string"}}, "inputSchema"),
        ({"inputSchema": {"type": "object", "properties": ["city"]}}, "inputSchema"),
        ({"inputSchema": {"type": "object", "properties": {"city": "string"}}}, "inputSchema"),
        ({"inputSchema": {"type": "object", "required": "city"}}, "inputSchema"),
    ],
)
def test_a_tool_that_clients_could_not_use_is_refused(space, tool, field):
    function = resources.function("hello", tool={"description": "Says hello", **tool})

    assert f"tool.{field}" in refusal(space.functions.create, function)["message"]


def test_a_tool_with_an_alias_calls_the_aliases_version(space, client, tmp_path):
    orders = Released(space, tmp_path)
    orders.alias("create", "--version", "orders-v1")
    orders.release("2")
    name = f"{space.namespace}-orders"

    orders.update(tool={"description": "Orders", "alias": "prod"})
    settles(lambda: client.call(name), (False, "1"))

    orders.update(tool={"alias": None})
    settles(lambda: client.call(name), (False, "2"))

    orders.update(tool={"alias": "missing"})
    settles(lambda: space.functions.verdict("orders", "ToolExposed"), ("False", "AliasNotFound"))
    assert_unknown(client, name)


def test_a_tools_call_joins_the_trace_of_the_sdks_client(obedient, collector):
    trace, caller = "4b" * 16, "f0" * 8
    # This is where the SDK's own instrumentation puts the context.
    meta = {"traceparent": f"00-{trace}-{caller}-01", "tracestate": "a=1"}

    result = obedient.run(lambda client: client.call_tool("obey", meta=meta))

    headers = json.loads(result.content[0].text)["headers"]
    assert (headers["Traceparent"].split("-")[1], headers["Tracestate"]) == (trace, "a=1")
    eventually(lambda: [span for span in collector.spans if span.parent == caller], "a span")


@pytest.mark.sanitize
def test_a_line_break_in_a_traces_context_cannot_add_a_header(obedient):
    meta = {"traceparent": f"00-{'6d' * 16}-{'d2' * 8}-01", "baggage": "a=1\r\nX-Added: yes"}

    result = obedient.post(rpc("tools/call", name="obey", _meta=meta)).json()["result"]

    assert "X-Added" not in json.loads(result["content"][0]["text"])["headers"]


def test_a_tools_call_joins_the_trace_of_its_http_request(obedient):
    context = {"traceparent": f"00-{'5c' * 16}-{'e1' * 8}-01"}

    assert "5c" * 16 in obedient.post(rpc("tools/call", name="obey"), context).text


@pytest.mark.extended
def test_with_a_certificate_the_server_speaks_tls(new_node, tmp_path):
    authority = Authority(tmp_path)
    pair = authority.issue("node", "127.0.0.1")
    flags = "--tls-cert", pair.certificate, "--tls-key", pair.key
    node = new_node(*MCP_FLAGS, *flags, env={"JWT_SIGNING_KEY": KEY})
    name = add_tool(Space(node.trust(authority.certificate).start()))

    client = McpClient(node, token(allowed_namespaces="*"))

    assert client.origin.startswith("https:")
    assert client.call(name)[0] is False


def test_flags_make_change_and_remove_a_tool(space, client, tmp_path):
    files = write_files(tmp_path, {"code.json": "{}", "schema.json": json.dumps(SCHEMA)})
    space.deploy("private")
    usual = f"{space.namespace}-weather"

    def fn(command, *flags, status=0):
        return space.cli("fn", command, "--name", "weather", *flags, status=status)

    def listed():
        return {name: (one.description, one.input_schema) for name, one in client.tools().items()}

    code = "--env", "puppet", "--code", files / "code.json"
    schema = "--tool-input-schema", files / "schema.json"
    assert "needs --tool-description" in fn("create", *code, "--expose-as-mcp", status=1).stderr
    assert "needs --expose-as-mcp" in fn("create", *code, *schema, status=1).stderr
    fn("create", *code, "--expose-as-mcp", "--tool-description", "Forecast", *schema)
    assert listed() == {usual: ("Forecast", SCHEMA)}
    settles(
        lambda: [line.split() for line in space.cli("fn", "tools").stdout.splitlines()],
        [
            ["TOOL", "FUNCTION", "NAMESPACE", "EXPOSED", "DESCRIPTION"],
            [usual, "weather", space.namespace, "True", "Forecast"],
        ],
    )

    fn("update", "--tool-name", "forecast")
    fn("update", "--fntimeout", 30)
    assert listed() == {"forecast": ("Forecast", SCHEMA)}
    not_json = fn("update", "--tool-input-schema", __file__, status=1)
    assert __file__ in not_json.stderr

    fn("update", "--expose-as-mcp=false")
    assert listed() == {}
    assert "weather" not in space.cli("fn", "tools").stdout


def test_a_project_file_makes_and_removes_a_tool(space, client, tmp_path):
    def deploy(**settings):
        project = json.dumps({"functions": {"weather": {"path": "app", **settings}}})
        files = {"troupe.yaml": project, "app/app.py": flask_app("request.json['city']")}
        space.cli("deploy", write_files(tmp_path / "shop", files))

    deploy(tool={"toolName": "forecast", "description": "Forecast", "inputSchema": SCHEMA})
    assert client.tools()["forecast"].input_schema == SCHEMA
    assert client.call("forecast", {"city": "Köln"}) == (False, "Köln")

    deploy()
    assert client.tools() == {}
