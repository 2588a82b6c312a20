"""Who may list and call tools on the MCP server."""

import json
import time

import pytest

from harness import resources
from harness.credentials import bearer, new_key
from harness.mcp_client import KEY, LIST, MCP_FLAGS, McpClient, add_tool, assert_unknown, rpc, token
from harness.node import Node

pytestmark = pytest.mark.local


@pytest.fixture(scope="module")
def shared_node(tmp_path_factory):
    """Takes the place of the suite's. Its key wins over the variable that would admit anyone."""
    variables = {"JWT_SIGNING_KEY": KEY, "MCP_ALLOW_INSECURE": "true"}
    with Node(tmp_path_factory.mktemp("node"), *MCP_FLAGS, env=variables) as node:
        yield node


def test_a_token_opens_the_namespaces_that_it_names(node, new_space):
    spaces = [new_space() for _ in range(3)]
    a, b, c = names = [add_tool(space) for space in spaces]
    first, second, _ = (space.namespace for space in spaces)

    def seen(allowed):
        return McpClient(node, token(allowed_namespaces=allowed)).tools().keys() & names

    assert seen(first) == {a}
    assert seen([first, second]) == {a, b}
    assert seen("*") == seen([first, "*"]) == {a, b, c}
    assert seen(None) == seen([]) == seen("") == seen(True) == seen(first[:-1]) == set()
    assert_unknown(McpClient(node, token(allowed_namespaces=first)), b)


def test_a_missing_or_bad_token_runs_nothing(node, space, witness):
    runs = witness.counter()
    name = add_tool(space, code=resources.puppet(call_gate=runs))
    bad = {
        "none": "",
        "expired": token(allowed_namespaces="*", exp=time.time() - 1),
        "endless": token(allowed_namespaces="*", exp=None),
        "early": token(allowed_namespaces="*", nbf=time.time() + 3000),
        "another key": token(KEY.upper(), allowed_namespaces="*"),
        "unsigned": token(None, "none", allowed_namespaces="*"),
        "the admin's": node.token,
    }

    for case, text in bad.items():
        answer = McpClient(node, text).post(rpc("tools/call", name=name))
        assert answer.status == 401, case
        assert answer.headers["WWW-Authenticate"].startswith("Bearer"), case

    assert runs.visits == []


def test_an_api_key_made_for_tools_opens_its_namespace_until_it_is_revoked(node, new_space):
    mine, other = new_space(), new_space()
    own, foreign = add_tool(mine), add_tool(other)
    agent = McpClient(node, new_key(mine, "agent", "--tools"))

    assert agent.tools().keys() == {own}
    assert agent.call(own)[0] is False
    assert_unknown(agent, foreign)
    plain = McpClient(node, new_key(mine, "partner")).post(LIST)
    assert (plain.status, "--tools" in plain.text) == (403, True)

    mine.cli("apikey", "revoke", "--name", "agent")

    assert agent.post(LIST).status == 401


def test_without_a_signing_key_only_api_keys_are_taken(own_space):
    space = own_space(*MCP_FLAGS)
    node, name = space.installation, add_tool(space)

    assert McpClient(node).post(LIST).status == 401
    assert McpClient(node, token(allowed_namespaces="*")).post(LIST).status == 401
    assert McpClient(node, new_key(space, "agent", "--tools")).tools().keys() == {name}


def test_one_key_serves_tools_and_logins_but_neithers_token_opens_the_other(own_space):
    login = {"username": "ann", "password": "sesame"}
    space = own_space(*MCP_FLAGS, JWT_SIGNING_KEY=KEY, AUTH_USERNAME="ann", AUTH_PASSWORD="sesame")
    node, name = space.installation, add_tool(space)
    issued = node.request("POST", "/auth/login", json.dumps(login).encode()).ok().json()
    agent = McpClient(node, token(allowed_namespaces="*"))

    assert McpClient(node, issued["accesstoken"]).tools() == {}
    assert agent.call(name)[0] is False
    assert space.get("/fn/hello").status == 401
    assert space.get("/fn/hello", bearer(issued["accesstoken"])).status == 200
    assert space.get("/fn/hello", agent.headers).status == 401


def test_an_insecure_server_admits_anyone_but_a_browser(own_space):
    space = own_space(*MCP_FLAGS, MCP_ALLOW_INSECURE="true")
    anyone, name = McpClient(space.installation), add_tool(space)
    page = {"Origin": "http://page.test"}

    assert anyone.call(name)[0] is False
    assert anyone.post(LIST, page).status == 403
    McpClient(space.installation, new_key(space, "page", "--tools")).post(LIST, page).ok()
