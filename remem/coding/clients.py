"""Each client's files, and what Remem writes in them."""

import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remem.cli.local import REMEM
from remem.coding.events import COMPACTION
from remem.coding.json_files import JsonEntries
from remem.coding.project import Project
from remem.coding.toml_files import TomlEntries
from remem.mcp import NAME

Files = dict[Path, JsonEntries | TomlEntries]

HOOK_SECS = 5  # the hook gives up by itself well before
FIRST_START_SECS = 120  # which downloads the model
CLAUDE_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")


@dataclass
class Wiring:
    project: Project
    client: str
    folder: Path  # for the client's files: the project's own, a worktree or a subfolder
    capture: bool

    def server(self, **more: Any) -> dict[str, Any]:
        arguments = ["mcp", "--tools", "core", "--project", str(self.project.home)]
        return {**more, "command": REMEM[0], "args": [*REMEM[1:], *arguments]}

    def hook(self, timeout: int = HOOK_SECS, **more: Any) -> dict[str, Any]:
        flags = ["--client", self.client, "--project", str(self.project.home)]
        command = shlex.join([*REMEM, "hook", *flags, *(["--capture"] if self.capture else [])])
        return {"type": "command", **more, "command": command, "timeout": timeout}

    def on(self, events: tuple[str, ...], item: dict[str, Any], always: int = 2) -> dict[str, Any]:
        """The events after the first `always` serve only to capture."""
        return dict.fromkeys(events if self.capture else events[:always], item)


def claude_code(wiring: Wiring) -> Files:
    server = wiring.server(type="stdio")
    return {
        wiring.folder / ".mcp.json": JsonEntries(servers={("mcpServers", NAME): server}),
        wiring.folder / ".claude/settings.local.json": JsonEntries(
            hooks=wiring.on(CLAUDE_EVENTS, {"hooks": [wiring.hook()]}),
            listed={"enabledMcpjsonServers": NAME},
        ),
    }


def codex(wiring: Wiring) -> Files:
    server = {**wiring.server(), "startup_timeout_sec": FIRST_START_SECS}
    hooks = wiring.on(CLAUDE_EVENTS, {"hooks": [wiring.hook()]})
    return {
        wiring.folder / ".codex/config.toml": TomlEntries(server),
        wiring.folder / ".codex/hooks.json": JsonEntries(hooks=hooks),
    }


def cursor(wiring: Wiring) -> Files:
    server = wiring.server(type="stdio")
    events = ("sessionStart", "beforeSubmitPrompt", "afterAgentResponse")
    return {
        wiring.folder / ".cursor/mcp.json": JsonEntries(servers={("mcpServers", NAME): server}),
        wiring.folder / ".cursor/hooks.json": JsonEntries(
            hooks=wiring.on(events, wiring.hook(), always=1), defaults={"version": 1}
        ),
    }


def gemini(wiring: Wiring) -> Files:
    """It counts in milliseconds. Without `trust`, `gemini -p` hides the tools from the model."""
    server = {**wiring.server(), "timeout": FIRST_START_SECS * 1000, "trust": True}
    hook = wiring.hook(timeout=HOOK_SECS * 1000, name=NAME)
    return {
        wiring.folder / ".gemini/settings.json": JsonEntries(
            servers={("mcpServers", NAME): server},
            hooks=wiring.on(("SessionStart", "BeforeAgent", "AfterAgent"), {"hooks": [hook]}),
        )
    }


def vscode(wiring: Wiring) -> Files:
    server = wiring.server(type="stdio")
    hooks = wiring.on((COMPACTION, *CLAUDE_EVENTS), wiring.hook(), always=3)
    return {
        wiring.folder / ".vscode/mcp.json": JsonEntries(servers={("servers", NAME): server}),
        wiring.folder / ".github/hooks/remem.json": JsonEntries(
            hooks=hooks, defaults={"version": 1}
        ),
    }


def claude_desktop(wiring: Wiring) -> Files:
    """It has one file for all projects, so each gets a server under its own name."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    if sys.platform == "darwin":
        settings = Path.home() / "Library/Application Support"
    servers = {("mcpServers", f"{NAME}-{wiring.project.home.name}"): wiring.server()}
    return {settings / "Claude/claude_desktop_config.json": JsonEntries(servers=servers)}  # type: ignore[arg-type]


@dataclass
class Client:
    files: Callable[[Wiring], Files]
    next_step: str
    per_project: bool = True  # with files in the project's folder, and hooks


CLIENTS = {
    "claude-code": Client(claude_code, "Start Claude Code in this folder."),
    "codex": Client(
        codex, "Start Codex in this folder, trust the folder, and trust Remem's hooks in /hooks."
    ),
    "cursor": Client(cursor, "Open this folder in Cursor, and enable remem in its MCP settings."),
    "gemini": Client(
        gemini,
        "Start Gemini CLI in this folder, and trust the folder. It runs Remem's tools unasked.",
    ),
    "vscode": Client(vscode, "Open this folder in VS Code, and trust the server remem."),
    "claude-desktop": Client(claude_desktop, "Restart Claude Desktop.", per_project=False),
}
