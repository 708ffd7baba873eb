"""MCP over stdio, for clients that can't use HTTP: each request goes on to a running server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import mcp_types as types
from mcp import MCPError, stdio_server
from mcp.server import Server, ServerRequestContext
from pydantic import BaseModel

from remem import __version__
from remem.errors import Failure
from remem.mcp import INSTRUCTIONS, NAME

# Sends one JSON-RPC request and returns the reply, or raises `Failure`.
Ask = Callable[[str, dict[str, Any]], dict[str, Any]]
Handler = Callable[[ServerRequestContext[Any, Any], Any], Awaitable[Any]]


async def serve(ask: Ask) -> None:
    server = Server(
        NAME,
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=_forwarding(ask, types.ListToolsResult),
        on_call_tool=_forwarding(ask, types.CallToolResult),
        on_list_resources=_forwarding(ask, types.ListResourcesResult),
        on_list_resource_templates=_forwarding(ask, types.ListResourceTemplatesResult),
        on_read_resource=_forwarding(ask, types.ReadResourceResult),
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _forwarding(ask: Ask, result: type[BaseModel]) -> Handler:
    async def forward(context: ServerRequestContext[Any, Any], _: Any) -> BaseModel:
        # `_meta` belongs to the protocol version that the client agreed on with this process.
        params = {name: value for name, value in (context.params or {}).items() if name != "_meta"}
        try:
            reply = await asyncio.to_thread(ask, context.method, params)
        except Failure as failure:
            if result is not types.CallToolResult:
                raise MCPError(types.INTERNAL_ERROR, str(failure)) from None
            text = types.TextContent(text=str(failure))
            return types.CallToolResult(content=[text], is_error=True)
        if "error" in reply:
            raise MCPError(reply["error"]["code"], reply["error"]["message"])
        return result.model_validate(reply["result"])

    return forward
