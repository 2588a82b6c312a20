"""The official SDK's client for a node's MCP server, behind blocking calls.

The SDK is imported where it is used, so that collecting the tests stays quick.
"""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import pytest

from harness.api import Object
from harness.client import Response, request
from harness.credentials import bearer
from harness.node import Node
from harness.space import Space
from harness.waiting import PATIENCE, eventually

T = TypeVar("T")

MCP_FLAGS = ("--mcp-listen", "127.0.0.1:0")
KEY = "a-signing-key-of-thirty-two-bytes"


class McpClient:
    """Connects anew for each action."""

    def __init__(self, node: Node, token: str = "") -> None:
        logged = eventually(
            lambda: re.findall(r"the MCP server is at (\S+)/mcp", node.log()), "the MCP server"
        )
        self.origin: str = logged[-1]
        self.headers = bearer(token) if token else {}
        self._tls = node.tls if self.origin.startswith("https:") else None

    def run(self, action: Callable[[Any], Awaitable[T]]) -> T:
        """Gives `action` a connected `mcp.Client`."""
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        async def connected() -> T:
            http = httpx2.AsyncClient(
                headers=self.headers, timeout=PATIENCE, trust_env=False, verify=self._tls or False
            )
            transport = streamable_http_client(f"{self.origin}/mcp", http_client=http)
            async with http, Client(transport) as client:
                return await action(client)

        try:
            return asyncio.run(connected())
        except ExceptionGroup as group:
            cause: Exception = group
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise cause from None

    def tools(self) -> dict[str, Any]:
        return {tool.name: tool for tool in self.run(lambda client: client.list_tools()).tools}

    def call(self, name: str, arguments: Mapping[str, object] | None = None) -> tuple[bool, str]:
        """Whether the result is an error, and its text."""
        result = self.run(lambda client: client.call_tool(name, arguments))
        [item] = result.content
        return result.is_error, item.text

    def post(self, message: object, headers: Mapping[str, str] | None = None) -> Response:
        """Without the SDK, for what it would not send or show. Bytes are sent as they are."""
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        fields = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        return request(self.origin, "POST", "/mcp", body, fields, self._tls)


def rpc(method: str, **parameters: object) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}


LIST = rpc("tools/list")


def token(key: Any = KEY, algorithm: str = "HS256", **claims: object) -> str:
    """It lasts an hour, unless `exp` is given. None leaves a claim out."""
    import jwt

    claims = {"sub": "agent", "exp": time.time() + 3600, **claims}
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm)


def add_tool(
    space: Space, name: str = "hello", code: str | bytes | Object | None = None, **tool: object
) -> str:
    """Returns the tool's name."""
    space.deploy(name, code, tool={"description": "Says hello", **tool})
    return str(tool.get("toolName", f"{space.namespace}-{name}"))


def assert_unknown(client: McpClient, name: str) -> None:
    from mcp import MCPError

    with pytest.raises(MCPError, match=f"unknown tool: {name}"):
        client.call(name)
