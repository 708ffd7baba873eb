"""The MCP SDK's own client, for tests that aren't asynchronous."""

import json
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def ask(self, method, *arguments):
        return self.portal.call(getattr(self.client, method), *arguments)

    def call(self, tool, **arguments):
        result = self.ask("call_tool", tool, arguments)
        assert not result.is_error, result.content
        answer = json.loads(result.content[0].text)
        assert answer == result.structured_content
        assert answer.pop("success") is True
        return answer

    def say(self, tool, **arguments):
        """The answer of a tool that gives plain text."""
        result = self.ask("call_tool", tool, arguments)
        assert not result.is_error, result.content
        return result.content[0].text

    def error(self, tool, **arguments):
        result = self.ask("call_tool", tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def read(self, uri):
        return json.loads(self.ask("read_resource", uri).contents[0].text)


@asynccontextmanager
async def _client(server, key, transport, mode, options):
    if transport == "stdio":
        env = {name: value for name, value in {**server.env, "REMEM_API_KEY": key}.items() if value}
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "remem", "mcp", *flags], env=env, cwd=server.folder
        )
        async with Client(command, mode=mode) as client:
            yield client
        return
    headers = {"Authorization": f"Bearer {key}"}
    url = str(httpx2.URL(f"{server.url}/mcp", params=options))
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


@contextmanager
def agent_of(server, key, transport="http", mode="auto", **options):
    """The mode `legacy` speaks the protocol versions that begin with a handshake."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_client(server, key, transport, mode, options)) as client,
    ):
        yield Agent(portal, client)


def new_key(server, actor, **fields):
    with server.client() as admin:
        return admin.post("keys", json={"actor": actor, **fields}).raise_for_status().json()["key"]
