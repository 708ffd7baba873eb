"""MCP over stdio, for clients that can't use HTTP: each call goes on to a running server.

Codex goes on without a server that hasn't listed its tools within a second. Importing the MCP SDK
takes longer than that, and so does starting Remem. So this module reads the JSON-RPC lines itself,
and answers the handshake and the lists without the server.
"""

import json
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from remem import __version__
from remem.errors import Failure
from remem.mcp import INSTRUCTIONS, NAME

Json = dict[str, Any]
# Sends one JSON-RPC request and returns the reply, or raises `Failure`.
Ask = Callable[[str, Json], Json]

# What the server lists for a key with the role `write`. A test keeps the file current.
LISTINGS = Path(__file__).with_name("listings.json")
# The revisions that begin with `initialize`, and those that name themselves in every request.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
META = "io.modelcontextprotocol/"
FORWARDED = (
    *("tools/list", "tools/call"),
    *("resources/list", "resources/templates/list", "resources/read"),
)
SERVER_INFO = {"name": NAME, "version": __version__}
ABOUT = {"capabilities": {"tools": {}, "resources": {}}, "instructions": INSTRUCTIONS}
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603
UNSUPPORTED_VERSION = -32022


def listings(tools: str) -> dict[str, Json]:
    """The results of the methods that list, for this set of tools."""
    saved = json.loads(LISTINGS.read_bytes())
    return {
        "tools/list": {"tools": saved[tools]},
        "resources/list": {"resources": saved["resources"]},
        "resources/templates/list": {"resourceTemplates": saved["resourceTemplates"]},
    }


def masking(ask: Ask) -> Ask:
    """Masks what a coding agent remembers, since that comes back in its later prompts."""

    def ask_masked(method: str, params: Json) -> Json:
        given = params.get("arguments")
        content = given.get("content") if isinstance(given, dict) else None
        if not (isinstance(given, dict) and isinstance(content, str)):
            return ask(method, params)
        from memories.text.masking import MASK, masked

        safe = masked(content)
        reply = ask(method, params | {"arguments": given | {"content": safe}})
        if safe != content and "result" in reply:
            reply["result"]["content"].append(_text(f"Secrets are stored as {MASK}."))
        return reply

    return ask_masked


class Proxy:
    def __init__(self, ask: Ask, known_results: dict[str, Json]) -> None:
        self.ask, self.known_results = ask, known_results
        self.writing = threading.Lock()

    def serve(self) -> None:
        """Until stdin ends. Each request has a thread, as a call may wait for the server."""
        for line in filter(bytes.strip, sys.stdin.buffer):
            threading.Thread(target=self.answer, args=(line,)).start()

    def answer(self, line: bytes) -> None:
        if reply := self.reply_to(line):
            with self.writing:
                print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)

    def reply_to(self, line: bytes) -> Json | None:
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return {"id": None, **_error(PARSE_ERROR, "The line is not JSON.")}
        if not isinstance(request, dict):
            return {"id": None, **_error(INVALID_REQUEST, "Send one JSON object on each line.")}
        if not {"id", "method"} <= request.keys():  # a notification or a response
            return None
        method, params = request["method"], request.get("params") or {}
        if not (isinstance(method, str) and isinstance(params, dict)):
            fault = "method must be a string, and params an object."
            return {"id": request["id"], **_error(INVALID_REQUEST, fault)}
        return {**self.in_revision(method, params), "id": request["id"]}

    def in_revision(self, method: str, params: Json) -> Json:
        """The server is asked in the older form, so add what a stateless revision requires."""
        meta = params.pop("_meta", None)
        version = meta.get(f"{META}protocolVersion") if isinstance(meta, dict) else None
        if version is None or method == "initialize":
            return self.outcome(method, params)
        if version not in STATELESS_VERSIONS:
            data = {"supported": STATELESS_VERSIONS, "requested": version}
            return _error(UNSUPPORTED_VERSION, "Unsupported protocol version.", data=data)
        reply = self.outcome(method, params)
        if "result" not in reply:
            return reply
        more: Json = {"resultType": "complete", "_meta": {f"{META}serverInfo": SERVER_INFO}}
        if method not in ("tools/call", "ping"):
            more |= {"ttlMs": 0, "cacheScope": "private"}
        return {"result": reply["result"] | more}

    def outcome(self, method: str, params: Json) -> Json:
        if method == "initialize":
            wanted = params.get("protocolVersion")
            version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"result": {**ABOUT, "protocolVersion": version, "serverInfo": SERVER_INFO}}
        if method == "server/discover":
            return {"result": {**ABOUT, "supportedVersions": STATELESS_VERSIONS}}
        if method == "ping" or method in self.known_results:
            return {"result": self.known_results.get(method, {})}
        if method not in FORWARDED:
            return _error(METHOD_NOT_FOUND, "There is no such method.")
        try:
            return self.ask(method, params)
        except (Failure, OSError) as failure:
            if method == "tools/call":  # so that the model reads the cause
                return {"result": {"content": [_text(str(failure))], "isError": True}}
            return _error(INTERNAL_ERROR, str(failure))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _error(code: int, message: str, **more: object) -> Json:
    return {"error": {"code": code, "message": message, **more}}
