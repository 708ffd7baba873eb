"""`remem mcp`."""

import argparse
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from remem import config
from remem.cli import local
from remem.cli.remote import Remote, add_scope_option, add_server_options, connect
from remem.coding import handoff
from remem.coding.project import Project
from remem.errors import Failure
from remem.mcp import TOOL_SETS, proxy


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "mcp",
        help="serve MCP over stdio, for an agent",
        description="Serve MCP over stdin and stdout, as a proxy to a running server.",
    )
    add_scope_option(parser, "--namespace", from_folder=False)
    parser.add_argument(
        "--tools",
        choices=TOOL_SETS,
        default="full",
        help="core has five tools, which answer in plain lines (default: full)",
    )
    parser.add_argument(
        "--project",
        metavar="FOLDER",
        help="as `remem setup` writes it: takes the namespace, server and key from there, and"
        " starts a local server if none runs",
    )
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    project = None
    remote: Callable[[], Remote]
    if args.project:
        if args.scope or args.user or args.url or args.config or args.data_dir:
            raise Failure("--project names the namespace and the server. Leave the others out.")
        project, folder = Project.load(Path(args.project)), str(Path.cwd())
        project.enter()
        remote, has_own_key = project.connect, not project.url
    else:
        remote, has_own_key = cache(partial(connect, args, role="write")), _has_own_key(args)

    def ask(method: str, params: dict[str, Any]) -> dict[str, Any]:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return remote().call("POST", f"/mcp?tools={args.tools}", request)

    def wake() -> None:
        with suppress(Failure, OSError):  # the client's first call meets it again, and reports it
            ask("ping", {})
            if project and project.history:  # for a client that runs no hooks
                handoff.to_history(str(project.home), folder, start_server=False)

    # A client shows why its server exited, but not why it has no tools. So a URL or a key that
    # the user gave is tried first. The data folder's server may still be starting.
    if not has_own_key:
        ask("ping", {})
    threading.Thread(target=wake, daemon=True).start()
    listings = proxy.listings(args.tools) if has_own_key else {}
    proxy.Proxy(proxy.masking(ask) if project else ask, listings).serve()


def _has_own_key(args: argparse.Namespace) -> bool:
    """Whether `connect` will use this machine's server, with a key from its data folder."""
    config.apply_flags(config=args.config, data_dir=args.data_dir)
    loaded = config.load()
    is_given = args.url or os.environ.get("REMEM_SERVER_URL", "").strip() or loaded.api_key
    return not is_given and local.running_url(loaded) is not None
