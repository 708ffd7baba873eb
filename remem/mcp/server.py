"""The catalogue, served by the MCP SDK."""

import json
import logging
from collections.abc import Mapping
from typing import Any

import mcp_types as types
from django.db import InterfaceError, OperationalError
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from memories import jsontext, limits
from memories.api.refusals import refusal_for
from memories.errors import Refusal
from remem import __version__, logs
from remem.mcp import INSTRUCTIONS, NAME, catalogue
from remem.mcp.app import Admission
from remem.mcp.catalogue import GRAPH, GRAPH_PREFIX, RESOURCES, SETS
from remem.mcp.tool import Tool
from remem.web import pool

Context = ServerRequestContext[Any, Any]

JSON = "application/json"
SCHEMAS = {name: tool.schema for tools in reversed(SETS.values()) for name, tool in tools.items()}


def transport() -> StreamableHTTPSessionManager:
    """It keeps no sessions, so any worker on any node can answer any request."""
    # The SDK's warnings about a malformed message quote it, and it may hold a memory.
    logging.getLogger("mcp").setLevel(logging.ERROR)
    server = Server(
        NAME,
        version=__version__,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=SCHEMAS.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    server.middleware.clear()  # OpenTelemetry spans, which nothing here exports
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=limits.BODY_BYTES
    )


def _admission(context: Context) -> Admission:
    return context.request.scope["remem.admitted"]  # type: ignore[union-attr]


async def list_tools(context: Context, params: object) -> types.ListToolsResult:
    caller, tools, *_ = _admission(context)
    return types.ListToolsResult(
        tools=[
            types.Tool.model_validate(tool.listing(name))
            for name, tool in SETS[tools].items()
            if caller.may(tool.role)
        ]
    )


async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    tools = SETS[_admission(context).tools]
    if not (tool := tools.get(params.name)):
        known = ", ".join(tools)
        raise MCPError(types.INVALID_PARAMS, f"There is no such tool. Known here: {known}.")
    try:
        text = await _run(context, tool, params.arguments or {})
    except Refusal as refusal:
        return types.CallToolResult(content=[types.TextContent(text=refusal.detail)], is_error=True)
    answer = json.loads(text)
    content = types.TextContent(text=answer["text"] if tool.plain else text)
    if not tool.structured:
        return types.CallToolResult(content=[content])
    return types.CallToolResult(content=[content], structured_content=answer)


async def list_resources(context: Context, params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=uri, name=each.name, description=each.description, mime_type=JSON)
            for uri, each in RESOURCES.items()
        ]
    )


async def list_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
    graph = types.ResourceTemplate(
        uri_template=GRAPH_PREFIX + "{id}",
        name=GRAPH.name,
        description=GRAPH.description,
        mime_type=JSON,
    )
    return types.ListResourceTemplatesResult(resource_templates=[graph])


async def read_resource(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    resource = catalogue.resource_at(params.uri)
    if resource is None:
        known = ", ".join([*RESOURCES, GRAPH_PREFIX + "{id}"])
        raise MCPError(types.INVALID_PARAMS, f"There is no such resource. Known here: {known}.")
    try:
        text = await _run(context, resource.tool, resource.given)
    except Refusal as refusal:
        code = types.INVALID_PARAMS if refusal.status < 500 else types.INTERNAL_ERROR
        raise MCPError(code, refusal.detail) from None
    contents = types.TextResourceContents(uri=params.uri, mime_type=JSON, text=text)
    return types.ReadResourceResult(contents=[contents])


async def _run(context: Context, tool: Tool, given: Mapping[str, Any]) -> str:
    # The SDK may call us in a task of its own, which lacks the request's context variables.
    caller, _, lane, client = _admission(context)
    logs.request_id.set(caller.cause_id)
    pool.current_lane.set(pool.BULK if tool.slow else lane)
    pool.current_client.set(client)
    try:
        return await pool.run_in_pool(lambda: jsontext.dumps(tool.call(given, caller)).decode())
    except (OperationalError, InterfaceError) as error:
        raise refusal_for(error) or error from None
