"""What `remem mcp` answers by itself. tests/system/test_mcp.py runs it against a server."""

import json

import pytest
from mcp_types import methods, version

from remem.errors import Failure
from remem.mcp import proxy
from tests.support import listings

STATELESS = {"_meta": {f"{proxy.META}protocolVersion": proxy.STATELESS_VERSIONS[-1]}}


def no_server(method, params):
    raise Failure("The server didn't start.")


def reply(method, params, ask=no_server):
    line = json.dumps({"jsonrpc": "2.0", "id": "a", "method": method, "params": params})
    return proxy.Proxy(ask, proxy.listings("core")).reply_to(line.encode())


def test_the_saved_lists_and_revisions_are_the_servers():
    saved = json.loads(proxy.LISTINGS.read_bytes())
    assert saved == listings.current(), "Stale. Run: python -m tests.support.listings"
    assert proxy.HANDSHAKE_VERSIONS == version.HANDSHAKE_PROTOCOL_VERSIONS
    assert proxy.STATELESS_VERSIONS == version.MODERN_PROTOCOL_VERSIONS


@pytest.mark.parametrize("revision", version.KNOWN_PROTOCOL_VERSIONS)
def test_the_first_requests_need_no_server_in_any_revision(revision):
    is_stateless = revision in proxy.STATELESS_VERSIONS
    params = STATELESS if is_stateless else {"protocolVersion": revision}
    first = "server/discover" if is_stateless else "initialize"
    for method in (first, "resources/list", "resources/templates/list", "tools/list"):
        result = reply(method, params)["result"]
        methods.validate_server_result(method, revision, result)
        assert result.get("protocolVersion", revision) == revision
    assert len(result["tools"]) == 5


def test_a_call_that_finds_no_server_tells_the_model_why():
    result = reply("tools/call", {"name": "recall", **STATELESS})["result"]
    assert result["isError"] and "didn't start" in result["content"][0]["text"]


def test_bad_lines_get_the_protocols_errors():
    answer = proxy.Proxy(no_server, {}).reply_to
    lines = [b"{", b"[]", b'{"id": 1, "method": 2}', b'{"id": 1, "method": "prompts/list"}']
    assert [answer(line)["error"]["code"] for line in lines] == [-32700, -32600, -32600, -32601]
    assert answer(b'{"method": "notifications/initialized"}') is None
    unknown = {"_meta": {f"{proxy.META}protocolVersion": "2099-01-01"}}
    assert reply("tools/list", unknown)["error"]["data"]["requested"] == "2099-01-01"


def test_what_a_coding_agent_remembers_is_masked_and_it_is_told():
    def echo(method, params):
        return {"result": {"content": [{"type": "text", "text": params["arguments"]["content"]}]}}

    def texts(content):
        call = {"name": "remember", "arguments": {"content": content}}
        result = reply("tools/call", call, proxy.masking(echo))["result"]
        return [part["text"] for part in result["content"]]

    assert texts("Use pnpm") == ["Use pnpm"]
    assert texts("DB_PASS=Tulip42x") == ["DB_PASS=[masked]", "Secrets are stored as [masked]."]
