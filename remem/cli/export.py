"""`remem export`."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from remem.cli import output
from remem.cli.remote import Remote, add_scope_option, add_server_options, connect
from remem.errors import Failure

Write = Callable[[bytes], object]


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write memories as JSON Lines",
        description="Write the memories in every state, with their history and connections."
        " `remem import` reads the file back.",
    )
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="default: stdout")
    parser.add_argument(
        "--namespace", metavar="NAME", action="append", help="repeatable (default: all granted)"
    )
    add_scope_option(parser, from_folder=False)
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    remote = connect(args)
    if args.file == "-":
        _download(remote, args.namespace, _to_stdout)
        return
    with output.whole_file(args.file) as file:
        counts = _download(remote, args.namespace, file.write)
    if args.json:
        output.print_json({"file": args.file, **counts})
    else:
        memories = output.counted(counts["memories"])
        connections = output.counted(counts["connections"], "connection", "connections")
        print(f"Exported {memories} and {connections} to {output.plain(args.file)}.")


def _to_stdout(lines: bytes) -> None:
    sys.stdout.buffer.write(output.inert(lines.decode()).encode() if sys.stdout.isatty() else lines)


def _download(remote: Remote, namespaces: list[str] | None, write: Write) -> dict[str, int]:
    counts: dict[str, int] = {}
    received, pending = 0, bytearray()
    with (
        remote.open("GET", "/api/v1/export", params={"namespace": namespaces or []}) as response,
        output.progress("Exporting", unit=" lines", delay=1) as bar,
    ):
        for chunk in response.iter_bytes():
            whole, newline, rest = chunk.rpartition(b"\n")
            if newline:
                lines = bytes(pending + whole + newline)
                counts = counts or _announced(lines.partition(b"\n")[0], remote)
                write(lines)
                pending.clear()
                received += chunk.count(b"\n")
                bar.total = 1 + sum(counts.values())
                bar.update(received - bar.n)
            pending += rest
    if not counts or received != 1 + sum(counts.values()):
        raise Failure(f"The export from {remote.url} broke off. The server's log has the cause.")
    return counts


def _announced(header: bytes, remote: Remote) -> dict[str, int]:
    try:
        return {name: int(json.loads(header)[name]) for name in ("memories", "connections")}
    except (ValueError, KeyError, TypeError):
        raise Failure(f"{remote.url} doesn't answer as Remem does. Check the URL.") from None
